//! How the latency went with each clock, from one reading to the next.

use std::collections::{BTreeMap, VecDeque};

use derive_more::{Add, AddAssign, Sum};
use strum::{Display, VariantArray};

use crate::analysis::statistics::{median, push_bounded};
use crate::model::system::Reading;
use crate::model::{Nanos, Sample};

/// A reading is set against the median of at most so many samples just before it.
const LATEST: usize = 16;
const FEWEST: usize = 3;
/// Readings are grouped by this many MHz. The top bounds what a damaged recording makes us keep.
const STEP_MHZ: u32 = 25;
const TOP_MHZ: u32 = 20_000;
/// The least factor by which a clock and the latency must both move.
const LEAST_RATIO: f64 = 1.1;
/// The share of the latency's variance between readings that the clock must explain.
const EXPLAINED: f64 = 0.6;

#[derive(Clone, Copy, Debug, PartialEq, Display, VariantArray)]
pub enum Clock {
    #[strum(to_string = "CPU")]
    Cpu,
    #[strum(to_string = "GPU")]
    Gpu,
    #[strum(to_string = "memory")]
    Memory,
}

/// Each pair is for the readings with the clock low, and for those with it high.
#[derive(Clone, Copy)]
pub struct ClockLink {
    pub clock: Clock,
    pub mhz: [f64; 2],
    pub latency: [Nanos; 2],
    pub readings: [u64; 2],
}

#[derive(Clone, Default)]
pub struct Clocks {
    latest: VecDeque<Nanos>,
    /// Indexed by `Clock`.
    by_speed: [BTreeMap<u32, Sums>; Clock::VARIANTS.len()],
}

/// Over some readings. Latencies are in logarithms, since a clock scales them.
#[derive(Clone, Copy, Default, Add, AddAssign, Sum)]
struct Sums {
    count: f64,
    mhz: f64,
    latency: f64,
    squares: f64,
}

impl Clocks {
    pub fn add_samples(&mut self, samples: &[Sample]) {
        let latest = &samples[samples.len().saturating_sub(LATEST)..];
        for length in latest.iter().filter_map(|sample| Some(sample.ends()? - sample.begins()?)) {
            push_bounded(&mut self.latest, length, LATEST);
        }
    }

    pub fn add_reading(&mut self, reading: &Reading) {
        // Readings may come more often than cycles, which then gather for a later one.
        if self.latest.len() < FEWEST {
            return;
        }
        let latest = std::mem::take(&mut self.latest);
        // A clock that heat or power holds down is not the governor's choice.
        let held_down = reading.throttling.as_ref().is_some_and(|reasons| !reasons.is_empty());
        let Some(latency) = median(latest).filter(|_| !held_down) else { return };
        let latency = libm::log(latency.as_f64().max(1.0));
        let speeds = [reading.cpu_mhz, reading.gpu_mhz, reading.memory_mhz];
        for (groups, mhz) in self.by_speed.iter_mut().zip(speeds) {
            let Some(mhz) = mhz.filter(|mhz| (1..TOP_MHZ).contains(mhz)) else { continue };
            let one = Sums { count: 1.0, mhz: mhz.into(), latency, squares: latency * latency };
            *groups.entry(mhz / STEP_MHZ).or_default() += one;
        }
    }

    /// The lowest speed at which the clock was read, and the highest.
    pub fn range(&self, clock: Clock) -> Option<(f64, f64)> {
        let groups = &self.by_speed[clock as usize];
        Some((groups.first_key_value()?.1.mean_mhz(), groups.last_key_value()?.1.mean_mhz()))
    }

    /// Whether every clock was read, and none moved by enough to matter.
    pub fn stood_still(&self) -> bool {
        let is_still = |(low, high): (f64, f64)| high < low * 1.05;
        Clock::VARIANTS.iter().all(|&clock| self.range(clock).is_some_and(is_still))
    }

    /// Present if the latency was clearly higher while this clock was low.
    pub fn link(&self, clock: Clock) -> Option<ClockLink> {
        let groups: Vec<Sums> = self.by_speed[clock as usize].values().copied().collect();
        let sum = |groups: &[Sums]| groups.iter().copied().sum::<Sums>();
        let left_over = |(low, high): &(Sums, Sums)| low.scatter() + high.scatter();
        let splits = (1..groups.len()).map(|at| (sum(&groups[..at]), sum(&groups[at..])));
        let split @ (low, high) = splits.min_by(|a, b| left_over(a).total_cmp(&left_over(b)))?;
        let (slower, lower) = (low.typical() / high.typical(), high.mean_mhz() / low.mean_mhz());
        // Work cannot slow down much more than its clock does: beyond that, the cause is another.
        let plausible = lower >= LEAST_RATIO && (LEAST_RATIO..=1.5 * lower).contains(&slower);
        let explained = left_over(&split) <= (1.0 - EXPLAINED) * (low + high).scatter();
        (plausible && explained).then(|| ClockLink {
            clock,
            mhz: [low, high].map(Sums::mean_mhz),
            latency: [low, high].map(|sums| Nanos::from_f64(sums.typical())),
            readings: [low, high].map(|sums| sums.count as u64),
        })
    }
}

impl Sums {
    fn mean_mhz(self) -> f64 {
        self.mhz / self.count
    }

    /// In nanoseconds.
    fn typical(self) -> f64 {
        libm::exp(self.latency / self.count)
    }

    /// The sum of the squared deviations from the mean.
    fn scatter(self) -> f64 {
        self.squares - self.latency * self.latency / self.count
    }
}
