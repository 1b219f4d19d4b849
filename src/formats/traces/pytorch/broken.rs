//! Counts the events that could not be read as they stand.

use crate::model::Failure;
use crate::model::text::counted;
use crate::model::trace::Trace;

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
    pub fn mended(&mut self, line: u64) {
        self.mended.get_or_insert((0, line)).0 += 1;
    }

    pub fn lost(&mut self, line: u64, matters: bool, failure: &Failure) {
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
