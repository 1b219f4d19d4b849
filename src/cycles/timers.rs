//! Tells apart the timers that share one thread, as the callbacks of a ROS 2 executor do.
//!
//! Each timer has a kernel that comes once for each of its ticks, and at no other time. Work in
//! every so many frames of one loop has such a kernel too, but the thread never wakes just for it.

use itertools::Itertools;

use super::pattern::Pattern;
use super::recurrence::{Recurrence, Stretch};
use super::rhythm::{coherence, refined};
use super::search::{Marks, preference};
use super::step::Step;
use crate::model::facts::Action;
use crate::model::quantiles::{median, quantile, quantiles};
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

/// The thread's timers, the fastest first.
pub fn find(stretch: &Stretch, all: &[Recurrence]) -> Vec<Marks> {
    let kernels = all.iter().filter(|one| one.key.0.is_launch());
    let candidates = kernels.filter_map(|one| Timer::of(stretch, one));
    let mut timers: Vec<Timer> = Vec::new();
    for timer in candidates.sorted_by(|one, other| other.clarity.total_cmp(&one.clarity)) {
        let is_apart = |known: &Timer| match known.period < timer.period {
            true => timer.runs_beside(known, stretch, all),
            // A kernel that several timers share can look like a faster one by chance.
            false => {
                known.runs_beside(&timer, stretch, all) && !known.is_followed_by(&timer, stretch)
            }
        };
        if timers.iter().all(is_apart) {
            timers.push(timer);
        }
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
    fn runs_beside(&self, faster: &Self, stretch: &Stretch, all: &[Recurrence]) -> bool {
        if self.period < faster.period.scaled(OTHER_RATE) {
            return false;
        }
        let (own, others) = (&self.marks.recurrence.at, &faster.marks.recurrence.at);
        let steps = stretch.steps;
        let wakes = |at: &usize| steps[*at].rest() * 20 >= faster.period;
        let leads = others.iter().tuple_windows().filter_map(|(&before, &mark)| {
            Some(steps[mark].began - steps[(before + 1..=mark).rfind(wakes)?].began)
        });
        let lead = quantile(leads, 0.1).unwrap_or_default();
        let of_faster = all
            .iter()
            .filter(|one| one.key.0.is_launch() && one.at.len().abs_diff(others.len()) <= 1);
        let of_faster = of_faster.collect_vec();

        let around = |at: usize| {
            let next = others.partition_point(|&mark| mark < at);
            Some((others[next.checked_sub(1)?], at, *others.get(next)?))
        };
        let placed = own.iter().copied().filter_map(around).collect_vec();
        let since = |mark: usize, at: usize| steps[at].began - steps[mark].began;
        let phases = quantiles(placed.iter().map(|&(mark, at, _)| since(mark, at)), [0.1, 0.9]);
        let drifts = phases.is_some_and(|[low, high]| (high - low) * 5 > faster.period);
        let intervals = others.iter().tuple_windows().map(|(&mark, &next)| since(mark, next));
        let soonest = quantile(intervals, 0.25).unwrap_or_default().min(faster.period).scaled(0.95);
        let is_alone = |&&(mark, at, next): &&(usize, usize, usize)| {
            let Some(woke) = (mark + 1..=at).rfind(wakes) else { return false };
            // Work on the faster timer's next tick is another branch of that loop, or its beginning.
            let is_between = match (at + 1..=next).any(|at| wakes(&at)) {
                true => since(mark, next) < faster.period.scaled(1.5),
                false => lead + since(mark, woke) < soonest,
            };
            // A frame can sleep in its middle too, and go on when the GPU is done.
            let may_go_on = !steps[woke].settled || steps[woke - 1].action == Action::HostFunction;
            let goes_on = of_faster.iter().any(|one| one.count_in(&(woke..at)) > 0);
            is_between && !goes_on && (drifts || !may_go_on)
        };
        !placed.is_empty() && placed.iter().filter(is_alone).count() * 5 >= placed.len()
    }

    /// Whether the other's mark nearly always comes after this one's, with no rest between them.
    fn is_followed_by(&self, other: &Self, stretch: &Stretch) -> bool {
        let (own, others) = (&self.marks.recurrence.at, &other.marks.recurrence.at);
        let is_followed = |&&at: &&usize| {
            let next = others.get(others.partition_point(|&mark| mark < at));
            next.is_some_and(|&next| !stretch.has_a_rest(at, next))
        };
        own.iter().filter(is_followed).count() * 10 >= own.len() * 9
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
