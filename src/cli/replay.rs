//! `gpulat replay`: the dashboard over a file.

use std::path::{Path, PathBuf};

use crossbeam_channel::Receiver;

use super::dashboard::{Feed, Screen, ScreenFlags};
use super::flags::{FilterFlags, StallFlags, TegrastatsFlag};
use super::reading::Reading;
use crate::model::{Failure, Moment, Nanos};
use crate::report::Live;
use crate::session::replay::{Player, PlayerCommand, Setup};
use crate::tui::{Action, PlaybackControl};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// A recording, a log or a profiler trace, plain or gzip
    file: PathBuf,
    #[command(flatten)]
    stalls: StallFlags,
    #[command(flatten)]
    screen: ScreenFlags,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    board: TegrastatsFlag,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    if arguments.file == Path::new("-") {
        return Err(Failure::input("the keys come from standard input. Give replay a file"));
    }
    Screen::require_terminal("`gpulat analyze` reports without one")?;
    let options = arguments.stalls.options();
    let filter = arguments.board.added_to(arguments.filter.filter()?);
    let baseline = arguments.screen.baseline(&options, filter.log.clone())?;
    let frame_interval = arguments.screen.frame_interval();
    let setup = Setup { filter, options, frame_interval };
    let (reading, progress) = Reading::start(&arguments.file);
    let mut player = Player::open(&arguments.file, setup, progress)?;
    drop(reading);

    let mut screen = Screen::open(&arguments.screen, baseline)?;
    screen.show(&mut player);
    screen.finish("", Ok(()))
}

impl Feed for Player {
    type Update = Live;

    fn updates(&self) -> &Receiver<Live> {
        Player::updates(self)
    }

    fn open(&mut self, update: Live) -> Live {
        update
    }

    fn act(&mut self, action: Action, _folder: &Path) {
        let Action::Play(control) = action else { return };
        self.control(match control {
            PlaybackControl::Pause => PlayerCommand::TogglePause,
            PlaybackControl::Slower => PlayerCommand::Slower,
            PlaybackControl::Faster => PlayerCommand::Faster,
            PlaybackControl::Skip(seconds) => PlayerCommand::SeekBy(Nanos::secs(seconds)),
            PlaybackControl::Start => PlayerCommand::SeekTo(Moment(i64::MIN)),
            PlaybackControl::End => PlayerCommand::SeekTo(Moment(i64::MAX)),
            PlaybackControl::NextStall => PlayerCommand::NextStall,
            PlaybackControl::PreviousStall => PlayerCommand::PreviousStall,
        });
    }
}
