//! Tells which stages work on the same frames, and in what order.
//!
//! Two stages do if they have one rate, and the second waits for the first one's events or begins
//! as soon as that has handed its work on.

use itertools::Itertools;

use super::stage::{Stage, StageId, Stages};
use super::turn::Turn;
use super::waits::Waits;
use crate::model::Nanos;
use crate::model::quantiles::median;

/// The longest that a frame takes from one thread to the next, apart from their own code.
const HAND_OVER: Nanos = Nanos::millis(2);
/// A graph stands for about so many launches.
const LAUNCHES_IN_A_GRAPH: u32 = 20;

/// A stage's place in its loop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    pub stage: StageId,
    /// It works while the stage before it is still in its turn, as a backward pass does.
    pub is_nested: bool,
    /// It has the most launches, and its turns are what is counted.
    pub is_main: bool,
    /// It fills a queue that the main stage never finds empty, so its turns are no part of a frame.
    pub fetches_ahead: bool,
}

/// Each loop's stages, in the order in which a frame passes them.
pub fn loops(ids: &[StageId], stages: &Stages, waits: &Waits) -> Vec<Vec<Link>> {
    let pairs = ids.iter().copied().cartesian_product(ids.iter().copied());
    let delays = pairs.filter(|(first, second)| first != second).filter_map(|(first, second)| {
        Some((delay(&stages[first], &stages[second], waits)?, first, second))
    });
    let delays = delays.sorted().collect_vec();
    let mut left = ids.to_vec();
    let mut loops = Vec::new();
    let follows = |id: StageId| delays.iter().any(|&(_, _, second)| second == id);
    let uploads = |id: StageId| stages[id].recent.back().is_some_and(|turn| turn.uploads_input);
    while let Some(&lead) = left.iter().min_by_key(|&&id| (follows(id), !uploads(id), id)) {
        let mut order = vec![lead];
        left.retain(|&id| id != lead);
        loop {
            // A stage that feeds one of these belongs here too, though it follows none of them.
            let joining = |&(_, first, second): &(Nanos, StageId, StageId)| {
                let place = order.iter().position(|&id| id == first);
                let after = place.filter(|_| left.contains(&second));
                let before =
                    order.iter().position(|&id| id == second).filter(|_| left.contains(&first));
                after
                    .map(|place| (order.len() - place, order.len(), second))
                    .or(before.map(|place| (usize::MAX, place, first)))
            };
            let Some((_, place, id)) = delays.iter().filter_map(joining).min_by_key(|it| it.0)
            else {
                break;
            };
            order.insert(place, id);
            left.retain(|&other| other != id);
        }
        let link = |(place, &stage): (usize, &StageId)| Link {
            stage,
            is_nested: place > 0 && is_nested(&stages[order[place - 1]], &stages[stage]),
            is_main: false,
            fetches_ahead: false,
        };
        let mut links = order.iter().enumerate().map(link).collect_vec();
        let weight = |link: &&mut Link| {
            (launches(&stages[link.stage]).min(1), !link.is_nested, launches(&stages[link.stage]))
        };
        links.iter_mut().rev().max_by_key(weight).into_iter().for_each(|link| link.is_main = true);
        mark_a_prefetcher(&mut links, stages);
        loops.push(links);
    }
    loops
}

