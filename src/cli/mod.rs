//! Arguments and commands.

mod analyze;
mod attach;
mod compare;
mod dashboard;
mod disturb;
mod doctor;
mod export;
mod flags;
mod hints;
mod manual;
mod output;
mod reading;
mod replay;
mod run;
mod selftest;
mod sweep;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::model::Failure;
use crate::os::{Clock, signals};
use crate::probe;
use crate::session::output_log;
use crate::session::selftest::stacks;

/// Shows how late CUDA kernels start, where the time is lost and who causes it.
///
/// Without a command, opens the live dashboard. No GPU at hand? Try `gpulat --demo`.
#[derive(Parser)]
#[command(name = "gpulat", version, args_conflicts_with_subcommands = true, max_term_width = 100)]
#[command(after_help = "Exit status: 0 done, 1 a budget was exceeded, 2 bad usage or input, \
    3 no usable GPU, 4 output could not be written.")]
struct Arguments {
    #[command(subcommand)]
    command: Option<Job>,
    #[command(flatten)]
    dashboard: dashboard::Arguments,
}

#[derive(Subcommand)]
enum Job {
    /// Run your own CUDA program, and explain its slow cycles
    Watch(watch::Arguments),
    /// Measure without a screen, and print a report
    Run(run::Arguments),
    /// Open the dashboard on a run or watch that is under way
    Attach(attach::Arguments),
    /// Report on a recording, a sample CSV or a profiler trace
    Analyze(analyze::Arguments),
    /// Browse a recording or a trace in the dashboard
    Replay(replay::Arguments),
    /// Convert a recording or a trace for other tools
    Export(export::Arguments),
    /// Check what on this machine hurts latency
    Doctor(doctor::Arguments),
    /// Check that gpulat itself works on this machine
    Selftest(selftest::Arguments),
    /// Run a controlled experiment
    Sweep(sweep::Arguments),
    /// Judge B against A: better, worse, same or inconclusive
    Compare(compare::Arguments),
    /// Be a rival process on the GPU, to see what one does
    Disturb(disturb::Arguments),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    #[command(name = "__man", hide = true)]
    ManPages { folder: PathBuf },
    #[command(name = probe::PROBE_COMMAND, hide = true)]
    Probe { clock: Clock },
    #[command(name = probe::ALLOCATOR_COMMAND, hide = true)]
    Allocator { device: u32, threads: u16 },
    #[command(name = probe::BULK_COMMAND, hide = true)]
    Bulk { device: u32, block_ns: i64 },
    #[command(name = output_log::COMMAND, hide = true)]
    OutputLog,
    #[command(name = probe::trial_loop::COMMAND, hide = true)]
    TrialLoop { kind: probe::trial_loop::Kind, frames: u32 },
    #[command(name = stacks::LOOK_COMMAND, hide = true)]
    Look { kind: stacks::Kind },
    #[command(name = stacks::SUBJECT_COMMAND, hide = true)]
    Subject { kind: stacks::Kind },
}

pub fn main() -> ExitCode {
    signals::survive_file_size_limit();
    let line: Vec<_> = std::env::args_os().collect();
    let arguments = Arguments::try_parse_from(&line).unwrap_or_else(|mut error| {
        hints::add_to(&mut error, &Arguments::command(), &line);
        error.exit()
    });
    match dispatch(arguments) {
        Ok(code) => code,
        Err(failure) => {
            output::tell(&failure.message);
            ExitCode::from(failure.kind as u8)
        }
    }
}

fn dispatch(arguments: Arguments) -> Result<ExitCode, Failure> {
    let outcome = match arguments.command {
        Some(Job::Watch(arguments)) => return watch::run(arguments),
        Some(Job::Selftest(arguments)) => return selftest::run(arguments),
        None => dashboard::run(arguments.dashboard),
        Some(Job::Run(arguments)) => run::run(arguments),
        Some(Job::Attach(arguments)) => attach::run(arguments),
        Some(Job::Disturb(arguments)) => disturb::run(arguments),
        Some(Job::Completions { shell }) => manual::print_completions(Arguments::command(), shell),
        Some(Job::ManPages { folder }) => manual::write_man_pages(Arguments::command(), &folder),
        Some(Job::Probe { clock }) => probe::serve(clock),
        Some(Job::Allocator { device, threads }) => probe::allocate_apart(device, threads),
        Some(Job::Bulk { device, block_ns }) => {
            probe::bulk_apart(device, crate::model::Nanos(block_ns))
        }
        Some(Job::OutputLog) => dashboard::keep_output(),
        Some(Job::TrialLoop { kind, frames }) => probe::trial_loop::run(kind, frames),
        Some(Job::Look { kind }) => stacks::look(kind).and_then(|line| output::print(&line)),
        Some(Job::Subject { kind }) => output::print(&format!("{}\n", std::process::id()))
            .map(|()| stacks::be_the_subject(kind)),
        Some(Job::Analyze(arguments)) => analyze::run(arguments),
        Some(Job::Replay(arguments)) => replay::run(arguments),
        Some(Job::Export(arguments)) => export::run(arguments),
        Some(Job::Doctor(arguments)) => doctor::run(arguments),
        Some(Job::Sweep(arguments)) => sweep::run(arguments),
        Some(Job::Compare(arguments)) => compare::run(arguments),
    };
    outcome.map(|()| ExitCode::SUCCESS)
}
