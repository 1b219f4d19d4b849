//! The dashboard on a program that gpulat has started.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::feed::Feed;
use super::output::OutputFile;
use super::screen::{Exit, Screen};
use crate::report::{Child, Live};
use crate::session::Ending;
use crate::session::live::{Session, Update};
use crate::session::watch::Program;
use crate::tui::Action;

/// How long the program gets to answer a signal.
const PATIENCE: Duration = Duration::from_secs(5);
/// How much of a failed program's output is repeated in the summary.
const LAST_LINES: usize = 8;

pub struct ProgramFeed {
    pub session: Session,
    pub program: Program,
    pub output: OutputFile,
}

impl ProgramFeed {
    /// Runs the dashboard until the user leaves. Gives what was measured, and the summary.
    pub fn show(mut self, screen: &mut Screen) -> (Ending, String) {
        let exit = screen.show(&mut self);
        screen.close();
        // Ctrl-C comes first, because a robot's program brings it to a stop on that. If the user
        // was not asked, the program has ended, or has been passed the signal that ended us.
        let signals: &[_] = match exit {
            Exit::EndProgram => &[Some(SIGINT), Some(SIGTERM)],
            Exit::LeaveProgram => &[],
            Exit::Quit | Exit::Demo => &[None],
        };
        for signal in signals {
            signal.inspect(|&signal| self.program.send(signal));
            if !ends_within(&self.program, PATIENCE / 10) {
                screen.say("Waiting for the program to end…\n");
                ends_within(&self.program, PATIENCE);
            }
        }
        let Self { session, program, mut output } = self;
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
}

fn ends_within(program: &Program, limit: Duration) -> bool {
    let start = Instant::now();
    while program.status().is_none() && start.elapsed() < limit {
        std::thread::sleep(Duration::from_millis(10));
    }
    program.status().is_some()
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
