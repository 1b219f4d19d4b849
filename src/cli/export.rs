//! `gpulat export`.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantArray;

use super::flags::{FilterFlags, StallFlags, TegrastatsFlag};
use super::output;
use super::reading::Reading;
use crate::formats::export::{Csv, Exporter, Hgrm, Perfetto};
use crate::model::{Event, Failure, Metric, Sample, SegmentId};
use crate::os::signals::Interrupt;
use crate::report::sections;
use crate::session::annotator::Annotator;
use crate::session::input::{self, Events};
use crate::session::replacement::Replacement;
use crate::session::{destination, pipeline};

const METRICS: [&str; 7] = ["launch", "total", "wake", "call", "queue", "exec", "notify"];

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// A recording, a sample CSV or a profiler trace, plain or gzip; - is standard input
    file: PathBuf,
    /// What to write
    #[arg(long, value_enum)]
    format: Format,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the output file if it exists
    #[arg(long, requires = "output")]
    force: bool,
    /// Keep only these segments, numbered as in the report
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    segment: Vec<u32>,
    /// What hgrm describes [default: launch, or else total, or else a phase that the input has]
    #[arg(long, value_parser = PossibleValuesParser::new(METRICS).try_map(|name| name.parse::<Metric>()))]
    metric: Option<Metric>,
    #[command(flatten)]
    stalls: StallFlags,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    board: TegrastatsFlag,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// One row for each launch, which `analyze` reads back
    Csv,
    /// A timeline for ui.perfetto.dev
    Perfetto,
    /// HdrHistogram's percentile distribution, in microseconds
    Hgrm,
    /// The report as one page with charts
    Html,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    if arguments.metric.is_some() && arguments.format != Format::Hgrm {
        return Err(Failure::input("only --format hgrm takes --metric; the others hold them all"));
    }
    let (format, options) = (arguments.format, arguments.stalls.options());
    if options.deadline.is_some() && format != Format::Html {
        return Err(Failure::input("only --format html shows a deadline. Leave --deadline out"));
    }
    if options.stall_threshold.is_some() && matches!(format, Format::Csv | Format::Hgrm) {
        return Err(Failure::input("only --format html and perfetto take --stall-threshold"));
    }
    let target = arguments.output.as_deref().filter(|path| !input::is_stdin(path));
    if let Some(path) = target {
        let inputs = [&arguments.file].into_iter().chain(&arguments.board.tegrastats);
        destination::check_apart([path], inputs.map(PathBuf::as_path))?;
        destination::check(path, arguments.force)?;
    }
    let filter = arguments.board.added_to(arguments.filter.filter()?);
    let (reading, events) = Reading::open(&arguments.file, &filter)?;
    let segments = arguments.segment.iter().copied().map(SegmentId).collect();
    let events = input::only_segments(events, segments);
    let events = input::without_withdrawn(events, &arguments.file)?;
    let notes = match target {
        None => arguments.convert(events, &mut io::stdout().lock(), output::written)?,
        Some(path) => {
            let mut file = Replacement::begin(path, arguments.force)?;
            let worded = |result: io::Result<()>| {
                result.map_err(|error| destination::unwritable(path, &error))
            };
            let events = if arguments.file.is_file() { interruptible(events) } else { events };
            let notes = arguments.convert(events, file.writer(), worded)?;
            worded(file.commit())?;
            notes
        }
    };
    drop(reading);
    notes.iter().for_each(|note| output::tell(note));
    Ok(())
}

/// Turns Ctrl-C into an error, so that the half-written file is removed. Use it for regular files
/// only: a read from a pipe could block for ever with the signal caught.
fn interruptible(events: Events) -> Events {
    let interrupt = Interrupt::catch();
    Box::new(events.map(move |event| match interrupt.raised() {
        true => Err(Failure::output("interrupted: nothing was written")),
        false => event,
    }))
}

impl Arguments {
    /// Returns what the user should know about the result.
    fn convert(
        &self,
        mut events: Events,
        out: &mut dyn Write,
        worded: impl Fn(io::Result<()>) -> Result<(), Failure>,
    ) -> Result<Vec<String>, Failure> {
        let (opening, first) = input::until_first_sample(&mut events)?;
        let empty = || Failure::input(format!("{} holds no launches", input::name(&self.file)));
        let events = opening.into_iter().map(Ok).chain(events);
        let Some(mut exporter) = self.exporter(&first.ok_or_else(empty)?)? else {
            let (report, charts) =
                pipeline::analyze_and_chart(events, self.stalls.options(), true)?;
            let page = sections::page(&report, &[], &charts.unwrap_or_default());
            worded(out.write_all(page.html().as_bytes()).and_then(|()| out.flush()))?;
            return Ok(report.warnings);
        };
        let (mut out, mut notes) = (BufWriter::with_capacity(1 << 16, out), Vec::new());
        let mut segments = BTreeSet::new();
        let mut annotator =
            (self.format == Format::Perfetto).then(|| Annotator::new(self.stalls.options()));
        for event in events {
            let event = event?;
            worded(exporter.write(&event, &mut out))?;
            for annotation in annotator.iter_mut().flat_map(|it| it.ingest(&event)) {
                worded(exporter.annotate(&annotation, &mut out))?;
            }
            match event {
                Event::Warning { text } => notes.push(text),
                Event::Doubt { doubt, .. } => notes.push(doubt.text),
                Event::SegmentStart(start) if start.untimed && self.format != Format::Hgrm => {
                    notes.push("the log has no times, so its cycles were laid end to end".into());
                }
                Event::Withdrawn { segment: SegmentId(number) } => notes.push(format!(
                    "segment {number} proved to be a warm-up after it had been written. Give a \
                     file instead of a pipe to have it left out"
                )),
                Event::Samples { segment, .. } => drop(segments.insert(segment)),
                _ => {}
            }
        }
        for annotation in annotator.into_iter().flat_map(Annotator::finish) {
            worded(exporter.annotate(&annotation, &mut out))?;
        }
        worded(exporter.finish(&mut out).and_then(|()| out.flush()))?;
        if self.format == Format::Hgrm && self.segment.is_empty() && segments.len() > 1 {
            let count = segments.len();
            notes.push(format!("{count} segments went into one histogram; --segment picks one"));
        }
        Ok(notes)
    }

    /// The page has none: it is made from the report, and not written as the events come.
    fn exporter(&self, first: &Sample) -> Result<Option<Box<dyn Exporter>>, Failure> {
        let has = |metric: &Metric| first.metric(*metric).is_some();
        Ok(Some(match self.format {
            Format::Html => return Ok(None),
            Format::Csv => Box::new(Csv::default()),
            Format::Perfetto => Box::new(Perfetto::default()),
            Format::Hgrm => {
                let metric = self.metric.unwrap_or_else(|| {
                    Metric::VARIANTS.iter().copied().find(has).unwrap_or(Metric::Launch)
                });
                if !has(&metric) {
                    let (from, to) = metric.bounds();
                    return Err(Failure::input(format!(
                        "`{metric}` needs the instants `{from}` and `{to}`, and {} lacks one. \
                         Choose another --metric",
                        input::name(&self.file)
                    )));
                }
                Box::new(Hgrm::new(metric))
            }
        }))
    }
}
