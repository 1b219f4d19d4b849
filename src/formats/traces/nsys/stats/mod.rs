//! The output of `nsys stats --format csv`, as printed or saved. It may hold several reports.

mod rows;

use std::io::{BufRead, Cursor, Read};

use memchr::memmem;

use self::rows::Rows;
use crate::formats::text::{Header, Table};
use crate::formats::traces::nsys::origin;
use crate::formats::traces::step_ranges::StepRanges;
use crate::formats::traces::{Retention, advice};
use crate::model::Failure;
use crate::model::trace::Trace;

const CHUNK: u64 = 64 << 10;

pub fn recognise(head: &[u8]) -> bool {
    let has = |text: &str| memmem::find(head, text.as_bytes()).is_some();
    let lower = head.to_ascii_lowercase();
    // A quick test first, to spare other CSV files the slow search for a header.
    let may_have_header =
        ["api", "corr", "total"].iter().any(|word| memmem::find(&lower, word.as_bytes()).is_some());
    has("Generating SQLite file ")
        || has("Processing [") && has("] with [")
        || has("API Start (") && has("Kernel Start (")
        || may_have_header && Header::find(head, |keys| Rows::fit(keys) || is_other(keys)).is_some()
}

/// The header of a summary, or of the trace of calls or of GPU work alone.
fn is_other(keys: &[String]) -> bool {
    let has = |start: &str| keys.iter().any(|key| key.starts_with(start));
    has("qcount") && has("tavg")
        || has("totaltime") && has("avg") && has("max")
        || has("corrid") && has("duration") && has("name") && (has("grdx") || has("result"))
}

pub fn read(mut text: impl BufRead, retention: &Retention) -> Result<Trace, Failure> {
    let (mut lines_before, mut skipped) = (0, false);
    loop {
        let chunk = whole_lines(&mut text)?;
        if chunk.is_empty() {
            return Err(if skipped { advice::no_kernels(advice::NSYS) } else { wrong_report() });
        }
        let has = |text: &str| memmem::find(&chunk, text.as_bytes()).is_some();
        skipped |= has("does not contain CUDA kernel data");
        if (lines_before == 0 || has("Kernel Start"))
            && let Some(mut header) = Header::find(&chunk, Rows::fit)
        {
            header.line += lines_before;
            let rows = Rows::new(&header, &chunk)?;
            let mut trace =
                rows.read(Table::below(Cursor::new(chunk).chain(text), &header)?, retention)?;
            StepRanges::default().finish(retention.filter, &trace)?;
            origin::set_origin(&mut trace);
            return Ok(trace);
        }
        lines_before += memchr::memchr_iter(b'\n', &chunk).count() as u64;
    }
}

/// The next chunk of `text`, extended to the end of its last line.
fn whole_lines(text: &mut impl BufRead) -> Result<Vec<u8>, Failure> {
    let mut chunk = Vec::new();
    let read = text.by_ref().take(CHUNK).read_to_end(&mut chunk);
    read.and_then(|_| text.by_ref().take(CHUNK).read_until(b'\n', &mut chunk))
        .map_err(|error| advice::unreadable(&error, advice::NSYS_CSV))?;
    Ok(chunk)
}

fn wrong_report() -> Failure {
    Failure::input(format!(
        "this is output of `nsys stats`, but not the report that pairs each launch call with its \
         kernel, or not as CSV. {}",
        advice::NSYS_CSV
    ))
}
