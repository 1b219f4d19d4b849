//! `gpulat attach`: the dashboard on a `run` or `watch` that is under way.

use super::dashboard::{Screen, ScreenFlags};
use crate::analysis::Options;
use crate::model::Failure;
use crate::report::Health;
use crate::session::Measurement;
use crate::session::attach::{self, AttachedSource, Greeting};
use crate::session::live::{Session, Setup};
use crate::session::outputs::Outputs;

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "It shows the last five minutes and what follows. It changes nothing, and \
    the measurement goes on when you leave.")]
pub struct Arguments {
    /// The process id of that gpulat; needed only when there are several
    pid: Option<u32>,
    #[command(flatten)]
    screen: ScreenFlags,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let instance = attach::find(arguments.pid)?;
    Screen::require_terminal("--metrics-file and --incidents need none")?;
    let Greeting { stall_threshold, deadline, .. } = instance.greeting;
    let options = Options { stall_threshold, deadline, ..Options::default() };
    let (pid, source) = (instance.pid, AttachedSource::new(instance)?);
    let baseline = arguments.screen.baseline(&options, Default::default())?;
    let mut screen = Screen::open(&arguments.screen, baseline)?;
    let setup = Setup {
        knobs: None,
        measurement: Measurement::new(options, Outputs::default()),
        frame_interval: arguments.screen.frame_interval(),
    };
    let mut session = Session::start(Ok(Box::new(source)), setup);
    screen.show(&mut session);
    let goes_on = session.updates().recv().is_ok_and(|update| {
        matches!(update.live.health, Health::Starting | Health::Measuring | Health::Halted)
    });
    screen.close();
    let ending = session.finish(|| {});
    let mut summary = screen.summary(&ending);
    if goes_on {
        summary += &format!("Process {pid} goes on measuring.\n");
    }
    screen.finish(&summary, ending.failure.map_or(Ok(()), Err))
}
