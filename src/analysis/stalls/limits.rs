//! The thresholds that the count of stalls stands on, which the latest alone may contradict.

use super::{Round, Usual};
use crate::model::Nanos;
use crate::report::Thresholds;

#[derive(Clone, Copy, Default)]
pub struct Limits {
    /// Lengths, each with the threshold that it was held against.
    shortest_slow: Option<(Nanos, Nanos)>,
    longest_passed: Option<(Nanos, Nanos)>,
    /// The lowest threshold by which a launch alone made a stall.
    launch: Option<Nanos>,
}

impl Limits {
    pub fn judged(&mut self, round: &Round, usual: &Usual) {
        let pair = (round.length(), usual.threshold);
        if pair.0 > pair.1 {
            self.shortest_slow = Some(self.shortest_slow.map_or(pair, |least| least.min(pair)));
        } else if let Some(level) = usual.launch.filter(|_| usual.is_slow(round)) {
            let threshold = level.threshold();
            self.launch = Some(self.launch.map_or(threshold, |least| least.min(threshold)));
        } else {
            self.longest_passed = self.longest_passed.max(Some(pair));
        }
    }

    pub fn around(&self, latest: &Usual) -> Thresholds {
        let now = latest.threshold;
        Thresholds {
            lowest: self.shortest_slow.filter(|slow| slow.0 <= now).map_or(now, |slow| slow.1),
            highest: self.longest_passed.filter(|pass| pass.0 > now).map_or(now, |pass| pass.1),
            launch: self.launch,
        }
    }
}
