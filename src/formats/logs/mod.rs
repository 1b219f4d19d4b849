//! A loop's own record of its times, one cycle at a time. `docs/logs.md` describes the forms.
//!
//! ```text
//! table, printed lines, JSON ─▶ records ─▶ layout ─┬▶ cycles ─▶ time check ─▶ sorted | exported
//! trtexec, ONNX Runtime ───────────────────────────┘
//! ```

mod builder;
mod ceased;
mod cell;
mod cycle;
mod dropped;
mod exported;
mod heading;
mod layout;
mod onnxruntime;
mod reader;
mod records;
mod sorted;
mod split;
#[cfg(test)]
mod tests;
mod trtexec;

pub use self::cycle::Refusal;
use self::cycle::{Log, Text, no_rows};
use self::layout::InstantColumns;
pub use self::reader::Reader;
use self::records::{Envelope, JsonRecords, PrintedRecords, TableRecords};
use super::tegrastats::Beside;
use crate::model::LogOptions;

/// Whether `head` is a log in JSON. Call it before the trace readers, which claim all JSON.
pub fn is_json(head: &[u8]) -> bool {
    onnxruntime::recognise(head) || JsonRecords::recognise(head)
}

/// `head` is how `text` starts. Gives `None` for a file that is no log. It takes `board` if it can
/// put those readings among its cycles.
pub fn open(
    text: Text,
    head: &[u8],
    options: &LogOptions,
    board: &mut Option<Beside>,
) -> Result<Option<Reader>, Refusal> {
    Ok(find_log(text, head, options)?.map(|log| Reader::new(log, options.period, board)))
}

fn find_log(text: Text, head: &[u8], options: &LogOptions) -> Result<Option<Log>, Refusal> {
    if onnxruntime::recognise(head) {
        return Ok(Some(onnxruntime::open(text)?.ignoring(options)));
    }
    if let Some(envelope) = Envelope::find(head, options) {
        let records = PrintedRecords::inside(envelope, text, options)?;
        return layout::open_durations(Box::new(records), options).map(Some);
    }
    if JsonRecords::recognise(head) {
        let records = JsonRecords::new(text, head, options.total.as_deref())?;
        if trtexec::recognise(&records) && options.total.is_none() {
            return Ok(Some(trtexec::open(records).ignoring(options)));
        }
        return layout::open_durations(Box::new(records), options).map(Some);
    }
    if let Some(header) = InstantColumns::find_header(head, options) {
        let instants = InstantColumns::new(&header, options)?;
        let records = TableRecords::below(text, header)?;
        return layout::open_instants(Box::new(records), instants, options).map(Some);
    }
    if let Some(near_miss) = InstantColumns::explain_near_miss(head, options) {
        return Err(near_miss);
    }
    let table = TableRecords::find(head);
    if table.as_ref().is_none_or(|table| !table.is_certain)
        && let Some(survey) = PrintedRecords::find(head, options)
    {
        let records = PrintedRecords::new(text, survey);
        return layout::open_durations(Box::new(records), options).map(Some);
    }
    let Some(table) = table else {
        return if TableRecords::is_header_alone(head) { Err(no_rows().into()) } else { Ok(None) };
    };
    layout::open_durations(Box::new(TableRecords::new(text, table)?), options).map(Some)
}
