//! Narrows down which kernel makes cycles late.
//!
//! The marks in a late cycle show between which two of them the time went. The kernels in that
//! stretch become suspects, and the shim times a few of them in every cycle. Their marks divide the
//! stretch, so each further late cycle leaves fewer, until one kernel is timed as it grows.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::kernels::KernelId;
use crate::model::{Moment, Nanos};

/// Without another late cycle in this time, the search ends.
const PATIENCE: Nanos = Nanos::secs(15);
/// A kernel gains a point for each late cycle whose slow stretch contains it, and loses one for
/// each other. With this cap, that many late cycles without it clear any suspect.
const MOST_POINTS: i32 = 3;

#[derive(Default)]
pub struct Suspects {
    points: BTreeMap<KernelId, i32>,
    /// The kernels with the most points, in the order of their launches.
    leading: Vec<KernelId>,
    latest: Option<Moment>,
}

impl Suspects {
    /// `stretch` holds the kernels between the two marks where a late cycle lost its time.
    pub fn add(&mut self, stretch: &[KernelId], at: Moment) {
        self.expire(at);
        self.latest = Some(at);
        self.points.retain(|kernel, points| {
            *points -= i32::from(!stretch.contains(kernel));
            *points > 0
        });
        for &kernel in stretch.iter().unique() {
            let points = self.points.entry(kernel).or_default();
            *points = (*points + 1).min(MOST_POINTS);
        }
        let most = self.points.values().max();
        let candidates = stretch.iter().chain(&self.leading).unique().copied();
        self.leading = candidates.filter(|kernel| self.points.get(kernel) == most).collect();
    }

    pub fn expire(&mut self, now: Moment) {
        if self.latest.is_some_and(|latest| now - latest > PATIENCE) {
            *self = Self::default();
        }
    }

    /// The leading suspects that are worth timing, the best first. The one that usually `costs` most
    /// is the likeliest to grow. Then come `dividers` more, which divide the rest evenly. Those are
    /// launched once in a cycle if they can be, since they then cost least and mark one place.
    pub fn to_time(
        &self,
        dividers: usize,
        launches: impl Fn(KernelId) -> u32,
        costs: impl Fn(KernelId) -> Option<Nanos>,
    ) -> Vec<KernelId> {
        let mut single = self.leading.iter().copied().filter(|&it| launches(it) <= 1).collect_vec();
        if single.is_empty() {
            single.clone_from(&self.leading);
        }
        let costliest = single.iter().copied().max_by_key(|&kernel| costs(kernel));
        let count = dividers.min(single.len());
        let spread = (1..=count).map(|number| single[number * single.len() / (count + 1)]);
        costliest.into_iter().chain(spread).chain(self.leading.iter().copied()).unique().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::Kernels;
    use super::*;

    #[test]
    fn any_one_of_forty_kernels_is_timed_alone_within_five_late_cycles() {
        let mut names = Kernels::default();
        let all = (0..40).map(|number| names.named(&format!("k{number}"))).collect_vec();
        for &guilty in &all {
            let mut suspects = Suspects::default();
            let is_timed = (0..5).any(|_| {
                let timed = &suspects.to_time(2, |_| 1, |_| None)[..];
                let timed = &timed[..timed.len().min(3)];
                let mut stretches = all.split(|kernel| timed.contains(kernel));
                let stretch = stretches.find(|stretch| stretch.contains(&guilty));
                stretch.inspect(|stretch| suspects.add(stretch, Moment::START)).is_none()
            });
            assert!(is_timed, "{guilty:?}");
        }
    }
}
