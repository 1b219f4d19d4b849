//! A series is a chain that has passed the checks. It has one stall in each cycle, and is followed
//! for as long as its stalls keep coming.

use std::collections::{BTreeMap, VecDeque};

use super::checks::{InStepWith, missed};
use super::episode::{Axis, Episode, Hit, Kind};
use super::launches::Spacing;
use super::pool::{Pool, VIEW};
use super::search::Chain;
use super::tracker::Tracker;
use crate::analysis::statistics::{median, push_bounded};
use crate::model::{Moment, Nanos, Phase};

const RECENT: usize = 256;
/// Until it has this many stalls, a series is searched for anew each time, so that an early
/// guess cannot last.
const SETTLED: u64 = 40;

#[derive(Clone)]
pub struct Series {
    pub in_step_with: InStepWith,
    pub axis: Axis,
    pub count: u64,
    pub first: Moment,
    pub recent: VecDeque<Hit>,
    /// The typical size of its stalls.
    pub size: Nanos,
    /// The score that it had when it was found, and all that it has gained since.
    pub score: f64,
    /// Whether the stalls have stopped coming where the tracker predicts them.
    pub lost: bool,
    time_lost: BTreeMap<(Kind, Option<Phase>), Nanos>,
    /// The number of cycles that the series was followed through, and their total duration.
    followed: (i64, Nanos),
    burst_gap: Nanos,
    tracker: Tracker,
}

impl Series {
    /// Claims the chain's episodes, and those of other kinds that fill its empty cycles.
    pub fn new(
        chain: &Chain,
        in_step_with: InStepWith,
        score: f64,
        pool: &mut Pool,
        spacing: Spacing,
    ) -> Self {
        let hits = chain.hits(pool);
        let place = |index: usize| chain.axis.place(&hits[index].episode);
        let least_scatter = spacing.least_scatter(chain.axis);
        let mut tracker =
            Tracker::new(chain.start.model, place(0), place(1), hits[1].cycle, least_scatter);
        for (index, hit) in hits.iter().enumerate().skip(2) {
            tracker.update(place(index), hit.cycle - tracker.cycle);
        }
        let mut series = Self {
            in_step_with,
            axis: chain.axis,
            count: 0,
            first: hits[0].episode.begins,
            recent: VecDeque::new(),
            size: median(hits.iter().map(|hit| hit.episode.size)).unwrap_or_default(),
            score,
            lost: false,
            time_lost: BTreeMap::from([(
                (hits[0].episode.kind, hits[0].episode.phase),
                Nanos::ZERO,
            )]),
            followed: (0, Nanos::ZERO),
            burst_gap: chain.view.burst_gap,
            tracker,
        };
        let mut members = chain.members.clone();
        members.extend(series.fillers(&hits, pool, Nanos::from_f64(3.0 * chain.end.scatter())));
        members.sort_unstable();
        series.claim(&members, pool);
        series
    }

    /// Claims the series' next episodes from the pool, up to `now`: a round's time and number.
    pub fn follow(&mut self, pool: &mut Pool, now: Option<(Moment, u64)>) {
        let horizon = now.map_or(f64::INFINITY, |(at, number)| match self.axis {
            Axis::Launches => number as f64,
            _ => at.0 as f64,
        });
        // A burst is claimed as a whole, so stop half a period early, where it is sure to be over.
        let bursts = self.burst_gap > Nanos::ZERO;
        let horizon = if bursts { horizon - self.tracker.period / 2.0 } else { horizon };
        let kind = self.kind();
        let mut free =
            pool.first_of_bursts(&pool.free(|episode| self.accepts(episode, kind)), self.burst_gap);
        let places = pool.places(&mut free, self.axis);
        let from = places.partition_point(|&place| place <= self.tracker.at);
        let mut hits = Vec::new();
        let followed = self.tracker.follow(&places, from, horizon, &mut hits);
        self.score += followed.tracker.score - self.tracker.score;
        self.tracker = followed.tracker;
        self.lost = followed.lost || self.tracker.scatter() > self.tracker.period / 5.0;
        hits.iter_mut().for_each(|(_, index)| *index = free[*index]);
        self.claim(&hits, pool);
    }

    /// Whether the series can be kept without searching for it again: it is long enough to trust,
    /// it has ended, or a search could soon no longer see its start.
    pub fn is_settled(&self, pool: &Pool, now: Moment) -> bool {
        let kind = self.kind();
        let since = pool.entries.iter().map(|entry| &entry.episode).filter(|episode| {
            episode.begins >= self.first && episode.kind == kind && episode.size > self.size / 2
        });
        let over = now - self.last() > (self.period() * 50).max(Nanos::secs(6));
        let proven = self.count >= SETTLED && self.last() - self.first >= Nanos::millis(400);
        proven || over || since.count() > VIEW * 3 / 4
    }

