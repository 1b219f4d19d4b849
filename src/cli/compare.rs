//! `gpulat compare`.

use std::path::{Path, PathBuf};

use super::flags::{FilterFlags, StallFlags};
use super::output;
use super::reading::Reading;
use crate::analysis::Analyzer;
use crate::analysis::compare::{Run, compare};
use crate::model::{Failure, SegmentId};
use crate::report::{Report, SegmentReport, compare};
use crate::session::input;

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
    /// Print the comparison as one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: FilterFlags,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    if arguments.a == Path::new("-") && arguments.b == arguments.a {
        return Err(Failure::input("only one of A and B can be standard input. Name a file"));
    }
    let names = [input::name(&arguments.a), input::name(&arguments.b)];
    let reports = [analyze(&arguments.a, &arguments)?, analyze(&arguments.b, &arguments)?];
    let wishes = [(arguments.segment_a, "--segment-a"), (arguments.segment_b, "--segment-b")];
    let mut reminders = Vec::new();
    let [a, b] = [0, 1].map(|side| {
        let (name, report, (wanted, flag)) = (&names[side], &reports[side], wishes[side]);
        let count = report.segments.len();
        if wanted.is_none() && count > 1 {
            reminders.push(format!(
                "{name} has {count} segments, and its longest was taken; {flag} picks another"
            ));
        }
        choose(name, report, wanted).map(|segment| Run { name, report, segment })
    });
    let mut comparison = compare(&a?, &b?);
    comparison.warnings.extend(reminders);
    if arguments.json {
        output::print_json(&comparison)
    } else {
        output::print(&compare::text(&comparison))
    }
}

fn analyze(path: &Path, arguments: &Arguments) -> Result<Report, Failure> {
    let mut analyzer = Analyzer::new(arguments.stalls.options());
    let (_reading, events) = Reading::open(path, &arguments.filter.filter()?)?;
    for event in events {
        analyzer.ingest(&event?);
    }
    analyzer.finish();
    Ok(analyzer.report())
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
