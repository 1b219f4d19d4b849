//! `gpulat selftest`.

use std::path::Path;
use std::process::ExitCode;

use super::output;
use crate::model::{Failure, FailureKind};
use crate::os::signals::Interrupt;
use crate::report::SCHEMA;
use crate::report::doctor::Checkup;
use crate::report::selftest::Selftest;
use crate::session::selftest::{self, Runner};
use crate::system::snapshot;

#[derive(clap::Args)]
#[group(skip)]
#[command(
    after_help = "It takes under a minute, and loads the GPU: stop your robot's work first.\n\n\
    Exit status: 0 if all checks hold, 1 if not, 3 without a usable GPU."
)]
pub struct Arguments {
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { json }: Arguments) -> Result<ExitCode, Failure> {
    let interrupt = Interrupt::catch();
    let runner = Runner::new(interrupt.clone())?;
    let seen = snapshot(Path::new("/"), None);
    let opening = selftest::open_gpu(&runner);
    let mut report = Selftest {
        schema: SCHEMA,
        version: env!("CARGO_PKG_VERSION"),
        architecture: std::env::consts::ARCH,
        board: Checkup::new(&seen.machine, &seen.reading, seen.stuck_at).board,
        device: opening.gpu.as_ref().map(|gpu| gpu.device.clone()),
        checks: Vec::new(),
    };
    let say = |text: String| if json { Ok(()) } else { output::print(&text) };
    say(report.heading())?;
    let others = opening.gpu.iter().flat_map(|gpu| selftest::checks(&runner, gpu));
    for check in [opening.check].into_iter().chain(others) {
        if interrupt.raised() {
            return Err(Failure::budget("the selftest was interrupted. Run it again, to its end"));
        }
        say(check.text())?;
        report.checks.push(check);
    }
    if json {
        output::print_json(&report)?;
    }
    if opening.is_absent {
        return Ok(ExitCode::from(FailureKind::Gpu as u8));
    }
    say(report.conclusion())?;
    Ok(if report.failures() == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
