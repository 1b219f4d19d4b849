//! The one loop that takes events from a source to its sinks. Every command goes through it.

use super::{Flow, Source};
use crate::analysis::charts::ChartBuilder;
use crate::analysis::{Analyzer, Options};
use crate::model::{Command, Event, Failure, Moment};
use crate::report::Report;
use crate::report::charts::Charts;

/// Anything that consumes events. A pair of sinks is a sink too.
pub trait Sink {
    /// With a live source it must not wait, or the source drops samples.
    fn ingest(&mut self, event: &Event);
}

/// What the loop does after a batch of events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Poll,
    /// Returns to the caller, and leaves the source open.
    Return,
}

impl Next {
    pub fn return_if(done: bool) -> Self {
        if done { Self::Return } else { Self::Poll }
    }
}

/// Runs until the source ends or fails, or until `between` says to return. `between` is called
/// after each batch, and may command the source.
pub fn run<S: Source + ?Sized, K: Sink>(
    source: &mut S,
    sinks: &mut K,
    mut between: impl FnMut(&mut S, &mut K) -> Next,
) -> Result<Flow, Failure> {
    let mut events = Vec::new();
    loop {
        let flow = source.poll(&mut events);
        events.drain(..).for_each(|event| sinks.ingest(&event));
        if flow != Ok(Flow::Open) || between(source, sinks) == Next::Return {
            return flow;
        }
    }
}

/// The report on a file's events, and its charts if they are `wanted`. They take time.
pub fn analyze_and_chart(
    events: impl Iterator<Item = Result<Event, Failure>> + Send,
    options: Options,
    wanted: bool,
) -> Result<(Report, Option<Charts>), Failure> {
    let mut charts = wanted.then(ChartBuilder::for_file);
    let report = analyze_with(events, options, &mut charts)?;
    Ok((report, charts.map(|charts| charts.charts())))
}

/// The report on a file's events. `sink` gets the events too.
pub fn analyze_with(
    events: impl Iterator<Item = Result<Event, Failure>> + Send,
    options: Options,
    sink: &mut impl Sink,
) -> Result<Report, Failure> {
    let mut source = FileSource { events: Some(events), now: Moment::START };
    let mut sinks = (Analyzer::new(options), sink);
    run(&mut source, &mut sinks, |_, (analyzer, _)| Next::return_if(analyzer.closed()))?;
    let (mut analyzer, _) = sinks;
    analyzer.finish();
    Ok(analyzer.report())
}

/// Gives all of a file's events to `sink`.
pub fn read(
    events: impl Iterator<Item = Result<Event, Failure>> + Send,
    sink: &mut impl Sink,
) -> Result<(), Failure> {
    run(&mut FileSource { events: Some(events), now: Moment::START }, sink, |_, _| Next::Poll)
        .map(drop)
}

/// A file as a source: it has no knobs, and ends by itself.
struct FileSource<I> {
    events: Option<I>,
    now: Moment,
}

impl<I: Iterator<Item = Result<Event, Failure>> + Send> Source for FileSource<I> {
    fn command(&mut self, command: Command) {
        self.events.take_if(|_| command == Command::Stop);
    }

    fn poll(&mut self, events: &mut Vec<Event>) -> Result<Flow, Failure> {
        let Some(event) = self.events.as_mut().and_then(Iterator::next).transpose()? else {
            return Ok(Flow::Stopped);
        };
        self.now = event.time().map_or(self.now, |time| time.max(self.now));
        events.push(event);
        Ok(Flow::Open)
    }

    fn now(&self) -> Moment {
        self.now
    }
}

impl Sink for Analyzer {
    fn ingest(&mut self, event: &Event) {
        Analyzer::ingest(self, event);
    }
}

impl Sink for ChartBuilder {
    fn ingest(&mut self, event: &Event) {
        ChartBuilder::ingest(self, event);
    }
}

impl Sink for () {
    fn ingest(&mut self, _event: &Event) {}
}

impl<K: Sink> Sink for Option<K> {
    fn ingest(&mut self, event: &Event) {
        self.iter_mut().for_each(|sink| sink.ingest(event));
    }
}

impl<A: Sink, B: Sink> Sink for (A, B) {
    fn ingest(&mut self, event: &Event) {
        self.0.ingest(event);
        self.1.ingest(event);
    }
}

impl<K: Sink + ?Sized> Sink for &mut K {
    fn ingest(&mut self, event: &Event) {
        K::ingest(self, event);
    }
}
