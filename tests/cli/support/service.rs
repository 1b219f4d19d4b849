//! A gpulat that goes on in the background, with a folder of its own for its socket and files.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, ChildStderr, Command, Stdio};

use rustix::process::Signal;
use serde_json::Value;

use super::fake;

pub struct Service {
    process: Child,
    log: BufReader<ChildStderr>,
}

impl Service {
    /// The simulator at 200 Hz, until it is ended.
    pub fn demo(folder: &Path, flags: &str) -> Self {
        let line = format!("run --demo=rival --rate 200 --duration forever --json {flags}");
        Self::start(folder, super::gpulat(&line.split_whitespace().collect::<Vec<_>>()))
    }

    pub fn start(folder: &Path, mut command: Command) -> Self {
        command.current_dir(folder).env("GPULAT_SOCKET_DIR", folder.join("sockets"));
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { log: BufReader::new(process.stderr.take().unwrap()), process }
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Reads the log up to the line that has `words`, and returns the rest of that line.
    #[track_caller]
    pub fn await_log(&mut self, words: &str) -> String {
        let mut lines = self.log.by_ref().lines().map(Result::unwrap);
        let rest = lines.find_map(|line| Some(line.split_once(words)?.1.to_owned()));
        rest.unwrap_or_else(|| panic!("it ended without saying {words:?}"))
    }

    /// Sends SIGTERM, as systemd does, and returns the report.
    #[track_caller]
    pub fn terminate(&mut self) -> Value {
        fake::send(self.pid(), Signal::TERM);
        let report = serde_json::from_reader(self.process.stdout.take().unwrap()).unwrap();
        assert_eq!(self.process.wait().unwrap().code(), Some(0));
        report
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
