//! Finds how the level moved from where it began: in a step, a climb or a drift.

use super::history::{Bucket, LevelHistory};
use crate::analysis::statistics::{median, quantiles};
use crate::model::{HOST_JITTER, Moment, Nanos};
use crate::report::Shift;

/// How many buckets make a block. Blocks are smaller at the beginning, where a frequency governor
/// acts within a few cycles.
const BLOCK: usize = 16;
const OPENING_BLOCK: usize = 8;
/// A level must hold for this many blocks, and for this long.
const HELD_BLOCKS: usize = 5;
const HELD: Nanos = Nanos::millis(500);

#[derive(Clone, Copy)]
struct Level {
    at: Moment,
    p10: Nanos,
    p25: Nanos,
    median: Nanos,
    p75: Nanos,
}

/// The shift from the level at the start to the one that lies furthest from it. `idle` is the usual
/// time between cycles.
pub fn of(history: &LevelHistory, idle: Nanos, resolution: Nanos) -> Option<Shift> {
    let buckets = history.buckets();
    let (begins, ends) = (buckets.first()?.at, buckets.last()?.at);
    let blocks: Vec<Level> = buckets.chunks_exact(BLOCK).filter_map(Level::of_buckets).collect();
    let held = HELD.as_f64() / (ends - begins).as_f64().max(1.0) * blocks.len() as f64;
    let width = HELD_BLOCKS.max(held as usize) | 1;
    let mut held: Vec<Level> = blocks.windows(width).filter_map(Level::of_blocks).collect();
    // An early step may lie in the middle of the first steady level, so the second is tried too.
    let climbs = held.iter().take(2).map(|level| climb(history, level, idle, resolution));
    let (straddling, opening) =
        climbs.enumerate().find(|(_, it)| !it.is_empty()).unwrap_or_default();
    held.drain(..straddling);
    let first = *opening.first().or(held.first())?;
    let before = first.median;

    let different = held.iter().filter(|level| first.differs_from(level, resolution));
    let extreme = different
        .map(|level| level.median)
        .max_by(|&one, &other| ratio(before, one).total_cmp(&ratio(before, other)))?;
    let progress = |level: &Level| (level.median - before).as_f64() / (extreme - before).as_f64();
    let path = [opening, held].concat();
    let arrived = path.iter().position(|level| progress(level) > 0.9)?;
    let left = path[..arrived].iter().rposition(|level| progress(level) < 0.1)?;
    let sudden = arrived - left <= 2;
    let settled = sudden
        || buckets.partition_point(|bucket| bucket.at < path[arrived].at) * 10 < buckets.len() * 7;
    let plateau =
        path[arrived..].iter().filter(|level| progress(level) > 0.75).map(|one| one.median);
    // Count a change of sides only when the level goes most of the way, or noise around the middle
    // would count many times.
    let progresses = [0.0].into_iter().chain(blocks.iter().map(progress));
    let mut sides: Vec<bool> = progresses
        .filter(|progress| (progress - 0.5).abs() > 0.3)
        .map(|progress| progress > 0.5)
        .collect();
    sides.dedup();
    Some(Shift {
        before,
        after: if settled { median(plateau)? } else { extreme },
        step_at: sudden.then_some(path[arrived].at),
        began_at: if left == 0 { begins } else { path[left].at },
        settled_at: settled.then_some(path[arrived].at),
        lasted: progress(path.last()?) > 0.5,
        times: (sides.len() as u32 / 2).max(1),
    })
}

/// The levels before the first steady one, if the cycles began clearly faster than that. A slow
/// beginning is ignored, since it is only warm-up.
fn climb(history: &LevelHistory, held: &Level, idle: Nanos, resolution: Nanos) -> Vec<Level> {
    // Leave out the cycles in which a loop catches up after its warm-up. They are faster only
    // because they do not follow a rest.
    let paced = |bucket: &Bucket| idle <= HOST_JITTER || bucket.idle > Some(idle / 4);
    let buckets = history.finest().take_while(|bucket| bucket.at < held.at);
    let buckets: Vec<Bucket> = buckets.filter(paced).collect();
    let levels: Vec<Level> =
        buckets.chunks_exact(OPENING_BLOCK).filter_map(Level::of_buckets).collect();
    let faster = |first: &Level| first.p75 < held.p10 && first.differs_from(held, resolution);
    if levels.first().is_some_and(faster) { levels } else { Vec::new() }
}

fn ratio(one: Nanos, other: Nanos) -> f64 {
    one.max(other).as_f64() / one.min(other).as_f64().max(1.0)
}

impl Level {
    fn of_buckets(buckets: &[Bucket]) -> Option<Self> {
        let lengths = buckets.iter().map(|bucket| bucket.length);
        let [p10, p25, median, p75] = quantiles(lengths, [0.1, 0.25, 0.5, 0.75])?;
        Some(Self { at: buckets.first()?.at, p10, p25, median, p75 })
    }

    fn of_blocks(blocks: &[Self]) -> Option<Self> {
        let middle = |figure: fn(&Self) -> Nanos| median(blocks.iter().map(figure));
        Some(Self {
            at: blocks.get(blocks.len() / 2)?.at,
            p10: middle(|block| block.p10)?,
            p25: middle(|block| block.p25)?,
            median: middle(|block| block.median)?,
            p75: middle(|block| block.p75)?,
        })
    }

    /// Whether two levels clearly differ. Their interquartile ranges must not overlap, and their
    /// medians must differ by 50%, or by 10% if that is far more than the cycles vary.
    fn differs_from(&self, other: &Self, resolution: Nanos) -> bool {
        let gap = (other.p25 - self.p75).max(self.p25 - other.p75);
        let moved = self.median.max(other.median) - self.median.min(other.median);
        let spread = (self.p75 - self.p25).min(other.p75 - other.p25);
        let least = if moved > spread * 3 { 1.1 } else { 1.5 };
        gap > HOST_JITTER && moved > resolution && ratio(self.median, other.median) >= least
    }
}
