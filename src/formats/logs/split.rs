//! Sees when a log's loops are the parts of one, whose rows go now by one name and now by another.
//! A frame that went to another part is not lost.

use itertools::Itertools;

use super::cycle::Cycle;
use crate::model::Nanos;
use crate::model::quantiles::median;

/// So many rows show whether the loops take turns.
const OPENING: usize = 512;
/// A frame is late, and not lost, if so many rows make up for the gap.
const CATCHING_UP: usize = 64;

#[derive(Clone, Copy)]
pub struct Split {
    /// The interval of all rows together, if they keep one.
    interval: Option<Nanos>,
}

impl Split {
    /// The cycles are sorted. Loops that follow one another or take turns have their own rhythms.
    pub fn of(cycles: &[Cycle], share_a_counter: bool) -> Option<Self> {
        let runs = || cycles.iter().map(|cycle| cycle.segment).dedup();
        if runs().all_unique() || take_turns(&cycles[..cycles.len().min(OPENING)]) {
            return None;
        }
        let intervals = || cycles.windows(2).map(|pair| pair[1].begins - pair[0].begins);
        let usual = median(intervals()).filter(|&usual| usual > Nanos::ZERO)?;
        let even = intervals().filter(|&one| (one - usual).0.abs() <= usual.0 / 4).collect_vec();
        // The rows of a loop with a rhythm of its own fall between the others.
        let between = intervals().filter(|&one| one <= usual.scaled(0.6)).count();
        let is_even = even.len() * 10 >= cycles.len() * 9 && between * 100 <= cycles.len();
        let mean = || even.iter().map(|one| one.as_f64()).sum::<f64>() / even.len() as f64;
        let interval = is_even.then(|| Nanos::from_f64(mean()));
        (is_even || share_a_counter).then_some(Self { interval })
    }

    /// Counts the gaps of all rows together against the first `count` cycles' successors.
    pub fn mark_gaps(self, cycles: &mut [Cycle], count: usize) {
        let Some(interval) = self.interval else { return };
        for index in 1..cycles.len().min(count + 1) {
            let before = &cycles[index - 1];
            let ticks = |since: Nanos| (since.as_f64() / interval.as_f64()).round() as u64;
            let ahead = cycles[index..].iter().take(CATCHING_UP).zip(1..);
            let spare =
                ahead.map(|(it, rows)| ticks(it.begins - before.begins).saturating_sub(rows));
            let missing = spare.take_while_inclusive(|&spare| spare > 0).min().unwrap_or(0);
            // A long cycle of one part may rightly delay the next.
            let was_idle = before.sample.ends().is_some_and(|end| end - before.begins < interval);
            let numbering = &mut cycles[index].numbering;
            if was_idle && !numbering.restarts {
                numbering.missing = numbering.missing.max(missing);
            }
        }
    }
}

fn take_turns(cycles: &[Cycle]) -> bool {
    let loops = cycles.iter().map(|cycle| cycle.segment).unique().count();
    let is_round = |round: &&[Cycle]| round.iter().map(|cycle| cycle.segment).all_unique();
    loops > 1 && cycles.windows(loops).filter(is_round).count() * 4 >= cycles.len() * 3
}
