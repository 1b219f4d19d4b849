//! Reads the list of events. A broken event costs that event alone.

use std::io::Read;

use super::builder::Builder;
use super::event::RawEvent;
use crate::formats::json::{Buffer, Scanner};
use crate::model::Failure;
use crate::model::text::counted;
use crate::model::trace::Trace;

pub fn read(buffer: &mut Buffer<impl Read>, builder: &mut Builder) -> Result<(), Failure> {
    buffer.next(|scanner| scanner.expect(b'[', "a list of events"))?;
    let mut first = true;
    while buffer.next(|scanner| scanner.another(first, b']'))? {
        let mut matters = true;
        let outcome = buffer.next(|scanner| {
            let mut event = RawEvent::default();
            let scanned = event.scan(scanner);
            matters = Builder::may_need(&event);
            scanned.and_then(|()| builder.add(&event)).map(|()| scanner.empty_values)
        });
        first = outcome.is_err();
        match outcome {
            Ok(0) => {}
            Ok(_) => builder.broken.mended(buffer.line()),
            Err(failure) => {
                // The white space before the event belongs to earlier lines.
                buffer.next(|scanner| scanner.peek())?;
                builder.broken.lost(buffer.line(), matters, &failure);
                if !buffer.skip_to(starts_event)? {
                    // It was the last event, unless the file is cut short.
                    let last = buffer.next(|scanner| scanner.peek())?;
                    let is_cut = buffer.is_truncated() || !b"]}".contains(&last);
                    return if is_cut {
                        Err(failure)
                    } else {
                        buffer.next(|it| it.accept(b']').map(drop))
                    };
                }
            }
        }
    }
    Ok(())
}

/// Whether the text starts with an object whose first member only an event has.
fn starts_event(text: &[u8]) -> bool {
    let mut scanner = Scanner::new(text);
    scanner.accept(b'{') == Ok(true) && matches!(scanner.key(), Ok(b"ph" | b"cat"))
}

/// The events that were not valid JSON, or had no valid times.
#[derive(Default)]
pub struct Broken {
    /// Each is a count and the first line. Mended events were read all the same.
    mended: Option<(u64, u64)>,
    harmless: Option<(u64, u64)>,
    needed: Option<(u64, u64)>,
    /// The first error, for a file in which nothing else can be used.
    pub first: Option<Failure>,
}

impl Broken {
    fn mended(&mut self, line: u64) {
        self.mended.get_or_insert((0, line)).0 += 1;
    }

    fn lost(&mut self, line: u64, matters: bool, failure: &Failure) {
        let tally = if matters { &mut self.needed } else { &mut self.harmless };
        tally.get_or_insert((0, line)).0 += 1;
        self.first.get_or_insert_with(|| failure.clone());
    }

    pub fn report(&self, trace: &mut Trace) {
        let outcomes = [
            (self.mended, "An argument has no value; the rest of each was read."),
            (self.harmless, "No call or GPU work is among them, and they were skipped."),
        ];
        for ((count, line), outcome) in outcomes.iter().filter_map(|(it, text)| it.zip(Some(text)))
        {
            let events = counted(count, "event is", "events are");
            trace.warnings.push(format!("{events} broken JSON, from line {line}. {outcome}"));
        }
        trace.unreadable = self.needed.map(|(count, line)| (count, format!("line {line}")));
    }
}
