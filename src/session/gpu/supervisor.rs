//! Keeps a probe process that suits the knobs, and makes one stream of the events of all of them.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;

use super::process::{Environment, ProbeChild};
use super::too_slow;
use crate::model::{Command, Event, Failure, Knobs, Moment, Nanos, Phase, Plan, SegmentId};
use crate::os::Clock;
use crate::probe::CONNECTIONS_VARIABLE;
use crate::probe::wire::Packet;
use crate::session::Flow;

const POLL_TIMEOUT: Duration = Duration::from_millis(40);
/// The probe sends a packet ten times a second, so a silence this long means that it is not
/// running.
const SILENCE: Nanos = Nanos::millis(500);

pub struct Supervisor {
    clock: Clock,
    child: Option<ProbeChild>,
    /// Commands wait here while a plan is unanswered or a process is being replaced.
    queue: VecDeque<Command>,
    unanswered: Option<Plan>,
    /// When that plan was sent, and which step of its set-up began last.
    set_up: (Moment, String),
    start_timeout: Nanos,
    /// What is being measured, to go back to should a new process fail.
    in_effect: Option<Plan>,
    /// The plan that was running when its process was ended, restarted if the new plan is refused.
    fallback: Option<Plan>,
    /// `CUDA_DEVICE_MAX_CONNECTIONS` as gpulat inherited it. It applies until a plan names another
    /// value.
    inherited_connections: Option<u8>,
    /// The id of the current process's first segment, and of the next segment of any process.
    first_id: u32,
    next_id: u32,
    open: BTreeSet<SegmentId>,
    last_heard: Moment,
    halted: bool,
    stopping: bool,
}

impl Supervisor {
    pub fn new(clock: Clock, start_timeout: Nanos) -> Self {
        let inherited = std::env::var(CONNECTIONS_VARIABLE).ok();
        let inherited = inherited.and_then(|value| value.trim().parse().ok());
        Self {
            clock,
            child: None,
            queue: VecDeque::new(),
            unanswered: None,
            set_up: Default::default(),
            start_timeout,
            in_effect: None,
            fallback: None,
            inherited_connections: inherited.filter(|count| Knobs::CONNECTIONS.contains(count)),
            first_id: 0,
            next_id: 0,
            open: BTreeSet::new(),
            last_heard: Moment::START,
            halted: false,
            stopping: false,
        }
    }

    pub fn command(&mut self, command: Command) {
        match command {
            Command::Stop => {
                self.stopping = true;
                self.queue.clear();
                self.child.iter_mut().for_each(ProbeChild::ask_to_exit);
            }
            command if !self.stopping => self.queue.push_back(command),
            _ => {}
        }
    }

    pub fn poll(&mut self, events: &mut Vec<Event>) -> Result<Flow, Failure> {
        self.forward(events)?;
        let Some(child) = &mut self.child else {
            if self.stopping {
                return Ok(Flow::Stopped);
            }
            std::thread::sleep(POLL_TIMEOUT);
            return Ok(Flow::Open);
        };
        let unkillable = child.enforce_deadline();
        match child.packets.recv_timeout(POLL_TIMEOUT) {
            Ok(first) => {
                let rest: Vec<Packet> =
                    child.packets.try_iter().take(child.packets.len()).collect();
                self.last_heard = self.clock.now();
                for packet in [first].into_iter().chain(rest) {
                    match packet {
                        Packet::Event(event) => self.relay(event, events),
                        Packet::Alive => {}
                        Packet::Step(step) => self.set_up.1 = step,
                        Packet::Failed(failure) => self.handle_exit(Some(failure), events)?,
                    }
                }
            }
            Err(RecvTimeoutError::Timeout) if !unkillable => self.note_silence(events),
            Err(_) => self.handle_exit(None, events)?,
        }
        self.enforce_start_timeout(events)?;
        Ok(Flow::Open)
    }

    fn enforce_start_timeout(&mut self, events: &mut Vec<Event>) -> Result<(), Failure> {
        let (since, step) = &self.set_up;
        let overdue = self.unanswered.is_some() && self.clock.now() - *since > self.start_timeout;
        let Some(child) = self.child.as_mut().filter(|_| overdue && !self.stopping) else {
            return Ok(());
        };
        child.give_up();
        self.fallback = self.fallback.take().or(self.in_effect.take());
        self.handle_exit(Some(too_slow(self.start_timeout, step)), events)
    }

