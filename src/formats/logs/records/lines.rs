//! The lines that a program printed, without their colours and without any envelope.

use std::collections::VecDeque;

use super::envelope::Envelope;
use crate::formats::logs::cycle::{Skipped, Text};
use crate::formats::text::{LineReader, to_text};
use crate::model::Failure;

#[derive(Clone, Default)]
pub struct Line {
    pub text: String,
    /// When its envelope says that it came.
    pub stamp: Option<String>,
    pub number: u64,
}

pub struct Lines {
    text: LineReader<Text>,
    envelope: Option<Envelope>,
    ahead: VecDeque<Line>,
    /// The envelopes that could not be opened.
    pub broken: Skipped,
}

impl Lines {
    pub fn new(text: Text, envelope: Option<Envelope>) -> Self {
        let (ahead, broken) = Default::default();
        Self { text: LineReader::new(text), envelope, ahead, broken }
    }

    /// The first lines, up to so many bytes of them. They are still to be read.
    pub fn first(&mut self, most_bytes: usize) -> Result<&[Line], Failure> {
        let mut bytes = 0;
        while bytes < most_bytes
            && let Some(line) = self.read()?
        {
            bytes += line.text.len() + 1;
            self.ahead.push_back(line);
        }
        Ok(self.ahead.make_contiguous())
    }

    pub fn next(&mut self) -> Result<Option<Line>, Failure> {
        self.ahead.pop_front().map_or_else(|| self.read(), |line| Ok(Some(line)))
    }

    fn read(&mut self) -> Result<Option<Line>, Failure> {
        while let Some((bytes, number)) = self.text.next_line()? {
            // A collector's own remarks have no envelope.
            let opened =
                match self.envelope.filter(|_| bytes.contains(&b'{') || bytes.contains(&b'"')) {
                    Some(envelope) => envelope.open(bytes),
                    None => Some((to_text(bytes).into_owned(), None)),
                };
            match opened {
                Some((text, stamp)) => {
                    return Ok(Some(Line { text: without_colours(text), stamp, number }));
                }
                None => self.broken.add(number, || bytes.to_vec()),
            }
        }
        Ok(None)
    }
}

/// An escape sequence goes on up to its first letter.
fn without_colours(text: String) -> String {
    let Some((first, rest)) = text.split_once('\x1b') else { return text };
    let after = |part| str::split_once(part, |it: char| it.is_ascii_alphabetic()).map(|it| it.1);
    [first].into_iter().chain(rest.split('\x1b').filter_map(after)).collect()
}
