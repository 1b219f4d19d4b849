//! One plan, measured to its end without a screen.

use super::recorder::Recorder;
use super::{Flow, Source};
use crate::analysis::Analyzer;
use crate::model::{Command, Event, Failure, Moment, Nanos, Plan};
use crate::os::signals::Interrupt;

const OVERTIME: Nanos = Nanos::secs(1);

pub struct Run<'a> {
    pub source: Box<dyn Source>,
    pub analyzer: &'a mut Analyzer,
    pub recorder: Option<&'a mut Recorder>,
}

impl Run<'_> {
    /// `progress` gets the time measured so far, once measuring has begun. Whatever the outcome,
    /// the analyzer has all that was measured.
    pub fn measure(
        mut self,
        plan: Plan,
        interrupt: &Interrupt,
        mut progress: impl FnMut(Nanos, &Analyzer, Option<&Recorder>),
    ) -> Result<(), Failure> {
        let limit = plan.duration.map(|duration| duration + OVERTIME);
        self.source.command(plan.into());
        let mut began: Option<Moment> = None;
        let (mut refusal, mut ended, mut stopping) = (None, false, false);
        let mut events = Vec::new();
        let outcome = loop {
            let flow = self.source.poll(&mut events);
            for event in events.drain(..) {
                self.take(&event);
                match event {
                    Event::SegmentStart(start) => began = Some(start.at),
                    Event::SegmentEnd { .. } => ended = true,
                    Event::Refused { reason, .. } => refusal = Some(Failure::input(reason)),
                    _ => {}
                }
            }
            if flow != Ok(Flow::Open) {
                break flow.map(drop);
            }
            self.source.watch_closely(self.analyzer.wants_close_watch());
            if let Some(began) = began {
                progress(self.source.now() - began, self.analyzer, self.recorder.as_deref());
            }
            // A probe that hangs in the driver cannot end its own segment.
            ended |= began.zip(limit).is_some_and(|(at, limit)| self.source.now() > at + limit);
            let enough =
                ended || refusal.is_some() || interrupt.raised() || self.analyzer.tripped();
            if enough && !std::mem::replace(&mut stopping, true) {
                self.source.command(Command::Stop);
            }
        };
        self.analyzer.finish();
        refusal.map_or(outcome, Err)
    }

    fn take(&mut self, event: &Event) {
        self.analyzer.ingest(event);
        if let Some(recorder) = &mut self.recorder {
            recorder.record(event);
        }
    }
}
