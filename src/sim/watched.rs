//! The simulated `gpulat watch`: one segment for the program's loop, from start to end.

use super::activity::Measured;
use super::noise::Noise;
use super::program::{RunningProgram, SEGMENT};
use super::world::{Disturbance, Kind, Program, World};
use crate::model::{Command, Event, Knobs, Moment, Nanos, SegmentStart, Subject};

/// The program takes this long to reach its loop.
const BEGINS: Moment = Moment(Nanos::millis(300).0);

pub struct Watched {
    program: RunningProgram,
    pid: u32,
    /// The disturbances that its thread feels: not the limit on real-time threads.
    disturbances: Vec<Disturbance>,
    unsent_start: Option<SegmentStart>,
    ends: Option<Moment>,
    ended: bool,
}

impl Watched {
    pub fn new(program: Program, world: &World, noise: Noise) -> Self {
        let (pid, program) = (program.actor.pid, RunningProgram::new(program, BEGINS, noise));
        let start = SegmentStart {
            id: SEGMENT,
            at: BEGINS,
            subject: Subject::Program,
            program: Some(program.kind()),
            device: Some(world.platform.device(0)),
            ..SegmentStart::default()
        };
        let mut disturbances = world.disturbances.clone();
        disturbances.retain(|disturbance| disturbance.kind != Kind::RtThrottle);
        Self { program, pid, disturbances, unsent_start: Some(start), ends: None, ended: false }
    }

    /// A plan only sets how long to watch.
    pub fn command(&mut self, command: Command, now: Moment, events: &mut Vec<Event>) {
        match command {
            Command::Measure(plan) if plan.knobs != Knobs::default() => {
                let reason = "this scenario is a watched program, which has no knobs. Choose a \
                              scenario of the probe, such as --demo=quiet";
                events.push(Event::Refused { at: now, reason: reason.to_owned() });
            }
            Command::Measure(plan) => self.ends = plan.duration.map(|time| BEGINS.max(now) + time),
            Command::Stop => self.ends = Some(self.ends.map_or(now, |ends| ends.min(now))),
            Command::Halt | Command::Resume => {}
        }
    }

    pub fn advance(&mut self, until: Moment, world: &World, events: &mut Vec<Event>) {
        let until = self.ends.map_or(until, |ends| ends.min(until));
        if self.ended || until < BEGINS {
            return;
        }
        events.extend(self.unsent_start.take().map(|start| Event::SegmentStart(start.into())));
        self.program.advance(until, world, events);
        if self.ends == Some(until) {
            self.ended = true;
            let end = Event::SegmentEnd { segment: SEGMENT, at: until };
            events.extend([self.program.process(false), end]);
        }
    }

    pub fn measured(&self) -> Option<Measured<'_>> {
        let (disturbances, pid) = (&self.disturbances, self.pid);
        (!self.ended).then_some(Measured { disturbances, knobs: None, pid, thread_id: pid })
    }
}
