//! What `gpulat selftest` found. It names no user, host, process or file, so that it can be shared.

use itertools::Itertools;
use serde::Serialize;
use strum::Display;

use super::doctor::Board;
use crate::model::Device;
use crate::model::text::counted;

#[derive(Clone, Debug, Serialize)]
pub struct Selftest {
    pub schema: u32,
    pub version: &'static str,
    pub architecture: &'static str,
    pub board: Board,
    pub device: Option<Device>,
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    pub id: String,
    pub status: Status,
    /// What was seen.
    pub detail: String,
    /// What a failure means for the user.
    pub meaning: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Failed,
    /// It does not apply to this machine, or cannot be decided on it.
    Skipped,
}

impl Check {
    /// `seen` is an error if the check failed.
    pub fn new(id: &str, seen: Result<String, String>, meaning: &'static str) -> Self {
        let (status, detail, meaning) = match seen {
            Ok(detail) => (Status::Ok, detail, None),
            Err(detail) => (Status::Failed, detail, Some(meaning)),
        };
        Self { id: id.to_owned(), status, detail: without_paths(&detail), meaning }
    }

    pub fn skipped(id: &str, reason: &str) -> Self {
        Self { status: Status::Skipped, ..Self::new(id, Ok(reason.to_owned()), "") }
    }

    /// An earlier failure kept it from running. It has not passed, but it shows no fault of its own.
    pub fn untried(id: &str, reason: &str) -> Self {
        let seen = Err(format!("It was not tried, because {reason}"));
        Self::new(id, seen, "Mend the failures above first.")
    }

    pub fn text(&self) -> String {
        let head = format!("{:<10}{:<16}", format!("[{}]", self.status), self.id);
        let indent = " ".repeat(head.len());
        let options = textwrap::Options::new(100).initial_indent(&head).subsequent_indent(&indent);
        let words =
            format!("{}. {}", self.detail.trim_end_matches('.'), self.meaning.unwrap_or_default());
        textwrap::fill(words.trim_end(), options) + "\n"
    }
}

impl Selftest {
    pub fn failures(&self) -> usize {
        self.checks.iter().filter(|check| check.status == Status::Failed).count()
    }

    pub fn heading(&self) -> String {
        let (board, device) = (&self.board, self.device.clone().unwrap_or_default());
        let facts = [
            ("Board", &board.model),
            ("L4T", &board.l4t),
            ("Power mode", &board.power_mode),
            ("Kernel", &board.kernel),
            ("GPU", &device.name),
            ("Driver", &board.driver),
            ("CUDA", &device.cuda_driver),
        ];
        let known = facts
            .iter()
            .filter_map(|(label, value)| Some(format!("{label:<12}{}\n", value.as_ref()?)));
        format!(
            "gpulat {} selftest, on {}\n\n{}\n",
            self.version,
            self.architecture,
            known.format("")
        )
    }

    pub fn conclusion(&self) -> String {
        match self.failures() {
            0 => "\nAll checks hold.\n".to_owned(),
            count => format!(
                "\n{} failed. Please send this output with a bug report.\n",
                counted(count as u64, "check", "checks")
            ),
        }
    }
}

/// A path may hold the user's name. Those of devices cannot, and they say what went wrong.
fn without_paths(text: &str) -> String {
    let is_private = |word: &str| word.contains('/') && !word.starts_with("/dev/");
    text.split_whitespace().map(|word| if is_private(word) { "(a path)" } else { word }).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_keeps_device_files_and_drops_other_paths() {
        let said = "cannot open /dev/nvmap, nor (/home/ada/lib.so)".to_owned();
        assert_eq!(Check::new("a", Err(said), "").detail, "cannot open /dev/nvmap, nor (a path)");
    }
}
