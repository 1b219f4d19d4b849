//! Decimal numbers to whole nanoseconds, exactly: an `f64` would round a Unix time to 256 ns.

use super::header::to_text;
use crate::model::{Nanos, TimeUnit};

const MAX_LENGTH: usize = 64;
const POWERS_OF_TEN: [u64; 10] =
    [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000, 1_000_000_000];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadNumber {
    #[error("is not a number. Correct it, or remove the row")]
    Malformed,
    #[error("is too large a time. Check the unit in the column's name")]
    TooLarge,
    #[error("could have decimals or thousands. Save the file without thousands separators")]
    Ambiguous,
    #[error("has another decimal mark than the numbers before it. Use one mark throughout")]
    MixedMarks,
}

/// How one file writes its numbers. "1,234" alone is ambiguous, so the others decide.
#[derive(Clone, Copy, Debug)]
pub struct Numbers {
    mark: Option<u8>,
    delimiter: u8,
}

impl Numbers {
    /// For machine-written text, where the mark is always a point.
    pub const PLAIN: Self = Self { mark: Some(b'.'), delimiter: b',' };

    pub fn new(delimiter: u8) -> Self {
        Self { mark: None, delimiter }
    }

    /// Takes the decimal mark from `cell` if it is evident. Call it on a sample before reading.
    pub fn learn(&mut self, cell: &[u8]) {
        self.mark = self.mark.or_else(|| evident_mark(&tidy(cell)?));
    }

    /// Falls back on the mark that `other` has learnt.
    pub fn or(self, other: Self) -> Self {
        Self { mark: self.mark.or(other.mark), ..self }
    }

    /// The number without a unit, and only approximately.
    pub fn float(mut self, cell: &[u8]) -> Result<f64, BadNumber> {
        let text = tidy(cell).ok_or(BadNumber::Malformed)?;
        let mark = self.mark_for(&text)?;
        let Decimal { negative, digits, power } =
            decimal(&text, mark).ok_or(BadNumber::Malformed)?;
        let size = digits as f64 * 10_f64.powi(power);
        size.is_finite().then_some(if negative { -size } else { size }).ok_or(BadNumber::TooLarge)
    }

    /// The time in a cell as nearly all are: only digits and the known mark, in whole nanoseconds.
    #[inline(always)]
    pub fn plain_nanos(&self, cell: &[u8], unit: TimeUnit) -> Option<Nanos> {
        let (digits, decimals) = plain(cell, self.mark)?;
        let factor = *POWERS_OF_TEN.get((unit as usize).checked_sub(decimals as usize)?)?;
        digits.checked_mul(factor)?.try_into().ok().map(Nanos)
    }

    /// A count, written with digits alone.
    #[inline]
    pub fn whole(cell: &[u8]) -> Option<i64> {
        plain(cell, None)?.0.try_into().ok()
    }

    /// Rounds half a nanosecond away from zero.
    pub fn nanos(&mut self, cell: &[u8], unit: TimeUnit) -> Result<Nanos, BadNumber> {
        if let Some((digits, decimals)) = plain(cell, self.mark) {
            return scale(digits.into(), unit as i32 - decimals as i32).map(Nanos);
        }
        let text = tidy(cell).ok_or(BadNumber::Malformed)?;
        let mark = self.mark_for(&text)?;
        let Decimal { negative, digits, power } = decimal(&text, mark).ok_or_else(|| {
            let fits_other = decimal(&text, other(mark)).is_some();
            if fits_other { BadNumber::MixedMarks } else { BadNumber::Malformed }
        })?;
        scale(digits, power + unit as i32).map(|size| Nanos(if negative { -size } else { size }))
    }

    /// Whether a number such as "1.71E+18" is written in steps above 100 ns.
    pub fn is_coarse(&self, cell: &[u8], unit: TimeUnit) -> bool {
        let number = tidy(cell).and_then(|text| decimal(&text, self.mark.unwrap_or(b'.')));
        cell.iter().any(|byte| byte.eq_ignore_ascii_case(&b'e'))
            && number.is_some_and(|number| number.digits > 0 && number.power + unit as i32 > 2)
    }

