//! Runs gpulat's own commands as child processes, so that one which crashes or hangs costs one check.

use std::cell::Cell;
use std::fs::{File, Permissions};
use std::io::{Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::model::{Failure, Nanos};
use crate::os::signals::Interrupt;
use crate::probe::own_command;
use crate::report::selftest::Check;
use crate::session::attach::FOLDER_VARIABLE;
use crate::system::family;

/// The first start on a small board compiles our kernels, which takes some seconds.
const LONGEST_JOB: Duration = Duration::from_secs(20);
/// A driver that hangs in every check must not hold the user for minutes.
const LONGEST_WAIT_FOR_HANGS: Duration = Duration::from_secs(30);
/// How long a child gets to drain its work.
const GRACE: Duration = Duration::from_secs(2);

pub struct Runner {
    folder: TempDir,
    interrupt: Interrupt,
    /// What is left of [`LONGEST_WAIT_FOR_HANGS`].
    patience: Cell<Duration>,
}

/// Why a child gave no answer.
pub struct Trouble {
    pub status: Option<i32>,
    words: String,
}

/// Dropping it ends the child, and all that the child has started.
pub struct Job<'a> {
    runner: &'a Runner,
    child: Child,
    output: File,
    messages: File,
}

impl Runner {
    pub fn new(interrupt: Interrupt) -> Result<Self, Failure> {
        // The socket for `attach` opens only in a folder that nobody else can write to.
        let mut builder = tempfile::Builder::new();
        builder.prefix("gpulat-selftest-").permissions(Permissions::from_mode(0o700));
        let folder = builder.tempdir().map_err(|error| {
            Failure::output(format!("cannot make a temporary folder: {error}. Set TMPDIR"))
        })?;
        Ok(Self { folder, interrupt, patience: LONGEST_WAIT_FOR_HANGS.into() })
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// gpulat with these words. `gpulat attach` does not list it among the user's measurements.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = own_command(words.next().unwrap_or_default());
        command.args(words).env(FOLDER_VARIABLE, self.folder.path());
        command
    }

    /// The result of any further check, once the time for hangs is used up.
    pub fn refusal(&self, id: &str) -> Option<Check> {
        self.patience.get().is_zero().then(|| Check::untried(id, "earlier checks hung"))
    }

    pub fn start(&self, mut command: Command) -> Result<Job<'_>, Trouble> {
        let mut start = || {
            let file = || tempfile::tempfile_in(self.folder.path());
            let (output, messages) = (file()?, file()?);
            let child =
                command.stdout(output.try_clone()?).stderr(messages.try_clone()?).spawn()?;
            Ok(Job { runner: self, child, output, messages })
        };
        start().map_err(|error: std::io::Error| {
            Trouble::new(format!("It could not be started: {error}"))
        })
    }
}

impl Job<'_> {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits for it to succeed, and reads the JSON that it has printed.
    pub fn answer<T: DeserializeOwned>(mut self) -> Result<T, Trouble> {
        let limit = LONGEST_JOB.min(self.runner.patience.get());
        let Some(status) = self.wait(limit, &self.runner.interrupt) else {
            self.runner.patience.update(|left| left - limit);
            return Err(Trouble::new(format!(
                "It hung, and was ended after {}",
                Nanos::from(limit)
            )));
        };
        if !status.success() {
            return Err(self.trouble(status));
        }
        serde_json::from_str(&contents(&self.output))
            .map_err(|error| Trouble::new(format!("Its answer cannot be read: {error}")))
    }

    /// For one that is meant to run on.
    pub fn check_alive(&mut self) -> Result<(), Trouble> {
        self.child.try_wait().ok().flatten().map_or(Ok(()), |status| Err(self.trouble(status)))
    }

    fn wait(&mut self, limit: Duration, interrupt: &Interrupt) -> Option<ExitStatus> {
        let deadline = Instant::now() + limit;
        loop {
            let status = self.child.try_wait().ok()?;
            if status.is_some() || Instant::now() >= deadline || interrupt.raised() {
                return status;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn trouble(&self, status: ExitStatus) -> Trouble {
        let messages = contents(&self.messages);
        let last = messages.lines().rev().find_map(|line| line.strip_prefix("gpulat: "));
        let words = match (status.signal(), last) {
            (None, Some(message)) => format!("It failed: {message}"),
            _ => format!("It failed ({status})"),
        };
        Trouble { status: status.code(), words }
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            if let Ok(None) = self.child.try_wait() {
                let family = family::descendants(self.pid()).into_iter();
                let members = family.filter_map(|pid| Pid::from_raw(pid.try_into().ok()?));
                members.for_each(|member| _ = kill_process(member, signal));
                self.wait(GRACE, &Interrupt::never());
            }
        }
    }
}

impl Trouble {
    fn new(words: String) -> Self {
        Self { status: None, words }
    }
}

impl From<Trouble> for String {
    fn from(trouble: Trouble) -> Self {
        trouble.words
    }
}

fn contents(mut file: &File) -> String {
    let mut bytes = Vec::new();
    // What cannot be read is then missing from the answer, which says so.
    let _ = file.rewind().and_then(|()| file.read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}
