//! Checks gpulat itself on this machine, by running its own commands and reading their reports.

mod probing;
mod runner;
pub mod stacks;
mod watching;

use std::iter::once_with;

use strum::VariantArray;

pub use self::runner::Runner;
use crate::model::{FailureKind, Memory};
use crate::probe::trial_loop::{self, Kind, Outcome};
use crate::report::selftest::Check;

const NO_MANAGED_MEMORY: &str = "This GPU has no managed memory";

/// The first check, on which all others depend.
pub struct Opening {
    pub check: Check,
    pub gpu: Option<Outcome>,
    /// The driver says that there is no usable GPU, or there is no driver.
    pub is_absent: bool,
}

pub fn open_gpu(runner: &Runner) -> Opening {
    let line = format!("{} {} 0", trial_loop::COMMAND, Kind::Plain);
    let opened = runner.start(runner.command(&line)).and_then(|job| job.answer::<Outcome>());
    let is_absent =
        opened.as_ref().is_err_and(|error| error.status == Some(FailureKind::Gpu as i32));
    let gpu = opened.as_ref().ok().cloned();
    let seen = opened.map(|_| "The driver starts, and opens GPU 0".to_owned());
    let meaning = "Nothing can be measured until this is mended. `gpulat doctor` may say more.";
    Opening { check: Check::new("driver", seen.map_err(String::from), meaning), gpu, is_absent }
}

/// Each check runs when it is asked for.
pub fn checks<'a>(runner: &'a Runner, gpu: &'a Outcome) -> impl Iterator<Item = Check> + 'a {
    let probes = Memory::VARIANTS.iter().map(|&memory| probing::in_memory(runner, memory, gpu));
    probes
        .chain(once_with(|| probing::clock(runner)))
        .chain(once_with(|| watching::checks(runner, gpu)).flatten())
        .chain(stacks::Kind::VARIANTS.iter().map(|&kind| stacks::check(runner, kind)))
        .chain(once_with(|| probing::rival(runner)))
}
