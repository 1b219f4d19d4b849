//! Logs with columns of the user's own: durations, their stages, and perhaps a time.
//!
//! The first rows are surveyed to learn what each column holds. The layout follows from that and
//! from the user's options, or the log is refused with the options that would settle it.

mod cell;
mod choice;
mod column;
mod heading;
mod mixture;
mod quantity;
mod restarts;
mod rows;
mod stages;
mod timeline;

use csv::ByteRecord;

pub use self::cell::{is_missing, is_value};
use self::column::{Column, Kind};
pub use self::heading::{Heading, is_summary_label};
use self::rows::Rows;
use self::timeline::Timeline;
use super::cycle::{Log, Refusal};
use super::records::Records;
use crate::formats::text::Row;
use crate::model::LogOptions;

/// How many rows are surveyed.
const SURVEYED: usize = 512;

pub fn open(mut records: Box<dyn Records>, options: &LogOptions) -> Result<Log, Refusal> {
    let shape = records.shape();
    let mut first: Vec<(ByteRecord, u64)> = Vec::new();
    let mut bytes = 0;
    while first.len() < SURVEYED
        && bytes < 4 << 20
        && let Some(row) = records.next_row()?
    {
        bytes += row.record.as_slice().len() + row.width();
        first.push((row.record.clone(), row.line));
    }
    if first.is_empty() {
        return Err(super::no_rows().into());
    }
    let rows: Vec<_> = first.iter().map(|(record, line)| Row { record, line: *line }).collect();
    let mut columns = Column::survey(&shape, &rows)?;
    timeline::join_seconds_and_nanoseconds(&mut columns);
    let mut notes = Vec::new();
    let total = choice::total(&mut columns, options, &mut notes)?;
    let stages = stages::of(&total, &columns);
    let lengths = total.values(&columns);
    notes.insert(0, format!("A cycle's time is read from {}.", total.describe(&columns)));
    notes.extend(mixture::check(&columns, &total, options)?);
    let timeline = Timeline::choose(&mut columns, &total, options, &mut notes)?;

    let doubts = Vec::from_iter(timeline.doubt(&columns, &lengths));
    let (untimed, may_be_unix) = (timeline.is_untimed(), timeline.may_be_unix(&columns));
    let (names, stages) = stages.into_iter().unzip();
    let counter = columns.iter().position(|column| column.kind == Kind::Counter);
    let layout = rows::Layout { columns, total, stages, timeline, counter, sparse: shape.sparse };
    let mut log =
        Log { doubts, may_be_unix, ..Log::new(shape.format, Rows::new(records, first, layout)) };
    (log.start.notes, log.start.stages, log.start.untimed) = (notes, names, untimed);
    Ok(log)
}
