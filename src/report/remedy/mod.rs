//! The fixes that several causes or `doctor` share. gpulat prints them, and never runs them.
//!
//! A command must work as typed on the machine that it is printed for, also twice in a row, and
//! its undo must restore what was there. Capitals stand only for what gpulat cannot know.

mod clocks;
mod rivals;
mod scheduling;
mod sharing;

pub use scheduling::{pinned_run, trace_host, with_sudo};
pub use sharing::how_to;

use crate::model::text::shell_word;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remedy {
    pub fix: String,
    pub side_effects: Option<String>,
    pub undo: Option<String>,
}

impl Remedy {
    pub fn new(fix: impl Into<String>) -> Self {
        Self { fix: fix.into(), side_effects: None, undo: None }
    }

    pub fn costs(self, side_effects: impl Into<String>) -> Self {
        Self { side_effects: Some(side_effects.into()), ..self }
    }

    pub fn undone_by(self, undo: impl Into<String>) -> Self {
        Self { undo: Some(undo.into()), ..self }
    }

    pub fn warm_up() -> Self {
        Self::new(
            "Warm up: run each kernel and graph once, on each thread and stream, before time \
             matters. `CUDA_MODULE_LOADING=EAGER` moves the loading to start-up",
        )
        .costs("A longer start-up and, with eager loading, more memory")
        .undone_by("Start the program without the variable")
    }

    pub fn more_connections() -> Self {
        Self::new(
            "Start the program with `CUDA_DEVICE_MAX_CONNECTIONS=32`. With sudo, which drops \
             exported variables: `sudo CUDA_DEVICE_MAX_CONNECTIONS=32 PROGRAM`",
        )
        .costs("Each context takes more memory and longer to create")
        .undone_by("Start it without the variable")
    }

    pub fn join_groups(groups: &[String]) -> Self {
        let groups: Vec<_> = groups.iter().map(|group| shell_word(group)).collect();
        let leave: Vec<_> =
            groups.iter().map(|group| format!("`sudo gpasswd -d $USER {group}`")).collect();
        Self::new(format!("`sudo usermod -aG {} $USER`, then log in again", groups.join(",")))
            .costs("This user can then use the GPU, the display and cameras")
            .undone_by(leave.join(" and "))
    }
}
