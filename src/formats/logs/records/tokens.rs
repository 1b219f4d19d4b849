//! Splits a printed line into words, numbers, dates and marks.

use crate::formats::text::{Date, column_key, spelled_duration};
use crate::model::{Nanos, TimeUnit};

/// A logger's levels. They are no part of a label: a slow cycle is often logged as a warning.
pub const LEVELS: [&str; 8] =
    ["trace", "debug", "info", "warn", "warning", "error", "fatal", "root"];
/// How languages print a number that is none.
const NOT_FINITE: [&str; 3] = ["inf", "infinity", "nan"];
/// The units that a duration in words may start with.
const LONG_UNITS: [&str; 12] =
    ["m", "min", "mins", "minute", "minutes", "h", "hr", "hrs", "hour", "hours", "day", "days"];
const LONGEST_SPELLED: usize = 48;

#[derive(Clone, Copy, PartialEq)]
pub enum Token<'a> {
    Word(&'a str),
    Number(&'a str),
    /// A duration in minutes or longer units, such as "1m2.5s".
    Spelled(Nanos),
    Date(&'a str),
    Mark(char),
}

pub fn unit_of(token: &Token) -> Option<TimeUnit> {
    let Token::Word(word) = token else { return None };
    // "ms/iter" is a duration too.
    let name = &word[..word.bytes().position(|byte| byte == b'/').unwrap_or(word.len())];
    // Only a name with capitals, marks or a µ has another key than itself.
    let may_be_unit = || {
        name.starts_with(['n', 'u', 'm', 's', 'N', 'U', 'M', 'S', 'µ', 'μ', 'Μ'])
            && !name.bytes().all(|byte| byte.is_ascii_lowercase())
    };
    TimeUnit::from_key(name)
        .or_else(|| may_be_unit().then(|| TimeUnit::from_key(&column_key(name.as_bytes())))?)
}

pub fn tokens(line: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest) = (Vec::with_capacity(line.len() / 2), line.trim_ascii_start());
    while let Some(first) = rest.chars().next() {
        let number = number_length(rest);
        let date = (number > 0).then(|| Date::at_start_of(rest.as_bytes())).flatten();
        // "000139.jpg" is one word, and no number.
        let is_file = number > 0
            && rest[number..].strip_prefix('.').is_some_and(|it| !letters(it).is_empty());
        let stem = number + usize::from(is_file);
        let word = &rest[..stem + word_length(&rest[stem..])];
        let length = if let Some((_, length)) = date {
            tokens.push(Token::Date(&rest[..length]));
            length
        } else if let Some((time, length)) = spelled_at_start_of(rest, number) {
            tokens.push(Token::Spelled(time));
            length
        } else if let Some(length) = not_finite_at_start_of(rest) {
            tokens.push(Token::Number(&rest[..length]));
            length
        } else if number > 0
            && (word.len() == number || unit_of(&Token::Word(&word[number..])).is_some())
        {
            tokens.push(Token::Number(&rest[..number]));
            number
        } else if !word.is_empty() {
            tokens.push(Token::Word(word));
            word.len()
        } else {
            tokens.extend((!first.is_whitespace()).then_some(Token::Mark(first)));
            first.len_utf8()
        };
        rest = rest[length..].trim_ascii_start();
    }
    tokens
}

/// The duration in words that `text` starts with, and its length. Its first number is so long.
fn spelled_at_start_of(text: &str, number: usize) -> Option<(Nanos, usize)> {
    let unit = (number > 0).then(|| letters(text[number..].trim_start()));
    let unit =
        unit.filter(|unit| unit.starts_with(['m', 'h', 'd']) && LONG_UNITS.contains(unit))?;
    let ends_a_word = |&end: &usize| {
        let is_last =
            |text: &str| !text.starts_with(|next: char| next.is_alphanumeric() || next == '.');
        text.is_char_boundary(end)
            && is_last(text[end..].strip_prefix(". ").unwrap_or(&text[end..]))
    };
    let ends = (number..=text.len().min(LONGEST_SPELLED)).rev().filter(ends_a_word);
    let mut parsed = ends.filter_map(|end| Some((spelled_duration(&text.as_bytes()[..end])?, end)));
    let (time, end) = parsed.next()?;
    // In "avg 5.1 min 4.2" it is the minimum, and in "3 m, 5 ms" a distance.
    let after = text[end..].trim_start_matches([' ', ':', '=']);
    let is_label = unit == "min" && after.starts_with(|next: char| next.is_ascii_digit());
    let is_distance = unit == "m" && (text[..end].contains(',') || text[..end].ends_with("ms"));
    (!is_label && !is_distance).then_some((time, end))
}

/// The length of the "inf" or "nan" that `text` starts with, if a unit follows it.
fn not_finite_at_start_of(text: &str) -> Option<usize> {
    text.bytes().next().filter(|first| matches!(first, b'i' | b'I' | b'n' | b'N'))?;
    let starts =
        |name: &&str| text.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name));
    let has_unit =
        |&end: &usize| unit_of(&Token::Word(letters(text[end..].trim_start()))).is_some();
    NOT_FINITE.into_iter().filter(starts).map(str::len).find(has_unit)
}

fn letters(text: &str) -> &str {
    &text[..text.find(|letter: char| !letter.is_alphabetic()).unwrap_or(text.len())]
}

/// The length of the number that `text` starts with, or 0.
pub fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    let mut length = 0;
    loop {
        length += match bytes[length..] {
            [b'0'..=b'9', ..] => 1,
            [b'-' | b'.', ..] if length == 0 && is_digit(1) => 1,
            [b'.' | b',' | b'e' | b'E', ..] if length > 0 && is_digit(length + 1) => 1,
            [b'e' | b'E', b'-' | b'+', ..] if length > 0 && is_digit(length + 2) => 2,
            _ => return length,
        };
    }
}

/// The length of the word that `text` starts with. A file's name is one word.
fn word_length(text: &str) -> usize {
    // No logger puts these between words, so they are damage, and spoil the number that they touch.
    let is_damage =
        |c: char| matches!(c, '?' | '$' | '^' | '\u{fffd}') || c.is_control() && !c.is_whitespace();
    let end = text.find(|c: char| {
        !c.is_alphanumeric() && !matches!(c, '_' | '.' | '/' | '-') && !is_damage(c)
    });
    let word = text[..end.unwrap_or(text.len())].trim_end_matches(['.', '-', '/']);
    if word.starts_with(['.', '-']) { 0 } else { word.len() }
}
