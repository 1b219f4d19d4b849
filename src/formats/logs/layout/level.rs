//! Sees when a column's unit changes without a word, by how much shorter the cycles become.

use crate::model::Nanos;
use crate::model::plausibility::{Doubt, Flaw};
use crate::model::text::grouped;

/// Cycles that end the log this many times shorter than they began it are in another unit.
const ANOTHER_UNIT: i64 = 50;
/// So many cycles in a row show a level.
const IN_A_ROW: u64 = 8;
/// How many times shorter the usual cycles look in the next unit, and in the one after it.
const UNIT_STEPS: [std::ops::Range<f64>; 2] = [3e2..2e3, 3e5..2e6];

#[derive(Default)]
pub struct Level {
    cycles: u64,
    /// The shortest of the first cycles.
    opening: Option<Nanos>,
    /// The latest cycles, if they are far shorter.
    current: Option<Stretch>,
    /// The first stretch in another unit that has ended.
    ended: Option<Stretch>,
}

#[derive(Clone, Copy)]
struct Stretch {
    line: u64,
    cycles: u64,
    /// The cycles that are shorter by just the step to another unit.
    fitting: u64,
}

impl Level {
    #[inline]
    pub fn follow(&mut self, length: Nanos, line: u64) {
        self.cycles += 1;
        let opening = self.opening.unwrap_or(length);
        if self.cycles <= IN_A_ROW {
            self.opening = Some(opening.min(length));
        } else if length * ANOTHER_UNIT < opening {
            let stretch = self.current.get_or_insert(Stretch { line, cycles: 0, fitting: 0 });
            let ratio = opening.as_f64() / length.as_f64();
            stretch.cycles += 1;
            stretch.fitting += u64::from(UNIT_STEPS.iter().any(|step| step.contains(&ratio)));
        } else if let Some(stretch) = self.current.take() {
            // A loop that has nothing to do for a while is far faster too, but by any factor.
            let is_unit = stretch.fitting >= IN_A_ROW.max(stretch.cycles / 2);
            self.ended = self.ended.or(is_unit.then_some(stretch));
        }
    }

    pub fn doubt(&self) -> Option<Doubt> {
        let Stretch { line, cycles, .. } =
            self.ended.or(self.current.filter(|stretch| stretch.cycles >= IN_A_ROW))?;
        let text = format!(
            "the unit may change at line {line}: from there on, {} cycles are over {ANOTHER_UNIT} \
             times shorter",
            grouped(cycles)
        );
        Some(Doubt::new(Flaw::WrongUnit, cycles, text))
    }
}
