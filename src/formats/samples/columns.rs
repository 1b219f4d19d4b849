//! What the header row says about each column.

use strum::VariantArray;

use super::FORMAT_NAME;
use crate::formats::text::{Header, TimeUnit};
use crate::model::{Failure, Point, RunInfo, SourceKind};

#[derive(Clone, Copy)]
pub struct Instant {
    pub column: usize,
    pub point: Point,
    pub unit: TimeUnit,
}

/// The columns that `export` adds. They count only together, so that a log's own `thread` or
/// `slot` column can mean anything.
#[derive(Clone, Copy)]
pub struct Labels {
    pub segment: usize,
    pub thread: usize,
    pub slot: usize,
    /// `backlog_ns` and `first_use`, from a profiler trace.
    pub trace: Option<(usize, usize)>,
    /// `overrun_ns`, which the exports of 0.2.0 lack.
    pub overrun: Option<usize>,
}

pub struct Columns {
    pub instants: Vec<Instant>,
    pub labels: Option<Labels>,
    simulated: bool,
}

impl Columns {
    pub fn fit(keys: &[String]) -> bool {
        instants(keys).count() >= 2
    }

    /// Enough of a likeness that the user should hear what is missing.
    pub fn nearly_fit(keys: &[String]) -> bool {
        instants(keys).count() == 1 || keys.iter().filter(|key| lacks_unit(key)).count() >= 2
    }

    pub fn new(header: &Header) -> Result<Self, Failure> {
        let refuse = |cause: String| Err(Failure::input(format!("line {}: {cause}", header.line)));
        let instants: Vec<_> = instants(&header.keys).collect();
        for (index, later) in instants.iter().enumerate() {
            if let Some(first) = instants[..index].iter().find(|first| first.point == later.point) {
                let (first, second) = (first.column + 1, later.column + 1);
                return refuse(format!(
                    "columns {first} and {second} both give `{}`. Remove or rename one",
                    later.point
                ));
            }
        }
        if instants.len() < 2 {
            return refuse(match header.keys.iter().find(|key| lacks_unit(key)) {
                Some(key) => format!(
                    "the column `{key}` has no unit. Name it {key}_ns, {key}_us, {key}_ms or {key}_s"
                ),
                None => "a sample CSV needs at least two of the columns due_ns, submit_ns, \
                         return_ns, start_ns, end_ns and done_ns"
                    .to_owned(),
            });
        }
        let find = |name: &str| header.keys.iter().position(|key| key == name);
        let labels = find("segment").zip(find("thread")).zip(find("slot"));
        let labels = labels.map(|((segment, thread), slot)| {
            let trace = find("backlogns").zip(find("firstuse"));
            Labels { segment, thread, slot, trace, overrun: find("overrunns") }
        });
        Ok(Self { instants, labels, simulated: find("simulated").is_some() })
    }

    pub fn source(&self) -> RunInfo {
        let kind = if self.simulated { SourceKind::Simulated } else { SourceKind::Imported };
        RunInfo::new(kind, Some(FORMAT_NAME.to_owned()), None)
    }
}

fn instants(keys: &[String]) -> impl Iterator<Item = Instant> {
    keys.iter().enumerate().filter_map(|(column, key)| {
        Point::VARIANTS.iter().find_map(|&point| {
            let unit = TimeUnit::from_key(key.strip_prefix(&point.to_string())?)?;
            Some(Instant { column, point, unit })
        })
    })
}

fn lacks_unit(key: &str) -> bool {
    Point::VARIANTS.iter().any(|point| point.to_string() == key)
}
