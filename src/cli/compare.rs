//! `gpulat compare`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::flags::{FilterFlags, FormatFlags, StallFlags};
use super::output;
use super::reading::Reading;
use crate::analysis::compare::{Run, compare, devices};
use crate::model::{Event, Failure, Point, SegmentId};
use crate::report::charts::Charts;
use crate::report::compare::{Reason, Verdict};
use crate::report::{Report, SegmentReport, compare};
use crate::session::input::{self, Events};
use crate::session::{destination, pipeline};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Before: any file that analyze reads; - is standard input
    a: PathBuf,
    /// After
    b: PathBuf,
    /// The segment of A to compare, instead of its longest
    #[arg(long, value_name = "ID")]
    segment_a: Option<u32>,
    /// The segment of B to compare, instead of its longest
    #[arg(long, value_name = "ID")]
    segment_b: Option<u32>,
    #[command(flatten)]
    stalls: StallFlags,
    /// Exit with status 1 on this verdict; inconclusive includes worse
    #[arg(long, value_name = "VERDICT")]
    fail_on: Option<FailOn>,
    #[command(flatten)]
    format: FormatFlags,
    #[command(flatten)]
    filter: FilterFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Worse,
    Inconclusive,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    if arguments.a == Path::new("-") && arguments.b == arguments.a {
        return Err(Failure::input("only one of A and B can be standard input. Name a file"));
    }
    destination::check_apart(arguments.format.path(), [&*arguments.a, &*arguments.b])?;
    let page = arguments.format.open_page()?;
    let names = [input::name(&arguments.a), input::name(&arguments.b)];
    let inputs = [Input::open(&arguments.a, &arguments)?, Input::open(&arguments.b, &arguments)?];
    let shared = &inputs[0].points & &inputs[1].points;
    let extra = inputs.each_ref().map(|input| match shared.len() {
        // Without a span in common there is nothing to narrow them to.
        ..2 => BTreeSet::new(),
        _ => &input.points - &shared,
    });
    let [a, b] = inputs;
    let (report_a, charts_a) = a.analyze(&extra[0], &arguments, page.is_some())?;
    let (report_b, charts_b) = b.analyze(&extra[1], &arguments, page.is_some())?;
    let reports = [report_a, report_b];
    let wishes = [arguments.segment_a, arguments.segment_b];
    let [a, b] = [0, 1].map(|side| {
        let (name, report) = (&names[side], &reports[side]);
        choose(name, report, wishes[side]).map(|segment| Run { name, report, segment })
    });
    let (a, b) = (a?, b?);
    let mut comparison = match wishes {
        [None, None] => devices::compare_all(&a, &b),
        [Some(_), None] => compare(&a, &on_device_of(&a, &b)),
        [None, Some(_)] => compare(&on_device_of(&b, &a), &b),
        [Some(_), Some(_)] => compare(&a, &b),
    };
    for (run, wish, flag) in [(&a, wishes[0], "--segment-a"), (&b, wishes[1], "--segment-b")] {
        let (name, count) = (run.name, run.report.segments.len());
        if wish.is_none() && count > devices::together(run).len() {
            comparison.warnings.push(format!(
                "{name} has {count} segments, and its longest was taken; {flag} picks another"
            ));
        }
    }
    for (letter, extra) in ["A", "B"].iter().zip(&extra).filter(|(_, extra)| !extra.is_empty()) {
        comparison.warnings.push(format!(
            "only {letter} has {}, so the comparison is of {} alone",
            listed(extra),
            listed(&shared)
        ));
    }
    if comparison.judgement.verdict == Verdict::Same && extra.iter().any(|one| !one.is_empty()) {
        comparison.judgement.reason = Reason::InSharedInstants(comparison.judgement.reason.into());
    }
    if arguments.format.json {
        output::print_json(&comparison)?;
    } else {
        output::print_as_is(&arguments.format.render(&compare::document(&comparison)))?;
    }
    if let (Some(file), Some(charts_a), Some(charts_b)) = (page, &charts_a, &charts_b) {
        file.write(&compare::page(&comparison, [(a.report, charts_a), (b.report, charts_b)]))?;
    }
    match (comparison.judgement.verdict, arguments.fail_on) {
        (Verdict::Worse, Some(_)) | (Verdict::Inconclusive, Some(FailOn::Inconclusive)) => {
            let (verdict, reason) = (comparison.judgement.verdict, comparison.judgement.reason);
            Err(Failure::budget(format!("the verdict is `{verdict}`: {reason}")))
        }
        _ => Ok(()),
    }
}

/// An open file, of which the first samples have been seen.
struct Input {
    _reading: Reading,
    events: Events,
    /// The instants that it has.
    points: BTreeSet<Point>,
}

impl Input {
    fn open(path: &Path, arguments: &Arguments) -> Result<Self, Failure> {
        let (_reading, mut events) = Reading::open(path, &arguments.filter.filter()?)?;
        let (opening, _) = input::until_first_sample(&mut events)?;
        let points = match opening.last() {
            Some(Event::Samples { samples, .. }) => {
                samples.iter().flat_map(|sample| sample.points()).collect()
            }
            _ => BTreeSet::new(),
        };
        Ok(Self { _reading, events: Box::new(opening.into_iter().map(Ok).chain(events)), points })
    }

    /// As if it lacked some instants: a stall that only they show is no difference between runs.
    fn analyze(
        self,
        without: &BTreeSet<Point>,
        arguments: &Arguments,
        with_charts: bool,
    ) -> Result<(Report, Option<Charts>), Failure> {
        let events = self.events.map(|mut event| {
            if let Ok(Event::Samples { samples, .. }) = &mut event {
                for &point in without {
                    samples.iter_mut().for_each(|sample| sample.forget(point));
                }
            }
            event
        });
        pipeline::analyze_and_chart(events, arguments.stalls.options(), with_charts)
    }
}

fn listed(points: &BTreeSet<Point>) -> String {
    points.iter().map(|point| format!("`{point}`")).collect::<Vec<_>>().join(", ")
}

/// `run`, on the device of the `chosen` segment if it has that one.
fn on_device_of<'a>(chosen: &Run, run: &Run<'a>) -> Run<'a> {
    let (own, others) = (devices::together(chosen), devices::together(run));
    let place = own.iter().position(|segment| segment.id == chosen.segment.id);
    let found = place.and_then(|place| devices::counterpart(&own, place, &others));
    Run { segment: found.map_or(run.segment, |place| others[place]), ..*run }
}

fn choose<'a>(
    name: &str,
    report: &'a Report,
    wanted: Option<u32>,
) -> Result<&'a SegmentReport, Failure> {
    let mut measured = report.segments.iter().filter(|segment| segment.samples > 0);
    let chosen = match wanted {
        Some(id) => measured.find(|segment| segment.id == SegmentId(id)),
        None => {
            // Devices that were probed together are about as long: of those, the first.
            let longest = measured.clone().map(|segment| segment.measured).max();
            measured.find(|segment| Some(segment.measured.scaled(1.05)) >= longest)
        }
    };
    chosen.map(AsRef::as_ref).ok_or_else(|| {
        let place = wanted.map(|id| format!(" in segment {id}")).unwrap_or_default();
        Failure::input(format!(
            "{name} has no launches{place}. `gpulat analyze` shows what it holds"
        ))
    })
}
