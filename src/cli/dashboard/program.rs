//! The dashboard on a program that gpulat has started.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use crossbeam_channel::Receiver;

use super::feed::Feed;
use super::output::OutputFile;
use super::screen::{Exit, Screen};
use crate::model::Nanos;
use crate::report::{Child, Live};
use crate::session::Ending;
use crate::session::live::{Session, Update};
use crate::session::watch::Program;
use crate::tui::Action;

/// How much of a failed program's output is repeated in the summary.
const LAST_LINES: usize = 8;

pub struct ProgramFeed {
    pub session: Session,
    pub program: Program,
    pub output: OutputFile,
    /// When to end the program.
    pub duration: Option<Nanos>,
}

impl ProgramFeed {
    /// Runs the dashboard until the user leaves. Gives what was measured, and the summary.
    pub fn show(mut self, screen: &mut Screen) -> (Ending, String) {
        let exit = screen.show(&mut self);
        screen.close();
        let Self { session, program, mut output, .. } = self;
        let slow = || screen.say("Waiting for the program to end…\n");
        match exit {
            Exit::EndProgram => program.end(slow),
            Exit::LeaveProgram => {}
            // The program has ended, or has been passed the signal that ended us.
            Exit::Quit | Exit::Demo => program.await_end(slow),
        }
        let ending = session.finish(|| {});
        let (status, tail) = (program.status(), output.tail());
        let (mut text, command) = (screen.summary(&ending), program.name().to_string_lossy());
        if status.is_some_and(|status| !status.success()) && exit == Exit::Quit {
            let last = &tail[tail.len().saturating_sub(LAST_LINES)..];
            text.extend(last.iter().map(|line| format!("  {line}\n")));
        }
        text += &match status {
            Some(status) => format!("{command} {}.\n", in_words(status)),
            None => format!("{command} runs on. End it with `kill -INT -- -{}`.\n", program.pid()),
        };
        if status.is_none() || !output.remove_if_empty() {
            text += &format!("Its output is in {}\n", output.path.display());
        }
        (ending, text)
    }
}

impl Feed for ProgramFeed {
    type Update = Update;

    fn updates(&self) -> &Receiver<Update> {
        self.session.updates()
    }

    fn open(&mut self, update: Update) -> Live {
        let child = Child {
            command: self.program.name().to_string_lossy().into_owned(),
            pid: self.program.pid(),
            ending: self.program.status().map(in_words),
            output: self.output.tail(),
            output_file: self.output.path.clone(),
        };
        Live { child: Some(child), ..Session::open(&self.session, update) }
    }

    fn act(&mut self, action: Action, folder: &Path) {
        self.session.act(action, folder);
    }

    fn exit(&self) -> Option<Exit> {
        let is_over = self.program.age() >= self.duration?;
        is_over.then_some(Exit::EndProgram)
    }
}

fn in_words(status: ExitStatus) -> String {
    match status.signal() {
        Some(signal) => {
            let name = signal_hook::low_level::signal_name(signal);
            format!("was ended by {}", name.map_or(format!("signal {signal}"), str::to_owned))
        }
        None => format!("exited with status {}", status.code().unwrap_or(0)),
    }
}
