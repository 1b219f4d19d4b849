//! Finds the words of a printed line that say which loop it belongs to.

use super::tokens::{LEVELS, Token, unit_of};
use crate::formats::logs::heading::{Heading, is_among, is_identifier_word, is_loop_word};

/// Robots name their cameras after these.
const PLACES: [&str; 8] = ["front", "rear", "back", "left", "right", "top", "side", "wrist"];

/// How a log's lines name their loops.
#[derive(Clone, Copy, PartialEq)]
pub enum Keys {
    None,
    /// Such as "cam=front".
    Words,
    /// Such as "[yolo]".
    Tags,
}

impl Keys {
    /// Removes the tokens that name the line's loop, and gives that name.
    pub fn take(self, tokens: &mut Vec<Token>) -> Option<String> {
        match self {
            Self::None => None,
            Self::Words => take_key(tokens),
            Self::Tags => take_tag(tokens),
        }
    }
}

/// The last word in brackets, unless it is a level, a unit, or a name for a part of a cycle.
fn take_tag(tokens: &mut Vec<Token>) -> Option<String> {
    let (at, tag) = tokens.windows(3).enumerate().rev().find_map(|(at, three)| match *three {
        [Token::Mark('['), Token::Word(tag), Token::Mark(']')] => {
            (!is_among(tag, &LEVELS) && unit_of(&three[1]).is_none()).then_some((at, tag))
        }
        _ => None,
    })?;
    let heading = Heading::new(tag);
    if heading.is_part() || heading.is_whole_cycle() || heading.is_about_time() {
        return None;
    }
    tokens.drain(at..at + 3);
    Some(tag.to_owned())
}

/// A line that names two loops is about neither alone.
fn take_key(tokens: &mut Vec<Token>) -> Option<String> {
    let key_at = |at: usize| Some((at, key_at_start_of(&tokens[at..])?));
    let (at, (length, key)) = (0..tokens.len()).find_map(key_at)?;
    if (at + length..tokens.len())
        .find_map(key_at)
        .is_some_and(|(_, (_, next))| is_same_sort(&key, &next))
    {
        return None;
    }
    tokens.drain(at..at + length);
    Some(match take_key(tokens) {
        Some(more) => format!("{key}, {more}"),
        None => key,
    })
}

/// "cam 0" and "cam 1" are, as are "left" and "right". "cam 0" and "model a" are not.
fn is_same_sort(one: &str, other: &str) -> bool {
    let sort = |key: &str| parts(key).find(|part| is_loop_word(part)).map(str::to_lowercase);
    sort(one) == sort(other)
}

fn parts(word: &str) -> impl Iterator<Item = &str> {
    word.split(|letter: char| !letter.is_alphabetic()).filter(|part| !part.is_empty())
}

/// Such as "cam=rear", "source id 0", "camera front", "model yolov8n", "cam0" or "front_camera".
/// Gives its length in tokens too.
fn key_at_start_of(tokens: &[Token]) -> Option<(usize, String)> {
    let (&Token::Word(word), mut rest) = tokens.split_first()? else { return None };
    let (name, suffix) = word.split_once('_').unwrap_or((word, "id"));
    if !is_loop_word(name) || !is_identifier_word(suffix) {
        let is_numbered =
            is_loop_word(word.trim_end_matches(|it: char| it.is_ascii_digit() || it == '_'));
        let is_lettered = is_loop_word(name) && suffix.len() == 1;
        let is_name = is_numbered || is_lettered || parts(word).any(|part| is_among(part, &PLACES));
        return is_name.then(|| (1, word.to_owned()));
    }
    if matches!(rest.first(), Some(Token::Word(word)) if is_identifier_word(word)) {
        rest = &rest[1..];
    }
    let is_assigned = rest.first() == Some(&Token::Mark('='));
    // "camera: main," names a loop, but "camera: frame 7 took" does not.
    let is_listed = matches!(rest, [Token::Mark(':'), _, Token::Mark(',' | ';' | '|'), ..]);
    if is_assigned || rest.first() == Some(&Token::Mark(':')) {
        rest = &rest[1..];
    }
    let is_assigned = is_assigned || is_listed;
    let has_digit = |word: &str| word.contains(|it: char| it.is_ascii_digit());
    let value = match *rest.first()? {
        Token::Number(number) if number.len() <= 2 && rest.get(1).and_then(unit_of).is_none() => {
            number
        }
        Token::Word(value) if is_assigned || has_digit(value) || is_among(value, &PLACES) => value,
        _ => return None,
    };
    Some((tokens.len() - rest.len() + 1, format!("{} {value}", name.to_lowercase())))
}
