//! Finds the time stamp and the labelled numbers in a printed line.

use crate::formats::logs::durations::Heading;
use crate::formats::text::{Date, column_key};
use crate::model::TimeUnit;

/// A logger's levels. They are no part of a label: a slow cycle is often logged as a warning.
const LEVELS: [&str; 8] = ["trace", "debug", "info", "warn", "warning", "error", "fatal", "root"];
/// A label is made of at most so many words.
const LABEL_WORDS: usize = 3;

#[derive(Debug, Default, PartialEq)]
pub struct Fields<'a> {
    pub stamp: Option<&'a str>,
    pub numbers: Vec<Field<'a>>,
}

#[derive(Debug, PartialEq)]
pub struct Field<'a> {
    /// The words that say what the number is.
    pub label: Vec<&'a str>,
    pub number: &'a str,
    pub unit: Option<TimeUnit>,
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    Number(&'a str),
    Date(&'a str),
    Mark(char),
}

pub fn fields(line: &str) -> Fields<'_> {
    let tokens = tokens(line);
    // As in "Speed: 1.2ms preprocess, 8.5ms inference".
    let labels_follow = tokens.windows(4).any(|run| {
        matches!(run, [Token::Mark(','), Token::Number(_), unit, Token::Word(_)] if unit_of(unit).is_some())
    });
    let (mut fields, mut words) = (Fields::default(), Vec::new());
    let (mut rest, mut previous) = (&tokens[..], None);
    while let Some(&token) = rest.split_off_first() {
        let before = previous.replace(token);
        match token {
            Token::Word(word) if LEVELS.iter().any(|it| word.eq_ignore_ascii_case(it)) => {}
            Token::Word(word) => words.push(word),
            Token::Mark(',' | ';' | '|') => words.clear(),
            Token::Mark(_) => {}
            // Python prints a `timedelta` like a time of day.
            Token::Date(number) if number.starts_with("0:") && !words.is_empty() => {
                let label = last_words(&mut words);
                fields.numbers.push(Field { label, number, unit: None });
            }
            Token::Date(date) => {
                fields.stamp = fields.stamp.or(Some(date));
                words.clear();
            }
            Token::Number(number) => {
                let unit = take_unit(&mut rest);
                // A stamp opens the line, or stands in brackets as in "[node] [1712345678.123456]".
                let in_brackets = before == Some(Token::Mark('['));
                let is_unix = number.split('.').next().is_some_and(|whole| whole.len() >= 10);
                let is_stamp = fields.numbers.is_empty()
                    && (words.is_empty() || in_brackets && is_unix)
                    && (unit.is_none() || in_brackets && rest.len() > 1)
                    && (number.contains('.') || is_unix)
                    && !rest.is_empty();
                if is_stamp {
                    fields.stamp = fields.stamp.or(Some(number));
                    words.clear();
                    continue;
                }
                if let (Some(&Token::Word(word)), true) = (rest.first(), labels_follow) {
                    (words, rest) = (vec![word], &rest[1..]);
                }
                let heading = Heading::new(&words[words.len().saturating_sub(2)..].join(" "));
                let unit = unit.or(heading.unit);
                // A bare whole number is a count, such as the 7 in "frame 7 took 5 ms".
                let is_count = !number.contains(['.', ',']) && !heading.ends_in_time_word();
                if unit.is_some() || !is_count {
                    fields.numbers.push(Field { label: last_words(&mut words), number, unit });
                }
            }
        }
    }
    fields
}

/// Takes the unit that follows a number, as in "4.9 ms" or "4.9 [ms]".
fn take_unit(rest: &mut &[Token]) -> Option<TimeUnit> {
    let (unit, after) = match rest {
        [Token::Mark('[' | '('), unit, Token::Mark(']' | ')'), after @ ..] | [unit, after @ ..] => {
            (unit, after)
        }
        [] => return None,
    };
    unit_of(unit).inspect(|_| *rest = after)
}

fn last_words<'a>(words: &mut Vec<&'a str>) -> Vec<&'a str> {
    let mut words = std::mem::take(words);
    // Words such as "12/600" and "480x640" are values too.
    words.retain(|word| unit_of(&Token::Word(word)).is_none() && number_length(word) == 0);
    words.split_off(words.len().saturating_sub(LABEL_WORDS))
}

fn unit_of(token: &Token) -> Option<TimeUnit> {
    let Token::Word(word) = token else { return None };
    // "ms/iter" is a duration too.
    TimeUnit::from_key(&column_key(word.split('/').next()?.as_bytes()))
}

fn tokens(line: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest) = (Vec::new(), line);
    while let Some(first) = rest.chars().next() {
        let number = number_length(rest);
        let date = (number > 0).then(|| Date::at_start_of(rest.as_bytes())).flatten();
        let word = &rest[..number + word_length(&rest[number..])];
        let length = if let Some((_, length)) = date {
            tokens.push(Token::Date(&rest[..length]));
            length
        } else if number > 0
            && (word.len() == number || unit_of(&Token::Word(&word[number..])).is_some())
        {
            tokens.push(Token::Number(&rest[..number]));
            number
        } else if !word.is_empty() {
            tokens.push(Token::Word(word));
            word.len()
        } else if first == '\x1b' {
            // A colour: everything up to the letter that ends the escape sequence.
            rest.find(|c: char| c.is_ascii_alphabetic()).map_or(rest.len(), |at| at + 1)
        } else {
            tokens.extend((!first.is_whitespace()).then_some(Token::Mark(first)));
            first.len_utf8()
        };
        rest = &rest[length..];
    }
    tokens
}

/// The length of the number that `text` starts with, or 0.
fn number_length(text: &str) -> usize {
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
    let end = text.find(|c: char| !c.is_alphanumeric() && !"_./-".contains(c));
    let word = text[..end.unwrap_or(text.len())].trim_end_matches(['.', '-', '/']);
    if word.starts_with(['.', '-']) { 0 } else { word.len() }
}
