//! The findings of the last few minutes.
//!
//! A segment's own findings cover all of it. After a month they would still name a rival of the
//! first day, and overlook one that began a minute ago. So a second analysis starts afresh with
//! each window, and the findings of the present window and the one before count as current.

use crate::analysis::{Analyzer, Options};
use crate::formats::recording::Context;
use crate::model::{Event, Moment, Nanos, SegmentId};
use crate::report::{Cause, Confidence};
use crate::session::pipeline::Sink;

const WINDOW: Nanos = Nanos::secs(120);

pub type Found = (SegmentId, Cause, Confidence);

pub struct RecentFindings {
    options: Options,
    analyzer: Analyzer,
    /// What a new analysis has to be told first.
    context: Context,
    window_ends: Moment,
    previous: Vec<Found>,
}

impl RecentFindings {
    pub fn new(options: &Options) -> Self {
        Self {
            options: options.clone(),
            analyzer: Analyzer::new(options.clone()),
            context: Context::default(),
            window_ends: Moment::START + WINDOW,
            previous: Vec::new(),
        }
    }

    pub fn advance(&mut self, now: Moment) {
        if now < self.window_ends {
            return;
        }
        self.finish();
        self.previous = self.of_this_window();
        self.window_ends = now + WINDOW;
        self.analyzer = Analyzer::new(self.options.clone());
        for mut event in self.context.clone().into_events() {
            if let Event::SegmentStart(start) = &mut event {
                start.at = now;
                start.cold_start.clear();
            }
            self.analyzer.ingest(&event);
        }
    }

    pub fn finish(&mut self) {
        self.analyzer.finish();
    }

    pub fn findings(&self) -> Vec<Found> {
        [self.previous.clone(), self.of_this_window()].concat()
    }

    fn of_this_window(&self) -> Vec<Found> {
        let report = self.analyzer.report();
        let of_segments = report.segments.iter().flat_map(|segment| {
            segment.diagnosis.findings.iter().map(|one| (segment.id, one.cause, one.confidence))
        });
        of_segments.collect()
    }
}

impl Sink for RecentFindings {
    fn ingest(&mut self, event: &Event) {
        self.context.follow(event);
        self.analyzer.ingest(event);
    }
}
