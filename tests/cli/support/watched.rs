//! `gpulat watch` on the fake driver, with its report and its private folder in one of ours.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{fake, text};

pub struct Watched {
    pub command: Command,
    folder: TempDir,
}

impl Watched {
    /// `options` are those of `tests/fake_driver/programs/loop.c`.
    pub fn new(flags: &str, options: &str) -> Self {
        Self::script(flags, &format!("exec $LOOP {options}"))
    }

    /// A shell script, in which `$LOOP` is that program.
    pub fn script(flags: &str, script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = fake::gpulat(&format!("watch {flags} --json --report"), &[]);
        command.arg(folder.path().join("report.json")).args(["--", "sh", "-c", script]);
        command.env("LOOP", fake::driver().join("loop")).env("XDG_RUNTIME_DIR", folder.path());
        Self { command, folder }
    }

    pub fn with(mut self, variable: &str, value: &str) -> Self {
        self.command.env(variable, value);
        self
    }

    /// Runs it. It must succeed, and leave no folder behind.
    pub fn report(&mut self) -> Value {
        text(&mut self.command);
        assert_eq!(self.folders(), [] as [PathBuf; 0]);
        self.written()
    }

    pub fn written(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.folder.path().join("report.json")).unwrap())
            .unwrap()
    }

    pub fn parent(&self) -> &std::path::Path {
        self.folder.path()
    }

    pub fn folders(&self) -> Vec<PathBuf> {
        let entries = self.folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
        entries.filter(|path| path.is_dir()).collect()
    }
}

pub fn labels(report: &Value) -> Vec<String> {
    let segments = report["segments"].as_array().unwrap().iter();
    segments.map(|segment| segment["program"]["label"].as_str().unwrap().to_owned()).collect()
}

/// Starts it, and reads its output up to the line "running".
pub fn started(command: &mut Command) -> (Child, impl BufRead + use<>) {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap());
    assert!((&mut lines).lines().any(|line| line.unwrap() == "running"));
    (child, lines)
}

pub fn rest(mut lines: impl Read) -> String {
    let mut text = String::new();
    lines.read_to_string(&mut text).unwrap();
    text
}
