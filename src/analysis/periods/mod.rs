//! Finds the sources of repeating stalls: for now, the commonest interval between large ones.

use std::collections::VecDeque;

use super::order::median;
use super::stalls::{Found, Usual};
use crate::model::{Moment, Nanos};
use crate::report::{Period, Stall};

#[derive(Clone, Default)]
pub struct Periods {
    found: Vec<Period>,
    fresh: bool,
}

impl Periods {
    pub fn new(_imported: bool) -> Self {
        Self::default()
    }

    pub fn launched(&mut self, _at: Moment, _number: u64, _after_gap: bool, _usual: &Usual) {}

    pub fn stalled(&mut self, _found: &Found) {
        self.fresh = true;
    }

    pub fn advance(&mut self, _now: Moment, recent: &VecDeque<Stall>) {
        if std::mem::take(&mut self.fresh) {
            self.flush(recent);
        }
    }

    pub fn flush(&mut self, recent: &VecDeque<Stall>) {
        self.found = commonest(recent).into_iter().collect();
    }

    pub fn found(&self) -> &[Period] {
        &self.found
    }
}

fn commonest(recent: &VecDeque<Stall>) -> Option<Period> {
    let mean = recent.iter().map(|s| s.excess).sum::<Nanos>() / recent.len().max(1) as i64;
    let large: Vec<_> = recent.iter().filter(|stall| stall.excess > mean / 2).collect();
    let gaps = || large.windows(2).map(|pair| pair[1].at - pair[0].at);
    let period = median(gaps())?;
    let fitting = gaps().filter(|&gap| (gap - period).0.abs() < period.0 / 20).count();
    let first = large[0].at;
    let place = |at: Moment| ((at - first).as_f64() / period.as_f64() + 0.5).fract() as f32;
    (fitting >= 6 && fitting * 2 > large.len()).then(|| Period {
        period,
        phase: median(large.iter().map(|stall| stall.phase)).flatten(),
        stall: median(large.iter().map(|stall| stall.excess)).unwrap_or_default(),
        count: large.len() as u64,
        time_lost: large.iter().map(|stall| stall.excess).sum(),
        significance: fitting as f64,
        first,
        last: large[large.len() - 1].at,
        folded: recent.iter().map(|stall| (place(stall.at), stall.length)).collect(),
        ..Period::default()
    })
}
