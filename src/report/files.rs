//! Several files side by side: runs of one loop, or the ranks of a job.

use std::fmt;

use serde::{Serialize, Serializer};

use super::budget::BudgetResult;
use super::text::page::Page;
use super::text::words;
use super::{Figure, Report, SegmentReport};
use crate::model::text::grouped;
use crate::model::{Metric, Nanos, SegmentId, SourceKind};

#[derive(Serialize)]
pub struct FileReport {
    pub file: String,
    #[serde(flatten)]
    pub report: Report,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub budgets: Vec<BudgetResult>,
}

pub struct Survey {
    /// The headline metric that every file has.
    pub metric: Option<Metric>,
    pub odd: Vec<OddOne>,
    /// A measure in which the files differ without any standing alone.
    pub divided_by: Option<Measure>,
}

/// Times are in nanoseconds, and the time lost is a share from 0 to 1.
#[derive(Serialize)]
pub struct OddOne {
    /// The file's place among the reports.
    pub index: usize,
    pub file: String,
    pub segment: SegmentId,
    pub measure: Measure,
    pub value: f64,
    /// The median of all.
    pub others: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Time(Metric, Figure),
    Lost,
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(metric, figure) => write!(f, "{metric} {figure}"),
            Self::Lost => f.write_str("time lost"),
        }
    }
}

impl Serialize for Measure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Each segment with samples, and the place of its file.
pub fn rows(files: &[FileReport]) -> impl Iterator<Item = (usize, &SegmentReport)> {
    let rows = files
        .iter()
        .enumerate()
        .flat_map(|(index, file)| file.report.segments.iter().map(move |it| (index, &**it)));
    rows.filter(|(_, segment)| segment.samples > 0)
}

pub fn text(files: &[FileReport], survey: &Survey) -> String {
    let mut page = Page::default();
    page.paragraph("", &conclusion(files, survey));
    page.space();
    table(&mut page, files, survey);
    for (index, file) in files.iter().enumerate() {
        let simulated =
            if file.report.source.kind == SourceKind::Simulated { " (SIMULATED)" } else { "" };
        page.heading(&format!("{}: {}{simulated}", index + 1, file.file));
        let several = file.report.segments.len() > 1;
        for segment in &file.report.segments {
            let lead = if several { format!("  Segment {}: ", segment.id.0) } else { "  ".into() };
            page.paragraph(&lead, &segment.diagnosis.verdict);
        }
        file.budgets.iter().for_each(|it| page.paragraph("  Budget ", &it.in_words(several)));
        file.report.warnings.iter().for_each(|warning| page.paragraph("  Warning: ", warning));
    }
    page.finish()
}

fn conclusion(files: &[FileReport], survey: &Survey) -> String {
    let odd = survey.odd.iter().map(|it| {
        let show = |value: f64| match it.measure {
            Measure::Time(..) => Nanos::from_f64(value).to_string(),
            Measure::Lost => words::percent(value),
        };
        let several = files[it.index].report.segments.len() > 1;
        let segment = if several { format!(", segment {}", it.segment.0) } else { String::new() };
        let (value, others) = (show(it.value), show(it.others));
        format!(
            "{}{segment}: its {} is {value}, against {others} for the others",
            it.file, it.measure
        )
    });
    match (&odd.collect::<Vec<_>>()[..], survey.divided_by) {
        ([one], _) => format!("The odd one out is {one}."),
        (several @ [_, ..], _) => format!("The odd ones out are {}.", several.join("; and ")),
        (_, Some(measure)) => format!(
            "The files differ in {measure}, but none stands alone. `gpulat compare` judges two."
        ),
        _ if survey.metric.is_none() => {
            "The files do not measure the same thing, so only their stalls were compared. \
             None stands out."
                .to_owned()
        }
        _ => format!("No file stands out among these {}.", files.len()),
    }
}

fn table(page: &mut Page, files: &[FileReport], survey: &Survey) {
    const NAME_WIDTH: usize = 20;
    let folder = shared_folder(files).len();
    let has_deadline = rows(files).any(|(_, segment)| segment.deadline.is_some());
    let p50 = survey.metric.map_or("p50".to_owned(), |metric| format!("{metric} p50"));
    let last = if has_deadline { "misses" } else { "lost" };
    let heads = ["#", "file", "samples", &p50, "p99", "max", "stalls", last];
    let mut table = vec![heads.map(String::from).to_vec()];
    for (index, segment) in rows(files) {
        let own =
            [Metric::Total, Metric::Launch].into_iter().find(|it| segment.metrics.contains_key(it));
        let figure =
            |figure| words::time(survey.metric.or(own).and_then(|it| segment.figure(it, figure)));
        let is_odd = survey.odd.iter().any(|it| (it.index, it.segment) == (index, segment.id));
        let several = files[index].report.segments.len() > 1;
        let part = if several { format!(".{}", segment.id.0) } else { String::new() };
        let judged =
            |text: String| segment.stalls.threshold.map_or(words::UNKNOWN.into(), |_| text);
        table.push(vec![
            format!("{}{part}{}", index + 1, if is_odd { "*" } else { "" }),
            shortened(&files[index].file[folder..], NAME_WIDTH),
            grouped(segment.samples),
            figure(Figure::P50),
            figure(Figure::P99),
            figure(Figure::Max),
            judged(grouped(segment.stalls.count)),
            match segment.deadline {
                Some(deadline) => grouped(deadline.misses),
                None => judged(format!("{:.1}%", 100.0 * segment.share_lost())),
            },
        ]);
    }
    page.table(&table, &[0, 1]);
}

/// The start that all paths have in common, up to a slash.
fn shared_folder(files: &[FileReport]) -> &str {
    let first = files.first().map_or("", |first| first.file.as_str());
    let mut folders = first.rmatch_indices('/').map(|(at, _)| &first[..=at]);
    folders.find(|folder| files.iter().all(|it| it.file.starts_with(folder))).unwrap_or_default()
}

/// The end of a path, without the endings of its name.
fn shortened(path: &str, width: usize) -> String {
    let endings = [".gz", ".csv", ".json", ".txt", ".log", ".sqlite", ".gpulat"];
    let path = endings.iter().fold(path, |path, ending| path.strip_suffix(ending).unwrap_or(path));
    match path.chars().count().checked_sub(width) {
        Some(excess @ 1..) => format!("..{}", path.chars().skip(excess + 2).collect::<String>()),
        _ => path.to_owned(),
    }
}
