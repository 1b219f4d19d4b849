//! Follows the numbers that a log gives its frames, to see which never came.

use std::collections::VecDeque;

use itertools::Itertools;

use super::column::Column;
use crate::formats::logs::cycle::Numbering;
use crate::formats::text::{Numbers, Row};
use crate::model::plausibility::{Doubt, Flaw};

/// Threads that share a log write their frames less than so many out of order.
const OUT_OF_ORDER: i64 = 16;
/// A jump over more frames than this counts only once the next number continues from it.
const PLAUSIBLE: u64 = 64;
/// A frame that is written late may still fill one of so many gaps.
const OPEN_GAPS: usize = 64;
/// If no more than one step in so many goes back, the other steps still show the stride.
const RARELY: usize = 50;
/// So many steps show a stride.
const STEADY: u64 = 32;
/// A stride as long as this is the program's choice of what to log, rather than a loss.
const CHOSEN: f64 = 10.0;

pub struct FrameNumbers {
    column: usize,
    /// `None` for a counter of something else, such as steps, which only shows where runs begin.
    stride: Option<Stride>,
    all: Counter,
    loops: Vec<Counter>,
    latest_loop: usize,
    handovers: Handovers,
}

impl FrameNumbers {
    /// `columns` have the main loop's values, and `rows` are those of all loops. The columns in
    /// `keys` name a row's loop, and those in `used` hold its times.
    pub fn find(columns: &[Column], rows: &[Row], keys: &[usize], used: &[usize]) -> Option<Self> {
        let own = |column: &Column| column.present().map(|number| number as i64).collect_vec();
        let counts_rows = |column: &&Column| {
            let (steps, is_time) = (steps(own(column).into_iter()), used.contains(&column.index));
            !is_time && steps.iter().filter(|&&step| step == 1).count() * 10 > steps.len() * 9
        };
        let whole = || {
            let filled = columns.iter().filter(|it| it.present().next().is_some());
            filled.filter(|it| it.present().all(|number| number.fract() == 0.0))
        };
        let of_frames = whole().find(|it| it.heading.numbers_frames());
        let column = of_frames.or_else(|| whole().find(counts_rows))?;
        let numbered = || rows.iter().filter_map(|row| Some((row, number(row, column.index)?)));
        let all = numbered().map(|(_, number)| number).collect_vec();
        let (merged, mut handovers) = (Stride::of(&all), Handovers::default());
        for ((one, from), (next, to)) in numbered().tuple_windows() {
            if keys.iter().any(|&key| one.cell(key) != next.cell(key)) {
                handovers.add(merged, to - from);
            }
        }
        let stride = if handovers.share_a_counter() { merged } else { Stride::of(&own(column)) };
        Some(Self {
            column: column.index,
            stride: of_frames.and(stride),
            all: Counter::default(),
            loops: Vec::new(),
            latest_loop: 0,
            handovers,
        })
    }

    /// Whether one counter numbers the frames of all loops.
    pub fn is_shared(&self) -> bool {
        self.stride.is_some() && self.handovers.share_a_counter()
    }

    /// Questions a stride that a part of the log does not keep: it may be a steady loss.
    pub fn doubt(&self) -> Option<Doubt> {
        let counters = if self.is_shared() { std::slice::from_ref(&self.all) } else { &self.loops };
        let line = counters.iter().find_map(|it| it.closer.filter(|_| it.strides >= STEADY))?;
        let text = format!(
            "the log skips frame numbers regularly, but not around line {line}, so the skipped \
             frames may be lost"
        );
        Some(Doubt::new(Flaw::Gap, 0, text))
    }

    /// `own` is the number of the row's loop.
    #[inline]
    pub fn follow(&mut self, row: &Row, own: usize) -> Numbering {
        let number = number(row, self.column);
        if std::mem::replace(&mut self.latest_loop, own) != own
            && let Some((from, to)) = self.all.latest.zip(number)
        {
            self.handovers.add(self.stride, to - from);
        }
        if self.loops.len() <= own {
            self.loops.resize_with(own + 1, Counter::default);
        }
        let alone = self.loops[own].follow(number, row.line, self.stride);
        let merged = self.all.follow(number, row.line, self.stride);
        if self.is_shared() { Numbering { restarts: alone.restarts, ..merged } } else { alone }
    }
}

/// How often a row follows one of another loop, and how often its number goes on from that row's.
#[derive(Default)]
struct Handovers {
    count: u64,
    continued: u64,
}

impl Handovers {
    fn add(&mut self, stride: Option<Stride>, step: i64) {
        self.count += 1;
        self.continued += u64::from(step > 0 && stride.is_some_and(|it| it.missing(step) == 0));
    }

    fn share_a_counter(&self) -> bool {
        self.continued * 5 > self.count * 4
    }
}

/// A log may have a row for every tenth frame only, or for two in five.
#[derive(Clone, Copy)]
struct Stride {
    mean: f64,
    longest: i64,
}

impl Stride {
    fn of(numbers: &[i64]) -> Option<Self> {
        let written = steps(numbers.iter().copied());
        let back = written.iter().filter(|step| (-OUT_OF_ORDER..0).contains(*step)).count();
        if back > 0 && numbers.iter().all_unique() {
            return Self::of_steps(&steps(numbers.iter().copied().sorted()));
        }
        Self::of_steps(&written).filter(|_| back * RARELY <= written.len())
    }

