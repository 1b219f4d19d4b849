//! A file once it has been read: its analysis, its stalls, and bookmarks to read on from.

use std::path::Path;
use std::sync::Arc;

use super::stall_index::StallIndex;
use super::stream::{EventStream, StreamWriter, no_room};
use crate::analysis::charts::ChartBuilder;
use crate::analysis::{Analyzer, Options};
use crate::model::trace::TraceFilter;
use crate::model::{Event, Failure, GapReason, Moment};
use crate::report::Report;
use crate::report::charts::Charts;
use crate::session::input::{self, Progress};
use crate::session::pipeline::{self, Sink};

/// Each holds up to 64 KiB of the file. In ten hours at 2 kHz they lie 280,000 samples apart.
const MOST_BOOKMARKS: u64 = 256;
/// Fewer events and samples than this are read again without a visible delay.
const CLOSEST_BOOKMARKS: u64 = 20_000;
/// The share of the time that analysis takes; placing the bookmarks takes the rest.
const ANALYSIS_SHARE: f64 = 0.85;

pub struct AnalysedFile {
    pub name: String,
    pub report: Report,
    pub charts: Charts,
    pub stalls: StallIndex,
    pub start: Moment,
    pub end: Moment,
    /// In order. The first is the start of the file.
    pub bookmarks: Vec<Bookmark>,
}

/// A place in the stream of events. A copy reads on by itself.
#[derive(Clone)]
pub struct Bookmark {
    pub stream: EventStream,
    /// How many events lie before it.
    pub position: u64,
    /// The latest time among them.
    pub reached: Moment,
    pub halted: bool,
}

/// The sinks of the first reading.
struct FirstPass {
    analyzer: Analyzer,
    charts: ChartBuilder,
    stalls: StallIndex,
    writer: StreamWriter,
    /// The first and the last moment.
    range: Option<(Moment, Moment)>,
    work: u64,
    outcome: std::io::Result<()>,
}

impl AnalysedFile {
    pub fn read(
        path: &Path,
        filter: &TraceFilter,
        options: Options,
        progress: Progress,
    ) -> Result<Self, Failure> {
        let of_analysis = Arc::clone(&progress);
        let of_analysis = Arc::new(move |share| of_analysis(share * ANALYSIS_SHARE));
        let events = input::open(path, filter, of_analysis)?;
        let mut pass = FirstPass {
            analyzer: Analyzer::new(options),
            charts: ChartBuilder::for_file(),
            stalls: StallIndex::new(),
            writer: StreamWriter::new(path, filter).map_err(no_room)?,
            range: None,
            work: 0,
            outcome: Ok(()),
        };
        pipeline::read(events, &mut pass)?;
        let FirstPass { mut analyzer, charts, mut stalls, writer, range, work, outcome } = pass;
        analyzer.finish();
        let indexed = outcome.and_then(|()| stalls.add(analyzer.new_stalls()));
        indexed.and_then(|()| stalls.close_page()).map_err(no_room)?;
        let name = input::name(path);
        let (start, end) =
            range.ok_or_else(|| Failure::input(format!("{name} holds no launches")))?;
        let bookmarks = bookmarks(writer.finish()?, work, |share| {
            progress(ANALYSIS_SHARE + share * (1.0 - ANALYSIS_SHARE));
        })?;
        let (report, charts) = (analyzer.report(), charts.charts());
        Ok(Self { name, report, charts, stalls, start, end, bookmarks })
    }

    /// The index of the last bookmark that has no event after `time` before it.
    pub fn bookmark_before(&self, time: Moment) -> usize {
        self.bookmarks.partition_point(|bookmark| bookmark.reached <= time).saturating_sub(1)
    }
}

impl Sink for FirstPass {
    fn ingest(&mut self, event: &Event) {
        self.analyzer.ingest(event);
        self.charts.ingest(event);
        if self.outcome.is_ok() {
            let copied = self.writer.push(event);
            self.outcome = copied.and_then(|()| self.stalls.add(self.analyzer.new_stalls()));
        }
        self.work += work(event);
        // Playing starts with the first segment: readings from before it have nothing to show.
        let counts = self.range.is_some() || !matches!(event, Event::System(_));
        if let Some(time) = event.time().filter(|_| counts) {
            let (start, end) = self.range.unwrap_or((time, time));
            self.range = Some((start.min(time), end.max(time)));
        }
    }
}

impl Bookmark {
    pub fn next_event(&mut self) -> Result<Option<Event>, Failure> {
        let Some(event) = self.stream.next().transpose()? else { return Ok(None) };
        self.position += 1;
        self.reached = event.time().map_or(self.reached, |time| time.max(self.reached));
        self.halted = is_halted_after(&event).unwrap_or(self.halted);
        Ok(Some(event))
    }
}

/// Nothing for an event that neither begins nor ends a halt.
pub fn is_halted_after(event: &Event) -> Option<bool> {
    match event {
        Event::Halted { .. } => Some(true),
        Event::SegmentStart(_) | Event::Gap { reason: GapReason::Halt, .. } => Some(false),
        _ => None,
    }
}

fn work(event: &Event) -> u64 {
    if let Event::Samples { samples, .. } = event { samples.len() as u64 } else { 1 }
}

fn bookmarks(
    stream: EventStream,
    all_work: u64,
    progress: impl Fn(f64),
) -> Result<Vec<Bookmark>, Failure> {
    let apart = (all_work / MOST_BOOKMARKS).max(CLOSEST_BOOKMARKS);
    let mut place = Bookmark { stream, position: 0, reached: Moment(i64::MIN), halted: false };
    let (mut bookmarks, mut done) = (vec![place.clone()], 0);
    while let Some(event) = place.next_event()? {
        done += work(&event);
        if done >= apart * bookmarks.len() as u64
            && let Some(stream) = place.stream.small_copy()
        {
            bookmarks.push(Bookmark { stream, ..place });
            progress((done as f64 / all_work as f64).min(1.0));
        }
    }
    Ok(bookmarks)
}