    /// Takes over the totals of an earlier run of the same source.
    pub fn resume(&mut self, earlier: &Self) {
        self.first = self.first.min(earlier.first);
        self.count += earlier.count;
        self.score = self.score.max(earlier.score);
        self.followed =
            (self.followed.0 + earlier.followed.0, self.followed.1 + earlier.followed.1);
        for (&place, &lost) in &earlier.time_lost {
            *self.time_lost.entry(place).or_default() += lost;
        }
    }

    pub fn period(&self) -> Nanos {
        (self.followed.1 / self.followed.0.max(1)).max(Nanos(1))
    }

    pub fn phase(&self) -> Option<Phase> {
        self.costliest(|(_, phase)| phase).flatten()
    }

    pub fn kind(&self) -> Kind {
        self.costliest(|(kind, _)| kind).unwrap_or(Kind::Other(None))
    }

    /// The kind, or the phase, in which the most time was lost.
    fn costliest<T: PartialEq>(&self, pick: fn((Kind, Option<Phase>)) -> T) -> Option<T> {
        let losses = || self.time_lost.iter().map(|(&place, &lost)| (pick(place), lost));
        let lost_in = |one: &T| losses().filter(|it| it.0 == *one).map(|it| it.1).sum::<Nanos>();
        losses().map(|it| it.0).max_by_key(lost_in)
    }

    pub fn time_lost(&self) -> Nanos {
        self.time_lost.values().copied().sum()
    }

    pub fn last(&self) -> Moment {
        self.recent.back().map_or(self.first, |hit| hit.episode.begins)
    }

    /// How far a moment lies from the series' nearest recent stall, in cycles.
    pub fn offset(&self, at: Moment) -> Option<f64> {
        let moment = |hit: &Hit| self.axis.moment(&hit.episode);
        let next = self.recent.partition_point(|hit| moment(hit) < at);
        let near = [next.saturating_sub(1), next].into_iter().filter_map(|n| self.recent.get(n));
        let offsets = near.map(|hit| (at - moment(hit)).as_f64() / self.period().as_f64());
        offsets.min_by(|one, other| one.abs().total_cmp(&other.abs()))
    }

    /// Whether an episode could belong to the series. One cause can show in any phase, but an
    /// episode of another kind must match the series' size more closely.
    fn accepts(&self, episode: &Episode, kind: Kind) -> bool {
        let tolerance = if episode.kind == kind { 8 } else { 2 };
        (self.size / tolerance..=self.size * tolerance).contains(&episode.size)
    }

    /// The episodes of other kinds that fall where the chain's empty cycles would have had a stall.
    fn fillers(&self, hits: &[Hit], pool: &Pool, within: Nanos) -> Vec<(i64, usize)> {
        let kind = self.kind();
        let moment = |&index: &usize| self.axis.moment(pool.episode(index));
        let others = pool.free(|episode| episode.kind != kind && self.accepts(episode, kind));
        let empty = hits
            .windows(2)
            .flat_map(|pair| (pair[0].cycle + 1..).zip(missed(self.axis, &pair[0], &pair[1])));
        let filler = |(cycle, at): (i64, Moment)| {
            let next = others.get(others.partition_point(|index| moment(index) < at - within))?;
            (moment(next) <= at + within).then_some((cycle, *next))
        };
        empty.filter_map(filler).collect()
    }

    fn claim(&mut self, members: &[(i64, usize)], pool: &mut Pool) {
        let kind = self.kind();
        for &(cycle, index) in members {
            let episode = *pool.episode(index);
            // A far larger stall that merely coincided is not this source's.
            if episode.size > self.size * 8 && self.count > 0 {
                continue;
            }
            if let Some(previous) = self.recent.back() {
                self.followed.0 += cycle - previous.cycle;
                self.followed.1 += self.axis.moment(&episode) - self.axis.moment(&previous.episode);
            }
            self.count += 1;
            push_bounded(&mut self.recent, Hit { cycle, episode }, RECENT);
            let mut latest = episode.begins;
            for (after, entry) in pool.entries[index..].iter_mut().enumerate() {
                let next = entry.episode;
                if after > 0 && next.begins - latest >= self.burst_gap {
                    break;
                }
                if after == 0 || !entry.claimed && self.accepts(&next, kind) {
                    (entry.claimed, latest) = (true, next.begins);
                    *self.time_lost.entry((next.kind, next.phase)).or_default() += next.time_lost;
                }
            }
        }
        if !members.is_empty() {
            self.size = median(self.recent.iter().map(|hit| hit.episode.size)).unwrap_or(self.size);
        }
    }
}
