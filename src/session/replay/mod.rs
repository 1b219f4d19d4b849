//! Plays any input as if it were live, on a thread of its own.

mod checkpoints;
mod cursor;
mod stall_search;
mod state;
mod stream;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};

use self::state::PlayerState;
use self::stream::EventStream;
use super::input::{self, Progress};
use crate::analysis::Options;
use crate::model::trace::TraceFilter;
use crate::model::{Failure, Moment, Nanos};
use crate::report::Live;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PlayerCommand {
    /// At the end, this plays from the start again.
    TogglePause,
    Faster,
    Slower,
    /// Backwards when negative. Both seeks stop at the file's ends.
    SeekBy(Nanos),
    SeekTo(Moment),
    /// Both pause just after the stall, and describe it in the notice.
    NextStall,
    PreviousStall,
}

pub struct Setup {
    pub filter: TraceFilter,
    pub options: Options,
    pub frame_interval: Duration,
}

/// The handle of the playing thread, which starts at once and ends when this is dropped.
pub struct Player {
    commands: Sender<PlayerCommand>,
    frames: Receiver<Live>,
}

impl Player {
    /// Reads the input through once, so a broken one fails here, before there is a screen.
    pub fn open(path: &Path, setup: Setup, progress: Progress) -> Result<Self, Failure> {
        let (stream, range) = EventStream::load(path, &setup.filter, progress)?;
        let state = PlayerState::new(input::name(path), stream, range, setup.options);
        let (commands, inbox) = unbounded();
        let (outbox, frames) = bounded(1);
        let unread = frames.clone();
        let publish = move |frame| {
            let _ = unread.try_recv();
            let _ = outbox.try_send(frame);
        };
        std::thread::spawn(move || play(state, &inbox, setup.frame_interval, publish));
        Ok(Self { commands, frames })
    }

    /// Never waits.
    pub fn control(&self, command: PlayerCommand) {
        // If the thread is gone, `frames` says so.
        let _ = self.commands.send(command);
    }

    /// Holds the latest frame at most. None come while nothing changes.
    pub fn frames(&self) -> &Receiver<Live> {
        &self.frames
    }
}

fn play(
    mut state: PlayerState,
    inbox: &Receiver<PlayerCommand>,
    interval: Duration,
    publish: impl Fn(Live),
) {
    loop {
        let (began, was_playing) = (Instant::now(), state.is_playing());
        while state.is_busy() && began.elapsed() < interval {
            state.work();
        }
        publish(state.live());
        let command = match (state.is_busy(), state.is_playing()) {
            (true, _) => inbox.recv_timeout(Duration::ZERO),
            (false, true) => inbox.recv_deadline(began + interval),
            (false, false) => inbox.recv().map_err(RecvTimeoutError::from),
        };
        if was_playing {
            state.pass(began.elapsed().into());
        }
        match command {
            Ok(first) => {
                [first].into_iter().chain(inbox.try_iter()).for_each(|it| state.control(it))
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
