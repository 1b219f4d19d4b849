//! Joins runs that were appended to one log, each with a clock that starts again at zero.

use crate::model::Nanos;
use crate::model::text::counted;

/// A run's first time is below this, and threads that share a log are closer than this.
const SECOND: Nanos = Nanos::secs(1);

#[derive(Default)]
pub struct Restarts {
    starts_at_zero: Option<bool>,
    /// The latest time as the file gives it, and the step that led to it.
    latest: Nanos,
    step: Nanos,
    offset: Nanos,
    /// The latest time and the offset before a restart, until the next row confirms it.
    before: Option<(Nanos, Nanos)>,
    count: u64,
}

impl Restarts {
    /// The time on a clock that goes on from run to run.
    pub fn continued(&mut self, time: Nanos) -> Nanos {
        if let Some((latest, offset)) = self.before.take().filter(|&(latest, _)| time >= latest) {
            // The row before only lacked its time.
            (self.latest, self.offset, self.count) = (latest, offset, self.count - 1);
        }
        let starts_at_zero = *self.starts_at_zero.get_or_insert(time < SECOND);
        if starts_at_zero && time < SECOND && self.latest - time > SECOND {
            self.before = Some((self.latest, self.offset));
            self.offset += self.latest + self.step - time;
            self.count += 1;
        } else {
            self.step = (time - self.latest).max(Nanos::ZERO);
        }
        self.latest = time;
        time + self.offset
    }

    pub fn warning(&self) -> Option<String> {
        let runs = counted(self.count + 1, "run", "runs");
        (self.count > 0).then(|| {
            format!(
                "The times start again at zero, so the file is read as {runs}, one after the \
                 other. To tell them apart, give each a file of its own."
            )
        })
    }
}
