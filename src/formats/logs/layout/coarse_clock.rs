//! Finds outages by a clock that is too coarse to time the cycles, such as one of whole seconds.

use super::column::Column;
use super::timeline::MOST_IN_FLIGHT;
use crate::formats::logs::cycle::Cycle;
use crate::formats::text::Row;
use crate::model::plausibility::{Doubt, Flaw, LONGEST_POSSIBLE};
use crate::model::{Nanos, TimeUnit};

/// A silence is an outage if it is so long, and if so many rows usually come in that time.
const SHORTEST_OUTAGE: Nanos = Nanos::millis(500);
const FEWEST_LOST: f64 = 16.0;

pub struct CoarseClock {
    column: Column,
    /// The latest row's cell, which most rows repeat, and the latest time.
    cell: Vec<u8>,
    time: Option<Nanos>,
    previous_length: Nanos,
    rows: u64,
    /// The sum of the cycles, in nanoseconds.
    work: f64,
    /// How often the clock went on, and its shortest step.
    steps: u64,
    tick: Nanos,
    /// The longest step that no cycle fills, and the line after it.
    longest: (Nanos, u64),
}

impl CoarseClock {
    pub fn new(mut column: Column) -> Self {
        column.unit = column.unit.or(Some(TimeUnit::Seconds));
        let (cell, time, previous_length, rows, work, steps, longest) = Default::default();
        let tick = LONGEST_POSSIBLE;
        Self { column, cell, time, previous_length, rows, work, steps, tick, longest }
    }

    #[inline]
    pub fn follow(&mut self, row: &Row, cycle: &Cycle, length: Nanos) {
        // The stamp may be taken before its cycle or after it.
        let busy = std::mem::replace(&mut self.previous_length, length).max(length);
        (self.rows, self.work) = (self.rows + 1, self.work + length.as_f64());
        let cell = row.cell(self.column.index).unwrap_or_default();
        if cell == self.cell {
            return;
        }
        cell.clone_into(&mut self.cell);
        let Ok(time) = self.column.read(cell) else { return };
        let step = time - self.time.replace(time).unwrap_or(time);
        if step <= Nanos::ZERO || step > LONGEST_POSSIBLE {
            return;
        }
        (self.steps, self.tick) = (self.steps + 1, self.tick.min(step));
        // The frame numbers mark a pause as planned, or count its frames themselves.
        if !cycle.numbering.restarts && cycle.numbering.missing == 0 {
            self.longest = self.longest.max((step - busy, row.line));
        }
    }

    pub fn doubt(&self) -> Option<Doubt> {
        let (step, line) = self.longest;
        let (silence, ticking) = (step - self.tick, self.tick.as_f64() * self.steps as f64);
        let came_in_bursts = self.work > MOST_IN_FLIGHT * ticking;
        let lost = silence.as_f64() * self.rows as f64 / ticking;
        let is_outage = silence > SHORTEST_OUTAGE.max(self.tick / 2) && lost >= FEWEST_LOST;
        (is_outage && !came_in_bursts).then(|| {
            let text = format!(
                "no cycle came for at least {silence} before line {line}, and `{}` is too coarse \
                 to count the lost frames. Log the time with its milliseconds",
                self.column.name
            );
            Doubt::new(Flaw::Gap, 0, text)
        })
    }
}
