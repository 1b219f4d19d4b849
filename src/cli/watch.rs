//! `gpulat watch`: runs the user's own program, and measures it.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};
use std::time::Duration;

use rustix::process::{Signal, kill_current_process_group};

use super::dashboard::{Exit, OutputFile, ProgramFeed, Screen, ScreenFlags};
use super::flags::{JudgingFlags, OutputFlags, PageFile, positive_time};
use super::output;
use crate::model::facts::Hints;
use crate::model::{Failure, LogOptions, Nanos};
use crate::os::relay::{self, Relay, TerminalOwner};
use crate::os::signals::{self, Interrupt};
use crate::session::destination;
use crate::session::live::{Session, Setup};
use crate::session::replacement::Replacement;
use crate::session::watch::{NVTX_VARIABLE, Program, WatchSource, Wishes};
use crate::session::{Ending, Limited, Measurement, Tempo, headless};

#[derive(clap::Args)]
#[group(skip)]
#[command(
    after_help = "Exit status: the program's own; 128 plus the signal that ended it; 127 if \
    it was not found; 126 if it cannot be run; 1 if it succeeded and a budget was exceeded, and 4 if \
    output could not be written."
)]
pub struct Arguments {
    /// The period that the loop must keep, such as 10ms. Without it, a steady loop's is found
    #[arg(long, value_name = "TIME", value_parser = positive_time)]
    period: Option<Nanos>,
    /// Take this NVTX range as the cycle, instead of the turns of the loop that gpulat finds
    #[arg(long, value_name = "NVTX_RANGE", value_parser = range_name)]
    cycle: Option<String>,
    /// Stop watching after this time, and end the program: by SIGINT, and 5 s later by SIGTERM
    ///
    /// A program that ends by those signals has succeeded, so the budgets decide the exit status.
    #[arg(long, value_name = "TIME", value_parser = positive_time)]
    duration: Option<Nanos>,
    /// Read nothing of the program's memory. Findings then name no code
    #[arg(long)]
    no_stacks: bool,
    /// Leave the terminal to the program, and print a report on standard error at its end
    #[arg(long)]
    no_screen: bool,
    /// Die by the signal that ended the program, instead of exiting with 128 plus it; for systemd
    #[arg(long)]
    reraise: bool,
    /// Write the report to this file, replacing an earlier one
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Keep every driver call in the recording, so that `analyze --from-calls` can find the cycles again
    #[arg(long, requires = "record", help_heading = "Recording")]
    record_calls: bool,
    #[command(flatten)]
    judging: JudgingFlags,
    #[command(flatten)]
    outputs: OutputFlags,
    #[command(flatten)]
    screen: ScreenFlags,
    /// The program and its arguments
    #[arg(
        required = true,
        trailing_var_arg = true,
        value_name = "PROGRAM",
        help_heading = "Arguments"
    )]
    line: Vec<OsString>,
}

/// Those that are written when watching ends.
struct Files {
    report: Option<Replacement>,
    page: Option<PageFile>,
}

pub fn run(arguments: Arguments) -> Result<ExitCode, Failure> {
    if arguments.cycle.is_some() && std::env::var_os(NVTX_VARIABLE).is_some_and(|it| !it.is_empty())
    {
        return Err(Failure::input(format!(
            "--cycle needs NVTX, which a profiler has taken through {NVTX_VARIABLE}. Unset that, \
             or leave out --cycle"
        )));
    }
    // Whatever cannot be written must fail before the program has run.
    check_apart(&arguments)?;
    let files = Files {
        report: arguments.report.as_ref().map(|path| Replacement::begin(path, true)).transpose()?,
        page: arguments.judging.format.open_page()?,
    };
    let options = arguments.judging.options();
    let outputs = arguments.outputs.open(Tempo::RealTime, &options)?;
    let mut measurement = Measurement::new(options, outputs).charting(files.page.is_some());
    let hints = Hints { period: arguments.period, cycle: arguments.cycle.clone(), is_warm: false };
    let wishes =
        Wishes { hints, sends_facts: arguments.record_calls, reads_stacks: !arguments.no_stacks };
    if !arguments.no_screen && Screen::has_terminal() {
        return with_screen(&arguments, measurement, wishes, files);
    }

    let relay = Relay::catch(TerminalOwner::Child).map_err(no_signals)?;
    let mut source = match WatchSource::start(&arguments.line, None, wishes) {
        Ok(source) => source,
        Err(refusal) => {
            output::tell(&refusal.message);
            return Ok(refusal.status.into());
        }
    };
    let program = source.program();
    relay.pass_on(source.program()).map_err(no_signals)?;
    // JSON on standard error must stay one document.
    if arguments.report.is_some() || !arguments.judging.wants_json() {
        source.tell_with(output::tell);
    } else {
        measurement.outputs.log_with(None);
    }
    // Signals are the program's to answer. Watching ends when it does.
    let mut source = Limited { source, duration: arguments.duration };
    let watch =
        move || headless::run(&mut source, None, measurement, &Interrupt::never(), |_, _| {});
    // If a bug of ours ended this process, systemd or Docker would end the program with it.
    let outcome = match std::panic::catch_unwind(AssertUnwindSafe(watch)) {
        Ok(ending) => {
            // After `--stop-on` the report must not wait for the program.
            if is_over(&arguments, &program) {
                program.end(|| {});
            }
            conclude(&arguments, &program, ending, files, true)
        }
        Err(_) => {
            Err(Failure::output("watching ended early, on a bug in gpulat. Please report it"))
        }
    };
    await_end(&arguments, &program);
    exit_code(&arguments, &program, outcome, relay::shell_saw_interrupt())
}