/// Input waits in a full queue for as long as the queue is deep, which says nothing of a step. A
/// pipeline that also hands its frames on is followed from end to end all the same.
fn mark_a_prefetcher(links: &mut [Link], stages: &Stages) {
    let uploads = |link: &Link| stages[link.stage].recent.iter().all(|turn| turn.uploads_input);
    let Ok(feeder) = links.iter().positions(uploads).exactly_one() else { return };
    let others = links.iter().enumerate().filter(|&(at, _)| at != feeder).map(|(_, link)| link);
    let steps = others.filter(|link| {
        stages[link.stage].recent.iter().any(|it| it.finished.is_some()) || !link.is_nested
    });
    let Ok(&step) = steps.exactly_one() else { return };
    let pairs = pairs(&stages[links[feeder].stage], &stages[step.stage]);
    let interval = stages[step.stage].pattern.interval;
    let is_ahead = |(_, fetch, step): &&(usize, &Turn, &Turn)| {
        step.gap.rest * 20 < interval
            && fetch.gap.rest * 20 >= interval
            && step.first - fetch.handed_on > HAND_OVER.min(interval / 8)
    };
    if !pairs.is_empty() && pairs.iter().filter(is_ahead).count() * 10 >= pairs.len() * 7 {
        let was_main = std::mem::take(&mut links[feeder].is_main);
        links[feeder].fetches_ahead = true;
        for link in links.iter_mut().filter(|link| link.stage == step.stage) {
            (link.is_main, link.is_nested) = (link.is_main || was_main, false);
        }
    }
}

pub fn launches(stage: &Stage) -> u32 {
    let weight =
        |turn: &Turn| turn.launches.saturating_add(turn.graph_launches * LAUNCHES_IN_A_GRAPH);
    median(stage.recent.iter().map(weight)).unwrap_or_default()
}

/// Each recent turn of `second`, with the latest of `first` that began before it.
fn pairs<'a>(first: &'a Stage, second: &'a Stage) -> Vec<(usize, &'a Turn, &'a Turn)> {
    let until = first.recent.back().map(|turn| turn.first + first.pattern.interval);
    let pair = |turn: &'a Turn| {
        let place = first.recent.partition_point(|it| it.first <= turn.first).checked_sub(1)?;
        (Some(turn.first) < until).then_some((place, &first.recent[place], turn))
    };
    second.recent.iter().filter_map(pair).collect()
}

/// How long after `first` the turns of `second` usually begin, if they are for the same frames.
fn delay(first: &Stage, second: &Stage, waits: &Waits) -> Option<Nanos> {
    // A stall can bring a run of further turns, as when a compiler tries its kernels.
    let runs = pairs(first, second).into_iter().dedup_by_with_count(|one, next| one.0 == next.0);
    let (counts, pairs): (Vec<_>, Vec<_>) = runs.unzip();
    let doubled = counts.iter().filter(|&&count| count > 1).count();
    let (&(from, ..), &(to, ..)) = (pairs.first()?, pairs.last()?);
    // The latest turns of a pool's idle threads are still open.
    let missing = 1 + pairs.len() / if first.is_pooled() || second.is_pooled() { 8 } else { 32 };
    let same_rate = (to - from + 1).abs_diff(pairs.len() + doubled) <= missing
        && (first.pattern.interval - second.pattern.interval).0.abs() * 8
            <= first.pattern.interval.0;
    if !same_rate || pairs.len() < 2 || first.pattern.is_twin_of(&second.pattern) {
        return None;
    }
    let slack = HAND_OVER.min(first.pattern.interval / 8);
    let follows = |(_, before, after): &&(usize, &Turn, &Turn)| {
        let is_linked =
            waits.is_linked(before.tid, after.tid) && !waits.is_linked(after.tid, before.tid);
        is_linked || after.first - after.gap.work <= before.ended + before.gap.work + slack
    };
    let delay = median(pairs.iter().map(|(_, before, after)| after.first - before.first));
    delay.filter(|_| pairs.iter().filter(follows).count() * 10 >= pairs.len() * 7)
}

/// A stage that never rests is always in a turn, but that is for a later frame.
fn is_nested(first: &Stage, second: &Stage) -> bool {
    let pairs = pairs(first, second);
    let is_inside = |(_, before, after): &&(usize, &Turn, &Turn)| {
        after.first < before.handed_on && (before.is_helped || before.gap.rest > Nanos::ZERO)
    };
    pairs.iter().filter(is_inside).count() * 4 >= pairs.len()
}
