//! The table of each loop's rate, times and misses.

use itertools::Itertools;

use super::room::Room;
use super::{answer, overview};
use crate::model::text::{grouped, hertz};
use crate::model::{Metric, Nanos};
use crate::report::charts::widest_metric;
use crate::report::document::Document;
use crate::report::words::{self, UNKNOWN};
use crate::report::{Figure, Report, SegmentReport, Span};

/// A column's head, and what it shows of a segment.
type Column<'a> = (String, Box<dyn Fn(&SegmentReport) -> Option<String> + 'a>);

fn column<'a>(head: &str, cell: impl Fn(&SegmentReport) -> Option<String> + 'a) -> Column<'a> {
    (head.to_owned(), Box::new(cell))
}

/// What a loop's name in the table leaves out, so that its row fits one line.
#[derive(Clone, Copy, PartialEq)]
enum Omit {
    Nothing,
    /// The next column has the rate.
    Rate,
    /// The program's name too, if all loops have the same.
    RateAndProgram,
}

pub fn table(document: &mut Document, report: &Report, room: &Room) {
    let mut shown = answer::by_urgency(report);
    shown.truncate(room.rows);
    let Some(&first) = shown.first() else { return };
    let tables = [Omit::Nothing, Omit::Rate, Omit::RateAndProgram].into_iter();
    let mut tables = tables.map(|omit| rows(report, &shown, omit));
    let fitting = tables.find(|table| table.text().lines().count() == 1 + shown.len());
    document.space();
    document.append(fitting.unwrap_or_else(|| rows(report, &shown, Omit::Nothing)));
    if report.segments.len() > shown.len() {
        document.remark(&format!("and {} more", report.segments.len() - shown.len()));
    }
    document.space();
    document.remark(&legend(first));
}

fn rows(report: &Report, shown: &[&SegmentReport], omit: Omit) -> Document {
    let several = report.segments.len() > 1;
    let mut columns = vec![
        column("#", |it| several.then(|| it.id.0.to_string())),
        column("", |it| name(it, report, omit)),
        column("rate", rate),
    ];
    columns.extend(times(shown[0]));
    columns.push(column("stalls", |it| it.stalls.threshold.map(|_| grouped(it.stalls.count))));
    columns.push(column("misses", |it| it.deadline.map(|deadline| grouped(deadline.misses))));
    columns.retain(|(_, cell)| shown.iter().any(|segment| cell(segment).is_some()));

    let row = |segment: &&SegmentReport| {
        columns.iter().map(|(_, cell)| cell(segment).unwrap_or(UNKNOWN.to_owned())).collect()
    };
    let heads: Vec<_> = columns.iter().map(|(head, _)| head.clone()).collect();
    let names = heads.iter().position(String::is_empty);
    let mut table = Document::default();
    table.headed_table([heads].into_iter().chain(shown.iter().map(row)), names.as_slice());
    table
}

fn name(segment: &SegmentReport, report: &Report, omit: Omit) -> Option<String> {
    let Some(own) = segment.program.as_ref().filter(|_| omit != Omit::Nothing) else {
        return overview::name(segment, report);
    };
    let mut programs = report.segments.iter().filter_map(|other| other.program.as_ref());
    let is_one_program = programs.all(|other| other.name == own.name);
    let program = (omit == Omit::Rate || !is_one_program).then_some(own.name.as_str());
    let label = own.label.split(", ").filter(|part| !part.ends_with("Hz"));
    let pid = overview::has_namesake(own, report).then(|| format!("PID {}", own.pid));
    let name = program.into_iter().chain(label).chain(pid.as_deref()).join(", ");
    Some(if name.is_empty() { own.label.clone() } else { name })
}

fn rate(segment: &SegmentReport) -> Option<String> {
    let measured = segment.rate_hz.filter(|&rate| rate > 0.0).map(|it| Nanos::from_f64(1e9 / it));
    let period = segment.usual_cycle.and_then(|cycle| cycle.period);
    // A count over a short run is off by a part of a cycle, so a timer that is kept says it better.
    let is_kept = segment.absent == Some(0)
        && matches!(&segment.paces[..], [only] if only.pace.kind.has_timer());
    period
        .filter(|_| is_kept)
        .or(measured)
        .or(period)
        .filter(|&period| period > Nanos::ZERO)
        .map(hertz)
}

/// A loop is judged by its whole cycle. The probe has two headlines.
fn times(first: &SegmentReport) -> Vec<Column<'static>> {
    // A log may have two instants that bound no metric.
    let metric = widest_metric(first).filter(|&it| it == Metric::Total || first.span.is_none());
    let time = move |figure: Figure| {
        move |segment: &SegmentReport| {
            let time = match metric {
                Some(metric) => segment.figure(metric, figure),
                None => segment.span?.figure(figure),
            };
            time.map(|time| time.to_string())
        }
    };
    let mut columns = Vec::new();
    if first.subject.is_a_loop() {
        columns.push(column(first.subject.plural(), |it| Some(grouped(it.samples))));
    } else if metric != Some(Metric::Launch) {
        let launch = |it: &SegmentReport| Some(it.figure(Metric::Launch, Figure::P50)?.to_string());
        columns.push(column("launch p50", launch));
    }
    let median = match metric {
        Some(Metric::Total) if first.subject.is_a_loop() => "median".to_owned(),
        Some(metric) => format!("{metric} p50"),
        None => format!("{} p50", Span::NAME),
    };
    let figures = [(median.as_str(), Figure::P50), ("p99", Figure::P99), ("max", Figure::Max)];
    columns.extend(figures.map(|(head, figure)| column(head, time(figure))));
    columns
}

fn legend(first: &SegmentReport) -> String {
    let noun = first.subject.noun();
    let mut legend = format!("A stall is a {noun} far slower than usual.");
    if let Some(deadline) = first.deadline {
        legend += &format!(" A miss is over {} or skipped.", words::round_time(deadline.limit));
    } else if first.subject.is_a_loop() {
        legend += " `--deadline TIME` counts misses.";
    }
    if !first.subject.is_a_loop() {
        let headlines = [Metric::Launch, Metric::Total].into_iter();
        let present = headlines.filter(|metric| first.metrics.contains_key(metric));
        for meaning in present.filter_map(|metric| super::timing::meaning(&metric, first)) {
            legend += &format!(" {meaning}.");
        }
    }
    legend
}
