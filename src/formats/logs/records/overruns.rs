//! Notices a log that has a line only for the cycles that overran, as ROS's control loops write it.

use crate::model::plausibility::{Doubt, Flaw};

/// A line needs one of each: programs also log every cycle as a warning, or count their misses.
const LEVELS: [&str; 2] = ["warn", "error"];
const COMPLAINTS: [&str; 6] = ["missed", "overrun", "overran", "exceed", "too long", "too slow"];

pub fn complains(line: &str) -> bool {
    let line = line.to_lowercase();
    COMPLAINTS.iter().any(|word| line.contains(word))
}

#[derive(Default)]
pub struct Overruns {
    lines: u64,
    has_other_lines: bool,
}

impl Overruns {
    /// Takes each line that gives a cycle's time.
    pub fn read(&mut self, line: &str) {
        if !self.has_other_lines {
            let is_warning = LEVELS.iter().any(|level| line.to_lowercase().contains(level));
            self.has_other_lines = !(is_warning && complains(line));
            self.lines += 1;
        }
    }

    pub fn doubt(&self) -> Option<Doubt> {
        let text = "every line warns of an overrun, so these are only the slow cycles. Log each \
                    cycle, or use `gpulat watch`";
        (self.lines > 0 && !self.has_other_lines)
            .then(|| Doubt::new(Flaw::OnlyOverruns, self.lines, text.to_owned()))
    }
}
