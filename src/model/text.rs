//! Text for people: names from outside made safe to show, and counts made easy to read.

/// One line that a terminal shows as it is: control and direction marks become escapes.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let hidden = matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
                | '\u{fffe}' | '\u{ffff}'
        );
        if character.is_control() || hidden {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Like [`printable`], but line breaks stay.
pub fn printable_lines(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// One argument, quoted so that it can be pasted into a shell.
pub fn shell_word(text: &str) -> String {
    let text = printable(text);
    if !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "/._-+,:@=".contains(c)) {
        text
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// "1,234,567".
pub fn grouped(count: u64) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// "1 stall", "2,000 stalls".
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", grouped(count), if count == 1 { one } else { many })
}

/// "a, b and c".
pub fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// Reads a list of cores or GPUs as Linux writes it, such as "2,4-7": sorted, without repeats.
pub fn index_list(text: &str) -> Option<Vec<u16>> {
    let mut ranges = Vec::new();
    for part in text.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last): (u16, u16) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        ranges.push((first <= last).then_some((first, last))?);
    }
    ranges.sort_unstable();
    let mut list: Vec<u16> = Vec::new();
    for (first, last) in ranges {
        let listed = list.last().copied();
        if listed < Some(last) {
            list.extend(listed.map_or(first, |listed| first.max(listed + 1))..=last);
        }
    }
    Some(list)
}

/// The rate of a period, as its author would say it: "60 Hz", "2.5 Hz", "20 kHz".
pub fn hertz(period: super::Nanos) -> String {
    let rate = 1.0 / period.as_secs_f64();
    let (rate, unit) = if rate >= 999.5 { (rate / 1e3, "kHz") } else { (rate, "Hz") };
    let scale = 10_f64.powi(1 - rate.log10().floor().min(1.0) as i32);
    format!("{} {unit}", (rate * scale).round() / scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_take_ranges_and_drop_repeats() {
        assert_eq!(index_list("4-6, 2,5"), Some(vec![2, 4, 5, 6]));
        for bad in ["", "1,", "3-1", "-1", "x", "0-4294967295"] {
            assert_eq!(index_list(bad), None, "{bad}");
        }
    }

    #[test]
    fn escape_sequences_stay_text() {
        assert_eq!(printable("a\u{1b}[2J\n\u{202e}é"), r"a\u{1b}[2J\n\u{202e}é");
        assert_eq!(printable_lines("a\r\nb"), "a\\r\nb");
    }

    #[test]
    fn counts_are_grouped() {
        assert_eq!(counted(1, "stall", "stalls"), "1 stall");
        assert_eq!(counted(1_234_567, "stall", "stalls"), "1,234,567 stalls");
    }
}
