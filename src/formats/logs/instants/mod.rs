//! The sample CSV: a table whose columns are named after the six instants of a launch.

mod columns;
mod rows;
mod skipped_rows;

use self::columns::Columns;
use self::rows::Rows;
use super::Text;
use super::cycle::{Log, Refusal};
use super::durations::Heading;
use crate::formats::text::Header;
use crate::model::{LogOptions, SourceKind};

/// The header row, if it names two instants and the user has not asked for other columns.
pub fn find_header(head: &[u8], options: &LogOptions) -> Option<Header> {
    let header = Header::find(head, |keys| Columns::fit(keys, options.unit))?;
    // `start` and `end` alone say less than a table of durations, which can have stages.
    let has_stages = Columns::are_start_and_end(&header.keys, options.unit)
        && other_headings(&header).any(|heading| heading.unit.is_some() && !heading.is_clock());
    (options.total.is_none() && options.time.is_none() && !has_stages).then_some(header)
}

/// Explains a header that has the names of instants and nothing else to read, but is incomplete.
pub fn explain_near_miss(head: &[u8], options: &LogOptions) -> Option<Refusal> {
    let header = Header::find(head, Columns::nearly_fit).filter(|_| options.total.is_none())?;
    let has_times = other_headings(&header).any(|heading| heading.is_about_time());
    Columns::new(&header, options).err().filter(|_| !has_times)
}

fn other_headings(header: &Header) -> impl Iterator<Item = Heading> {
    let columns = header.names.iter().zip(&header.keys);
    columns.filter(|(_, key)| !Columns::is_instant(key)).map(|(name, _)| Heading::new(name))
}

pub fn open(
    text: Text,
    head: &[u8],
    header: &Header,
    options: &LogOptions,
) -> Result<Log, Refusal> {
    let columns = Columns::new(header, options)?;
    let (exported, simulated) = (columns.labels.is_some(), columns.simulated);
    let mut notes = columns.notes.clone();
    notes.extend(LogOptions { unit: None, ..options.clone() }.unused_note());
    let mut rows = Rows::new(text, head, header, columns)?;
    rows.check_unit(head, header, options)?;
    let doubts = Vec::from_iter(rows.check_gpu_clock(head, header));
    let mut log = Log { exported, doubts, ..Log::new("sample CSV", rows) };
    log.start.notes = notes;
    if simulated {
        log.source.kind = SourceKind::Simulated;
    }
    Ok(log)
}
