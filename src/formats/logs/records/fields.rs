//! Finds the time stamp and the labelled numbers in a printed line.

use std::borrow::Cow;

use super::keys::Keys;
use super::tokens::{LEVELS, Token, number_length, tokens, unit_of};
use crate::formats::logs::heading::{Heading, is_among, is_frame_word, is_identifier_word};
use crate::formats::text::{Numbers, spelled_duration};
use crate::model::{Nanos, TimeUnit};

/// A label is made of at most so many words.
const LABEL_WORDS: usize = 3;

#[derive(Debug, Default, PartialEq)]
pub struct Fields<'a> {
    pub stamp: Option<Cow<'a, str>>,
    /// The name of the line's loop, such as "cam front".
    pub key: Option<String>,
    pub frame: Option<&'a str>,
    pub numbers: Vec<Field<'a>>,
}

#[derive(Debug, PartialEq)]
pub struct Field<'a> {
    /// The words that say what the number is.
    pub label: Vec<&'a str>,
    pub number: Cow<'a, str>,
    pub unit: Option<TimeUnit>,
}

impl<'a> Field<'a> {
    pub fn of(label: Vec<&'a str>, time: Nanos) -> Self {
        Self { label, number: time.0.to_string().into(), unit: Some(TimeUnit::Nanos) }
    }

    /// Roughly. A time that is no number, such as "inf ms", may be of any length.
    pub fn time(&self) -> Option<Nanos> {
        let number = Numbers::new(b',').float(self.number.as_bytes());
        let number = number.or_else(|_| Numbers::new(b';').float(self.number.as_bytes()));
        Some(Nanos::from_f64(number.unwrap_or(f64::INFINITY) * self.unit?.nanos()))
    }

    /// Whether its unit or its label says that it is a time.
    pub fn is_a_time(&self) -> bool {
        self.unit.is_some() || self.label.last().is_some_and(|it| Heading::new(it).is_about_time())
    }

    /// Whether its label allows it to be the time of one cycle.
    pub fn may_be_a_cycle(&self) -> bool {
        let heading = Heading::new(&self.label.join(" "));
        !heading.is_aggregate() && !heading.is_no_cycle()
    }
}

/// The longest time in a line that could be a cycle's.
pub fn longest_time_in(line: &str) -> Option<Nanos> {
    let numbers = fields(line, Keys::None).numbers;
    numbers.iter().filter(|field| field.may_be_a_cycle()).filter_map(Field::time).max()
}

/// The words that name a loop in the way of `keys` are no part of a label.
pub fn fields(line: &str, keys: Keys) -> Fields<'_> {
    let mut tokens = tokens(line);
    let key = keys.take(&mut tokens);
    // As in "Speed: 1.2ms preprocess, 8.5ms inference".
    let labels_follow = tokens.windows(4).any(|run| {
        matches!(run, [Token::Mark(','), Token::Number(_), unit, Token::Word(_)] if unit_of(unit).is_some())
    });
    let (mut fields, mut words) = (Fields { key, ..Fields::default() }, Vec::new());
    let (mut rest, mut previous) = (&tokens[..], None);
    while let Some(&token) = rest.split_off_first() {
        let before = previous.replace(token);
        match token {
            Token::Word(word) if is_among(word, &LEVELS) => {}
            Token::Word(word) => {
                // As in "frame 7/600".
                let number = word.split_once('/').filter(|_| follows_frame_word(&words));
                fields.frame = fields.frame.or(number.map(|(number, _)| number));
                words.push(word);
            }
            Token::Mark(',' | ';' | '|') => words.clear(),
            Token::Mark(_) => {}
            // Python prints a `timedelta` like a time of day.
            Token::Date(number) if number.starts_with("0:") && !words.is_empty() => {
                let (label, time) = (last_words(&mut words), spelled_duration(number.as_bytes()));
                fields.numbers.extend(time.map(|time| Field::of(label, time)));
            }
            Token::Spelled(time) => fields.numbers.push(Field::of(last_words(&mut words), time)),
            Token::Date(date) => {
                fields.stamp = fields.stamp.or(Some(date.into()));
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
                    fields.stamp = fields.stamp.or(Some(number.into()));
                    words.clear();
                    continue;
                }
                if let (Some(&Token::Word(word)), true) = (rest.first(), labels_follow) {
                    (words, rest) = (vec![word], &rest[1..]);
                }
                let (mut unit, mut is_count) = (unit, !number.contains(['.', ',']));
                if unit.is_none() && is_count && follows_frame_word(&words) {
                    fields.frame = fields.frame.or(Some(number));
                } else if unit.is_none() {
                    let heading = Heading::new(&words[words.len().saturating_sub(2)..].join(" "));
                    (unit, is_count) = (heading.unit, is_count && !heading.ends_in_time_word());
                }
                // A bare whole number is a count, such as the 7 in "step 7 took 5 ms".
                if unit.is_some() || !is_count {
                    let label = last_words(&mut words);
                    fields.numbers.push(Field { label, number: number.into(), unit });
                }
            }
        }
    }
    fields
}

fn follows_frame_word(words: &[&str]) -> bool {
    match words {
        [.., first, last] if is_identifier_word(last) => is_frame_word(first),
        [.., last] => is_frame_word(last),
        [] => false,
    }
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
