//! Looks for loops in the calls of the threads that have none yet, and decides when one is steady.

use itertools::Itertools;

use super::pattern::{EXAMPLES, Example, Pattern};
use super::pool::{self, Worker};
use super::recurrence::Stretch;
use super::search::{self, Marks};
use super::step::{Key, Step};
use super::timers;
use crate::model::{Moment, Nanos};

/// A loop is believed once it has run this long, and made so many turns. Warm-up is shorter.
pub const STEADY_FOR: Nanos = Nanos::secs(3);
pub const FEWEST_TURNS: usize = 12;
/// When no more calls are coming, or there is no room for more, so many turns must do.
const FEWEST_AT_LAST: usize = 3;
/// A very fast loop is believed sooner, since its calls take room.
const MANY_TURNS: usize = 8_192;
/// Turns without rests that stop again within this time are a warm-up.
const LONGEST_WARM_UP: Nanos = Nanos::secs(1);

/// A pool that has jobs of no known kind after this long will always have some.
const LONGEST_START_UP: Nanos = Nanos::secs(15);

/// The calls of one thread that no loop has taken.
pub struct Unclaimed<'a> {
    pub tid: u32,
    pub steps: &'a [Step],
    /// No more are coming, or there is no room for them.
    pub is_all: bool,
    /// When the process last launched, in any thread.
    pub process_launched: Moment,
}

pub struct Discovered {
    pub threads: Vec<u32>,
    pub pattern: Pattern,
}

pub fn discover(threads: &[Unclaimed], now: Moment, period: Option<Nanos>) -> Vec<Discovered> {
    let (mut found, undecided) = pooled(threads);
    let in_pools = found.iter().flat_map(|pool| pool.threads.clone()).collect_vec();
    for thread in threads.iter().filter(|thread| !in_pools.contains(&thread.tid)) {
        // A library's helpers take turns so evenly that each seems to have a loop of its own.
        let patterns = own_loops(thread, now, period).into_iter().flatten();
        let patterns = patterns.filter(|it| it.launches() || !undecided.contains(&thread.tid));
        found.extend(patterns.map(|pattern| Discovered { threads: vec![thread.tid], pattern }));
    }
    found
}

/// The stretches of time to search, each up to the last call. A slow loop needs a long one, and
/// one that reaches into the start-up shows nothing.
fn windows(first: Moment, last: Moment, may_be_short: bool) -> impl Iterator<Item = Moment> {
    let all = last - first;
    let longer = std::iter::successors(Some(STEADY_FOR), move |&window| {
        (window < all).then(|| window.scaled(1.4))
    });
    let shorter = (0..16).map(move |step| all.min(STEADY_FOR).scaled(0.7_f64.powi(step)));
    longer.chain(shorter.filter(move |_| may_be_short)).map(move |window| last - window)
}

fn own_loops(thread: &Unclaimed, now: Moment, period: Option<Nanos>) -> Option<Vec<Pattern>> {
    // What follows the last launch by long is the program's shut-down.
    let launched = thread.steps.iter().rfind(|step| step.action.is_launch());
    let until = launched.map_or(now, |launch| launch.began + LONGEST_WARM_UP);
    let steps = &thread.steps[..thread.steps.partition_point(|step| step.began <= until)];
    let (first, last) = (steps.first()?.began, steps.last()?.began);
    let has_stopped = now - last >= STEADY_FOR / 2;
    let may_be_short = thread.is_all || has_stopped || steps.len() >= 2 * MANY_TURNS;
    let mut slowest = Nanos::ZERO;
    // A stall can take up most of a short run. It does not change the order of the calls.
    let by_count = thread.is_all.then_some(None);
    for from in windows(first, last, may_be_short).map(Some).chain(by_count) {
        let stretch = Stretch::new(steps, from);
        let loops = search::loops(&stretch, period);
        let Some(main) = loops.first().map(|marks| &marks.recurrence) else { continue };
        let (turns, lasted) = (main.at.len(), last - from.unwrap_or(first));
        // A level that has too few turns as yet must not give way to an inner one.
        slowest = slowest.max(main.interval);
        let is_brief = main.resting < 0.65 && lasted < LONGEST_WARM_UP;
        let is_believed = match lasted >= STEADY_FOR {
            _ if main.interval * 2 < slowest => false,
            _ if thread.is_all => {
                // A compiler's helper thread repeats its trials a few times, and then falls silent.
                let is_a_flurry =
                    turns < FEWEST_TURNS / 2 && main.interval * (turns as i64) < LONGEST_WARM_UP;
                let went_on = thread.process_launched - last > LONGEST_WARM_UP;
                turns >= FEWEST_AT_LAST && !((is_brief || is_a_flurry) && went_on)
            }
            true => turns >= FEWEST_TURNS && !stretch.begins_in_a_warm_up(main),
            false if has_stopped => turns >= FEWEST_TURNS && !is_brief,
            false => turns >= MANY_TURNS,
        };
        if is_believed {
            // The end of a warm-up in the window can hide the thread's slower timers.
            let rests = |&(&one, &next, &third): &(&usize, &usize, &usize)| {
                stretch.has_a_rest(one, next) && stretch.has_a_rest(next, third)
            };
            let steady = main.at.iter().tuple_windows().find(rests).filter(|_| main.resting >= 0.5);
            let steady = steady.map(|(.., &at)| Stretch::new(steps, Some(stretch.steps[at].began)));
            let timers =
                steady.iter().flat_map(|it| timers::find(it, &it.recurrences())).collect_vec();
            return match (steady, &loops[..]) {
                (Some(steady), _) if timers.len() > loops.len() => {
                    patterns_of_timers(steady.steps, &timers)
                }
                (_, [only]) => Some(vec![pattern(stretch.steps, only, &[])?]),
                (_, timers) => patterns_of_timers(stretch.steps, timers),
            };
        }
    }
    None
}

