//! The dashboard over a real probe process, on the fake driver.

use rustix::process::Signal;

use crate::support::fake;
use crate::support::terminal::{self, Terminal};

fn open(flags: &[&str], (name, value): (&str, &str)) -> Terminal {
    let mut command = terminal::gpulat(&[&["--rate", "200", "--pacing", "sleep"], flags].concat());
    command.env("LD_LIBRARY_PATH", fake::driver());
    command.env_remove("CUDA_DEVICE_MAX_CONNECTIONS");
    command.env(name, value);
    Terminal::run(command, 120, 40)
}

#[test]
fn without_a_gpu_q_exits_3_and_d_starts_the_demo() {
    let mut terminal = open(&[], ("FAKE_DEVICES", "0"));
    assert!(!terminal.wait_for("try the demo").contains("SIMULATED"));
    terminal.press("q");
    assert_eq!(terminal.finish(), 3);
    terminal.assert_restored();

    let mut terminal = open(&[], ("FAKE_DEVICES", "0"));
    terminal.wait_for("try the demo");
    terminal.press("d");
    assert!(terminal.wait_for("p99.99").contains("SIMULATED"));
    terminal.press("q");
    assert_eq!(terminal.finish(), 0);
}

#[test]
fn a_blocked_call_shows_and_q_restores_the_terminal_before_it_waits() {
    let mut terminal = open(&[], ("FAKE_FAIL", "cuLaunchKernel:-1:100"));
    terminal.wait_until("the call", |s| s.contains("blocked for") && s.contains("launch call"));
    let probe = fake::probe_of(terminal.pid());
    terminal.press("q");
    terminal.wait_for("Waiting for the probe");
    terminal.assert_restored();
    assert_eq!(terminal.finish(), 3);
    fake::await_end(probe);
}

#[test]
fn refused_connections_leave_the_old_ones_running_and_can_be_stepped_past() {
    let mut terminal = open(&["--connections", "1"], ("FAKE_CONNECTIONS_FAIL", "2"));
    terminal.wait_for("verified");
    terminal.press("c");
    terminal
        .wait_until("the refusal", |s| s.contains("Not changed") && s.contains("connections 1 "));
    terminal.press("c");
    terminal.wait_for("connections 4 ");
    let probe = fake::probe_of(terminal.pid());
    terminal.hang_up();
    assert_eq!(terminal.finish_unread(), 0);
    fake::await_end(probe);
}

#[test]
fn a_killed_probe_leaves_its_results_on_screen() {
    let mut terminal = open(&[], ("FAKE_DEVICES", "1"));
    terminal.wait_for("▾p50");
    fake::send(fake::probe_of(terminal.pid()), Signal::KILL);
    terminal.wait_until("the reason", |s| {
        ["STOPPED", "SIGKILL", "▾p50"].iter().all(|it| s.contains(it))
    });
    terminal.press("q");
    assert_eq!(terminal.finish(), 3);
    terminal.assert_restored();
}
