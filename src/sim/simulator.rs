//! The simulated probe: it obeys commands, and starts and ends segments.

use super::activity::Measured;
use super::costs::Costs;
use super::launch::Conditions;
use super::monitor::Monitor;
use super::noise::Noise;
use super::segment::Segment;
use super::watched::Watched;
use super::{Scenario, World, cold};
use crate::model::{
    Command, Event, Knobs, Moment, Nanos, Plan, ProbeProcess, SegmentId, SegmentStart, Sharing,
};

/// The id of the first submitting thread, counted from the process's.
const FIRST_THREAD: u32 = 4;

/// Turns commands into events. The caller advances its time, and sends `Event::Run`.
pub struct Simulator {
    world: World,
    monitor: Monitor,
    /// In a scenario of a watched program, it takes the probe's place.
    watched: Option<Watched>,
    noise: Noise,
    now: Moment,
    /// Answers to commands, sent with the next step.
    outbox: Vec<Event>,
    starting: Vec<(Segment, SegmentStart)>,
    running: Vec<Segment>,
    halted: Option<Moment>,
    next_id: u32,
    pid: u32,
    /// The settings that the probe process was started with, once there is one.
    process: Option<(Option<u8>, Option<bool>)>,
}

impl Simulator {
    pub fn new(scenario: Scenario, seed: u64) -> Self {
        Self::of(scenario.world(), seed)
    }

    pub fn of(world: World, seed: u64) -> Self {
        let mut noise = Noise::new(seed);
        let world = world.seeded(&mut noise);
        Self {
            monitor: Monitor::new(&world, noise.fork()),
            watched: world.program.map(|program| Watched::new(program, &world, noise.fork())),
            world,
            noise,
            now: Moment::START,
            outbox: Vec::new(),
            starting: Vec::new(),
            running: Vec::new(),
            halted: None,
            next_id: 0,
            pid: 7_000,
            process: None,
        }
    }

    /// Takes effect at the time that was last advanced to.
    pub fn command(&mut self, command: Command) {
        if let Some(watched) = &mut self.watched {
            return watched.command(command, self.now, &mut self.outbox);
        }
        match command {
            Command::Measure(plan) => self.measure(*plan),
            Command::Halt => {
                self.halted.get_or_insert(self.now);
                self.outbox.push(Event::Halted { at: self.now });
            }
            Command::Resume => self.resume(),
            Command::Stop => self.end_all(),
        }
    }

    pub fn sample_activity(&mut self, wanted: bool) {
        self.monitor.sample_activity(wanted, self.now);
    }

    pub fn advance(&mut self, until: Moment, events: &mut Vec<Event>) {
        self.now = self.now.max(until);
        events.append(&mut self.outbox);
        if let Some(watched) = &mut self.watched {
            watched.advance(until, &self.world, events);
            return self.monitor.advance(until, &self.world, watched.measured(), events);
        }
        // A halt takes hold once the segments that were on their way have started.
        for (segment, start) in self.starting.extract_if(.., |(_, start)| start.at <= until) {
            self.next_id = start.id.0 + 1;
            let halted = self.halted.as_mut().map(|halted| {
                *halted = start.at;
                Event::Halted { at: start.at }
            });
            events.push(Event::SegmentStart(Box::new(start)));
            events.extend(halted);
            self.running.push(segment);
        }
        if self.halted.is_none() {
            self.running.retain_mut(|segment| {
                let end = segment.advance(until, events);
                events.extend(end.into_iter().flat_map(|at| segment.end(at)));
                end.is_none()
            });
        }
        let measured = self.running.first().filter(|_| self.halted.is_none());
        let measured = measured.map(|segment| Measured {
            disturbances: &segment.conditions.active,
            knobs: Some(&segment.conditions.knobs),
            pid: self.pid,
            thread_id: self.pid + FIRST_THREAD,
        });
        self.monitor.advance(until, &self.world, measured, events);
    }

    fn resume(&mut self) {
        if let Some(halted) = self.halted.take() {
            for segment in &mut self.running {
                segment.resume(halted, self.now, &mut self.outbox);
            }
        }
    }

    fn end_all(&mut self) {
        self.resume();
        self.starting.clear();
        self.outbox.extend(self.running.drain(..).flat_map(|segment| segment.end(self.now)));
    }

    fn measure(&mut self, mut plan: Plan) {
        let note = self.world.preset.and_then(|preset| preset.apply(&mut plan.knobs));
        if plan.knobs.devices.is_empty() {
            plan.knobs.devices = (0..self.world.platform.gpus).collect();
        }
        if let Some(reason) = self.refusal(&plan.knobs) {
            self.outbox.push(Event::Refused { at: self.now, reason });
            return;
        }
        self.end_all();
        let knobs = &plan.knobs;
        let settings = Some((knobs.connections, knobs.experiment.eager_loading));
        let new_process =
            std::mem::replace(&mut self.process, settings) != settings || plan.fresh_process;
        self.pid += 300 * u32::from(new_process);

        let mut at = None;
        for (id, &index) in (self.next_id..).map(SegmentId).zip(&knobs.devices) {
            let (platform, mut noise) = (&self.world.platform, self.noise.fork());
            let costs = Costs::new(&self.world, knobs, index, &mut noise);
            let cold_start = cold::steps(platform, knobs, new_process, costs.call, &mut noise);
            let set_up: Nanos = cold_start.iter().map(|step| step.first).sum();
            let at = *at.get_or_insert(self.now + set_up + Nanos::millis(20));
            let start = SegmentStart {
                id,
                at,
                device: Some(platform.device(index)),
                probe: Some(self.probe(knobs, index)),
                verified: Some(true),
                cold_start,
                notes: note.iter().cloned().collect(),
                ..SegmentStart::of_probe(knobs.clone())
            };
            let active = self.world.active(knobs, &mut noise);
            let conditions =
                Conditions { world: self.world.clone(), knobs: knobs.clone(), costs, active };
            self.starting.push((Segment::new(id, at, &plan, conditions, noise), start));
        }
    }

    fn refusal(&self, knobs: &Knobs) -> Option<String> {
        let platform = &self.world.platform;
        let mut devices = knobs.devices.iter().chain(&knobs.experiment.alloc_device);
        if let Some(index) = devices.find(|&&index| index >= platform.gpus) {
            return Some(format!(
                "there is no GPU {index}: the simulated machine has {}, counted from 0",
                platform.gpus
            ));
        }
        if let Some(core) = knobs.cpus.iter().find(|&&core| core >= platform.cores as usize) {
            return Some(format!(
                "there is no core {core}: the simulated machine has {}, counted from 0",
                platform.cores
            ));
        }
        if knobs.experiment.bulk.is_some_and(|bulk| bulk.sharing == Sharing::Mps) {
            return Some("the simulated machine runs no MPS daemon".to_owned());
        }
        let floats = u64::from(knobs.size.rows) * u64::from(knobs.size.columns);
        (floats > platform.memory_bytes / 4).then(|| {
            format!("a {} matrix does not fit the simulated GPU. Give a smaller --size", knobs.size)
        })
    }

    fn probe(&self, knobs: &Knobs, device: u32) -> ProbeProcess {
        let threads = u32::from(knobs.threads);
        ProbeProcess {
            pid: self.pid,
            thread_ids: (self.pid + FIRST_THREAD + device * threads..)
                .take(threads as usize)
                .collect(),
            cores: Some(self.world.platform.cores),
            mps_client: Some(false),
            lazy_loading: Some(knobs.experiment.eager_loading != Some(true)),
        }
    }
}
