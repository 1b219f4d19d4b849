//! Notices a log that has a line only for the cycles that overran, as ROS's control loops write it.

use crate::model::plausibility::{Doubt, Flaw};

/// A line needs one of each: programs also log every cycle as a warning, or count their misses.
const LEVELS: [&str; 2] = ["warn", "error"];
const COMPLAINTS: [&str; 6] = ["missed", "overrun", "overran", "exceed", "too long", "too slow"];

#[derive(Default)]
pub struct Overruns {
    lines: u64,
    has_other_lines: bool,
}

impl Overruns {
    /// Takes each line that gives a cycle's time.
    pub fn read(&mut self, line: &[u8]) {
        if !self.has_other_lines {
            let line = String::from_utf8_lossy(line).to_lowercase();
            let has_one_of = |words: &[&str]| words.iter().any(|word| line.contains(word));
            self.has_other_lines = !(has_one_of(&LEVELS) && has_one_of(&COMPLAINTS));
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
