//! Several files side by side: runs of one loop, or the ranks of a job.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::budget::{self, BudgetResult};
use super::charts::Charts;
use super::sections::{self, Charted, MOST_CHARTED, MOST_LINES};
use super::words;
use super::{Figure, Report, SegmentReport, Status};
use crate::model::text::{counted, grouped};
use crate::model::{Metric, Nanos, SegmentId, SourceKind};
use crate::report::document::Document;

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

/// Every file, with all its verdicts, budgets and warnings.
pub fn full(files: &[FileReport], survey: &Survey) -> Document {
    document(files, survey, usize::MAX, usize::MAX)
}

/// As many files as fit, beginning with those that stand out.
pub fn short(files: &[FileReport], survey: &Survey) -> Document {
    let count = rows(files).count().max(files.len()).min(MOST_LINES);
    let fewer_verdicts = (2..=count).rev().map(|described| (count, described));
    let limits = fewer_verdicts.chain((1..=count).rev().map(|listed| (listed, 2)));
    sections::first_that_fits(
        limits.map(|(listed, described)| document(files, survey, listed, described)),
    )
}

/// `charts` has an entry for each file.
pub fn page(files: &[FileReport], survey: &Survey, charts: &[Charts]) -> Document {
    let mut page = Document::default();
    page.title(&format!("gpulat: {} files side by side", files.len()));
    page.append(full(files, survey));
    let shown = by_urgency(files, survey).into_iter().take(MOST_CHARTED).map(|(index, segment)| {
        let FileReport { file, report, .. } = &files[index];
        Charted { title: format!("{}: {file}", index + 1), report, segment, charts: &charts[index] }
    });
    sections::runs_on_one_scale(&mut page, &shown.collect::<Vec<_>>());
    page
}

/// The odd ones first, and then those in trouble.
fn by_urgency<'a>(files: &'a [FileReport], survey: &Survey) -> Vec<(usize, &'a SegmentReport)> {
    let urgency = |&(index, segment): &(usize, &SegmentReport)| {
        Reverse((survey.finds_odd(index, segment), segment.diagnosis.status))
    };
    rows(files).sorted_by_key(urgency).collect()
}

/// So many segments are `listed` in the table, and so many are `described` by their verdict.
fn document(files: &[FileReport], survey: &Survey, listed: usize, described: usize) -> Document {
    let mut document = Document::default();
    let status = if survey.odd.is_empty() { Status::Undecided } else { Status::Trouble };
    document.verdict(status, None, &conclusion(files, survey));
    let urgent = by_urgency(files, survey);
    let first = |count: usize| -> BTreeSet<_> {
        urgent.iter().take(count).map(|&(index, segment)| (index, segment.id)).collect()
    };
    document.space();
    table(&mut document, files, survey, &first(listed));
    let (is_cut, described) = (listed.min(described) < urgent.len(), first(described));
    let mut unsaid_warnings = 0;
    for (index, FileReport { file, report, budgets }) in files.iter().enumerate() {
        let is_described = |segment: &&Arc<SegmentReport>| {
            !is_cut || described.contains(&(index, segment.id)) || !segment.all_doubts().is_empty()
        };
        let segments: Vec<_> = report.segments.iter().filter(is_described).collect();
        let budgets: Vec<_> =
            budgets.iter().filter(|it| !is_cut || it.status != budget::Status::Met).collect();
        if is_cut && segments.is_empty() && budgets.is_empty() && report.missing.is_empty() {
            unsaid_warnings += report.warnings.len() as u64;
            continue;
        }
        let simulated =
            if report.source.kind == SourceKind::Simulated { " (SIMULATED)" } else { "" };
        document.heading(&format!("{}: {file}{simulated}", index + 1));
        let several = report.segments.len() > 1;
        for segment in segments {
            let lead = if several { format!("Segment {}: ", segment.id.0) } else { String::new() };
            document.remark(&format!("{lead}{}", segment.diagnosis.verdict));
            for doubt in segment.doubts_beyond_verdict() {
                document.remark(&format!("{lead}In doubt: {doubt}"));
            }
        }
        budgets.iter().for_each(|it| document.remark(&format!("Budget {}", it.in_words(several))));
        report.warnings.iter().for_each(|warning| document.remark(&format!("Warning: {warning}")));
    }
    if is_cut {
        document.space();
        if unsaid_warnings > 0 {
            let warnings = counted(unsaid_warnings, "warning is", "warnings are");
            document.paragraph(&format!("Of the other files, {warnings} left out here."));
        }
        document.paragraph(&format!("`--full` lists and describes all {} files.", files.len()));
    }
    document
}

impl Survey {
    fn finds_odd(&self, index: usize, segment: &SegmentReport) -> bool {
        self.odd.iter().any(|it| (it.index, it.segment) == (index, segment.id))
    }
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

fn table(
    document: &mut Document,
    files: &[FileReport],
    survey: &Survey,
    listed: &BTreeSet<(usize, SegmentId)>,
) {
    const NAME_WIDTH: usize = 20;
    let folder = shared_folder(files).len();
    let has_deadline = rows(files).any(|(_, segment)| segment.deadline.is_some());
    let p50 = survey.metric.map_or("p50".to_owned(), |metric| format!("{metric} p50"));
    let last = if has_deadline { "misses" } else { "lost" };
    let heads = ["#", "file", "samples", &p50, "p99", "max", "stalls", last];
    let mut table = vec![heads.map(String::from).to_vec()];
    for (index, segment) in rows(files).filter(|(index, it)| listed.contains(&(*index, it.id))) {
        let own =
            [Metric::Total, Metric::Launch].into_iter().find(|it| segment.metrics.contains_key(it));
        let figure =
            |figure| words::time(survey.metric.or(own).and_then(|it| segment.figure(it, figure)));
        let is_odd = survey.finds_odd(index, segment);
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
    document.headed_table(table, &[0, 1]);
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
