//! The sample CSV: one launch or loop cycle a row. `docs/sample-csv.md` describes it.

mod columns;
mod exported;
mod logged;
mod rows;
mod skipped_rows;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::io::BufRead;

use self::columns::Columns;
use self::exported::Exported;
use self::logged::Logged;
use self::rows::{Launch, Rows};
use super::text::Header;
use crate::model::{Event, Failure};

/// Samples in one event.
const BATCH: usize = 1024;
const FORMAT_NAME: &str = "sample CSV";

/// The header row, when `head` looks like a sample CSV, even one with a mistake in its columns.
pub fn recognise(head: &[u8]) -> Option<Header> {
    Header::find(head, Columns::fit).or_else(|| Header::find(head, Columns::nearly_fit))
}

/// Turns rows into events.
trait EventBuilder: Send {
    fn push(&mut self, launch: Launch, events: &mut VecDeque<Event>) -> Result<(), Failure>;
    fn finish(&mut self, events: &mut VecDeque<Event>);
}

pub struct Reader<R> {
    rows: Rows<R>,
    builder: Box<dyn EventBuilder>,
    events: VecDeque<Event>,
    any_rows: bool,
    ended: bool,
}

impl<R: BufRead> Reader<R> {
    /// `head` is how `text` starts, and `header` was found in it.
    pub fn new(text: R, head: &[u8], header: &Header) -> Result<Self, Failure> {
        let columns = Columns::new(header)?;
        let source = columns.source();
        let builder: Box<dyn EventBuilder> = match columns.labels {
            Some(_) => Box::new(Exported::new(source)),
            None => Box::new(Logged::new(source)),
        };
        let rows = Rows::new(text, head, header, columns)?;
        Ok(Self { rows, builder, events: VecDeque::new(), any_rows: false, ended: false })
    }

    fn advance(&mut self) -> Result<(), Failure> {
        match self.rows.next_launch()? {
            Some(launch) => {
                self.any_rows = true;
                self.builder.push(launch, &mut self.events)
            }
            None if self.any_rows => {
                self.ended = true;
                self.builder.finish(&mut self.events);
                Ok(())
            }
            None => Err(Failure::input("it has a header but no rows. Log at least one launch")),
        }
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Result<Event, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.events.is_empty() && !self.ended {
            if let Err(failure) = self.advance() {
                self.ended = true;
                return Some(Err(failure));
            }
        }
        self.events.pop_front().map(Ok)
    }
}
