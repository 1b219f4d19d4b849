//! Learns what is normal at each place in the program, so that its own rhythm is no disturbance.
//!
//! A place is a kernel, the two launched before it, and how long the program paused first. The
//! first launch of each step may always be slow. Something from outside hits a place only now
//! and then.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::launch::{Launch, LaunchGroup};
use crate::analysis::statistics::{median, quantiles};
use crate::model::Reason;
use crate::model::trace::Span;
use crate::model::{BEHIND_A_RIVAL, LONGEST_TURN, Moment, Nanos};

const FEWEST_VISITS: usize = 4;
/// Pauses are told apart by their power of ten, from here up.
const SHORTEST_PAUSE: Nanos = Nanos::micros(100);

/// The launches of each kernel that follow the same two, in order.
pub fn places(launches: &[Launch]) -> Vec<Vec<u32>> {
    let mut before = FxHashMap::default();
    let mut numbers = FxHashMap::default();
    let mut places: Vec<Vec<u32>> = Vec::new();
    for (index, launch) in launches.iter().enumerate() {
        let history: &mut [u64; 2] = before.entry(launch.call.tid).or_default();
        let own = FxBuildHasher.hash_one(launch.signature());
        let number = *numbers.entry((own, *history)).or_insert(places.len());
        *history = [own, history[0]];
        if number == places.len() {
            places.push(Vec::new());
        }
        places[number].push(index as u32);
    }
    places.retain(|visits| visits.len() >= FEWEST_VISITS);
    places
}

/// Tells the visits to each place apart by their `kind`, a small number.
fn split(places: &[Vec<u32>], kind: impl Fn(usize) -> u32) -> impl Iterator<Item = Vec<u32>> {
    places.iter().flat_map(move |visits| {
        let mut kinds: Vec<Vec<u32>> = Vec::new();
        for &index in visits {
            let kind = kind(index as usize) as usize;
            kinds.resize_with(kinds.len().max(kind + 1), Vec::new);
            kinds[kind].push(index);
        }
        kinds.into_iter().filter(|visits| visits.len() >= FEWEST_VISITS)
    })
}

/// Sets each launch's `routine`, and finds the group's rhythms.
pub fn learn(group: &mut LaunchGroup, places: &[Vec<u32>]) {
    let pauses = pauses(&group.launches);
    let kind =
        |index: usize| pauses[index] * 2 + u32::from(group.launches[index].backlog > Nanos::ZERO);
    // A millisecond is a pause only in a program that mostly launches faster.
    let mostly_faster = pauses.iter().filter(|&&pause| pause < 2).count() * 2 >= pauses.len();
    for visits in Vec::from_iter(split(places, kind)) {
        let after_pause = pauses[visits[0] as usize] >= if mostly_faster { 2 } else { 3 };
        mark_routine(group, &visits, after_pause);
    }
    let long_pause = |index: usize| u32::from(pauses[index] >= 2);
    for visits in split(places, long_pause) {
        group.rhythms.extend(rhythm(&group.launches, &visits));
    }
    group.rhythms.sort_unstable();
    group.rhythms.dedup_by(|next, kept| *next - *kept < *kept / 500);
}

/// How long the program left the GPU idle before each call: 0 for hardly, 1 from 100 µs, 2 from
/// 1 ms, and so on.
fn pauses(launches: &[Launch]) -> Vec<u32> {
    let mut busy_until: Option<Moment> = None;
    let pause = |launch: &Launch| {
        let idle = busy_until.max(launch.ready).map_or(Nanos::ZERO, |end| launch.submit() - end);
        busy_until = busy_until.max(Some(launch.run.end));
        (idle.0 / SHORTEST_PAUSE.0).checked_ilog10().map_or(0, |power| power + 1)
    };
    launches.iter().map(pause).collect()
}

fn mark_routine(group: &mut LaunchGroup, visits: &[u32], after_pause: bool) {
    let wait = |&index: &u32| group.launches[index as usize].idle_wait();
    let [low, middle] = quantiles(visits.iter().map(wait), [0.25, 0.5]).unwrap_or_default();
    if low <= group.usual + group.usual / 4 {
        return;
    }
    let limit = middle * 2 + (middle - low) * 8;
    let late_above = group.late_above();
    for &index in visits {
        let launch = &mut group.launches[index as usize];
        let wait = launch.idle_wait();
        // Another thread and the profiler keep rhythms of their own.
        if wait > limit || matches!(launch.reason, Some(Reason::OtherAllocation | Reason::Profiler))
        {
            continue;
        }
        let reason = match (after_pause, launch.waited_in_call()) {
            (true, _) => Reason::AfterPause,
            (false, true) => Reason::RoutineCall,
            (false, false) => Reason::RoutineQueue,
        };
        // A long wait for an idle GPU is never routine: only a rival causes it.
        if reason != Reason::RoutineQueue || middle < BEHIND_A_RIVAL {
            launch.routine = (wait - group.usual).max(Nanos::ZERO);
        }
        if wait > late_above {
            launch.reason.get_or_insert(reason);
        }
    }
}

/// Marks the waits that a kernel has in every step, and that are too long for a rival's turn. The
/// program then waits for something that the trace does not show, such as another rank.
pub fn mark_waits_of_every_step(group: &mut LaunchGroup, steps: &[Span]) {
    let mut long = FxHashMap::<_, Vec<(usize, usize)>>::default();
    for (index, launch) in group.launches.iter().enumerate() {
        if launch.idle_wait() > LONGEST_TURN && !launch.waited_in_call() {
            let step = steps.partition_point(|step| step.start <= launch.submit());
            long.entry(launch.kernel).or_default().push((step, index));
        }
    }
    for waits in long.into_values() {
        let in_steps = waits.chunk_by(|one, next| one.0 == next.0).count();
        if in_steps >= 2 && in_steps * 4 >= steps.len() * 3 {
            for (_, index) in waits {
                let launch = &mut group.launches[index];
                launch.routine = launch.idle_wait() - group.usual;
                launch.reason = Some(Reason::RoutineQueue);
            }
        }
    }
}

/// The mean time between visits, when nearly all are about as far apart.
fn rhythm(launches: &[Launch], visits: &[u32]) -> Option<Nanos> {
    let start = |index: u32| launches[index as usize].idle_span().start;
    let mut gaps: Vec<_> = visits.windows(2).map(|pair| start(pair[1]) - start(pair[0])).collect();
    let middle = median(gaps.iter().copied())?;
    gaps.retain(|&gap| (gap - middle).max(middle - gap) < middle / 10);
    let count = gaps.len();
    (count * 4 >= (visits.len() - 1) * 3).then(|| gaps.into_iter().sum::<Nanos>() / count as i64)
}
