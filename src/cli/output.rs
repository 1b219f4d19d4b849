//! Standard output and standard error, neither of which may cause a panic.

use std::io::{self, ErrorKind, Write};

use serde::Serialize;

use crate::model::Failure;
use crate::model::text::printable_lines;

pub fn print(text: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    written(stdout.write_all(printable_lines(text).as_bytes()).and_then(|()| stdout.flush()))
}

pub fn print_json(document: &impl Serialize) -> Result<(), Failure> {
    let json = serde_json::to_string_pretty(document)
        .map_err(|error| Failure::output(format!("cannot write the JSON: {error}")))?;
    let mut stdout = io::stdout().lock();
    written(writeln!(stdout, "{json}").and_then(|()| stdout.flush()))
}

/// Words the outcome of writing to standard output.
pub fn written(result: io::Result<()>) -> Result<(), Failure> {
    result.map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Failure::output("standard output was closed before the end"),
        _ => {
            Failure::output(format!("cannot write to standard output: {error}. Send it elsewhere"))
        }
    })
}

/// A message on standard error. If that is gone too, nobody is left to tell.
pub fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "gpulat: {}", printable_lines(message));
}
