//! Finds, among many spans, those that overlap a given one.

use crate::model::Moment;
use crate::model::trace::Span;

/// One span that lasts for the whole trace must not make every search a long one.
const MOST_CANDIDATES: usize = 256;

pub struct SpanIndex<T> {
    /// By start, each with the latest end so far.
    entries: Vec<(Span, Moment, T)>,
}

impl<T> SpanIndex<T> {
    pub fn new(items: impl Iterator<Item = (Span, T)>) -> Self {
        let mut entries: Vec<_> = items.map(|(span, item)| (span, span.end, item)).collect();
        entries.sort_by_key(|entry| entry.0.start);
        for index in 1..entries.len() {
            entries[index].1 = entries[index].1.max(entries[index - 1].1);
        }
        Self { entries }
    }

    pub fn overlapping(&self, span: Span) -> impl Iterator<Item = (Span, &T)> {
        let begun = &self.entries[..self.entries.partition_point(|entry| entry.0.start < span.end)];
        let candidates = begun.iter().rev().take_while(move |entry| entry.1 > span.start);
        let overlapping =
            candidates.take(MOST_CANDIDATES).filter(move |entry| entry.0.end > span.start);
        overlapping.map(|entry| (entry.0, &entry.2))
    }
}
