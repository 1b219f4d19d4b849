//! What the threads of a process did on the host, ready to be asked what overlaps a launch.

use crate::model::Moment;
use crate::model::trace::{Name, Span};

/// One event that lasts for the whole trace must not make every search a long one.
const MOST_CANDIDATES: usize = 256;

#[derive(Clone, Copy)]
pub struct HostEvent {
    pub name: Name,
    pub tid: Option<i64>,
    pub span: Span,
}

/// By start, each with the latest end so far.
pub struct EventIndex(Vec<(HostEvent, Moment)>);

impl EventIndex {
    pub fn new(events: impl Iterator<Item = HostEvent>) -> Self {
        let mut entries: Vec<_> = events.map(|event| (event, event.span.end)).collect();
        entries.sort_by_key(|(event, _)| event.span.start);
        for index in 1..entries.len() {
            entries[index].1 = entries[index].1.max(entries[index - 1].1);
        }
        Self(entries)
    }

    pub fn overlapping(&self, span: Span) -> impl Iterator<Item = &HostEvent> {
        let begun = &self.0[..self.0.partition_point(|(event, _)| event.span.start < span.end)];
        let candidates = begun.iter().rev().take_while(move |(_, end)| *end > span.start);
        let events = candidates.take(MOST_CANDIDATES).map(|(event, _)| event);
        events.filter(move |event| event.span.end > span.start)
    }
}