    fn of_steps(steps: &[i64]) -> Option<Self> {
        let (usual, count) = commonest(steps.iter().copied().filter(|&step| step > 0))?;
        let mixed = [usual - 1, usual.saturating_add(1)].into_iter().find_map(|other| {
            let places = steps.iter().positions(|&step| step == other).collect_vec();
            let share = places.len() as f64 / (places.len() + count) as f64;
            let mean = usual as f64 + (other - usual) as f64 * share;
            (other > 0 && places.len() * 6 >= steps.len() && are_even(&places))
                .then_some(Self { mean, longest: usual.max(other) })
        });
        let stride = mixed.unwrap_or(Self { mean: usual as f64, longest: usual });
        (count * 10 >= steps.len()).then_some(stride)
    }

    fn missing(self, step: i64) -> u64 {
        if step <= self.longest { 0 } else { (step as f64 / self.mean - 1.5).ceil() as u64 }
    }
}

#[derive(Default)]
struct Counter {
    first: Option<i64>,
    latest: Option<i64>,
    /// The number before the latest, if the step from it was an odd one, and that step's line.
    jump: Option<(i64, u64)>,
    /// The latest gaps, newest first.
    gaps: VecDeque<Gap>,
    /// How many steps were as long as the stride, and how many of the latest in a row were shorter.
    strides: u64,
    shorter: u64,
    /// The line by which the steps had first been shorter for long.
    closer: Option<u64>,
}

struct Gap {
    numbers: std::ops::Range<i64>,
    /// The line after it.
    line: u64,
    missing: u64,
}

impl Counter {
    fn follow(&mut self, number: Option<i64>, line: u64, stride: Option<Stride>) -> Numbering {
        let missing = |step| stride.map_or(0, |it| it.missing(step));
        self.first = self.first.or(number);
        if let Some((latest, number)) = self.latest.zip(number)
            && number < latest
            && let Some(numbering) = self.take_late(number, latest - number)
        {
            return numbering;
        }
        let previous = std::mem::replace(&mut self.latest, number);
        let Some((previous, number)) = previous.zip(number) else {
            self.jump = None;
            return Numbering::default();
        };
        let mut numbering = Numbering::default();
        if number == previous {
            return numbering;
        }
        if let Some((before, line)) = self.jump.take() {
            let rose = previous > before;
            let was_stray = if rose { number < previous } else { number > before };
            let count = if was_stray { 0 } else { missing(previous - before) };
            numbering.revised = rose.then_some((line, count));
            if was_stray && number > before {
                return numbering;
            }
        }
        let count = missing(number - previous);
        self.jump = (count > 0 || number < previous).then_some((previous, line));
        numbering.missing = if count <= PLAUSIBLE { count } else { 0 };
        numbering.restarts = number < previous && number <= self.first.unwrap_or(0).max(1);
        if count > 0 {
            self.gaps.truncate(OPEN_GAPS - 1);
            self.gaps.push_front(Gap { numbers: previous + 1..number, line, missing: count });
        } else if let Some(stride) = stride.filter(|it| it.longest > 1 && it.mean < CHOSEN) {
            self.compare(number - previous, stride, line);
        }
        numbering
    }

    /// Takes a number that is so far `behind` the latest, if its frame was only written late.
    #[cold]
    fn take_late(&mut self, number: i64, behind: i64) -> Option<Numbering> {
        let is_near = behind < OUT_OF_ORDER;
        if is_near && Some(number) < self.first {
            return Some(Numbering::default());
        }
        let unconfirmed = self.jump.map(|(_, line)| line);
        let is_its = |gap: &&mut Gap| {
            gap.numbers.contains(&number) && (is_near || Some(gap.line) != unconfirmed)
        };
        let Some(gap) = self.gaps.iter_mut().find(is_its) else {
            self.gaps.clear();
            return None;
        };
        gap.missing = gap.missing.saturating_sub(1);
        self.jump.take_if(|(_, line)| *line == gap.line);
        Some(Numbering { revised: Some((gap.line, gap.missing)), ..Numbering::default() })
    }

    fn compare(&mut self, step: i64, stride: Stride, line: u64) {
        if step as f64 >= stride.mean {
            (self.strides, self.shorter) = (self.strides + 1, 0);
        } else {
            self.shorter += 1;
            self.closer = self.closer.or((self.shorter >= STEADY).then_some(line));
        }
    }
}

/// A negative number stands for none.
fn number(row: &Row, column: usize) -> Option<i64> {
    Numbers::whole(row.cell(column)?)
}

fn steps(numbers: impl Iterator<Item = i64>) -> Vec<i64> {
    numbers.filter(|&number| number >= 0).tuple_windows().map(|(one, next)| next - one).collect()
}

/// With its count.
fn commonest(values: impl Iterator<Item = i64>) -> Option<(i64, usize)> {
    values.counts().into_iter().max_by_key(|&(value, count)| (count, value))
}

/// Whether the places are spread out, nearly all at one of two neighbouring distances.
fn are_even(places: &[usize]) -> bool {
    let apart = steps(places.iter().map(|&place| place as i64));
    commonest(apart.iter().copied()).is_some_and(|(usual, count)| {
        let beside = |other| apart.iter().filter(|&&it| it == other).count();
        let even = count + beside(usual - 1).max(beside(usual + 1));
        usual > 1 && apart.len() >= 8 && even * 10 >= apart.len() * 9
    })
}
