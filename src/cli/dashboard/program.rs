//! The dashboard on a program that gpulat has started.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use crossbeam_channel::Receiver;

use super::feed::Feed;
use super::output::OutputFile;
use super::screen::{Exit, Screen};
use crate::model::Nanos;
use crate::os::job;
use crate::os::loan::Loan;
use crate::os::relay::Addressee;
use crate::os::signals::Interrupt;
use crate::report::{Child, Live};
use crate::session::Ending;
use crate::session::live::{Session, Update};
use crate::session::watch::Program;
use crate::tui::Action;

/// How much of the program's output is repeated after a failure, or before a question.
const LAST_LINES: usize = 8;

pub struct ProgramFeed {
    pub session: Session,
    pub program: Program,
    pub output: OutputFile,
    /// When to end the program.
    pub duration: Option<Nanos>,
}

impl ProgramFeed {
    /// Runs the dashboard until the user leaves. Gives what was measured, the summary, and how.
    pub fn show(mut self, screen: &mut Screen) -> (Ending, String, Exit) {
        let exit = screen.show(&mut self);
        screen.close();
        let Self { session, program, mut output, .. } = self;
        let slow = || screen.say("Waiting for the program to end…\n");
        match exit {
            Exit::EndProgram | Exit::Interrupt => program.end(slow),
            Exit::LeaveProgram => {}
            // The program has ended, or has been passed the signal that ended us.
            Exit::Quit | Exit::Demo => program.await_end(slow),
        }
        let ending = session.finish(|| {});
        let status = program.status();
        let is_removed = status.is_some() && output.remove_if_empty();
        let tail = output.tail();
        let (mut text, command) = (screen.summary(&ending), program.name().to_string_lossy());
        if status.is_some_and(|status| !status.success()) && exit == Exit::Quit {
            text += &last_lines(&tail);
        }
        text += &match status {
            Some(status) => format!("{command} {}.\n", in_words(status)),
            None => format!("{command} runs on. End it with `kill -INT -- -{}`.\n", program.pid()),
        };
        let left = program.left_running();
        if status.is_some() && !left.is_empty() {
            let pids = itertools::join(left, " ");
            text += &format!("A part of it runs on. End that with `kill -KILL {pids}`.\n");
        }
        if !is_removed {
            text += &format!("Its output is in {}\n", output.path.display());
        }
        (ending, text, exit)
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

    /// The terminal stops a program in the background that reads it or changes its modes.
    fn take_question(&mut self) -> Option<String> {
        let signal = job::take_stop_of(self.program.running_pid()?)?;
        [libc::SIGTTIN, libc::SIGTTOU].contains(&signal).then(|| {
            format!(
                "{}gpulat: {} asks for the terminal, and has it now. The dashboard comes back \
                 after a password, or on Ctrl-Z.\n",
                last_lines(&self.output.tail()),
                self.program.name().to_string_lossy()
            )
        })
    }

    fn hear_answer(&mut self, interrupt: &Interrupt) {
        let Some(Ok(mut loan)) = self.program.running_pid().map(Loan::to) else { return };
        while self.program.running_pid().is_some_and(|pid| job::take_stop_of(pid).is_none())
            && !loan.is_answered()
            && !interrupt.raised()
            && self.exit().is_none()
        {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

fn last_lines(tail: &[String]) -> String {
    tail[tail.len().saturating_sub(LAST_LINES)..].iter().map(|line| format!("  {line}\n")).collect()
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
