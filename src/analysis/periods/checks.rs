//! Rejects chains that only look periodic. The search sees the stalls alone; these checks also use
//! the times of the launches, since a stall can show only where there was a launch.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::episode::{Axis, Hit};
use super::pool::VIEW;
use super::search::{Chain, ChainSearch, SHORTEST};
use crate::analysis::statistics::{divergence, median};
use crate::model::{Moment, Nanos};

/// A chain must reach one of these pairs of a count of stalls and a duration, or span a fifth of
/// the run. Anything shorter is taken for a single burst.
const LASTING: [(usize, Nanos); 3] =
    [(0, Nanos::secs(1)), (24, Nanos::millis(400)), (128, Nanos::ZERO)];
/// A shorter period is preferred if its extra cycles show a stall at least this often, relative to
/// the chain's own cycles.
const AS_WELL: f64 = 2.0 / 3.0;
/// The density of stalls is measured over this many.
const DENSITY_OVER: usize = 32;
/// The largest divisor of a chain's period that is tried as the true period.
const MOST_PARTS: f64 = 64.0;
const MOST_CYCLES: i64 = 20_000;

/// What sets the rhythm of a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InStepWith {
    Clock,
    /// The stall comes once in this many launches, however long they take.
    Launches(u64),
    /// The rhythm is only that of the program's own bursts of launches, so it is not reported.
    Program,
}

/// One cycle of a chain.
struct Slot {
    /// When a launch had to begin to meet this cycle's stall.
    at: Moment,
    /// Whether the cycle showed a stall, and how many launches began near enough to show one.
    hit: bool,
    launches: f64,
}

