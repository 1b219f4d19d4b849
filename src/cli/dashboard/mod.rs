//! `gpulat` without a command: the live dashboard.

mod feed;
mod flags;
mod output;
mod pacer;
mod program;
mod screen;

pub use self::feed::Feed;
pub use self::flags::ScreenFlags;
pub use self::output::{OutputFile, keep_output};
pub use self::program::ProgramFeed;
pub use self::screen::{Exit, Screen};
use super::flags::{KnobFlags, RecordFlags, SourceFlags, StallFlags};
use super::output::first_failure;
use crate::model::Failure;
use crate::session::live::{Session, Setup};
use crate::session::outputs::Outputs;
use crate::session::{Measurement, Origin, Tempo, destination};
use crate::sim::Scenario;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    stalls: StallFlags,
    #[command(flatten)]
    screen: ScreenFlags,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    knobs: KnobFlags,
    #[command(flatten)]
    record: RecordFlags,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let mut origin = arguments.source.origin()?;
    destination::check_apart(arguments.record.path(), arguments.screen.baseline.as_deref())?;
    Screen::require_terminal("`gpulat run` measures without one")?;
    let options = arguments.stalls.options();
    let baseline = arguments.screen.baseline(&options, Default::default())?;
    let mut recorder = arguments.record.recorder(Tempo::RealTime)?;
    let mut screen = Screen::open(&arguments.screen, baseline)?;
    loop {
        let setup = Setup {
            knobs: origin.has_knobs().then(|| arguments.knobs.knobs()),
            // The demo that stands in for a missing GPU is not recorded in its place.
            measurement: Measurement::new(options.clone(), Outputs::new(recorder.take())),
            frame_interval: arguments.screen.frame_interval(),
        };
        let mut session = Session::start(origin.open(Tempo::RealTime), setup);
        if screen.show(&mut session) == Exit::Demo {
            session.finish(|| {});
            origin = Origin::Demo { scenario: Scenario::Desktop, seed: 1 };
            continue;
        }
        // The terminal comes back first: a probe that is stuck in the driver takes a while to end.
        screen.close();
        let ending = session.finish(|| screen.say("Waiting for the probe to stop…\n"));
        let measured = !ending.report.segments.is_empty();
        let summary = if measured { screen.summary(&ending) } else { String::new() };
        let outcome = first_failure([ending.failure, ending.recording.and_then(Result::err)]);
        return screen.finish(&summary, outcome);
    }
}
