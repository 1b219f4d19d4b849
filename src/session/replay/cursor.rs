//! Charts the part of a file that leads up to one moment, in more detail than the whole keeps.
//!
//! It reads from the bookmark before that moment up to it, and then goes back bookmark by
//! bookmark, so that the right edge of the timeline is there first.

use super::file::{AnalysedFile, Bookmark, is_halted_after};
use crate::analysis::charts::ChartBuilder;
use crate::model::system::{Reading, SystemEvent};
use crate::model::{Event, Failure, Moment, Nanos, Sample};

/// The events of different threads and segments are out of order by less than this.
const DISORDER: Nanos = Nanos::secs(1);

pub struct Cursor {
    pub charts: ChartBuilder,
    /// The latest one so far.
    pub reading: Option<Reading>,
    pub halted: bool,
    /// Everything up to here has been charted, and nothing later.
    pub until: Moment,
    ahead: Bookmark,
    /// Events that have been read, but lie after `until`.
    waiting: Vec<Event>,
    /// The earliest bookmark from which everything has been charted.
    first: usize,
    /// How far the reading from the bookmark before `first` has come.
    behind: Option<Bookmark>,
}

impl Cursor {
    pub fn before(file: &AnalysedFile, time: Moment) -> Self {
        let first = file.bookmark_before(time);
        let ahead = file.bookmarks[first].clone();
        Self {
            charts: ChartBuilder::default(),
            reading: None,
            halted: ahead.halted,
            until: ahead.reached,
            ahead,
            waiting: Vec::new(),
            first,
            behind: None,
        }
    }

    /// Whether reading on is quicker than starting from a bookmark.
    pub fn can_go_on_to(&self, file: &AnalysedFile, time: Moment) -> bool {
        self.until <= time && file.bookmark_before(time) <= file.bookmark_before(self.until) + 1
    }

    /// The moment after which nothing is missing.
    pub fn charted_from(&self, file: &AnalysedFile) -> Moment {
        file.bookmarks[self.first].reached
    }

    /// Reads one event on the way to `time`.
    pub fn step_on(&mut self, file: &AnalysedFile, time: Moment) -> Result<(), Failure> {
        let event =
            if self.ahead.reached > time + DISORDER { None } else { self.ahead.next_event()? };
        self.until = if event.is_some() {
            self.ahead.reached.min(time - Nanos(1)).max(self.until)
        } else {
            time
        };
        for event in std::mem::take(&mut self.waiting).into_iter().chain(event) {
            let (due, later) = split(event, self.until);
            self.waiting.extend(later);
            if let Some(event) = due {
                self.halted = is_halted_after(&event).unwrap_or(self.halted);
                self.chart(file, &event);
            }
        }
        Ok(())
    }

    /// Reads one event of those before `charted_from`.
    pub fn step_back(&mut self, file: &AnalysedFile) -> Result<(), Failure> {
        let Some(earlier) = self.first.checked_sub(1) else { return Ok(()) };
        let mut behind = self.behind.take().unwrap_or_else(|| file.bookmarks[earlier].clone());
        let event = behind.next_event()?;
        event.iter().for_each(|event| self.chart(file, event));
        match event.is_some() && behind.position < file.bookmarks[self.first].position {
            true => self.behind = Some(behind),
            false => self.first = earlier,
        }
        Ok(())
    }

    /// Segments start with their samples and never end, since the events come out of order.
    fn chart(&mut self, file: &AnalysedFile, event: &Event) {
        match event {
            Event::Samples { segment: id, .. } => {
                let segment = file.report.segments.iter().rfind(|segment| segment.id == *id);
                segment.inspect(|segment| self.charts.start(*id, segment.timeline_key()));
            }
            Event::System(SystemEvent::Reading(reading))
                if self.reading.as_ref().is_none_or(|latest| latest.at < reading.at) =>
            {
                self.reading = Some(Reading::clone(reading));
            }
            Event::System(_) => {}
            _ => return,
        }
        self.charts.ingest(event);
    }
}

/// The part of an event that is known by `time`, and the rest.
fn split(event: Event, time: Moment) -> (Option<Event>, Option<Event>) {
    match event {
        event if event.time().is_none_or(|known| known <= time) => (Some(event), None),
        Event::Samples { segment, samples } => {
            let (due, later) = samples.into_iter().partition(|it| it.ends() <= Some(time));
            let batch = |samples: Vec<Sample>| Event::Samples { segment, samples };
            (Some(due).filter(|due: &Vec<_>| !due.is_empty()).map(batch), Some(batch(later)))
        }
        event => (None, Some(event)),
    }
}
