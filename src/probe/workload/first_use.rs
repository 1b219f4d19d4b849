//! Times the steps of starting up. They are reported separately, and never count as stalls.

use crate::model::{ColdStep, Nanos};
use crate::os::Clock;
use crate::probe::parent::announce;

pub struct FirstUses {
    clock: Clock,
    /// Whether to run each step ten times, to compare its first run with a warm one.
    repeat_steps: bool,
    pub steps: Vec<ColdStep>,
}

impl FirstUses {
    pub const COMPARED_WITH: usize = 10;

    pub fn new(clock: Clock, repeat_steps: bool) -> Self {
        Self { clock, repeat_steps, steps: Vec::new() }
    }

    /// Times a step that cannot be repeated.
    pub fn once<T, E>(&mut self, step: &str, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        announce(step);
        let (made, took) = self.timed(work)?;
        self.note(ColdStep::once(step, took));
        Ok(made)
    }

    /// Times a step that can be repeated, and returns the result of its first run.
    pub fn step<T, E>(
        &mut self,
        step: &str,
        mut work: impl FnMut() -> Result<T, E>,
    ) -> Result<T, E> {
        announce(step);
        let (made, first) = self.timed(&mut work)?;
        let mut tenth = None;
        if self.repeat_steps {
            for _ in 1..Self::COMPARED_WITH {
                tenth = Some(self.timed(&mut work)?.1);
            }
        }
        self.note(ColdStep { step: step.to_owned(), first, tenth });
        Ok(made)
    }

    /// Keeps only the first timing of each step, since later ones are no longer cold.
    pub fn note(&mut self, step: ColdStep) {
        if self.steps.iter().all(|known| known.step != step.step) {
            self.steps.push(step);
        }
    }

    fn timed<T, E>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<(T, Nanos), E> {
        let before = self.clock.now();
        let made = work()?;
        Ok((made, self.clock.now() - before))
    }
}
