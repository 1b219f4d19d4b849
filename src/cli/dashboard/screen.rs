//! The loop between the terminal, the dashboard and whatever feeds it.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam_channel::select_biased;

use super::feed::Feed;
use super::flags::ScreenFlags;
use super::pacer::FramePacer;
use crate::model::Failure;
use crate::model::text::printable_lines;
use crate::os::job::{self, JobSignals};
use crate::os::signals::Interrupt;
use crate::report::sections::{self, Emphasis};
use crate::session::Ending;
use crate::tui::{Action, Baseline, Dashboard, Input, Look, Snapshot, Terminal};

/// How often to look for signals.
const TICK: Duration = Duration::from_millis(50);
/// How long Ctrl-Z waits to hear that the GPU work has stopped.
const HALT_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Quit,
    Demo,
    EndProgram,
    /// As `EndProgram`, but by Ctrl-C.
    Interrupt,
    LeaveProgram,
}

pub struct Screen {
    terminal: Terminal,
    look: Look,
    pacer: FramePacer,
    folder: PathBuf,
    baseline: Option<Baseline>,
    emphasis: Emphasis,
    interrupt: Interrupt,
    signals: JobSignals,
    /// A snapshot on its way to disk, and then what to tell the user.
    saving: Option<JoinHandle<String>>,
}

impl Screen {
    pub fn has_terminal() -> bool {
        let dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        io::stdin().is_terminal() && io::stdout().is_terminal() && !dumb
    }

    pub fn require_terminal(instead: &str) -> Result<(), Failure> {
        if Self::has_terminal() {
            return Ok(());
        }
        Err(Failure::input(format!(
            "the dashboard needs a terminal (over SSH, use `ssh -t`). {instead}"
        )))
    }

    pub fn open(flags: &ScreenFlags, baseline: Option<Baseline>) -> Result<Self, Failure> {
        let (interrupt, signals) = (Interrupt::catch(), JobSignals::catch());
        let look = Look::from_environment();
        let terminal = Terminal::open(look).map_err(|error| {
            Failure::output(format!("cannot use this terminal: {error}. `gpulat run` needs none"))
        })?;
        let pacer = FramePacer::new(flags.fps.is_none(), Instant::now());
        let folder = flags.snapshot_dir.clone();
        Ok(Self {
            terminal,
            look,
            pacer,
            folder,
            baseline,
            interrupt,
            signals,
            emphasis: Emphasis::default(),
            saving: None,
        })
    }

    /// Runs until the user, a signal, the terminal or the feed ends it.
    pub fn show(&mut self, feed: &mut impl Feed) -> Exit {
        let Ok(first) = feed.updates().recv() else { return Exit::Quit };
        let mut dashboard = Dashboard::new(feed.open(first), self.baseline.clone());
        self.pacer.soon();
        let mut exit = None;
        while exit.is_none()
            && !self.interrupt.raised()
            && !self.signals.take_quit()
            && self.terminal.is_ours()
        {
            // SIGSTOP cannot be caught, and the shell has reset the terminal's modes since.
            if self.signals.take_continue() {
                self.terminal.leave();
                self.take_terminal();
            }
            if let Some(question) = feed.take_question() {
                self.terminal.leave();
                self.terminal.print(&printable_lines(&question), || self.interrupt.raised());
                feed.hear_answer(&self.interrupt);
                self.take_terminal();
            }
            let wait = self.draw_if_due(&mut dashboard);
            let action = select_biased! {
                recv(self.terminal.inputs()) -> input => {
                    self.handle(input.unwrap_or(Input::Closed), &mut dashboard)
                }
                recv(feed.updates()) -> update => {
                    let Ok(update) = update else { break };
                    match dashboard.update(feed.open(update)) {
                        true => self.pacer.soon(),
                        false => self.pacer.when_affordable(),
                    }
                    None
                }
                default(wait) => None,
            };
            if let Some(saved) = self.saving.take_if(|saving| saving.is_finished()) {
                dashboard.tell(saved.join().unwrap_or_default());
                self.pacer.soon();
            }
            match action.or_else(|| self.signals.take_stop().then_some(Action::Suspend)) {
                Some(Action::Quit) => break,
                Some(Action::EndProgram) => exit = Some(Exit::EndProgram),
                Some(Action::Interrupt) => exit = Some(Exit::Interrupt),
                Some(Action::LeaveProgram) => exit = Some(Exit::LeaveProgram),
                Some(Action::StartDemo) => exit = Some(Exit::Demo),
                Some(Action::Redraw) => self.terminal.forget_screen(),
                Some(Action::Snapshot) => self.snapshot(&mut dashboard),
                Some(Action::Suspend) => self.suspend(&mut dashboard, feed),
                Some(action) => feed.act(action, &self.folder),
                None => exit = feed.exit(),
            }
        }
        self.emphasis = dashboard.emphasis();
        exit.unwrap_or(Exit::Quit)
    }