    fn mark_for(&mut self, text: &[u8]) -> Result<u8, BadNumber> {
        if self.mark.is_none() {
            self.mark = match (evident_mark(text), text.iter().find(|byte| is_mark(byte))) {
                (Some(mark), _) => Some(mark),
                (None, None) => return Ok(b'.'),
                (None, _) if decimal(text, b'.').is_none() => return Err(BadNumber::Malformed),
                // Where the comma is the decimal mark, spreadsheets delimit with semicolons.
                (None, Some(&mark)) if (mark == b',') == (self.delimiter == b';') => Some(mark),
                (None, Some(_)) => None,
            };
        }
        self.mark.ok_or(BadNumber::Ambiguous)
    }
}

/// Gives the digits of a number with no sign, exponent or groups, and how many are decimals.
#[inline(always)]
fn plain(cell: &[u8], mark: Option<u8>) -> Option<(u64, u32)> {
    if !(1..=19).contains(&cell.len()) {
        return None;
    }
    match with_digits(0, cell) {
        (digits, []) => Some((digits, 0)),
        (whole, [own, decimals @ ..]) if Some(*own) == mark && cell[0] != *own => {
            let (digits, rest) = with_digits(whole, decimals);
            rest.is_empty().then_some((digits, decimals.len() as u32))
        }
        _ => None,
    }
}

/// Appends the digits that `text` starts with to `number`, and gives the rest of the text.
/// Times are long numbers, so it takes eight digits at once while it can (Lemire, "Number Parsing
/// at a Gigabyte per Second", 2021).
#[inline]
fn with_digits(mut number: u64, mut text: &[u8]) -> (u64, &[u8]) {
    const EACH_BYTE: u64 = u64::MAX / 255;
    while let Some((&eight, rest)) = text.split_first_chunk() {
        let digits = u64::from_le_bytes(eight) ^ (EACH_BYTE * u64::from(b'0'));
        if (digits.wrapping_add(EACH_BYTE * (0x80 - 10)) | digits) & (EACH_BYTE * 0x80) != 0 {
            break;
        }
        let twos = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
        (number, text) = (number * 100_000_000 + (fours & 0xffff) * 10_000 + (fours >> 32), rest);
    }
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        (number, text) = (number * 10 + u64::from(digit - b'0'), rest);
    }
    (number, text)
}

fn is_mark(byte: &u8) -> bool {
    matches!(byte, b'.' | b',')
}

fn other(mark: u8) -> u8 {
    if mark == b'.' { b',' } else { b'.' }
}

/// The decimal mark, when only one of the two makes a number of `text`.
fn evident_mark(text: &[u8]) -> Option<u8> {
    text.iter().find(|byte| is_mark(byte))?;
    match (decimal(text, b'.'), decimal(text, b',')) {
        (Some(_), None) => Some(b'.'),
        (None, Some(_)) => Some(b','),
        _ => None,
    }
}

/// Converts a cell to ASCII. Each blank or apostrophe that groups thousands becomes a space.
fn tidy(cell: &[u8]) -> Option<std::borrow::Cow<'_, [u8]>> {
    if cell.len() > MAX_LENGTH {
        return None;
    }
    if cell.iter().all(|byte| (b'+'..=b'9').contains(byte)) {
        return Some(cell.into());
    }
    let text = to_text(cell).replace(['\u{a0}', '\u{202f}', '\u{2009}', '\'', '’', '"'], " ");
    Some(text.trim().replace('−', "-").into_bytes().into())
}

/// `digits` times ten to the `power`.
struct Decimal {
    negative: bool,
    digits: u128,
    power: i32,
}

fn decimal(text: &[u8], mark: u8) -> Option<Decimal> {
    let negative = text.starts_with(b"-");
    let text = &text[usize::from(negative || text.starts_with(b"+"))..];
    let (text, exponent) = split(text, |byte| byte.eq_ignore_ascii_case(&b'e'));
    let mut power = match exponent {
        Some(exponent) => i32::from(std::str::from_utf8(exponent).ok()?.parse::<i16>().ok()?),
        None => 0,
    };
    let (whole, fraction) = split(text, |&byte| byte == mark);
    let fraction = fraction.unwrap_or_default();
    let well_formed = whole.len() + fraction.len() > 0
        && fraction.iter().all(u8::is_ascii_digit)
        && (whole.iter().all(u8::is_ascii_digit) || is_grouped(whole, mark));
    if !well_formed {
        return None;
    }
    power -= fraction.len() as i32;
    let mut digits = 0_u128;
    for digit in whole.iter().chain(fraction).filter(|byte| byte.is_ascii_digit()) {
        // Thirty digits are more than any time needs; further digits only raise the power.
        if digits < 10_u128.pow(30) {
            digits = digits * 10 + u128::from(digit - b'0');
        } else {
            power += 1;
        }
    }
    Some(Decimal { negative, digits, power })
}

