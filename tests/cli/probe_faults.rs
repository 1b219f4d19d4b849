//! However a run ends: the user is told, the recording opens, and nothing is left running.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{failure, fake, gpulat, json};

struct Running {
    process: Child,
    errors: BufReader<std::process::ChildStderr>,
    probe: u32,
    folder: TempDir,
}

struct Ended {
    status: Option<i32>,
    said: String,
    printed: String,
    recorded: Value,
}

impl Running {
    /// Returns once measuring has begun.
    fn start(flags: &str, settings: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let line = format!("run --json --pacing sleep --rate 200 {flags} --record");
        let mut command = fake::gpulat(&line, settings);
        command.arg(folder.path().join("run.gpulat")).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let probe = fake::probe_of(process.id());
        let mut errors = BufReader::new(process.stderr.take().unwrap());
        errors.read_line(&mut String::new()).unwrap();
        Self { process, errors, probe, folder }
    }

    fn recorded(&self) -> Option<Value> {
        let file = self.folder.path().join("run.gpulat");
        let output = gpulat(&["analyze", "--json"]).arg(file).output().unwrap();
        serde_json::from_slice(&output.stdout).ok()
    }

    fn await_recorded(&self, what: &str, holds: impl Fn(&Value) -> bool) {
        fake::until(what, || self.recorded().filter(|report| holds(&report["segments"][0])));
    }

    fn await_samples(self) -> Self {
        self.await_recorded("samples", |segment| segment["samples"].as_u64() > Some(0));
        self
    }

    fn end(mut self) -> Ended {
        let (mut printed, mut said) = (String::new(), String::new());
        if let Some(stdout) = &mut self.process.stdout {
            stdout.read_to_string(&mut printed).unwrap();
        }
        self.errors.read_to_string(&mut said).unwrap();
        let status = self.process.wait().unwrap().code();
        fake::await_end(self.probe);
        let recorded = json(gpulat(&["analyze"]).arg(self.folder.path().join("run.gpulat")));
        assert!(recorded["segments"][0]["samples"].as_u64() > Some(0));
        Ended { status, said, printed, recorded }
    }
}

impl Ended {
    fn assert(&self, status: i32, words: &str) {
        assert_eq!(self.status, Some(status), "{}", self.said);
        assert!(self.said.contains(words), "{}", self.said);
        assert_eq!(serde_json::from_str::<Value>(&self.printed).unwrap(), self.recorded);
    }
}

#[test]
fn a_signal_ends_the_run_with_the_report_so_far() {
    for signal in [Signal::INT, Signal::TERM] {
        let running = Running::start("--duration 1h", &[]).await_samples();
        fake::send(running.process.id(), signal);
        running.end().assert(0, "");
    }
}

#[test]
fn a_run_that_is_cut_short_says_so_and_meets_no_budget() {
    let running = Running::start("--duration 1h --budget launch.min=1h", &[]).await_samples();
    fake::send(running.process.id(), Signal::INT);
    let ended = running.end();
    assert_eq!(ended.status, Some(1), "{}", ended.said);
    let report: Value = serde_json::from_str(&ended.printed).unwrap();
    assert_eq!(report["budgets"][0]["status"], "cut-short");
    assert!(ended.recorded["warnings"].to_string().contains("cut short"));
}

#[test]
fn a_run_without_an_end_is_not_cut_short_by_sigterm() {
    let running = Running::start("--duration forever --budget launch.min=1h", &[]).await_samples();
    fake::send(running.process.id(), Signal::TERM);
    let ended = running.end();
    assert_eq!(ended.status, Some(0), "{}", ended.said);
    assert!(!ended.printed.contains("cut short"), "{}", ended.printed);
}

#[test]
fn a_driver_error_in_mid_run_keeps_what_was_measured() {
    let ended = Running::start("--duration 1h", &["FAIL=cuLaunchKernel:719:100"]).end();
    ended.assert(3, "cuLaunchKernel returned 719");
    assert!(ended.recorded["warnings"].to_string().contains("719"));
}

#[test]
fn polling_notices_a_kernel_that_faults() {
    Running::start("--duration 1h", &["FAULT_AT=100"]).end().assert(3, "returned 700");
}

