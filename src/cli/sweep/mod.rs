//! `gpulat sweep`.

mod axes;
mod given;
mod progress;

use axes::{AxisFlags, Name};
use given::Given;
use progress::Progress;

use super::flags::{
    FormatFlags, KnobFlags, PageFile, RecordFlags, SourceFlags, positive_time, within,
};
use super::output;
use crate::model::{Failure, Nanos};
use crate::os::signals::Interrupt;
use crate::report::sweep::{SweepReport, document};
use crate::session::Origin;
use crate::session::destination;
use crate::session::sweep::{self, Request};

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "A knob that the sweep turns is held at the value that you give it. \
    Ctrl-C ends a sweep and reports what was finished.")]
pub struct Arguments {
    // This field comes first, because clap takes each flag out of the matches as it reads it.
    #[command(flatten)]
    given: Given,
    /// The question to settle
    name: Name,
    /// How often to measure each setting; fewer than 3 prove nothing [default: 3 to 5]
    #[arg(long, value_name = "N", value_parser = within(1..=1_000_u32))]
    repeats: Option<u32>,
    /// How long to measure each setting each time [default: 0.7s or less]
    #[arg(long, value_name = "TIME", value_parser = positive_time)]
    duration: Option<Nanos>,
    #[command(flatten)]
    format: FormatFlags,
    #[command(flatten)]
    axes: AxisFlags,
    #[command(flatten)]
    knobs: KnobFlags,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    record: RecordFlags,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let origin = arguments.source.origin()?;
    let mut knobs = arguments.knobs.knobs();
    let request = Request {
        axes: arguments.axes.resolve(arguments.name, &arguments.given, &mut knobs)?,
        knobs,
        repeats: arguments.repeats,
        duration: arguments.duration,
        seed: match origin {
            Origin::Demo { seed, .. } => seed,
            Origin::Gpu { .. } => fastrand::u64(..),
        },
    };
    let tempo = origin.headless_tempo();
    destination::check_apart(
        arguments.record.path().into_iter().chain(arguments.format.path()),
        [],
    )?;
    let page = arguments.format.open_page()?;
    let recorder = arguments.record.recorder(tempo)?;
    let interrupt = Interrupt::catch();
    let mut source = origin.open(tempo)?;
    let mut progress = Progress::new(interrupt.clone(), recorder);
    let outcome = sweep::run(source.as_mut(), &request, &mut progress);
    let recorded = progress.finish();
    let Some(outcome) = outcome? else {
        output::tell("interrupted before anything was measured");
        return recorded;
    };
    drop(source);
    output::give_up_when_interrupted(interrupt);
    let printed = arguments.print(&outcome.report, page);
    output::first_failure([outcome.failure, recorded.err(), printed.err()])
}

impl Arguments {
    fn print(&self, report: &SweepReport, page: Option<PageFile>) -> Result<(), Failure> {
        let written = page.map_or(Ok(()), |file| file.write(&document(report)));
        let printed = if self.format.json {
            output::print_json(report)
        } else {
            output::print_as_is(&self.format.render(&document(report)))
        };
        printed.and(written)
    }
}
