//! `gpulat` without a command: the live dashboard.

mod flags;
mod pacer;
mod screen;

use std::path::Path;

use crossbeam_channel::Receiver;

pub use self::flags::ScreenFlags;
pub use self::screen::{Exit, Feed, Screen};
use super::flags::{KnobFlags, RecordFlags, SourceFlags, StallFlags};
use crate::model::Failure;
use crate::report::Live;
use crate::session::live::{Request, Session, Setup, Update};
use crate::session::outputs::Outputs;
use crate::session::{Ending, Measurement, Origin, Tempo};
use crate::sim::Scenario;
use crate::tui::Action;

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
    Screen::require_terminal("`gpulat run` measures without one")?;
    let options = arguments.stalls.options();
    let baseline = arguments.screen.baseline(&options)?;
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
        let (summary, outcome) = conclude(&screen, ending);
        return screen.finish(&summary, outcome);
    }
}

fn conclude(screen: &Screen, ending: Ending) -> (String, Result<(), Failure>) {
    let mut summary = String::new();
    if !ending.report.segments.is_empty() {
        summary = screen.summary(&ending.report);
        if let Some(Ok(recording)) = &ending.recording {
            summary += &format!("Recorded to {}\n", recording.path.display());
        }
    }
    let outcome = match (ending.failure, ending.recording.and_then(Result::err)) {
        (Some(first), Some(second)) => {
            Err(Failure { message: format!("{first}\n{second}"), ..first })
        }
        (first, second) => first.or(second).map_or(Ok(()), Err),
    };
    (summary, outcome)
}

impl Feed for Session {
    type Update = Update;

    fn updates(&self) -> &Receiver<Update> {
        Session::updates(self)
    }

    fn open(&self, update: Update) -> Live {
        Session::open(self, update)
    }

    fn act(&mut self, action: Action, folder: &Path) {
        match action {
            Action::Measure(knobs) => self.request(Request::Measure(knobs)),
            Action::Halt(halt) => self.request(Request::Halt(halt)),
            Action::SaveLastMinute => self.request(Request::SaveLastMinute(folder.to_owned())),
            _ => {}
        }
    }
}
