//! The simulated system monitor: the machine once, a reading a second, and activity sampling.

use super::activity::{Measured, Sampler};
use super::noise::Noise;
use super::world::Kind;
use super::{World, machine};
use crate::model::system::{Machine, Reading, SystemEvent, Throttled};
use crate::model::{Event, Moment, Nanos};

pub struct Monitor {
    unsent: Option<Machine>,
    next_reading: Moment,
    throttled: Option<Throttled>,
    sampler: Sampler,
    noise: Noise,
}

const INTERVAL: Nanos = Nanos::secs(1);

impl Monitor {
    pub fn new(world: &World, mut noise: Noise) -> Self {
        let machine = machine::describe(world);
        Self {
            throttled: machine.own.quota.map(|_| Throttled { periods: 0, time: Some(Nanos::ZERO) }),
            unsent: Some(machine),
            next_reading: Moment::START,
            sampler: Sampler::new(world, noise.fork()),
            noise,
        }
    }

    pub fn sample_activity(&mut self, wanted: bool, now: Moment) {
        self.sampler.set(wanted, now);
    }

    pub fn advance(
        &mut self,
        until: Moment,
        world: &World,
        measured: Option<Measured>,
        events: &mut Vec<Event>,
    ) {
        let machine = self.unsent.take();
        events.extend(machine.map(|machine| Event::System(SystemEvent::Machine(machine.into()))));
        while self.next_reading <= until {
            let reading = self.read(self.next_reading, world, measured);
            events.push(Event::System(SystemEvent::Reading(reading.into())));
            self.next_reading += INTERVAL;
        }
        self.sampler.advance(until, measured, events);
    }

    fn read(&mut self, at: Moment, world: &World, measured: Option<Measured>) -> Reading {
        let mut active = measured.iter().flat_map(|measured| measured.disturbances);
        if let Some(quota) = active.find(|disturbance| disturbance.kind == Kind::Quota)
            && let Some(throttled) = &mut self.throttled
        {
            for (from, to) in quota.bursts.during(at - INTERVAL, at).filter(|&(_, to)| to <= at) {
                throttled.periods += 1;
                throttled.time = throttled.time.map(|time| time + (to - from));
            }
        }
        let knobs = measured.and_then(|measured| measured.knobs);
        Reading {
            own_throttled: self.throttled,
            ..machine::reading(world, at, knobs, &mut self.noise)
        }
    }
}
