//! What the header of a sample CSV says: its columns are named after the six instants of a launch.

use strum::VariantArray;

use crate::formats::logs::cycle::Refusal;
use crate::formats::logs::heading::Heading;
use crate::formats::text::Header;
use crate::model::{LogOptions, Point, TimeUnit};

#[derive(Clone, Copy)]
pub struct Instant {
    pub column: usize,
    /// The instant that the heading names.
    pub name: Point,
    /// The instant that it is read as.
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

pub struct InstantColumns {
    pub instants: Vec<Instant>,
    pub labels: Option<Labels>,
    pub simulated: bool,
    /// How the columns were read, where the user could expect otherwise.
    pub notes: Vec<String>,
}

impl InstantColumns {
    /// The header row, if it names two instants and the user has not asked for other columns.
    pub fn find_header(head: &[u8], options: &LogOptions) -> Option<Header> {
        let header = Header::find(head, |keys| Self::fit(keys, options.unit))?;
        // `start` and `end` alone say less than a table of durations, which can have stages.
        let has_stages = Self::are_start_and_end(&header.keys, options.unit)
            && other_headings(&header).any(|heading| heading.unit.is_some() && !heading.is_clock());
        (options.total.is_none() && options.time.is_none() && !has_stages).then_some(header)
    }

    /// Explains a header that has the names of instants and nothing else to read, but is incomplete.
    pub fn explain_near_miss(head: &[u8], options: &LogOptions) -> Option<Refusal> {
        let header = Header::find(head, Self::nearly_fit).filter(|_| options.total.is_none())?;
        let has_times = other_headings(&header).any(|heading| heading.is_about_time());
        Self::new(&header, options).err().filter(|_| !has_times)
    }

    fn fit(keys: &[String], unit: Option<TimeUnit>) -> bool {
        instants(keys, unit).len() >= 2
    }

    /// Whether the keys are so like a sample CSV's that the user should hear what is missing.
    fn nearly_fit(keys: &[String]) -> bool {
        let bare = || keys.iter().filter(|key| lacks_unit(key));
        instants(keys, None).len() == 1 || bare().count() >= 2 && !is_bare_start_and_end(keys)
    }

    fn are_start_and_end(keys: &[String], unit: Option<TimeUnit>) -> bool {
        instants(keys, unit).iter().all(|instant| instant.name.is_on_gpu())
    }

    pub fn new(header: &Header, options: &LogOptions) -> Result<Self, Refusal> {
        let refuse = |cause: String, remedies| {
            Err(Refusal::new(format!("line {}: {cause}", header.line), remedies))
        };
        let mut instants = instants(&header.keys, options.unit);
        for (index, later) in instants.iter().enumerate() {
            if let Some(first) = instants[..index].iter().find(|first| first.name == later.name) {
                let (first, second, name) = (first.column + 1, later.column + 1, later.name);
                let cause = format!(
                    "columns {first} and {second} both give `{name}`. Remove or rename one"
                );
                return refuse(cause, Vec::new());
            }
        }
        if instants.len() < 2 {
            let Some(key) = header.keys.iter().find(|key| lacks_unit(key)) else {
                let cause = "a sample CSV needs at least two of the columns due_ns, submit_ns, \
                             return_ns, start_ns, end_ns and done_ns, or a duration such as \
                             latency_ms";
                return refuse(cause.to_owned(), Vec::new());
            };
            let cause = format!(
                "the column `{key}` has no unit. Name it {key}_ns, {key}_us, {key}_ms or {key}_s, \
                 or give the unit"
            );
            let with = |&unit| LogOptions { unit: Some(unit), ..options.clone() };
            return refuse(cause, TimeUnit::VARIANTS.iter().map(with).collect());
        }
        let mut notes = Vec::new();
        if let Some(unit) = options.unit.filter(|_| !header.keys.iter().any(|key| lacks_unit(key)))
            && instants.iter().any(|instant| instant.unit != unit)
        {
            instants.iter_mut().for_each(|instant| instant.unit = unit);
            notes.push(format!(
                "The times are read in {unit}, as --unit says and the headings do not."
            ));
        }
        if Self::are_start_and_end(&header.keys, options.unit) {
            for instant in &mut instants {
                instant.point =
                    if instant.name == Point::Start { Point::Submit } else { Point::Done };
            }
            notes.push(
                "`start` and `end` alone do not show whether the host or the GPU took the time, \
                 so they are read as the bounds of a cycle."
                    .to_owned(),
            );
        }
        let find = |name: &str| header.keys.iter().position(|key| key == name);
        let labels = find("segment").zip(find("thread")).zip(find("slot"));
        let labels = labels.map(|((segment, thread), slot)| {
            let trace = find("backlogns").zip(find("firstuse"));
            Labels { segment, thread, slot, trace, overrun: find("overrunns") }
        });
        Ok(Self { instants, labels, simulated: find("simulated").is_some(), notes })
    }
}

fn other_headings(header: &Header) -> impl Iterator<Item = Heading> {
    let columns = header.names.iter().zip(&header.keys);
    columns.filter(|(_, key)| name_and_unit(key).is_none()).map(|(name, _)| Heading::new(name))
}

/// `unit` is for the columns that state none.
fn instants(keys: &[String], unit: Option<TimeUnit>) -> Vec<Instant> {
    let instant = |(column, key): (usize, &String)| {
        let (name, stated) = name_and_unit(key)?;
        Some(Instant { column, name, point: name, unit: stated.or(unit)? })
    };
    keys.iter().enumerate().filter_map(instant).collect()
}

fn name_and_unit(key: &str) -> Option<(Point, Option<TimeUnit>)> {
    Point::VARIANTS.iter().find_map(|&point| match key.strip_prefix(&point.to_string())? {
        "" => Some((point, None)),
        unit => Some((point, Some(TimeUnit::from_key(unit)?))),
    })
}

fn lacks_unit(key: &str) -> bool {
    matches!(name_and_unit(key), Some((_, None)))
}

/// Such columns may hold dates or Unix times, which need no unit.
fn is_bare_start_and_end(keys: &[String]) -> bool {
    keys.iter().filter_map(|key| name_and_unit(key)).all(|(name, _)| name.is_on_gpu())
}
