//! One simulated submitting thread.

use super::launch::{Conditions, Launch};
use super::noise::Noise;
use crate::model::pacing::{Governor, Pacer};
use crate::model::{Moment, Nanos, Phase, Point, Sample};

pub struct SubmitThread {
    thread: u16,
    noise: Noise,
    pacer: Pacer,
    /// The next round is drawn ahead, and handed over once time has passed its end.
    launches: Vec<Launch>,
    round: Vec<Sample>,
    pub due: Moment,
    pub done: Moment,
    /// How long the thread made no launch before this round.
    pub idle: Nanos,
    pub rounds: u64,
}

impl SubmitThread {
    pub fn new(thread: u16, at: Moment, conditions: &Conditions, mut noise: Noise) -> Self {
        let mut thread = Self {
            thread,
            pacer: Pacer::new(&conditions.knobs, fastrand::Rng::with_seed(noise.seed())),
            noise,
            launches: Vec::new(),
            round: Vec::new(),
            due: at,
            done: at,
            idle: Nanos::ZERO,
            rounds: 0,
        };
        thread.draw(conditions, at, &Governor::default());
        thread
    }

    pub fn take_round(&mut self, samples: &mut Vec<Sample>) {
        samples.append(&mut self.round);
        self.rounds += 1;
    }

    /// Draws the next round of a thread that has nothing else to do from `free` on.
    pub fn draw(&mut self, conditions: &Conditions, free: Moment, governor: &Governor) {
        let knobs = &conditions.knobs;
        self.due = self.pacer.next(self.due, free, governor.interval()).max(governor.rest_until());
        self.idle = self.due - free;
        self.launches.clear();
        self.round.clear();
        let (mut at, mut idle) = (self.due, self.idle);
        for _ in 0..knobs.measured_streams().max(1) {
            let launch = conditions.launch(at, idle, &mut self.noise);
            (at, idle) = (launch.returned, Nanos::ZERO);
            self.launches.push(launch);
        }
        for (slot, launch) in (0..).zip(&self.launches) {
            let mut sample = conditions.finish(launch, at, &mut self.noise);
            (sample.thread, sample.slot) = (self.thread, slot);
            at = sample.at(Point::Done).unwrap_or(at);
            self.round.push(sample);
        }
        self.done = at;
    }

    /// Since when the round has been in flight at `now`, and where it is.
    pub fn in_flight(&self, now: Moment) -> Option<(Moment, Phase)> {
        let launch = self.launches.first().filter(|launch| launch.submit <= now)?;
        let phase = if now < launch.returned { Phase::Call } else { Phase::Queue };
        (now < self.done).then_some((launch.submit, phase))
    }
}
