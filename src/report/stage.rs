//! The named parts of a log's cycles, and the cycles' numbers where the log has no times.

use serde::Serialize;

use super::{Figure, Figures, SegmentReport, Stall};
use crate::model::text::grouped;
use crate::model::{Moment, Nanos, StageName};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Stage {
    pub name: StageName,
    pub samples: u64,
    #[serde(flatten)]
    pub figures: Figures,
    /// The stalls whose excess lies mostly in this stage.
    pub stalls: u64,
    #[serde(rename = "time_lost_ns")]
    pub time_lost: Nanos,
}

impl Stage {
    pub fn named(name: StageName) -> Self {
        Self { name, samples: 0, figures: Figures::default(), stalls: 0, time_lost: Nanos::ZERO }
    }

    /// `None` if the samples are too few for it.
    pub fn figure(&self, figure: Figure) -> Option<Nanos> {
        self.figures.get(figure).filter(|_| self.samples >= figure.needs())
    }
}

/// When some evenly spread cycles began, in bounded memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CycleIndex {
    marks: Vec<Moment>,
    /// There is a mark for every 2 to the power of this many cycles.
    shift: u32,
    count: u64,
    last: Moment,
}

impl CycleIndex {
    const MOST_MARKS: usize = 4096;

    pub fn push(&mut self, begins: Moment) {
        if self.marks.len() == Self::MOST_MARKS {
            self.marks = self.marks.iter().copied().step_by(2).collect();
            self.shift += 1;
        }
        self.marks.extend(self.count.is_multiple_of(1 << self.shift).then_some(begins));
        (self.count, self.last) = (self.count + 1, begins);
    }

    /// The number, from 1, of the cycle under way. Between two marks it is interpolated.
    pub fn cycle_at(&self, moment: Moment) -> u64 {
        let Some(mark) = self.marks.partition_point(|&at| at <= moment).checked_sub(1) else {
            return 1;
        };
        let (from, before) = (self.marks[mark], (mark as u64) << self.shift);
        let (to, cycles) = match self.marks.get(mark + 1) {
            Some(&to) => (to, 1 << self.shift),
            None => (self.last, self.count - 1 - before),
        };
        let share = ((moment - from).as_f64() / (to - from).as_f64()).min(1.0);
        1 + before + (share * cycles as f64) as u64
    }
}

impl SegmentReport {
    /// A moment in words: "2.000 s", or "cycle 1,234" for a log without times.
    pub fn when(&self, moment: Moment) -> String {
        match &self.cycle_index {
            Some(index) => format!("cycle {}", grouped(index.cycle_at(moment))),
            None => format!("{:.3} s", moment.since_start().as_secs_f64()),
        }
    }

    pub fn when_stalled(&self, stall: &Stall) -> String {
        stall.cycle.map_or_else(|| self.when(stall.at), |cycle| format!("cycle {}", grouped(cycle)))
    }

    /// The stage that holds two thirds or more of the time lost in stalls.
    pub fn stalled_stage(&self) -> Option<StageName> {
        let worst = self.stages.iter().max_by_key(|stage| stage.time_lost)?;
        (worst.stalls > 0 && worst.time_lost * 3 >= self.stalls.time_lost * 2).then_some(worst.name)
    }
}