fn patterns_of_timers(steps: &[Step], timers: &[Marks]) -> Option<Vec<Pattern>> {
    let learn = |known: Vec<(Key, usize)>| {
        let one = |(index, marks)| {
            let mut others = known.clone();
            others.remove(index);
            pattern(steps, marks, &others)
        };
        timers.iter().enumerate().map(one).collect::<Option<Vec<_>>>()
    };
    // A turn ends where another timer's begins, which is known only after a first round.
    let rough = learn(timers.iter().map(|marks| (marks.recurrence.key, 0)).collect())?;
    let mut patterns = learn(rough.iter().map(|pattern| (pattern.mark, pattern.lead)).collect())?;
    let begins = patterns.iter().zip(timers).map(|(pattern, marks)| {
        let marks = match pattern.repeats {
            Some(1) => steps.iter().positions(|step| step.is(pattern.mark)).collect(),
            _ => marks.recurrence.at.clone(),
        };
        marks.into_iter().filter_map(|at| at.checked_sub(pattern.lead)).collect_vec()
    });
    let begins = begins.collect_vec();
    timers::share_own_code(steps, &mut patterns, &begins);
    Some(patterns)
}

/// `others` has the mark and the lead of each loop whose turns come between those of this one.
fn pattern(steps: &[Step], marks: &Marks, others: &[(Key, usize)]) -> Option<Pattern> {
    let Marks { recurrence, repeats } = marks;
    let lead_of_other = |at: usize| others.iter().find(|it| steps[at].is(it.0)).map(|it| it.1);
    let example = |at: &[usize]| {
        let from = (at[0]..at[1]).rfind(|&at| lead_of_other(at).is_some()).unwrap_or(at[0]);
        let next = (at[1]..at[2]).find_map(|at| Some(at.saturating_sub(lead_of_other(at)?)));
        Example { steps, candidates: from + 1..at[1] + 1, limit: next.unwrap_or(at[2]) }
    };
    let examples = recurrence.at.windows(3).rev().take(EXAMPLES).map(example).collect_vec();
    let counts = (!others.is_empty()).then(|| steps.iter().flat_map(Step::keys).counts());
    let is_its_own =
        |key| counts.as_ref().is_none_or(|counts| counts[&key].abs_diff(recurrence.at.len()) <= 1);
    Pattern::learn(&examples, recurrence.key, *repeats, recurrence.interval, is_its_own)
}

/// The jobs of pools, or else the threads of a pool that has not shown all of its jobs yet.
fn pooled(threads: &[Unclaimed]) -> (Vec<Discovered>, Vec<u32>) {
    let ends = |end: fn(&[Step]) -> Option<&Step>| {
        threads.iter().filter_map(move |thread| Some(end(thread.steps)?.began))
    };
    let (Some(first), Some(last)) = (ends(<[_]>::first).min(), ends(<[_]>::last).max()) else {
        return Default::default();
    };
    let is_all = threads.iter().all(|thread| thread.is_all);
    // A compiler's pool makes a few trials, and then the program goes on without it.
    let launches = threads.iter().flat_map(|it| it.steps.iter().rfind(|it| it.action.is_launch()));
    let launched = launches.map(|launch| launch.began).max().unwrap_or(last);
    let went_on = threads.iter().any(|thread| thread.process_launched - launched > LONGEST_WARM_UP);
    let fewest = if is_all && !went_on { FEWEST_AT_LAST } else { FEWEST_TURNS };
    for from in windows(first, last, is_all).filter(|_| threads.len() > 1) {
        let workers = threads.iter().map(|thread| {
            let steps = &thread.steps[thread.steps.partition_point(|step| step.began < from)..];
            Worker { tid: thread.tid, steps }
        });
        let workers = workers.collect_vec();
        let shared = pool::shared(&workers, from, fewest);
        // A pool's threads are searched only once, so all of its jobs must show by then.
        if !is_all && last - first < LONGEST_START_UP && !pool::covers(&shared, &workers) {
            return (Vec::new(), shared.iter().flat_map(|kind| kind.threads(&workers)).collect());
        }
        let found = shared.into_iter().filter_map(|shared| {
            Some(Discovered {
                pattern: shared.pattern(&workers)?,
                threads: shared.threads(&workers),
            })
        });
        let found = found.collect_vec();
        if !found.is_empty() {
            return (found, Vec::new());
        }
    }
    Default::default()
}
