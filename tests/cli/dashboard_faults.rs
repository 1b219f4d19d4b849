//! Every way out of the dashboard, and terminals that misbehave.

use std::path::Path;

use rustix::fs::{Mode, OFlags, open};
use rustix::process::Signal;
use rustix::termios::{Action, tcflow};
use serde_json::Value;

use crate::dashboard::demo;
use crate::support::terminal::{self, Terminal};
use crate::support::{fake, gpulat, json};

/// The one segment of a recording that must have ended in good order.
fn recorded(path: &Path) -> Value {
    let report = json(gpulat(&["analyze"]).arg(path));
    assert_eq!(report["warnings"], Value::Array(Vec::new()));
    assert_eq!(report["segments"][0]["dropped"], 0);
    report["segments"][0].clone()
}

#[test]
fn signals_and_ctrl_c_restore_the_terminal() {
    for signal in
        [Some(Signal::TERM), Some(Signal::HUP), Some(Signal::INT), Some(Signal::QUIT), None]
    {
        let mut terminal = demo(&[]);
        assert!(terminal.screen().alternate_screen() && !terminal.modes_are_restored());
        match signal {
            Some(signal) => terminal.signal(signal),
            None => terminal.press("\x03"),
        }
        assert_eq!(terminal.finish(), 0, "{signal:?}");
        terminal.assert_restored();
    }
}

#[test]
fn a_dropped_connection_ends_the_run_with_its_recording_whole_even_without_sighup() {
    for script in ["exec \"$@\"", "trap '' HUP; exec \"$@\""] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("night.gpulat");
        let program = [env!("CARGO_BIN_EXE_gpulat"), "--demo", "--record", path.to_str().unwrap()];
        let command = terminal::command("sh", &[&["-c", script, "sh"], &program[..]].concat());
        let mut terminal = Terminal::run(command, 120, 40);
        terminal.wait_until("launches", |s| s.contains("REC") && s.contains(" above "));
        terminal.hang_up();
        assert_eq!(terminal.finish_unread(), 0, "{script}");
        assert!(recorded(&path)["samples"].as_u64().unwrap() > 0);
    }
}

#[test]
fn a_terminal_that_stops_reading_loses_no_samples_and_does_not_block_sigterm() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("stalled.gpulat");
    let mut terminal = demo(&["--rate", "2000", "--fps", "30", "--record", path.to_str().unwrap()]);
    // From here on every write blocks, as it does once a stalled link's buffers are full.
    let device = open(terminal.device(), OFlags::RDONLY | OFlags::NOCTTY, Mode::empty()).unwrap();
    tcflow(&device, Action::OOff).unwrap();
    let size = || path.metadata().map_or(0, |file| file.len());
    let before = size();
    fake::until("the recording to grow", || (size() >= before + 20_000).then_some(()));
    terminal.signal(Signal::TERM);
    assert_eq!(terminal.finish_unread(), 0);
    assert!(terminal.modes_are_restored());
    // The simulator is seeded, so a run of the same length without a terminal has the same samples.
    let stalled = recorded(&path);
    let duration = format!("{}ns", stalled["duration_ns"]);
    let alone = json(&mut gpulat(&["run", "--demo", "--rate", "2000", "--duration", &duration]));
    assert!(stalled["samples"].as_u64().unwrap() > 0);
    assert_eq!(stalled["samples"], alone["segments"][0]["samples"]);
    assert_eq!(stalled["metrics"], alone["segments"][0]["metrics"]);
}

#[test]
fn keys_held_down_in_a_window_of_one_cell_do_no_harm() {
    let mut terminal = demo(&[]);
    for (columns, rows) in [(1, 1), (200, 2), (3, 60), (1, 1)] {
        terminal.resize(columns, rows);
        terminal.press(&"m\t+t\x1b[B".repeat(175));
        terminal.read();
    }
    terminal.resize(40, 10);
    terminal.wait_for("60x20");
    terminal.resize(120, 40);
    terminal.press("6w");
    let screen = terminal.wait_for("wait sync");
    // 700 steps through five modes end where they began, without a segment for each.
    assert!(screen.contains("memory device"), "{screen}");
    let row =
        terminal.wait_for("  wait sync").lines().find(|row| row.contains('▸')).map(String::from);
    let id: u32 = row.unwrap().split_whitespace().nth(2).unwrap().parse().unwrap();
    // How many steps share a segment depends on the machine. `session::live` tests the exact rule.
    assert!(id < 700, "{id} segments");
    terminal.press("q");
    assert_eq!(terminal.finish(), 0);
    terminal.assert_restored();
}

#[test]
fn ctrl_z_halts_the_work_gives_the_shell_its_terminal_and_resumes_on_fg() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("suspended.gpulat");
    let script = "set -m; \"$@\"; echo back in the shell; read -r line; fg";
    let program = [env!("CARGO_BIN_EXE_gpulat"), "--demo", "--record", path.to_str().unwrap()];
    let command = terminal::command("sh", &[&["-c", script, "sh"], &program[..]].concat());
    let mut terminal = Terminal::run(command, 120, 40);
    terminal.wait_for("p99.99");
    terminal.press("\x1a");
    terminal.wait_for("back in the shell");
    terminal.assert_restored();
    terminal.press("\n");
    terminal.wait_until("measuring", |screen| screen.contains("● 0:") && screen.contains("p99.99"));
    terminal.press("q");
    assert_eq!(terminal.finish(), 0);
    terminal.assert_restored();
    let segment = recorded(&path);
    assert!(segment["measured_ns"].as_i64().unwrap() < segment["duration_ns"].as_i64().unwrap());
}

#[test]
fn after_sigstop_and_fg_the_dashboard_has_its_terminal_again() {
    let script =
        "set -m; \"$@\"; stty sane; printf '\\033[2J'; echo back in the shell; read -r line; fg";
    let program = ["sh", "-c", "echo pid $$.; read -r line; exec \"$0\" --demo"];
    let arguments = [&["-c", script, "sh"], &program[..], &[env!("CARGO_BIN_EXE_gpulat")]].concat();
    let mut terminal = Terminal::run(terminal::command("sh", &arguments), 120, 40);
    let pid = terminal.wait_for(".").split([' ', '.']).nth(1).unwrap().parse().unwrap();
    terminal.press("\n");
    terminal.wait_for("p99.99");
    fake::send(pid, Signal::STOP);
    terminal.wait_for("back in the shell");
    terminal.press("\n");
    terminal.wait_until("a whole frame", |s| s.contains("p99.99") && !s.contains("the shell"));
    // A terminal that is still cooked holds the key back until a new line.
    terminal.press("q");
    assert_eq!(terminal.finish(), 0);
    assert!(!terminal.screen().alternate_screen());
}

#[test]
fn ctrl_z_without_a_shell_to_return_to_goes_on() {
    let mut terminal = demo(&[]);
    terminal.press("\x1am");
    terminal.wait_for("memory pinned");
}
