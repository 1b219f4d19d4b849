//! Finds the kernels that ran far longer than they do at the same place in the program.
//!
//! On a GPU that the program keeps busy, a rival seldom delays a kernel's start. It suspends one
//! that is running, which the trace shows as a longer kernel. Such an overrun is a stall in `exec`.

use super::launch::Launch;
use crate::analysis::statistics::{median, quantiles};
use crate::model::trace::Names;
use crate::model::{BEHIND_A_RIVAL, LONGEST_TURN};

/// With fewer runs, a kernel's usual length is not known well enough.
const FEWEST_VISITS: usize = 12;

pub fn mark(launches: &mut [Launch], places: &[Vec<u32>], names: &Names) {
    for visits in places.iter().filter(|visits| visits.len() >= FEWEST_VISITS) {
        let launch = |visit: usize| &launches[visits[visit] as usize];
        // Collectives wait for other GPUs, for any length of time.
        if names[launch(0).kernel].to_lowercase().contains("nccl") {
            continue;
        }
        let lengths = (0..visits.len()).map(|visit| launch(visit).run.length());
        let [low, usual] = quantiles(lengths, [0.1, 0.5]).unwrap_or_default();
        // Time slices alternate, so rivals can double a kernel's length and add a few turns.
        let suspended = usual + BEHIND_A_RIVAL.max((usual - low) * 4)..usual * 2 + LONGEST_TURN * 4;
        let overran = |&visit: &usize| {
            let launch = launch(visit);
            suspended.contains(&launch.run.length()) && !launch.shared_gpu && !launch.first_use
        };
        let long: Vec<_> = (0..visits.len()).filter(overran).collect();
        if !follows_the_program(&long, visits.len()) {
            for visit in long {
                let launch = &mut launches[visits[visit] as usize];
                launch.overrun = launch.run.length() - usual;
            }
        }
    }
}

/// Whether a kernel is long because it has more to do: in a pattern of runs that repeats exactly,
/// or in a good part of its runs.
fn follows_the_program(long: &[usize], visits: usize) -> bool {
    const LONGEST_PATTERN: usize = 4;
    let gaps: Vec<_> = long.windows(2).map(|pair| pair[1] - pair[0]).collect();
    // A rival that follows the clock nearly always comes after one of two neighbouring counts of runs.
    let count = |gap: usize| gaps.iter().filter(|&&other| other == gap).count();
    let is_between = |low: usize| {
        let (one, other) = (count(low), count(low + 1));
        low > 1 && one.min(other) > 0 && (one + other) * 5 >= gaps.len() * 4
    };
    let follows_a_clock =
        median(gaps.iter().copied()).is_some_and(|it| is_between(it - 1) || is_between(it));
    let repeats_after =
        |length: usize| gaps.len() >= 3 * length && gaps[length..] == gaps[..gaps.len() - length];
    !follows_a_clock && (long.len() * 3 > visits || (1..=LONGEST_PATTERN).any(repeats_after))
}
