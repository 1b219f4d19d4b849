//! What the stalls cannot show: a change that lasts, and a long time without launches.

use super::round::Round;
use super::threshold::{SHORT_TAIL, least_margin};
use crate::analysis::Options;
use crate::analysis::order::{median, quantile};
use crate::model::{Moment, Nanos, Subject};
use crate::report::{Hole, SegmentReport, Shift};

const BLOCKS: usize = 128;
/// The rounds that stand for a block, evenly spread over it.
const PICKS: usize = 16;
/// A level must hold for this many blocks, and for this long.
const HELD_BLOCKS: usize = 5;
const HELD: Nanos = Nanos::millis(500);
/// A host's own speed changes a launch by less than this.
const LEAST_SHIFT: Nanos = Nanos::micros(50);
const LEAST_RATIO: f64 = 1.5;
const LEAST_HOLE: Nanos = Nanos::secs(1);

#[derive(Clone, Default)]
pub struct Drift {
    blocks: Vec<Block>,
    picks: Vec<(Moment, Nanos)>,
    /// How often the blocks have doubled in size.
    doublings: u32,
    rounds: u64,
    /// From the first round's beginning to the latest end.
    span: Option<(Moment, Moment)>,
    hole: Option<Hole>,
}

#[derive(Clone, Copy)]
struct Block {
    at: Moment,
    quartiles: [Nanos; 3],
}

impl Drift {
    pub fn learn(&mut self, round: &Round) {
        let (_, ends) = self.span.get_or_insert((round.begins, round.begins));
        let idle = Hole { at: *ends, length: round.begins - *ends };
        *ends = round.ends().max(*ends);
        if self.hole.is_none_or(|hole| idle.length > hole.length) {
            self.hole = Some(idle);
        }
        self.rounds += 1;
        // One pick of each stride, at a place that varies, lest it follow every nth launch.
        let stride = self.rounds >> self.doublings;
        let place = stride.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        if (self.rounds ^ place).trailing_zeros() >= self.doublings {
            self.pick(round);
        }
    }

    pub fn fill(&self, report: &mut SegmentReport, options: &Options) {
        report.shift = self.shift(report.detail.resolution);
        report.hole = self.hole().filter(|_| report.subject != Subject::Probe);
        report.notes.extend(report.shift.map(|shift| shift.note(options.stall_threshold)));
        report.notes.extend(report.hole.map(Hole::note));
    }

    /// The longest, if it is a tenth of the segment and no part of the launches' own rhythm.
    fn hole(&self) -> Option<Hole> {
        let (hole, (begins, ends)) = (self.hole?, self.span?);
        let interval = (ends - begins - hole.length).scaled(1.0 / self.rounds as f64);
        (hole.length > LEAST_HOLE.max((ends - begins) / 10).max(interval * 20)).then_some(hole)
    }

    /// From the level at the start to the one that lies furthest from it.
    fn shift(&self, resolution: Nanos) -> Option<Shift> {
        let (begins, ends) = self.span?;
        let blocks = &self.blocks[..];
        let held = HELD.0 as f64 / (ends - begins).0.max(1) as f64 * blocks.len() as f64;
        let width = HELD_BLOCKS.max(held as usize) | 1;
        let levels: Vec<_> = blocks.windows(width).map(level).collect();
        let (&[low, before, high], &[_, last, _]) = (levels.first()?, levels.last()?);
        let ratio = |a: Nanos, b: Nanos| a.max(b).0 as f64 / a.min(b).0.max(1) as f64;
        let gap = |[lower, _, upper]: [Nanos; 3]| (lower - high).max(low - upper);
        let margin = least_margin(before).max((high - low).scaled(SHORT_TAIL));
        let beyond =
            |level: [Nanos; 3], by: Nanos| gap(level) > LEAST_SHIFT && by > margin.max(resolution);
        // A small rise makes stalls of a steady loop's cycles, and then smaller moves need telling.
        let made_stalls = levels.iter().any(|&level| beyond(level, level[1] - before));
        let apart = |&(_, level): &(usize, [Nanos; 3])| {
            let moved = level[1].max(before) - level[1].min(before);
            (gap(level) > LEAST_SHIFT && ratio(before, level[1]) >= LEAST_RATIO)
                || (made_stalls && beyond(level, moved))
        };
        let (furthest, [_, extreme, _]) = (levels.iter().copied().enumerate().filter(apart))
            .max_by(|a, b| ratio(before, a.1[1]).total_cmp(&ratio(before, b.1[1])))?;
        let way = |level: Nanos| (level - before).0 as f64 / (extreme - before).0 as f64;
        let arrived = levels[..=furthest].iter().position(|level| way(level[1]) > 0.9)?;
        let left = levels[..arrived].iter().rposition(|level| way(level[1]) < 0.1)?;
        let sudden = arrived - left <= 2;
        let plateau = levels[arrived..].iter().map(|level| level[1]).filter(|&at| way(at) > 0.9);
        Some(Shift {
            before,
            after: if sudden { median(plateau)? } else { extreme },
            step_at: sudden.then(|| blocks[arrived + width / 2].at),
            lasted: way(last) > 0.5,
        })
    }

    fn pick(&mut self, round: &Round) {
        self.picks.push((round.begins, round.length()));
        if self.picks.len() < PICKS {
            return;
        }
        let at = self.picks[0].0;
        let mut lengths: Vec<Nanos> = self.picks.drain(..).map(|pick| pick.1).collect();
        let quartiles =
            [0.25, 0.5, 0.75].map(|share| quantile(&mut lengths, share).unwrap_or_default());
        self.blocks.push(Block { at, quartiles });
        if self.blocks.len() == BLOCKS {
            self.blocks = self.blocks.iter().step_by(2).copied().collect();
            self.doublings += 1;
        }
    }
}

fn level(blocks: &[Block]) -> [Nanos; 3] {
    [0, 1, 2].map(|at| median(blocks.iter().map(|block| block.quartiles[at])).unwrap_or_default())
}
