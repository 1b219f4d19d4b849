//! One entry of `traceEvents`, as the text of the fields that matter.

use crate::formats::json::{ScanError, Scanner};
use crate::formats::text::Numbers;
use crate::model::trace::Span;
use crate::model::{Moment, Nanos, TimeUnit};

/// An absent field is empty.
#[derive(Default)]
pub struct RawEvent<'a> {
    pub phase: &'a [u8],
    pub category: &'a [u8],
    pub name: &'a [u8],
    pub pid: &'a [u8],
    pub tid: &'a [u8],
    pub ts: &'a [u8],
    pub dur: &'a [u8],
    pub correlation: &'a [u8],
    pub device: &'a [u8],
    pub stream: &'a [u8],
    pub grid: &'a [u8],
    /// The `name` among the arguments.
    pub label: &'a [u8],
}

impl<'a> RawEvent<'a> {
    /// After an error, the fields that came before it are still filled in.
    pub fn scan(&mut self, scanner: &mut Scanner<'a>) -> Result<(), ScanError> {
        scanner.members_and_arguments(|key, value, is_argument| match (is_argument, key) {
            (false, b"ph") => self.phase = value,
            (false, b"cat") => self.category = value,
            (false, b"name") => self.name = value,
            (false, b"pid") => self.pid = value,
            (false, b"tid") => self.tid = value,
            (false, b"ts") => self.ts = value,
            (false, b"dur") => self.dur = value,
            (true, b"correlation") => self.correlation = value,
            (true, b"device") => self.device = value,
            (true, b"stream") => self.stream = value,
            (true, b"grid") => self.grid = value,
            (true, b"name") => self.label = value,
            _ => {}
        })
    }

    pub fn span(&self) -> Result<Span, ScanError> {
        let start =
            micros(self.ts).ok_or(ScanError::Expected("microseconds in this event's ts"))?;
        let length =
            micros(self.dur).ok_or(ScanError::Expected("microseconds in this event's dur"))?;
        Ok(Span::lasting(Moment::START + start, length))
    }
}

/// Parses microseconds exactly: a float near 1.7e15 would keep only a quarter of a microsecond.
pub fn micros(text: &[u8]) -> Option<Nanos> {
    let digits = |part: &[u8]| {
        let add =
            |sum: i64, byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + i64::from(byte - b'0'));
        (1..=16).contains(&part.len()).then(|| part.iter().try_fold(0, add))?
    };
    // A fast path for the two forms that the profiler writes: no decimals, or three.
    let short_cut = match text {
        [whole @ .., b'.', _, _, _] => digits(whole).zip(digits(&text[whole.len() + 1..])),
        _ => digits(text).zip(Some(0)),
    };
    let mut numbers = Numbers::PLAIN;
    short_cut
        .and_then(|(whole, fraction)| whole.checked_mul(1_000)?.checked_add(fraction).map(Nanos))
        .or_else(|| numbers.nanos(text, TimeUnit::Micros).ok())
}

/// The number in `7`, `7.0`, `"7"` or `"stream 7"`.
pub fn identifier(text: &[u8]) -> Option<i64> {
    let last_word = text.rsplit(|&byte| byte == b' ').next()?;
    str::from_utf8(last_word.strip_suffix(b".0").unwrap_or(last_word)).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamps_keep_every_nanosecond() {
        assert_eq!(micros(b"1719853884000001.001"), Some(Nanos(1_719_853_884_000_001_001)));
        assert_eq!(micros(b"1719853884000001.1"), Some(Nanos(1_719_853_884_000_001_100)));
        assert_eq!(micros(b"1.5e3"), Some(Nanos(1_500_000)));
        assert_eq!(micros(b"-2.001"), Some(Nanos(-2_001)));
        assert_eq!(micros(b"9999999999999999.999"), None);
        assert_eq!(micros(b""), None);
    }
}