#[test]
fn a_call_that_never_returns_is_shown_and_can_be_left() {
    let running = Running::start("--duration 1h", &["FAIL=cuLaunchKernel:-1:100"]);
    running.await_recorded("the blocked call", |segment| segment["blocked"]["phase"] == "call");
    fake::send(running.process.id(), Signal::INT);
    running.end().assert(3, "did not return");
}

#[test]
fn a_run_ends_by_itself_although_a_call_never_returns() {
    Running::start("--duration 2s", &["FAIL=cuLaunchKernel:-1:60"])
        .end()
        .assert(3, "did not return");
}

#[test]
fn a_start_that_hangs_ends_at_its_deadline_and_names_the_step() {
    let cases = [
        ("run", "cuInit", "cuInit"),
        ("run", "cuLaunchKernel", "warm-up launches"),
        ("sweep memory", "cuModuleLoadData", "cuModuleLoadData"),
        ("disturb", "cuDevicePrimaryCtxRetain", "creating the context"),
    ];
    std::thread::scope(|scope| {
        for (command, call, step) in cases {
            scope.spawn(move || {
                let (line, hang) =
                    (format!("{command} --start-timeout 5s"), format!("FAIL={call}:-1"));
                let said = failure(&mut fake::gpulat(&line, &[&hang]), 3);
                assert!(said.contains(step) && said.contains("--start-timeout"), "{said}");
            });
        }
    });
}

#[test]
fn disturb_can_be_interrupted_while_the_driver_hangs() {
    let mut command = fake::gpulat("disturb --start-timeout 1h", &["FAIL=cuInit:-1"]);
    let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    // The fake driver prints a line just before it hangs.
    BufReader::new(process.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    fake::send(process.id(), Signal::TERM);
    assert_eq!(process.wait().unwrap().code(), Some(3));
}

#[test]
fn beside_a_busy_neighbour_the_probe_rests_and_says_so() {
    let report = json(&mut fake::gpulat("run --duration 6s --pacing sleep", &["LATE_DEVICE=0"]));
    let segment = &report["segments"][0];
    let seconds = |field: &str| segment[field].as_f64().unwrap() / 1e9;
    assert!(seconds("backed_off_ns") > 1.0, "{segment}");
    assert!(seconds("duration_ns") - seconds("measured_ns") > 1.0, "{segment}");
}

#[test]
fn a_killed_probe_is_reported() {
    let running = Running::start("--duration 1h", &[]).await_samples();
    fake::send(running.probe, Signal::KILL);
    running.end().assert(3, "SIGKILL");
}

#[test]
fn a_probe_that_gets_sigterm_ends_in_order_and_the_report_says_so() {
    let running = Running::start("--duration 1h", &[]).await_samples();
    fake::send(running.probe, Signal::TERM);
    let ended = running.end();
    ended.assert(0, "");
    assert!(ended.printed.contains("a signal told the probe"), "{}", ended.printed);
}

#[test]
fn a_stopped_probe_is_stalled_and_not_dead() {
    let running = Running::start("--duration 1h", &[]).await_samples();
    fake::send(running.probe, Signal::STOP);
    running.await_recorded("the silence", |segment| segment["blocked"]["phase"] == "wake");
    fake::send(running.process.id(), Signal::INT);
    running.end().assert(0, "");
}

#[test]
fn killing_gpulat_leaves_a_recording_and_no_probe() {
    for settings in [&[][..], &["FAIL=cuLaunchKernel:-1:60"]] {
        let running = Running::start("--duration 1h", settings).await_samples();
        fake::send(running.process.id(), Signal::KILL);
        assert_eq!(running.end().status, None);
    }
}

#[test]
fn a_closed_pipe_exits_4_with_the_recording_whole() {
    let mut running = Running::start("--duration 1h", &[]).await_samples();
    drop(running.process.stdout.take());
    fake::send(running.process.id(), Signal::INT);
    let ended = running.end();
    assert_eq!(ended.status, Some(4));
    assert!(ended.said.contains("standard output"), "{}", ended.said);
}
