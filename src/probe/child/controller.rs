//! Carries out the parent's commands, one after the other.

use std::time::Duration;

use super::active_plan::{ActivePlan, OpenGpus};
use super::link::ParentLink;
use crate::model::{
    Command, Event, Failure, FailureKind, GapReason, Moment, Nanos, Plan, SegmentId,
};
use crate::os::Clock;
use crate::probe::gate::GateState;
use crate::probe::parent::announce;
use crate::probe::wire::Packet;

/// The mean interval at which samples are collected. Using a timer means that a worker's send wakes
/// no thread, and it is dithered so that it cannot show as a period.
const DRAIN_EVERY: Nanos = Nanos::millis(20);
const POLL_EVERY: Duration = Duration::from_millis(1);

struct Controller {
    running: Option<ActivePlan>,
    gpus: OpenGpus,
    link: ParentLink,
    clock: Clock,
    next_id: SegmentId,
    halted_since: Option<Moment>,
}

pub fn run(mut link: ParentLink, clock: Clock) {
    let gpus = match OpenGpus::start(clock) {
        Ok(gpus) => gpus,
        Err(failure) => return link.send_packets([Packet::Failed(failure)]),
    };
    let next_id = SegmentId(0);
    let mut controller =
        Controller { running: None, gpus, link, clock, next_id, halted_since: None };
    if let Err(failure) = controller.serve_commands() {
        // What was measured up to the failure still counts.
        let _ = controller.drain();
        controller.link.send_packets([Packet::Failed(failure)]);
    }
}

impl Controller {
    fn serve_commands(&mut self) -> Result<(), Failure> {
        while !self.link.must_end() {
            let mut timeout = DRAIN_EVERY.scaled(0.5 + fastrand::f64());
            if let Some(end) = self.running.as_ref().and_then(|active| active.ends_at) {
                timeout = timeout.min(end - self.clock.now());
            }
            match self.link.next_command(timeout.to_duration()) {
                Some(Command::Measure(plan)) => self.switch_to(*plan)?,
                Some(Command::Halt) => self.halt()?,
                Some(Command::Resume) => self.resume(),
                Some(Command::Stop) => break,
                None => self.drain()?,
            }
            if self.running.as_ref().is_some_and(|active| active.is_over(self.clock.now())) {
                let at = self.pause()?;
                self.end(at);
            }
        }
        if self.link.was_signalled() {
            let text = "Measuring ended early: a signal told the probe process to stop".to_owned();
            self.link.send(vec![Event::Warning { text }]);
        }
        let at = self.pause()?;
        self.end(at);
        Ok(())
    }

    fn drain(&mut self) -> Result<(), Failure> {
        let Some(active) = &mut self.running else {
            self.link.send(Vec::new());
            return Ok(());
        };
        self.link.send(active.drain(&mut self.gpus, self.clock.now()));
        active.check()
    }

    /// Pauses the running threads, and returns the time at which none had work on the GPU any more.
    fn pause(&mut self) -> Result<Moment, Failure> {
        self.running.iter().for_each(|active| active.group.set(GateState::Pause));
        while self.running.as_ref().is_some_and(|active| !active.group.is_idle()) {
            std::thread::sleep(POLL_EVERY);
            self.drain()?;
        }
        let at = self.clock.now();
        self.drain()?;
        Ok(at)
    }

    fn halt(&mut self) -> Result<(), Failure> {
        let at = self.pause()?;
        self.halted_since.get_or_insert(at);
        self.link.send(vec![Event::Halted { at }]);
        Ok(())
    }

    fn resume(&mut self) {
        if let Some(from) = self.halted_since.take() {
            self.restart(from, GapReason::Halt);
        }
    }

    fn restart(&mut self, from: Moment, reason: GapReason) {
        if let Some(active) = &self.running {
            self.link.send(active.gaps(from, self.clock.now(), reason));
            active.group.set(GateState::Run);
        }
    }

    /// Ends the paused segments, and frees what they used.
    fn end(&mut self, at: Moment) {
        let Some(active) = self.running.take() else { return };
        let halt = self.halted_since.map(|from| active.gaps(from, at, GapReason::Halt));
        let mut events = halt.unwrap_or_default();
        events.extend(active.bulk_work());
        events.extend(active.segments().map(|segment| Event::SegmentEnd { segment, at }));
        self.link.send(events);
    }

    /// Switches to a new plan. The old threads stay paused until the new ones are ready, so that
    /// they can go on if the new ones fail.
    fn switch_to(&mut self, plan: Plan) -> Result<(), Failure> {
        let paused_at = self.pause()?;
        match self.set_up(plan) {
            Ok(mut active) => {
                self.end(paused_at);
                self.halted_since = None;
                self.link.send(active.begin(&mut self.gpus, self.clock.now()));
                self.next_id.0 += active.segments().count() as u32;
                self.running.insert(active).group.set(GateState::Run);
            }
            Err(failure) if self.next_id.0 == 0 && failure.kind == FailureKind::Gpu => {
                return Err(failure);
            }
            Err(failure) => {
                self.link
                    .send(vec![Event::Refused { at: self.clock.now(), reason: failure.message }]);
                if self.halted_since.is_none() {
                    self.restart(paused_at, GapReason::Switching);
                }
            }
        }
        Ok(())
    }

    fn set_up(&mut self, plan: Plan) -> Result<ActivePlan, Failure> {
        let mut active = ActivePlan::spawn_workers(plan, &mut self.gpus, self.next_id, self.clock)?;
        active.group.await_ready()?;
        announce("starting the background load");
        active.spawn_load(&mut self.gpus, self.clock)?;
        active.group.await_ready()?;
        Ok(active)
    }
}