impl ChainSearch<'_> {
    /// Returns what sets the chain's rhythm, and the chain's score, if it passes every check.
    pub fn accept(&self, chain: &Chain) -> Option<(InStepWith, f64)> {
        let hits = chain.hits(self.pool);
        let (first, last) = (hits.first()?, hits.last()?);
        let span = last.episode.begins - first.episode.begins;
        let lasts = span >= self.launches.elapsed() / 5
            || LASTING.iter().any(|&(count, time)| hits.len() >= count && span >= time);
        let length = median(hits.iter().map(|hit| hit.episode.length()))?;
        if !lasts || last.cycle > MOST_CYCLES || length > span / last.cycle.max(1) {
            return None;
        }
        // These two are computed lazily: they cost the most, and most chains fail before they are
        // needed.
        let slots = LazyCell::new(|| self.slots(chain, &hits, length));
        let in_steps =
            || self.may_have_steps && self.launches_in_steps(&slots, length + chain.view.burst_gap);
        if let Some(launches) = self.every_launches(&hits, in_steps) {
            return Some((InStepWith::Launches(launches), chain.end.score));
        }
        if chain.axis == Axis::Launches || is_a_fraction(&slots) || self.is_a_multiple(chain, &hits)
        {
            return None;
        }
        let score = chain.end.score.min(self.enrichment(chain, &hits, &slots));
        (score >= self.min_score)
            .then(|| (if in_steps() { InStepWith::Program } else { InStepWith::Clock }, score))
    }

    fn slots(&self, chain: &Chain, hits: &[Hit], length: Nanos) -> Vec<Slot> {
        let half = match chain.axis {
            Axis::Launches => Nanos::ZERO,
            axis => Nanos::from_f64(
                (1.5 * chain.end.scatter()).max(1.67 * self.spacing.least_scatter(axis)),
            ),
        };
        let slot = |at: Moment, hit: bool| {
            let launches = self.launches.between(at - half, at + half);
            Slot { at, hit, launches: if hit { launches.max(1.0) } else { launches } }
        };
        let lead = if chain.axis == Axis::Ends { length } else { Nanos::ZERO };
        let mut slots = Vec::new();
        for (index, hit) in hits.iter().enumerate() {
            slots.push(slot(hit.episode.begins, true));
            if let Some(next) = hits.get(index + 1) {
                slots.extend(missed(chain.axis, hit, next).map(|at| slot(at - lead, false)));
            }
        }
        slots
    }

    /// Minus the logarithm of the chance that so many of the stalls fall on the launches in the
    /// slots, if any launch is as likely to stall as any other (Chernoff's bound).
    fn enrichment(&self, chain: &Chain, hits: &[Hit], slots: &[Slot]) -> f64 {
        let (first, last) = (hits[0].episode, hits[hits.len() - 1].episode);
        let launches = last.rounds.0.saturating_sub(first.rounds.0) as f64 + 1.0;
        let exposed = slots.iter().map(|slot| slot.launches).sum::<f64>() / launches;
        let within = |&&index: &&usize| {
            (first.begins..=last.begins).contains(&self.pool.episode(index).begins)
        };
        let stalls = chain.view.members.iter().filter(within).count().max(hits.len()) as f64;
        let share = hits.len() as f64 / stalls;
        if share <= exposed { 0.0 } else { stalls * divergence(share, exposed) }
    }

    /// Whether the chain's period is a multiple of the true one. It is if similar stalls lie on a
    /// finer grid, whose other points are hit about as often as the chain's own. Stalls that are
    /// too dense to show any grid count as such a finer grid.
    fn is_a_multiple(&self, chain: &Chain, hits: &[Hit]) -> bool {
        let last = hits[hits.len() - 1].episode;
        let size = median(hits.iter().map(|hit| hit.episode.size)).unwrap_or_default();
        let alike = self.pool.free(|other| {
            other.kind == last.kind && other.size > size / 3 && other.begins <= last.begins
        });
        // The pool drops old small stalls, so only the latest `VIEW` are known to be complete.
        let alike = &alike[alike.len().saturating_sub(VIEW)..];
        let since = alike.first().map_or(last.begins, |&first| self.pool.episode(first).begins);
        let hits = &hits[hits.partition_point(|hit| hit.episode.begins <= since).max(1) - 1..];
        let place = |hit: &Hit| chain.axis.place(&hit.episode);
        let in_cycle = |&index: &usize| {
            let at = chain.axis.place(self.pool.episode(index));
            let next = hits.partition_point(|hit| place(hit) < at);
            let (before, after) = (hits.get(next.checked_sub(1)?)?, hits.get(next)?);
            let share = (at - place(before)) / (place(after) - place(before));
            (share < 1.0).then_some(share * (after.cycle - before.cycle) as f64)
        };
        let others: Vec<f64> = alike.iter().filter_map(in_cycle).collect();
        let cycles = (hits[hits.len() - 1].cycle - hits[0].cycle + 1) as f64;
        let (own, period) = (hits.len() as f64 / cycles, chain.end.period);
        let lately = alike.iter().rev().nth(DENSITY_OVER).map(|&at| self.pool.episode(at).begins);
        let finest_cycles = |from: Moment| (last.begins - from).as_f64() / SHORTEST.as_f64();
        let dense = lately.is_some_and(|from| DENSITY_OVER as f64 > AS_WELL * finest_cycles(from));
        let too_dense =
            dense && chain.view.burst_gap == Nanos::ZERO && others.len() * 2 > hits.len();
        let finest = SHORTEST.as_f64().max(5.0 * self.spacing.least_scatter(chain.axis));
        too_dense
            || (2..=(period / finest).min(MOST_PARTS) as u32).map(f64::from).any(|parts| {
                let width = (2.0 * chain.end.scatter() * parts / period).min(0.2);
                let Some(on_grid) = on_grid(&others, parts, width) else { return false };
                let theirs = on_grid / (cycles * (parts - 1.0));
                theirs > own * AS_WELL || cycles * divergence(own, theirs) < self.min_score
            })
    }

    /// The number of launches between stalls, if that number is constant while the time between
    /// them varies too much for a timer to be the source.
    fn every_launches(&self, hits: &[Hit], in_steps: impl Fn() -> bool) -> Option<u64> {
        let steps = hits.windows(2).map(|pair| {
            let (earlier, later) = (pair[0].episode, pair[1].episode);
            let cycles = (pair[1].cycle - pair[0].cycle).max(1);
            let launches = later.rounds.0.saturating_sub(earlier.rounds.0);
            (launches, cycles as u64, (later.begins - earlier.begins) / cycles)
        });
        let count = median(steps.clone().map(|(launches, cycles, _)| launches / cycles))?;
        let exact = steps.filter(|&(launches, cycles, _)| launches == count * cycles);
        let times: Vec<Nanos> = exact.map(|(.., time)| time).collect();
        let usual = median(times.iter().copied())?;
        let stray = times.iter().map(|&time| (time - usual).as_f64().abs()).sum::<f64>();
        let unlike_a_clock = stray / times.len() as f64 > 0.45 * self.spacing.median;
        let mostly = times.len() * 10 >= (hits.len() - 1) * 9;
        (mostly && count > 1 && (unlike_a_clock || in_steps())).then_some(count)
    }

    /// Whether the launches themselves pause at the same point of every cycle, outside the stall.
    fn launches_in_steps(&self, slots: &[Slot], stall: Nanos) -> bool {
        const PARTS: usize = 8;
        let mut launches = [0.0; PARTS];
        for pair in slots.windows(2) {
            let from = pair[0].at + stall;
            let part = (pair[1].at - from).max(Nanos::ZERO) / PARTS as i64;
            for (index, count) in (0..).zip(&mut launches) {
                *count += self.launches.between(from + part * index, from + part * (index + 1));
            }
        }
        let mean = launches.iter().sum::<f64>() / PARTS as f64;
        let cycle = (slots[slots.len() - 1].at - slots[0].at).as_f64() / (slots.len() - 1) as f64;
        let fine_enough = cycle - stall.as_f64() > 2.0 * PARTS as f64 * self.spacing.median;
        fine_enough && launches.iter().filter(|&&count| count <= mean / 8.0).count() >= 2
    }
}