    /// Of the metric and against the baseline that were on screen last.
    pub fn summary(&self, ending: &Ending) -> String {
        let mut summary = sections::summary(&ending.report, &self.emphasis).text();
        if let Some(Ok(recording)) = &ending.recording {
            summary += &format!("Recorded to {}\n", recording.path.display());
        }
        summary
    }

    pub fn close(&mut self) {
        self.terminal.leave();
    }

    /// Prints text without waiting for it to be written. Call it after `close`.
    pub fn say(&mut self, text: &str) {
        self.terminal.print(text, || true);
    }

    /// Leaves the summary in the terminal.
    pub fn finish(mut self, summary: &str, outcome: Result<(), Failure>) -> Result<(), Failure> {
        self.close();
        let saved = self.saving.take().and_then(|saving| saving.join().ok());
        let text = saved.map_or_else(|| summary.to_owned(), |saved| format!("{summary}{saved}\n"));
        if !self.terminal.print(&printable_lines(&text), || self.interrupt.raised()) {
            // The terminal has stopped reading, so an error message would block for ever.
            std::process::exit(outcome.map_or_else(|failure| failure.kind as i32, |()| 0));
        }
        outcome
    }

    /// Gives how long the loop may wait before it calls this again.
    fn draw_if_due(&mut self, dashboard: &mut Dashboard) -> Duration {
        let Some(due) = self.pacer.due().filter(|_| self.terminal.is_ready()) else { return TICK };
        let now = Instant::now();
        if due > now {
            return TICK.min(due - now);
        }
        let mut frame = self.terminal.blank();
        dashboard.render(&mut frame);
        let cells = frame.content.len();
        self.pacer.drew(self.terminal.show(frame), cells, now);
        TICK
    }

    fn handle(&mut self, input: Input, dashboard: &mut Dashboard) -> Option<Action> {
        let action = match input {
            Input::Key(key) => dashboard.press(key),
            // Even a window that is back at its old size may have lost what it showed.
            Input::Resized => Some(Action::Redraw),
            Input::Drained => return None,
            Input::Closed => Some(Action::Quit),
        };
        self.pacer.soon();
        action
    }

    /// One at a time, so that a key that is held down or a slow disk piles nothing up.
    fn snapshot(&mut self, dashboard: &mut Dashboard) {
        if self.saving.is_some() {
            return;
        }
        let mut frame = self.terminal.blank();
        dashboard.render(&mut frame);
        dashboard.tell("Saving…".to_owned());
        let (look, folder) = (self.look, self.folder.clone());
        self.saving = Some(thread::spawn(move || match Snapshot::of(frame, look).save(&folder) {
            Ok(path) => format!("Saved {} and .txt", path.display()),
            Err(error) => format!(
                "Not saved: cannot write to {}: {error}. Choose a folder with --snapshot-dir",
                folder.display()
            ),
        }));
    }

    /// Halts the probe first: it is a process of its own, and would go on loading the GPU.
    fn suspend(&mut self, dashboard: &mut Dashboard, feed: &mut impl Feed) {
        feed.act(Action::Halt(true), &self.folder);
        let deadline = Instant::now() + HALT_WAIT;
        while dashboard.is_measuring()
            && let Ok(update) = feed.updates().recv_deadline(deadline)
        {
            dashboard.update(feed.open(update));
        }
        self.terminal.leave();
        job::stop();
        // `kill %1` continues a stopped job only so that it can end.
        if !self.interrupt.raised() && self.take_terminal() {
            feed.act(Action::Halt(dashboard.halted()), &self.folder);
        }
    }

    /// In the background this stops the job again, until `fg`. Says whether it worked.
    fn take_terminal(&mut self) -> bool {
        let taken = self.terminal.enter().is_ok();
        self.signals.take_continue();
        self.pacer.soon();
        taken
    }
}
