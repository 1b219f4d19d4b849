//! What the readings of each second said over a segment.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::Nanos;
use crate::model::system::Reading;

/// Limits what a damaged recording can make us keep.
const MOST_NAMES: usize = 32;

#[derive(Clone, Default)]
pub struct Counters {
    /// Periods in which gpulat's cgroup ran out of quota.
    pub own_throttled: Rise,
    pub app_throttled: Rise,
    pub app_throttled_nanos: Rise,
    pub over_current: Rise,
    pub throttle_reasons: BTreeSet<String>,
    /// The seconds in which something held the clocks down, and those in which nothing did.
    pub held_down: Seconds,
    pub free: Seconds,
    pub rail_gated: bool,
    pub gpu_load_percent: Mean,
    pub gpu_shares: BTreeMap<u32, Mean>,
    /// Since the last reading. The fastest run follows the clocks, and ignores preemption.
    fastest_exec: Option<Nanos>,
    /// The same for whole samples, where the source has no times from the GPU.
    fastest_cycle: Option<Nanos>,
    was_held_down: bool,
}

/// How far a running total moved.
#[derive(Clone, Copy, Default)]
pub struct Rise {
    last: Option<u64>,
    by: Option<u64>,
}

#[derive(Clone, Copy, Default)]
pub struct Mean {
    sum: f64,
    count: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Seconds {
    pub count: u64,
    pub exec_nanos: Mean,
    pub cycle_nanos: Mean,
    pub gpu_mhz: Mean,
}

impl Counters {
    /// Running totals count from `earlier`, a reading from just before the segment.
    pub fn after(earlier: Option<&Reading>) -> Self {
        let mut counters = Self::default();
        if let Some(reading) = earlier {
            counters.add_totals(reading);
        }
        counters
    }

    #[inline]
    pub fn add_exec(&mut self, exec: Nanos) {
        if self.fastest_exec.is_none_or(|fastest| exec.0 < fastest.0) {
            self.fastest_exec = Some(exec);
        }
    }

    #[inline]
    pub fn add_cycle(&mut self, length: Nanos) {
        self.fastest_cycle = Some(self.fastest_cycle.map_or(length, |fastest| fastest.min(length)));
    }

    pub fn add(&mut self, reading: &Reading) {
        let events_before = self.over_current.by().unwrap_or(0);
        self.add_totals(reading);
        self.rail_gated |= reading.rail_gated == Some(true);
        self.gpu_load_percent.add(reading.gpu_load_percent.map(f64::from));
        for share in &reading.gpu_shares {
            if self.gpu_shares.len() < MOST_NAMES || self.gpu_shares.contains_key(&share.pid) {
                self.gpu_shares.entry(share.pid).or_default().add(Some(share.percent.into()));
            }
        }

        let (exec, cycle) = (self.fastest_exec.take(), self.fastest_cycle.take());
        let tripped = self.over_current.by().unwrap_or(0) > events_before;
        let reasons = reading.throttling.as_deref().unwrap_or_default();
        let room = MOST_NAMES.saturating_sub(self.throttle_reasons.len());
        self.throttle_reasons.extend(reasons.iter().take(room).cloned());
        let held_down = tripped || !reasons.is_empty();
        // In the second in which it begins, the fastest run is from before it.
        let begins = !std::mem::replace(&mut self.was_held_down, held_down) && held_down;
        let [exec, cycle] = [exec, cycle].map(|time| time.filter(|_| !begins));
        let seconds = match (held_down, &reading.throttling) {
            (true, _) => &mut self.held_down,
            (false, Some(_)) => &mut self.free,
            (false, None) => return,
        };
        seconds.count += 1;
        seconds.exec_nanos.add(exec.map(Nanos::as_f64));
        seconds.cycle_nanos.add(cycle.map(Nanos::as_f64));
        seconds.gpu_mhz.add(reading.gpu_mhz.map(f64::from));
    }

    fn add_totals(&mut self, reading: &Reading) {
        self.own_throttled.add(reading.own_throttled.map(|throttled| throttled.periods));
        self.app_throttled.add(reading.app_throttled.map(|throttled| throttled.periods));
        let time = reading.app_throttled.and_then(|throttled| throttled.time);
        self.app_throttled_nanos.add(time.map(|time| time.0.unsigned_abs()));
        self.over_current.add(reading.over_current_events);
    }
}

impl Rise {
    fn add(&mut self, total: Option<u64>) {
        if let (Some(last), Some(total)) = (self.last, total) {
            self.by = Some(self.by.unwrap_or(0).saturating_add(total.saturating_sub(last)));
        }
        self.last = total.or(self.last);
    }

    /// Unknown until it has been read twice.
    pub fn by(self) -> Option<u64> {
        self.by
    }
}

impl Mean {
    fn add(&mut self, value: Option<f64>) {
        if let Some(value) = value {
            self.sum += value;
            self.count += 1;
        }
    }

    pub fn get(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}
