//! Carries out commands, one after the other.

use std::time::Duration;

use super::link::Link;
use super::stretch::{Stations, Stretch};
use crate::model::{
    Command, Event, Failure, FailureKind, GapReason, Moment, Nanos, Plan, SegmentId,
};
use crate::os::Clock;
use crate::probe::gate::Order;
use crate::probe::wire::Frame;

/// On average. A timer does the draining so that a send wakes nobody, and it is dithered so that
/// it cannot show as a period.
const DRAIN_EVERY: Nanos = Nanos::millis(20);
const LOOK_EVERY: Duration = Duration::from_millis(1);

struct Conductor {
    running: Option<Stretch>,
    stations: Stations,
    link: Link,
    clock: Clock,
    next_id: SegmentId,
    halted_since: Option<Moment>,
}

pub fn conduct(mut link: Link, clock: Clock) {
    let stations = match Stations::start(clock) {
        Ok(stations) => stations,
        Err(failure) => return link.send_frames([Frame::Failed(failure)]),
    };
    let next_id = SegmentId(0);
    let mut conductor =
        Conductor { running: None, stations, link, clock, next_id, halted_since: None };
    if let Err(failure) = conductor.obey() {
        // What was measured up to the failure still counts.
        let _ = conductor.drain();
        conductor.link.send_frames([Frame::Failed(failure)]);
    }
}

impl Conductor {
    fn obey(&mut self) -> Result<(), Failure> {
        while !self.link.must_end() {
            let mut patience = DRAIN_EVERY.scaled(0.5 + fastrand::f64());
            if let Some(end) = self.running.as_ref().and_then(|stretch| stretch.ends_at) {
                patience = patience.min(end - self.clock.now());
            }
            match self.link.next_command(patience.to_duration()) {
                Some(Command::Measure(plan)) => self.switch_to(*plan)?,
                Some(Command::Halt) => self.halt()?,
                Some(Command::Resume) => self.resume(),
                Some(Command::Stop) => break,
                None => self.drain()?,
            }
            if self.running.as_ref().is_some_and(|stretch| stretch.is_over(self.clock.now())) {
                let at = self.hold()?;
                self.end(at);
            }
        }
        if self.link.was_signalled() {
            let text = "Measuring ended early: a signal told the probe process to stop".to_owned();
            self.link.send(vec![Event::Warning { text }]);
        }
        let at = self.hold()?;
        self.end(at);
        Ok(())
    }

    fn drain(&mut self) -> Result<(), Failure> {
        let Some(stretch) = &mut self.running else {
            self.link.send(Vec::new());
            return Ok(());
        };
        self.link.send(stretch.drain(&mut self.stations, self.clock.now()));
        stretch.crew.check()
    }

    /// Gets the running threads off the GPU, and returns the time at which they were.
    fn hold(&mut self) -> Result<Moment, Failure> {
        self.running.iter().for_each(|stretch| stretch.crew.order(Order::Hold));
        while self.running.as_ref().is_some_and(|stretch| !stretch.crew.is_idle()) {
            std::thread::sleep(LOOK_EVERY);
            self.drain()?;
        }
        let at = self.clock.now();
        self.drain()?;
        Ok(at)
    }

    fn halt(&mut self) -> Result<(), Failure> {
        let at = self.hold()?;
        self.halted_since.get_or_insert(at);
        self.link.send(vec![Event::Halted { at }]);
        Ok(())
    }

    fn resume(&mut self) {
        if let Some(from) = self.halted_since.take() {
            self.go_on(from, GapReason::Halt);
        }
    }

    fn go_on(&mut self, from: Moment, reason: GapReason) {
        if let Some(stretch) = &self.running {
            self.link.send(stretch.gaps(from, self.clock.now(), reason));
            stretch.crew.order(Order::Run);
        }
    }

    /// Ends the held segments, and frees what they used.
    fn end(&mut self, at: Moment) {
        let Some(stretch) = self.running.take() else { return };
        let halt = self.halted_since.map(|from| stretch.gaps(from, at, GapReason::Halt));
        let mut events = halt.unwrap_or_default();
        events.extend(stretch.segments().map(|segment| Event::SegmentEnd { segment, at }));
        self.link.send(events);
    }

    /// The old threads wait until the new ones are ready, so that they can go on if those fail.
    fn switch_to(&mut self, plan: Plan) -> Result<(), Failure> {
        let held = self.hold()?;
        match self.set_up(plan) {
            Ok(mut stretch) => {
                self.end(held);
                self.halted_since = None;
                self.link.send(stretch.begin(&mut self.stations, self.clock.now()));
                self.next_id.0 += stretch.segments().count() as u32;
                self.running.insert(stretch).crew.order(Order::Run);
            }
            Err(failure) if self.next_id.0 == 0 && failure.kind == FailureKind::Gpu => {
                return Err(failure);
            }
            Err(failure) => {
                self.link
                    .send(vec![Event::Refused { at: self.clock.now(), reason: failure.message }]);
                if self.halted_since.is_none() {
                    self.go_on(held, GapReason::Switching);
                }
            }
        }
        Ok(())
    }

    fn set_up(&mut self, plan: Plan) -> Result<Stretch, Failure> {
        let mut stretch =
            Stretch::hire_workers(plan, &mut self.stations, self.next_id, self.clock)?;
        await_ready(&mut stretch)?;
        stretch.hire_load(&mut self.stations, self.clock)?;
        await_ready(&mut stretch)?;
        Ok(stretch)
    }
}

fn await_ready(stretch: &mut Stretch) -> Result<(), Failure> {
    loop {
        let idle = stretch.crew.is_idle();
        stretch.crew.check()?;
        if idle {
            return Ok(());
        }
        std::thread::sleep(LOOK_EVERY);
    }
}
