//! A loop's own record of its times, one cycle at a time. `docs/logs.md` describes the forms.
//!
//! ```text
//! instants ──────────────────────────┐
//! table, printed lines, JSON records ┼▶ cycles ─▶ time check ─▶ sorted | exported ─▶ events
//! trtexec, ONNX Runtime ─────────────┘
//! ```

mod cycle;
mod durations;
mod exported;
mod instants;
mod onnxruntime;
mod reader;
mod records;
mod sorted;
#[cfg(test)]
mod tests;
mod trtexec;

use std::io::BufRead;

use self::cycle::Log;
pub use self::cycle::Refusal;
pub use self::reader::Reader;
use self::records::{JsonRecords, PrintedRecords, TableRecords};
use crate::model::{Failure, LogOptions};

type Text = Box<dyn BufRead + Send>;

/// Whether `head` is a log in JSON. Call it before the trace readers, which claim all JSON.
pub fn is_json(head: &[u8]) -> bool {
    onnxruntime::recognise(head) || JsonRecords::recognise(head)
}

/// `head` is how `text` starts. Gives `None` for a file that is no log.
pub fn open(text: Text, head: &[u8], options: &LogOptions) -> Result<Option<Reader>, Refusal> {
    Ok(find_log(text, head, options)?.map(Reader::new))
}

fn find_log(text: Text, head: &[u8], options: &LogOptions) -> Result<Option<Log>, Refusal> {
    if onnxruntime::recognise(head) {
        return Ok(Some(onnxruntime::open(text)?.ignoring(options)));
    }
    if JsonRecords::recognise(head) {
        let records = JsonRecords::new(text, head, options.total.as_deref())?;
        if trtexec::recognise(&records) && options.total.is_none() {
            return Ok(Some(trtexec::open(records).ignoring(options)));
        }
        return durations::open(Box::new(records), options).map(Some);
    }
    if let Some(header) = instants::find_header(head, options) {
        return instants::open(text, head, &header, options).map(Some);
    }
    let table = TableRecords::find(head);
    if let Some(near_miss) = instants::explain_near_miss(head, options) {
        return Err(near_miss);
    }
    if table.as_ref().is_none_or(|table| !table.is_certain)
        && let Some(labels) = PrintedRecords::find(head, options)
    {
        return durations::open(Box::new(PrintedRecords::new(text, labels)), options).map(Some);
    }
    let Some(table) = table else {
        return if TableRecords::is_header_alone(head) { Err(no_rows().into()) } else { Ok(None) };
    };
    durations::open(Box::new(TableRecords::new(text, table)?), options).map(Some)
}

fn no_rows() -> Failure {
    Failure::input("it has a header but no rows. Log at least one cycle")
}
