//! Standard output and standard error, neither of which may cause a panic.

use std::io::{self, ErrorKind, Write};
use std::time::Duration;

use serde::Serialize;

use crate::model::text::printable_lines;
use crate::model::{Failure, FailureKind};
use crate::os::{self, signals::Interrupt};

/// Control characters are replaced, so that a name in a file cannot command the terminal.
pub fn print(text: &str) -> Result<(), Failure> {
    print_as_is(&printable_lines(text))
}

pub fn print_json(document: &impl Serialize) -> Result<(), Failure> {
    print_as_is(&json(document)?)
}

pub fn print_as_is(text: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    written(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

pub fn json(document: &impl Serialize) -> Result<String, Failure> {
    let json = serde_json::to_string_pretty(document)
        .map_err(|error| Failure::output(format!("cannot write the JSON: {error}")))?;
    Ok(json + "\n")
}

/// From now on, a signal ends the process soon, even if nobody reads its output. Call it before
/// printing a report, where signals are caught and would otherwise only be noted.
pub fn give_up_when_interrupted(interrupt: Interrupt) {
    const TIME_TO_PRINT: Duration = Duration::from_secs(5);
    std::thread::spawn(move || {
        interrupt.sleep(|| Duration::MAX);
        std::thread::sleep(TIME_TO_PRINT);
        os::exit_at_once(FailureKind::Output as i32);
    });
}

/// Returns the first failure, which decides the exit status, and tells the others.
pub fn first_failure(failures: impl IntoIterator<Item = Option<Failure>>) -> Result<(), Failure> {
    let mut failures = failures.into_iter().flatten();
    let first = failures.next();
    failures.for_each(|failure| tell(&failure.message));
    first.map_or(Ok(()), Err)
}

/// Turns an error in writing to standard output into advice.
pub fn written(result: io::Result<()>) -> Result<(), Failure> {
    result.map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Failure::output("standard output was closed before the end"),
        _ => {
            Failure::output(format!("cannot write to standard output: {error}. Send it elsewhere"))
        }
    })
}

/// A message on standard error. A failure to write it is ignored: it could be reported nowhere.
pub fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "gpulat: {}", printable_lines(message));
}
