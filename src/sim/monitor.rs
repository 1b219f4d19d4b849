//! The simulated system monitor: the machine once, a reading a second, and the close watch.

use super::launch::Conditions;
use super::noise::Noise;
use super::watch::Watch;
use super::world::Kind;
use super::{World, machine};
use crate::model::system::{Machine, Reading, SystemEvent, Throttled};
use crate::model::{Event, Moment, Nanos};

/// What the probe is doing.
#[derive(Clone, Copy)]
pub struct Probing<'a> {
    pub conditions: &'a Conditions,
    pub pid: u32,
    pub thread_id: u32,
}

pub struct Monitor {
    untold: Option<Machine>,
    next_reading: Moment,
    throttled: Option<Throttled>,
    watch: Watch,
    noise: Noise,
}

const INTERVAL: Nanos = Nanos::secs(1);

impl Monitor {
    pub fn new(world: &World, mut noise: Noise) -> Self {
        let machine = machine::describe(world);
        Self {
            throttled: machine.own.quota.map(|_| Throttled { periods: 0, time: Some(Nanos::ZERO) }),
            untold: Some(machine),
            next_reading: Moment::START,
            watch: Watch::new(world, noise.fork()),
            noise,
        }
    }

    pub fn watch_closely(&mut self, wanted: bool, now: Moment) {
        self.watch.set(wanted, now);
    }

    pub fn advance(
        &mut self,
        until: Moment,
        world: &World,
        probing: Option<Probing>,
        events: &mut Vec<Event>,
    ) {
        let machine = self.untold.take();
        events.extend(machine.map(|machine| Event::System(SystemEvent::Machine(machine.into()))));
        while self.next_reading <= until {
            let reading = self.read(self.next_reading, world, probing);
            events.push(Event::System(SystemEvent::Reading(reading.into())));
            self.next_reading += INTERVAL;
        }
        self.watch.advance(until, probing, events);
    }

    fn read(&mut self, at: Moment, world: &World, probing: Option<Probing>) -> Reading {
        let conditions = probing.map(|probing| probing.conditions);
        let mut felt = conditions.iter().flat_map(|conditions| &conditions.felt);
        if let Some(quota) = felt.find(|disturbance| disturbance.kind == Kind::Quota)
            && let Some(throttled) = &mut self.throttled
        {
            for (from, to) in quota.bursts.during(at - INTERVAL, at).filter(|&(_, to)| to <= at) {
                throttled.periods += 1;
                throttled.time = throttled.time.map(|time| time + (to - from));
            }
        }
        let knobs = conditions.map(|conditions| &conditions.knobs);
        Reading {
            own_throttled: self.throttled,
            ..machine::reading(world, at, knobs, &mut self.noise)
        }
    }
}