    /// Passes on the commands that can go now.
    fn forward(&mut self, events: &mut Vec<Event>) -> Result<(), Failure> {
        while self.unanswered.is_none() && !self.child.as_ref().is_some_and(ProbeChild::is_exiting)
        {
            let Some(mut command) = self.queue.pop_front() else { break };
            if let Command::Measure(plan) = &mut command {
                if plan
                    .knobs
                    .connections
                    .is_some_and(|count| Some(count) != self.inherited_connections)
                {
                    self.inherited_connections = None;
                }
                plan.knobs.connections = plan.knobs.connections.or(self.inherited_connections);
                let environment = Environment::of(&plan.knobs);
                match &mut self.child {
                    None => self.child = Some(ProbeChild::start(environment, self.clock)?),
                    // The old process goes first: taking its context down would stall the new one.
                    Some(child) if plan.fresh_process || child.environment != environment => {
                        child.ask_to_exit();
                        self.fallback = self.in_effect.take().filter(|_| !self.halted);
                        self.queue.push_front(command);
                        break;
                    }
                    Some(_) => {}
                }
                self.unanswered = Some((**plan).clone());
                self.set_up = (self.clock.now(), "waiting for the probe process".to_owned());
            }
            match &mut self.child {
                Some(child) => child.send(&command),
                None if command == Command::Halt => {
                    events.push(Event::Halted { at: self.clock.now() })
                }
                None => {}
            }
        }
        Ok(())
    }

    fn relay(&mut self, mut event: Event, events: &mut Vec<Event>) {
        if let Some(segment) = event.segment_mut() {
            segment.0 += self.first_id;
        }
        match &event {
            Event::SegmentStart(start) => {
                self.next_id = start.id.0 + 1;
                // With several devices, the first one's start answers the plan.
                if self.open.is_empty() {
                    self.in_effect = self.unanswered.take();
                    (self.fallback, self.halted) = (None, false);
                }
                self.open.insert(start.id);
            }
            Event::SegmentEnd { segment, .. } => {
                self.open.remove(segment);
                self.in_effect = None;
            }
            Event::Refused { .. } => self.fall_back(),
            Event::Halted { .. } => self.halted = true,
            Event::Samples { .. } => self.halted = false,
            _ => {}
        }
        events.push(event);
    }

    fn fall_back(&mut self) {
        self.unanswered = None;
        if let Some(plan) = self.fallback.take() {
            self.queue.push_front(Plan { fresh_process: false, ..plan }.into());
        }
    }

    /// Reports a silent probe as blocked: it has been stopped, or gets no CPU.
    fn note_silence(&self, events: &mut Vec<Event>) {
        let (since, at) = (self.last_heard, self.clock.now());
        if at - since > SILENCE && self.unanswered.is_none() && !self.halted {
            let blocked = |&segment| Event::Blocked { segment, since, at, phase: Phase::Wake };
            events.extend(self.open.iter().map(blocked));
        }
    }

    /// Closes the segments of a process that has ended, and decides whether that is a failure.
    fn handle_exit(
        &mut self,
        failure: Option<Failure>,
        events: &mut Vec<Event>,
    ) -> Result<(), Failure> {
        let Some(mut child) = self.child.take() else { return Ok(()) };
        let expected = child.is_exiting();
        let status = child.reap();
        self.first_id = self.next_id;
        let was_measuring = !self.open.is_empty();
        let ends = std::mem::take(&mut self.open).into_iter();
        events.extend(ends.map(|segment| Event::SegmentEnd { segment, at: self.last_heard }));

        let mut failure = match failure {
            Some(failure) => failure,
            None if child.killed => Failure::gpu(
                "a driver call did not return, so the probe had to be killed. `sudo dmesg | tail` \
                 may say why; if other GPU programs hang too, reboot",
            ),
            None if status.is_some_and(|status| status.success()) => {
                // A clean exit that we did not ask for follows SIGTERM, as when a service is
                // stopped.
                if !expected {
                    self.command(Command::Stop);
                }
                return Ok(());
            }
            None => Failure::gpu(format!(
                "the probe process ended unexpectedly ({}). What it had measured is kept. If \
                 nobody ended it, `sudo dmesg | tail` may say why",
                status.map_or("for an unknown reason".to_owned(), |status| status.to_string())
            )),
        };
        for line in child.last_errors() {
            failure.message += &format!("\nThe probe printed: {line}");
        }
        if self.unanswered.is_some() && self.fallback.is_some() && !self.stopping {
            events.push(Event::Refused { at: self.clock.now(), reason: failure.message });
            self.fall_back();
            return Ok(());
        }
        if was_measuring {
            // So that a recording says why it ends here.
            events.push(Event::Warning { text: format!("Measuring ended early: {failure}") });
        }
        Err(failure)
    }
}
