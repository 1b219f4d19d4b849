//! Decides whether a row that was left out may have been a slow cycle, in a log of any form.

use super::cycle::Skipped;
use super::heading::is_among;
use crate::formats::text::to_text;
use crate::model::Nanos;
use crate::model::plausibility::Doubt;

/// A summary may round the longest cycle up by this factor.
const ROUNDING: f64 = 1.01;
/// With such words, a program says what it does after its last cycle.
const CLOSING: &[&str] = &[
    "summary", "save", "saved", "saving", "wrote", "written", "shutdown", "cleanup", "exit",
    "exiting", "closed", "closing", "stopped",
];

#[derive(Default)]
pub struct Dropped {
    /// The figures of the cycles so far.
    latest: Option<Nanos>,
    longest: Nanos,
    sum: f64,
    suspects: Skipped,
    /// Rows that are suspects if a cycle follows. Otherwise they may be the log's summary.
    pending: Skipped,
    /// Those of the pending rows that cannot be a summary.
    last: Skipped,
}

impl Dropped {
    #[inline]
    pub fn add_cycle(&mut self, time: Nanos) {
        (self.latest, self.longest) = (Some(time), self.longest.max(time));
        self.sum += time.as_f64();
        if !self.pending.is_empty() {
            self.suspects.take(&mut self.pending);
            self.last = Skipped::default();
        }
    }

    /// The time of the latest cycle.
    pub fn latest(&self) -> Option<Nanos> {
        self.latest
    }

    /// Whether it is the sum of the cycles so far.
    #[inline]
    pub fn is_sum(&self, time: Nanos) -> bool {
        (time.as_f64() - self.sum).abs() * 100.0 <= self.sum.abs()
    }

    /// Whether it is longer than any cycle so far, and so neither their mean nor their maximum.
    pub fn is_longest(&self, time: Nanos) -> bool {
        time.as_f64() > self.longest.as_f64() * ROUNDING
    }

    /// Takes a row that looks like a cycle wherever it stands.
    pub fn suspect(&mut self, line: u64, text: impl FnOnce() -> Vec<u8>) {
        self.suspects.add(line, text);
    }

    /// Takes a row that looks like a cycle of this `time`, unless it sums up the log at its end.
    pub fn suspect_unless_summary(&mut self, time: Option<Nanos>, line: u64, text: &[u8]) {
        self.pending.add(line, || text.to_vec());
        let is_whole_run = |time: Nanos| time.as_f64() * 2.0 >= self.sum;
        let is_closing =
            || to_text(text).split(|it: char| !it.is_alphabetic()).any(|it| is_among(it, CLOSING));
        if time.is_some_and(|time| self.is_longest(time) && !is_whole_run(time)) && !is_closing() {
            self.last.add(line, || text.to_vec());
        }
    }

    /// Takes any other row, with the longest of its times that could be a cycle's.
    pub fn weigh(&mut self, time: Option<Nanos>, line: u64, text: &[u8]) {
        if self.latest.is_some() && time > self.latest {
            self.suspect_unless_summary(time, line, text);
        }
    }

    pub fn doubt(&self, why: &str, advice: &str) -> Option<Doubt> {
        let mut all = self.suspects.clone();
        all.take(&mut self.last.clone());
        all.doubt(why, advice)
    }
}
