//! Tells apart the timers that share one thread, as the callbacks of a ROS 2 executor do.
//!
//! Each timer has a kernel that comes once for each of its ticks, and at no other time. Work in
//! every so many frames of one loop has such a kernel too, but the thread never wakes just for it.

use std::ops::Range;

use itertools::Itertools;

use super::pattern::Pattern;
use super::recurrence::{Recurrence, Stretch};
use super::rhythm::{coherence, refined, spread};
use super::search::{Marks, preference};
use super::step::Step;
use crate::model::facts::Action;
use crate::model::quantiles::{median, quantiles};
use crate::model::{Moment, Nanos};

/// Rates that differ by less than this factor are those of one loop.
const OTHER_RATE: f64 = 1.1;

struct Timer {
    marks: Marks,
    period: Nanos,
    /// About the number of ticks that it keeps. Calls between the ticks count against it.
    clarity: f64,
}

/// The usual time of a turn's own code, before its first call and after its last.
///
/// A gap holds the tail of one turn and the head of the next, so only sums are known. The fastest
/// loop is given no tail, which can make another's negative and leaves every sum right.
#[derive(Clone, Copy, Default)]
pub struct OwnCode {
    head: Nanos,
    tail: Nanos,
}

/// The thread's timers, the fastest first. There are none unless there are several.
pub fn several(stretch: &Stretch, all: &[Recurrence]) -> Vec<Marks> {
    let kernels = all.iter().filter(|one| one.key.0.is_launch());
    let candidates = kernels.filter_map(|one| Timer::of(stretch, one));
    let mut timers: Vec<Timer> = Vec::new();
    for timer in candidates.sorted_by(|one, other| other.clarity.total_cmp(&one.clarity)) {
        let is_apart = |known: &Timer| match known.period < timer.period {
            true => timer.runs_beside(known, stretch.steps),
            false => known.runs_beside(&timer, stretch.steps),
        };
        if timers.iter().all(is_apart) {
            timers.push(timer);
        }
    }
    if timers.len() < 2 {
        return Vec::new();
    }
    timers.into_iter().sorted_by_key(|timer| timer.period).map(|timer| timer.marks).collect()
}

impl Timer {
    fn of(stretch: &Stretch, calls: &Recurrence) -> Option<Self> {
        // A callback may launch each of its kernels several times, with no rest between them.
        let runs = calls.at.chunk_by(|&one, &next| !stretch.has_a_rest(one, next)).collect_vec();
        let repeats = median(runs.iter().map(|run| run.len()))?;
        let is_fixed = runs.iter().filter(|run| run.len() == repeats).count() * 5 >= runs.len() * 4;
        let firsts = runs.iter().flat_map(|run| run.iter().copied().step_by(repeats)).collect();
        let recurrence = stretch.recurrence(calls.key, firsts).filter(|_| is_fixed)?;

        let times: Vec<Moment> = recurrence.at.iter().map(|&at| stretch.steps[at].began).collect();
        let period = refined(&times, Some(recurrence.interval).filter(|&it| it > Nanos::ZERO)?);
        let count = times.len() as f64;
        let ticks = (times[times.len() - 1] - times[0]).as_f64() / period.as_f64() + 1.0;
        // A timer that is set anew after each callback keeps its intervals, and not its phase.
        let kept = coherence(&times, period).max(recurrence.exact);
        let is_a_timer = kept >= 0.5
            && recurrence.resting >= 0.5
            && recurrence.steady_time >= 0.5
            && count <= ticks * 1.05 + 1.0;
        let preference = preference(calls.key) * if repeats == 1 { 1.0 } else { 0.97 };
        let clarity = (count.min(ticks) * kept).powi(2) / count * preference;
        let marks = Marks { recurrence, repeats: Some(repeats) };
        is_a_timer.then_some(Self { marks, period, clarity })
    }

    /// Whether the thread wakes for this one alone, between two ticks of the faster timer.
    fn runs_beside(&self, faster: &Self, steps: &[Step]) -> bool {
        if self.period < faster.period.scaled(OTHER_RATE) {
            return false;
        }
        let (own, others) = (&self.marks.recurrence.at, &faster.marks.recurrence.at);
        let wakes = |at: &usize| steps[*at].rest() * 20 >= faster.period;
        let around = |at: usize| {
            let next = others.partition_point(|&mark| mark < at);
            Some(others[next.checked_sub(1)?]..*others.get(next)?)
        };
        let placed = own.iter().filter_map(|&at| Some((at, around(at)?))).collect_vec();
        let since = |at: usize, marks: &Range<usize>| steps[at].began - steps[marks.start].began;
        let leads = others.iter().tuple_windows().filter_map(|(&before, &mark)| {
            Some(steps[mark].began - steps[(before + 1..=mark).rfind(wakes)?].began)
        });
        let lead = median(leads).unwrap_or_default();
        let alone = placed.iter().filter_map(|(at, marks)| {
            let woke = (marks.start + 1..=*at).rfind(wakes)?;
            // Work on the faster timer's next tick is another branch of that loop.
            let is_between = lead + since(woke, marks) < faster.period.scaled(0.9);
            is_between.then(|| (woke, since(woke, marks)))
        });
        let alone = alone.collect_vec();

        // A frame can sleep in its middle too. What follows then keeps in step with the frame, and
        // begins when the GPU or a disk is done, which is at no exact time.
        let phases = quantiles(placed.iter().map(|(at, marks)| since(*at, marks)), [0.1, 0.9]);
        let drifts = phases.is_some_and(|[low, high]| (high - low) * 5 > faster.period);
        let may_wait_for_the_gpu =
            |woke: usize| !steps[woke].settled || steps[woke - 1].action == Action::HostFunction;
        let is_exact = alone.iter().all(|&(woke, _)| !may_wait_for_the_gpu(woke))
            && spread(alone.iter().map(|&(_, phase)| phase)) * 25 <= faster.period;
        !alone.is_empty() && alone.len() * 5 >= placed.len() && (drifts || is_exact)
    }
}

/// Gives each pattern its own code. `begins` are the steps at which the turns of each begin.
pub fn share_own_code(steps: &[Step], patterns: &mut [Pattern], begins: &[Vec<usize>]) {
    let turns = begins.iter().enumerate().flat_map(|(id, own)| own.iter().map(move |&at| (at, id)));
    let gaps = turns.sorted().tuple_windows();
    let gaps = gaps.map(|((_, from), (at, to))| (from, to, steps[at].work_in_gap())).collect_vec();
    let head = |id: usize| {
        let before = || gaps.iter().filter(|&&(_, to, _)| to == id);
        let after_the_fastest = before().filter(|&&(from, ..)| from == 0);
        let usual = median(after_the_fastest.map(|gap| gap.2));
        usual.or(median(before().map(|gap| gap.2))).unwrap_or_default()
    };
    let heads = (0..patterns.len()).map(head).collect_vec();
    for (id, pattern) in patterns.iter_mut().enumerate() {
        let after = gaps.iter().filter(|&&(from, ..)| from == id);
        let tail = median(after.map(|&(_, to, work)| work - heads[to])).unwrap_or_default();
        pattern.own_code = Some(OwnCode { head: heads[id], tail });
    }
}

impl OwnCode {
    /// How much of the `work` between a turn of this loop and one of `next` is this one's tail.
    /// What is unusual in it goes to the longer of the two parts.
    pub fn tail_in(self, work: Nanos, next: Self) -> Nanos {
        if self.tail > next.head { work - next.head } else { self.tail.min(work) }
    }
}
