//! What the screen needs of whatever it shows.

use std::path::Path;

use crossbeam_channel::Receiver;

use super::screen::Exit;
use crate::os::signals::Interrupt;
use crate::report::Live;
use crate::session::live::{Request, Session, Update};
use crate::tui::Action;

/// A thread that makes updates: a live session, or a replay.
pub trait Feed {
    type Update;

    fn updates(&self) -> &Receiver<Self::Update>;

    fn open(&mut self, update: Self::Update) -> Live;

    /// Never waits. Files go into `folder`.
    fn act(&mut self, action: Action, folder: &Path);

    /// Why the dashboard should close now, if it should.
    fn exit(&self) -> Option<Exit> {
        None
    }

    /// What to tell the user, if something has begun to wait for the terminal.
    fn take_question(&mut self) -> Option<String> {
        None
    }

    /// Has the terminal to itself, after `take_question`, until it returns.
    fn hear_answer(&mut self, _interrupt: &Interrupt) {}
}

impl Feed for Session {
    type Update = Update;

    fn updates(&self) -> &Receiver<Update> {
        Session::updates(self)
    }

    fn open(&mut self, update: Update) -> Live {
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
