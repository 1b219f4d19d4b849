//! A tape, and all that analysis knows of it up to some point.

use super::tape::{Tape, time_of};
use crate::analysis::charts::Charter;
use crate::analysis::{Analyzer, Options};
use crate::model::{Event, Failure, GapReason, Moment};

#[derive(Clone)]
pub struct Reel {
    tape: Tape,
    /// Read from the tape, but not due yet.
    held: Option<Event>,
    pub analyzer: Analyzer,
    pub charter: Charter,
    /// The latest time among the events so far.
    pub reached: Moment,
    /// How many samples and other events are behind us.
    pub position: u64,
    pub halted: bool,
    pub ended: bool,
}

impl Reel {
    pub fn new(tape: Tape, options: Options) -> Self {
        Self {
            tape,
            held: None,
            analyzer: Analyzer::new(options),
            charter: Charter::default(),
            reached: Moment(i64::MIN),
            position: 0,
            halted: false,
            ended: false,
        }
    }

    /// Goes on to the first event after `until`, but by `steps` at most. Says whether it is there.
    pub fn advance(&mut self, until: Moment, steps: u64) -> Result<bool, Failure> {
        let stop = self.position + steps;
        while !self.ended {
            if self.position >= stop {
                return Ok(false);
            }
            let Some(mut event) =
                self.held.take().map(Ok).or_else(|| self.tape.next()).transpose()?
            else {
                self.analyzer.finish();
                self.ended = true;
                break;
            };
            let is_due = |time: Option<Moment>| time.is_none_or(|time| time <= until);
            if let Event::Samples { segment, samples } = &mut event {
                let allowed = samples.iter().take((stop - self.position) as usize);
                let due = allowed.take_while(|sample| is_due(sample.ends())).count();
                if due < samples.len() {
                    let samples = samples.split_off(due);
                    self.held = Some(Event::Samples { segment: *segment, samples });
                    if due == 0 {
                        break;
                    }
                }
            } else if !is_due(time_of(&event)) {
                self.held = Some(event);
                break;
            }
            self.ingest(&event);
        }
        Ok(true)
    }

    fn ingest(&mut self, event: &Event) {
        let (steps, time) = match event {
            Event::Samples { samples, .. } => {
                (samples.len(), samples.iter().filter_map(|sample| sample.ends()).max())
            }
            _ => (1, time_of(event)),
        };
        self.position += steps as u64;
        self.reached = time.map_or(self.reached, |time| time.max(self.reached));
        match event {
            Event::Halted { .. } => self.halted = true,
            Event::SegmentStart(_) | Event::Gap { reason: GapReason::Halt, .. } => {
                self.halted = false
            }
            _ => {}
        }
        self.analyzer.ingest(event);
        self.charter.ingest(event);
    }
}