/// When the stalls of the empty cycles between two hits would have come.
pub fn missed(axis: Axis, earlier: &Hit, later: &Hit) -> impl Iterator<Item = Moment> + use<> {
    let cycles = (later.cycle - earlier.cycle).max(1);
    let from = axis.moment(&earlier.episode);
    let step = (axis.moment(&later.episode) - from) / cycles;
    (1..cycles).map(move |cycle| from + step * cycle)
}

/// How many more of the `places` than chance would give lie within `width` of the points that cut
/// a cycle into `parts`. `None` unless that is many, and they use most of those points.
fn on_grid(places: &[f64], parts: f64, width: f64) -> Option<f64> {
    let steps = places.iter().map(|place| place * parts).filter(|step| step.round() % parts != 0.0);
    let near = steps.clone().filter(|step| (step - step.round()).abs() < width);
    let (count, close) = (steps.count() as f64, near.clone().count() as f64);
    let beyond_chance = (close - 2.0 * width * count) / (1.0 - 2.0 * width);
    let points: BTreeSet<u32> = near.map(|step| (step.round() % parts) as u32).collect();
    let spread = points.len() as f64 >= 0.75 * (parts - 1.0).min(close / 2.0);
    (spread && beyond_chance > (0.3 * count).max(2.5 * count.sqrt())).then_some(beyond_chance)
}

/// Whether the same cycles of every few stay empty, so that the true period is a multiple.
fn is_a_fraction(slots: &[Slot]) -> bool {
    (2..=12).any(|parts| {
        let mut tallies = vec![(0.0, 0.0); parts];
        for (cycle, slot) in slots.iter().enumerate().filter(|(_, slot)| slot.launches > 0.0) {
            tallies[cycle % parts].0 += f64::from(u8::from(slot.hit));
            tallies[cycle % parts].1 += 1.0;
        }
        tallies.retain(|&(_, cycles)| cycles > 0.0);
        let (hits, cycles) = tallies.iter().fold((0.0, 0.0), |sum, t| (sum.0 + t.0, sum.1 + t.1));
        let overall: f64 = hits / cycles;
        let uneven: f64 = tallies.iter().map(|&(h, n)| n * divergence(h / n, overall)).sum();
        // One empty cycle in many is where another source takes the stall.
        let empty = tallies.iter().filter(|&&(hits, cycles)| hits / cycles < overall / 3.0).count();
        uneven > 7.0 + parts as f64 && empty * 4 >= parts
    })
}