fn check_apart(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { report, judging, outputs, screen, line, .. } = arguments;
    let outputs = outputs.paths().chain(report.as_deref()).chain(judging.format.path());
    // A bare name is looked up in PATH, and so is no file in this folder.
    let program = line.first().map(Path::new).filter(|path| path.components().count() > 1);
    destination::check_apart(outputs, screen.baseline.as_deref().into_iter().chain(program))
}

fn with_screen(
    arguments: &Arguments,
    mut measurement: Measurement,
    wishes: Wishes,
    files: Files,
) -> Result<ExitCode, Failure> {
    let flags = &arguments.screen;
    let log = LogOptions { period: arguments.period, ..LogOptions::default() };
    let baseline = flags.baseline(&arguments.judging.options(), log)?;
    let relay = Relay::catch(TerminalOwner::Dashboard).map_err(no_signals)?;
    let mut screen = Screen::open(flags, baseline)?;
    let (mut output, file) = OutputFile::create(&flags.snapshot_dir)?;
    let source = match WatchSource::start(&arguments.line, Some(file), wishes) {
        Ok(source) => source,
        Err(refusal) => {
            screen.close();
            output.remove_if_empty();
            output::tell(&refusal.message);
            return Ok(refusal.status.into());
        }
    };
    let program = source.program();
    relay.pass_on(source.program()).map_err(no_signals)?;
    // The outputs' messages become notices on the screen.
    measurement.outputs.log_with(None);
    let duration = arguments.duration;
    let setup = Setup { knobs: None, measurement, frame_interval: flags.frame_interval() };
    let session = Session::start(Ok(Box::new(Limited { source, duration })), setup);
    let (ending, summary, exit) =
        ProgramFeed { session, program: program.clone(), output, duration }.show(&mut screen);
    let outcome = conclude(arguments, &program, ending, files, arguments.judging.wants_json());
    let outcome = screen.finish(&summary, outcome);
    // The terminal was raw, so the shell has not had the Ctrl-C that the user meant for it too.
    let ends_script = exit == Exit::Interrupt && relay::has_shell();
    if ends_script {
        let _ = kill_current_process_group(Signal::INT);
    }
    exit_code(arguments, &program, outcome, ends_script || relay::shell_saw_interrupt())
}

fn no_signals(error: io::Error) -> Failure {
    Failure::output(format!("cannot pass signals on: {error}. Try again"))
}

/// Writes the report, and fails if an output did, or a budget.
fn conclude(
    arguments: &Arguments,
    program: &Program,
    ending: Ending,
    files: Files,
    else_print: bool,
) -> Result<(), Failure> {
    let Ending { report, charts, failure, cut_short, recording } = ending;
    let succeeded =
        !program.was_dismissed() && program.status().is_some_and(|status| status.success());
    let hung = !succeeded && report.segments.iter().any(|segment| segment.blocked.is_some());
    let cut_short = cut_short || hung || program.failure().is_some();
    let judged = arguments.judging.judge(&report, cut_short, files.page.zip(charts))?;
    let text = judged.text.as_bytes();
    let written = match files.report.zip(arguments.report.as_ref()) {
        Some((mut file, path)) => {
            if report.segments.is_empty() {
                report.warnings.iter().for_each(|warning| output::tell(warning));
            }
            let written = file.writer().write_all(text).and_then(|()| file.commit());
            written.map_err(|error| destination::unwritable(path, &error))
        }
        None if !else_print => Ok(()),
        None => io::stderr().write_all(text).map_err(|error| {
            Failure::output(format!("cannot write to standard error: {error}. Use --report FILE"))
        }),
    };
    output::first_failure([
        failure,
        recording.and_then(Result::err),
        written.and(judged.outcome).err(),
    ])
}

fn is_over(arguments: &Arguments, program: &Program) -> bool {
    arguments.duration.is_some_and(|duration| program.age() >= duration)
}

/// `--stop-on` ends the watching and not the program.
fn await_end(arguments: &Arguments, program: &Program) {
    while program.status().is_none() && !is_over(arguments, program) {
        std::thread::sleep(Duration::from_millis(50));
    }
    if !program.was_dismissed() {
        program.end(|| {});
    }
    let left = program.left_running();
    if !left.is_empty() {
        let name = program.name().to_string_lossy();
        let part = if program.status().is_some() { "A part of " } else { "" };
        let pids = itertools::join(left, " ");
        output::tell(&format!(
            "{part}{name} answers neither SIGINT nor SIGTERM, and runs on. End it with `kill -KILL {pids}`"
        ));
    }
}

/// A program that `--duration` has ended, or that was left running, counts as a success.
fn status_of(arguments: &Arguments, program: &Program) -> ExitStatus {
    let obeyed =
        is_over(arguments, program) && program.was_dismissed() && program.failure().is_none();
    program.status().filter(|_| !obeyed).unwrap_or_default()
}

/// The program's failure comes before ours. `interrupted` says that a shell has had Ctrl-C too.
fn exit_code(
    arguments: &Arguments,
    program: &Program,
    ours: Result<(), Failure>,
    interrupted: bool,
) -> Result<ExitCode, Failure> {
    let status = status_of(arguments, program);
    if status.success() {
        return ours.map(|()| ExitCode::SUCCESS);
    }
    ours.unwrap_or_else(|failure| output::tell(&failure.message));
    let Some(signal) = status.signal() else {
        return Ok(ExitCode::from(status.code().unwrap_or_default() as u8));
    };
    if arguments.reraise || interrupted && signal == libc::SIGINT {
        signals::die_by(signal);
    }
    Ok(ExitCode::from(128 + signal as u8))
}

fn range_name(text: &str) -> Result<String, String> {
    match text.len() {
        1..256 => Ok(text.to_owned()),
        _ => Err("give the name of an NVTX range, of 255 bytes at most".to_owned()),
    }
}