fn split(text: &[u8], at: impl Fn(&u8) -> bool) -> (&[u8], Option<&[u8]>) {
    text.iter().position(at).map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

fn is_grouped(whole: &[u8], mark: u8) -> bool {
    let mut groups = whole.split(|&byte| byte == b' ' || byte == other(mark));
    let digits = |group: &[u8]| group.iter().all(u8::is_ascii_digit);
    groups.next().is_some_and(|first| {
        matches!(first, [b'1'..=b'9', ..]) && first.len() <= 3 && digits(first)
    }) && groups.all(|group| group.len() == 3 && digits(group))
}

#[inline]
fn scale(digits: u128, power: i32) -> Result<i64, BadNumber> {
    let factor = 10_u128.checked_pow(power.unsigned_abs());
    let nanos = if power >= 0 && digits > 0 {
        factor.and_then(|factor| digits.checked_mul(factor))
    } else {
        Some(factor.map_or(0, |divisor| (digits + divisor / 2) / divisor))
    };
    nanos.and_then(|nanos| i64::try_from(nanos).ok()).ok_or(BadNumber::TooLarge)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(delimiter: u8, cell: &str, unit: TimeUnit) -> Result<i64, BadNumber> {
        Numbers::new(delimiter).nanos(cell.as_bytes(), unit).map(|nanos| nanos.0)
    }

    #[test]
    fn every_digit_of_a_unix_time_is_kept() {
        for cell in ["1712345678.123456789", "1712345678,123456789", "1.712345678123456789E+09"] {
            assert_eq!(read(b';', cell, TimeUnit::Seconds), Ok(1_712_345_678_123_456_789));
        }
    }

    #[test]
    fn groups_signs_and_exponents() {
        let cases = [
            ("1,234,567", 1_234_567_000),
            ("1.234.567,5", 1_234_567_500),
            ("1\u{202f}234,5", 1_234_500),
            ("1'234.5", 1_234_500),
            ("−.5", -500),
            ("+5e-4", 1),
            ("0e999", 0),
            ("1e-999", 0),
        ];
        for (cell, nanos) in cases {
            assert_eq!(read(b'\t', cell, TimeUnit::Micros), Ok(nanos), "{cell}");
        }
        for cell in ["", "-", ".", "NaN", "inf", "0x10", "1e", "1.2.3", "12 34", "5us", "1e99999"] {
            assert_eq!(read(b',', cell, TimeUnit::Micros), Err(BadNumber::Malformed), "{cell}");
        }
        assert_eq!(read(b',', "9999999999", TimeUnit::Seconds), Err(BadNumber::TooLarge));
    }

    #[test]
    fn three_digits_after_a_mark_are_settled_by_the_file_or_refused() {
        assert_eq!(read(b',', "1.234", TimeUnit::Micros), Ok(1_234));
        assert_eq!(read(b';', "1,234", TimeUnit::Micros), Ok(1_234));
        assert_eq!(read(b'\t', "1,234", TimeUnit::Micros), Err(BadNumber::Ambiguous));
        let mut numbers = Numbers::new(b';');
        numbers.learn(b"1,000,076");
        assert_eq!(numbers.nanos(b"1,234", TimeUnit::Nanos), Ok(Nanos(1_234)));
        assert_eq!(numbers.nanos(b"1,5", TimeUnit::Nanos), Err(BadNumber::MixedMarks));
    }

    proptest! {
        #![proptest_config(crate::formats::testing::seeded(256))]

        #[test]
        fn seconds_with_nine_decimals_are_exact(nanos in 0..=i64::MAX) {
            let cell = format!("{}.{:09}", nanos / 1_000_000_000, nanos % 1_000_000_000);
            prop_assert_eq!(read(b',', &cell, TimeUnit::Seconds), Ok(nanos));
        }

        #[test]
        fn what_a_float_parser_takes_agrees_with_it(cell in "-?[0-9]{1,9}\\.[0-9]{0,40}(e-?[0-3])?") {
            let nanos = read(b',', &cell, TimeUnit::Micros).unwrap() as f64;
            prop_assert!((nanos - cell.parse::<f64>().unwrap() * 1e3).abs() <= 0.75);
        }
    }
}
