//! Draws the six instants of one launch.

use super::World;
use super::costs::Costs;
use super::noise::Noise;
use super::world::{Disturbance, Kind};
use crate::model::{Knobs, Moment, Nanos, Pacing, Point, Sample};

/// All that decides how long a segment's launches take.
pub struct Conditions {
    pub world: World,
    pub knobs: Knobs,
    pub costs: Costs,
    pub active: Vec<Disturbance>,
}

pub struct Launch {
    pub due: Moment,
    pub submit: Moment,
    pub returned: Moment,
    pub start: Moment,
    pub end: Moment,
}

/// Interrupts and cache misses, which give even a quiet machine a tail.
const HICCUP_CHANCE: f64 = 0.02;

impl Conditions {
    /// `idle` is how long the thread has made no launch.
    pub fn launch(&self, due: Moment, idle: Nanos, noise: &mut Noise) -> Launch {
        let costs = &self.costs;
        let slept = self.knobs.pacing == Pacing::Sleep && idle > Nanos::micros(20);
        let mut submit = due + noise.cost(if slept { Nanos::micros(55) } else { Nanos(60) });
        if noise.chance(costs.crowded_chance) {
            submit += noise.exponential(Nanos::millis(3));
        }
        let submit = self.on_cpu(submit);

        let mut entered = submit;
        if costs.lock_wait > Nanos::ZERO {
            entered += noise.exponential(costs.lock_wait);
        }
        if noise.chance(HICCUP_CHANCE) {
            entered += noise.around(Nanos::micros(9), 0.8);
        }
        let (host_waking, gpu_waking) = self.waking(idle, slept, noise);
        entered += host_waking;
        for Disturbance { kind, bursts, .. } in &self.active {
            match (kind, bursts.busy_until(entered)) {
                (Kind::DriverLock, Some(free)) => entered = free,
                (Kind::ContextInCall, Some(free)) => {
                    entered = free + noise.cost(self.world.platform.context_switch);
                }
                _ => {}
            }
        }
        let returned = self.on_cpu(entered + noise.cost(costs.call));

        let mut start = entered + noise.cost(costs.launch) + gpu_waking;
        if let Some(bulk) = self.knobs.experiment.bulk {
            start += super::bulk::wait(bulk, &self.world.platform, noise);
        }
        if costs.stream_wait > Nanos::ZERO {
            start += costs.stream_wait.scaled(noise.between(0.3, 1.0));
        }
        for Disturbance { kind, bursts, .. } in &self.active {
            let free = match kind {
                Kind::Context | Kind::Loop => bursts.busy_until(start),
                Kind::Saturation => Some(start + self.world.platform.time_slice),
                _ => None,
            };
            let switch = self.world.platform.context_switch;
            if *kind == Kind::Loop && bursts.during(due - idle, start).next().is_some() {
                start = free.unwrap_or(start) + noise.cost(switch / 2);
            } else if let Some(free) = free {
                start = free + noise.cost(switch);
            }
        }

        let slowdown = self.world.platform.gpu_mhz / self.world.gpu_mhz(start, self.gpu_idle(idle));
        let mut end = start + noise.cost(Nanos((costs.exec.0 as f64 * slowdown) as i64));
        if noise.chance(costs.page_fault_chance) {
            end += noise.around(Nanos::micros(110), 0.7);
        }
        // The last kernel of a sample cannot end long before the last call has returned.
        let end = end.max(entered + costs.call);
        Launch { due, submit, returned, start, end }
    }

    /// The host begins to wait for the result at `waiting`.
    pub fn finish(&self, launch: &Launch, waiting: Moment, noise: &mut Noise) -> Sample {
        let Launch { due, submit, returned, start, end } = *launch;
        let mut sample = Sample::complete([due, submit, returned, start, end, end]);
        // A result that came while the host waited for another stream's is found at once.
        let notice = (end + noise.cost(self.costs.notify)).max(waiting + Nanos(300));
        sample.set(Point::Done, self.on_cpu(notice));
        sample
    }

    /// How long the GPU has had nothing to do, when the measured thread has idled for `idle`.
    pub fn gpu_idle(&self, idle: Nanos) -> Nanos {
        let shared = idle / i64::from(self.knobs.threads.max(1));
        self.knobs.experiment.keep_alive.map_or(shared, |every| shared.min(every))
    }

    /// What idleness adds inside the call, and after it.
    fn waking(&self, idle: Nanos, slept: bool, noise: &mut Noise) -> (Nanos, Nanos) {
        let (platform, gpu_idle) = (&self.world.platform, self.gpu_idle(idle));
        let unused = depth(gpu_idle, Nanos::micros(800));
        let mut host = platform.driver_idle_cost.scaled(unused);
        if slept {
            host += noise.cost(platform.cpu_idle_cost.scaled(depth(idle, Nanos::micros(50))));
        }
        if platform.rail_gate_delay.is_some_and(|delay| gpu_idle > delay) {
            host += noise.around(Nanos::millis(200), 0.25);
        }
        (host, noise.cost(platform.gpu_idle_cost.scaled(unused)))
    }

    /// The first instant from `at` on at which the thread is allowed to run.
    fn on_cpu(&self, at: Moment) -> Moment {
        self.active.iter().fold(at, |at, Disturbance { kind, bursts, .. }| match kind {
            Kind::Preemption | Kind::Quota | Kind::RtThrottle => {
                bursts.busy_until(at).unwrap_or(at)
            }
            _ => at,
        })
    }
}

/// How deeply asleep something is: 0 up to `onset`, 1 from 100 ms, and logarithmic between.
fn depth(idle: Nanos, onset: Nanos) -> f64 {
    if idle <= onset {
        return 0.0;
    }
    let deepest = Nanos::millis(100);
    libm::log(idle.min(deepest).as_f64() / onset.as_f64())
        / libm::log(deepest.as_f64() / onset.as_f64())
}
