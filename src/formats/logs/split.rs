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
/// The rows may be slower than the given period by this share, as 29.97 Hz is for 30.
const SLOWER: f64 = 0.01;

/// What is known of a log's loops, apart from their times.
#[derive(Clone, Copy)]
pub struct Clues {
    /// One counter numbers the frames of all loops.
    pub shares_a_counter: bool,
    /// The period that the user gave.
    pub period: Option<Nanos>,
}

pub struct Split {
    /// The interval of all rows together, if they keep one.
    interval: Option<Nanos>,
    /// The frames that fall due in one interval. More than one if the given period is not kept.
    due: f64,
    /// The fraction of a lost frame that has built up so.
    owed: f64,
}

impl Split {
    /// The cycles are sorted. Loops that follow one another have their own rhythms. So do loops
    /// that take turns, unless both the counter and the given period say otherwise.
    pub fn of(cycles: &[Cycle], Clues { shares_a_counter, period }: Clues) -> Option<Self> {
        if cycles.iter().map(|cycle| cycle.segment).dedup().all_unique() {
            return None;
        }
        // A loop that goes on alone says nothing of how the loops lay among each other.
        let alone = cycles.iter().rev().map(|cycle| cycle.segment).dedup_with_count().next()?.0;
        let cycles = &cycles[..=cycles.len() - alone];
        let intervals = || cycles.windows(2).map(|pair| pair[1].begins - pair[0].begins);
        let usual = median(intervals()).filter(|&usual| usual > Nanos::ZERO)?;
        // The rows of a loop with a rhythm of its own fall between the others.
        let are_apart = |step: &Nanos| {
            let close = step.scaled(0.6);
            intervals().filter(|&one| one <= close).count() * 100 <= cycles.len()
        };
        let even = intervals().filter(|&one| (one - usual).0.abs() <= usual.0 / 4).collect_vec();
        let is_even = even.len() * 10 >= intervals().len() * 9 && are_apart(&usual);
        let mean = || even.iter().map(|one| one.as_f64()).sum::<f64>() / even.len() as f64;
        let interval = is_even.then(|| Nanos::from_f64(mean())).or(period.filter(are_apart));
        // Loops that each kept the given period would have far more rows together.
        let has_room = period.map(|period| usual > period.scaled(0.75));
        let is_split = match take_turns(&cycles[..cycles.len().min(OPENING)]) {
            true => shares_a_counter && interval.is_some() && has_room == Some(true),
            false => interval.is_some() || shares_a_counter && has_room != Some(false),
        };
        let due = interval.zip(period).map(|(own, given)| own.as_f64() / given.as_f64());
        let due = due.filter(|&due| due > 1.0 + SLOWER).unwrap_or(1.0);
        is_split.then_some(Self { interval, due, owed: 0.0 })
    }

    pub fn is_paced(&self) -> bool {
        self.interval.is_some()
    }

    /// Counts the gaps of all rows together against the first `count` cycles' successors.
    pub fn mark_gaps(&mut self, cycles: &mut [Cycle], count: usize) {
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
                self.owed += (missing + 1) as f64 * self.due - 1.0;
                let lost = self.owed.round().max(0.0);
                self.owed -= lost;
                numbering.missing = numbering.missing.max(lost as u64);
            }
        }
    }
}

fn take_turns(cycles: &[Cycle]) -> bool {
    let loops = cycles.iter().map(|cycle| cycle.segment).unique().count();
    let is_round = |round: &&[Cycle]| round.iter().map(|cycle| cycle.segment).all_unique();
    loops > 1 && cycles.windows(loops).filter(is_round).count() * 4 >= cycles.len() * 3
}
