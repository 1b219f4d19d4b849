//! Browses any input, on a thread of its own.
//!
//! The file is analysed once, as a whole. A seek then has only charts to build, from the nearest
//! bookmark, so its cost hardly depends on the length of the file.

mod command;
mod cursor;
mod file;
mod stall_index;
mod state;
mod stream;
#[cfg(test)]
mod tests;
mod view;

use std::path::Path;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};

pub use self::command::PlayerCommand;
use self::file::AnalysedFile;
use self::state::PlayerState;
use super::input::Progress;
use crate::analysis::Options;
use crate::model::Failure;
use crate::model::trace::TraceFilter;
use crate::report::Live;

/// A seek that takes longer than this shows its progress.
const PATIENCE: Duration = Duration::from_millis(100);

pub struct Setup {
    pub filter: TraceFilter,
    pub options: Options,
    pub frame_interval: Duration,
}

/// The handle of the playing thread, which ends when this is dropped.
pub struct Player {
    commands: Sender<PlayerCommand>,
    updates: Receiver<Live>,
}

impl Player {
    /// Reads the input through once, so a broken one fails here, before there is a screen.
    pub fn open(path: &Path, setup: Setup, progress: Progress) -> Result<Self, Failure> {
        let file = AnalysedFile::read(path, &setup.filter, setup.options, progress)?;
        let state = PlayerState::new(file);
        let (commands, inbox) = unbounded();
        let (outbox, updates) = bounded(1);
        let unread = updates.clone();
        let publish = move |update| {
            let _ = unread.try_recv();
            let _ = outbox.try_send(update);
        };
        std::thread::spawn(move || play(state, &inbox, setup.frame_interval, publish));
        Ok(Self { commands, updates })
    }

    /// Never waits.
    pub fn control(&self, command: PlayerCommand) {
        // If the thread is gone, `updates` says so.
        let _ = self.commands.send(command);
    }

    /// Holds the latest update at most. None come while nothing changes.
    pub fn updates(&self) -> &Receiver<Live> {
        &self.updates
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
        while state.is_seeking() && began.elapsed() < PATIENCE {
            state.work();
        }
        publish(state.live());
        let had_work = state.has_work();
        while state.has_work() && began.elapsed() < interval.min(PATIENCE * 2) && inbox.is_empty() {
            state.work();
        }
        let command = match (had_work, state.is_playing()) {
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
