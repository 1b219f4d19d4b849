//! A position in the input, with the analysis of everything before it. A copy goes on by itself.

use super::stream::EventStream;
use crate::analysis::charts::Charter;
use crate::analysis::{Analyzer, Options};
use crate::model::{Command, Event, Failure, GapReason, Moment};
use crate::session::pipeline::{self, Next};
use crate::session::{Flow, Source};

#[derive(Clone)]
pub struct Cursor {
    source: PacedSource,
    pub analyzer: Analyzer,
    pub charter: Charter,
    pub ended: bool,
}

impl Cursor {
    pub fn new(stream: EventStream, options: Options) -> Self {
        let source = PacedSource {
            stream,
            held: None,
            until: Moment::START,
            step_limit: 0,
            arrived: false,
            reached: Moment(i64::MIN),
            position: 0,
            halted: false,
        };
        Self { source, analyzer: Analyzer::new(options), charter: Charter::default(), ended: false }
    }

    /// Reads up to the first event after `until`, but `steps` steps at most. Returns whether it
    /// got that far.
    pub fn advance(&mut self, until: Moment, steps: u64) -> Result<bool, Failure> {
        if self.ended {
            return Ok(true);
        }
        let source = &mut self.source;
        (source.until, source.step_limit, source.arrived) = (until, source.position + steps, false);
        let mut sinks = (&mut self.analyzer, &mut self.charter);
        let flow = pipeline::run(source, &mut sinks, |source, _| {
            Next::return_if(source.arrived || source.position >= source.step_limit)
        })?;
        if flow == Flow::Stopped {
            self.analyzer.finish();
            self.ended = true;
        }
        Ok(self.ended || self.source.arrived)
    }

    /// The latest time among the events so far.
    pub fn reached(&self) -> Moment {
        self.source.now()
    }

    /// The steps so far. A step is one sample or one other event.
    pub fn position(&self) -> u64 {
        self.source.position
    }

    pub fn is_halted(&self) -> bool {
        self.source.halted
    }
}

/// Gives out only the events that are due, and splits a batch of samples to do so.
#[derive(Clone)]
struct PacedSource {
    stream: EventStream,
    /// Read from the stream, but not due yet.
    held: Option<Event>,
    until: Moment,
    step_limit: u64,
    /// The next event lies after `until`.
    arrived: bool,
    reached: Moment,
    position: u64,
    halted: bool,
}

impl PacedSource {
    /// The part of `event` that is due. The rest is held.
    fn due_part(&mut self, mut event: Event) -> Option<Event> {
        let until = self.until;
        let is_due = |time: Option<Moment>| time.is_none_or(|time| time <= until);
        let Event::Samples { segment, samples } = &mut event else {
            if is_due(event.time()) {
                return Some(event);
            }
            self.held = Some(event);
            return None;
        };
        let allowed = samples.iter().take((self.step_limit - self.position) as usize);
        let due = allowed.take_while(|sample| is_due(sample.ends())).count();
        if due == samples.len() {
            return Some(event);
        }
        self.held = Some(Event::Samples { segment: *segment, samples: samples.split_off(due) });
        (due > 0).then_some(event)
    }
}

impl Source for PacedSource {
    /// The player moves it through `Cursor::advance` alone.
    fn command(&mut self, _command: Command) {}

    fn poll(&mut self, events: &mut Vec<Event>) -> Result<Flow, Failure> {
        let Some(next) = self.held.take().map(Ok).or_else(|| self.stream.next()).transpose()?
        else {
            return Ok(Flow::Stopped);
        };
        let Some(event) = self.due_part(next) else {
            self.arrived = true;
            return Ok(Flow::Open);
        };
        self.reached = event.time().map_or(self.reached, |time| time.max(self.reached));
        self.position += match &event {
            Event::Samples { samples, .. } => samples.len() as u64,
            _ => 1,
        };
        match event {
            Event::Halted { .. } => self.halted = true,
            Event::SegmentStart(_) | Event::Gap { reason: GapReason::Halt, .. } => {
                self.halted = false;
            }
            _ => {}
        }
        events.push(event);
        Ok(Flow::Open)
    }

    fn now(&self) -> Moment {
        self.reached
    }
}
