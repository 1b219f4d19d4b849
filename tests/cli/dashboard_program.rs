//! The dashboard of `gpulat watch`, over a C program on the fake driver.

use std::fs;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::fake;
use crate::support::terminal::{self, Terminal};

/// Long enough for any test, and short enough that a failed one leaves nothing behind for long.
const LOOP: &str = "echo pid $$.; exec $LOOP cycles=12000 period=10000";

/// The folder has the program's output.
fn watch(flags: &[&str], script: &str) -> (Terminal, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = terminal::gpulat(&[&["watch"], flags, &["--", "sh", "-c", script]].concat());
    command.cwd(folder.path());
    command.env("LD_LIBRARY_PATH", fake::driver());
    command.env("LOOP", fake::driver().join("loop"));
    (Terminal::run(command, 120, 40), folder)
}

fn output(folder: &TempDir) -> String {
    let files = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let logs = files.filter(|path| path.extension().is_some_and(|kind| kind == "log"));
    logs.map(|path| fs::read_to_string(path).unwrap()).collect()
}

fn pid(folder: &TempDir) -> u32 {
    fake::until("the program's id", || output(folder).split([' ', '.']).nth(1)?.parse().ok())
}

#[test]
fn it_shows_the_program_and_its_output_and_e_ends_it() {
    let (mut terminal, folder) = watch(&["--full", "--report", "report.txt"], LOOP);
    let screen = terminal.wait_for("▾p50");
    let pid = pid(&folder);
    assert!(screen.contains(&format!("loop (PID {pid})")) && screen.contains(" Hz"));
    assert!(!screen.contains("memory") && !screen.contains("halt"), "{screen}");
    terminal.press("8");
    terminal.wait_for(&format!("pid {pid}."));
    terminal.press("q");
    terminal.wait_for("leave it running");
    terminal.press("e");
    assert_eq!(terminal.finish(), 130);
    terminal.assert_restored();
    assert!(terminal.text().contains("sh was ended by SIGINT"), "{}", terminal.text());
    assert!(fs::read_to_string(folder.path().join("report.txt")).unwrap().contains("total"));
}

#[test]
fn a_program_that_is_left_running_goes_on_writing_to_its_file() {
    let script = "echo pid $$.; while [ ! -e go ] && [ -d \"$PWD\" ]; do sleep 0.05; done; $LOOP";
    let (mut terminal, folder) = watch(&[], script);
    terminal.wait_for("pid ");
    terminal.press("ql");
    assert_eq!(terminal.finish(), 0);
    assert!(terminal.text().contains("sh runs on"), "{}", terminal.text());
    fs::write(folder.path().join("go"), "").unwrap();
    fake::until("the program's last line", || output(&folder).contains("done").then_some(()));
}

#[test]
fn a_program_that_fails_is_shown_with_its_output_and_gives_its_status() {
    let (mut terminal, _folder) = watch(&[], r"printf 'no model\033[2J\n' >&2; exit 7");
    let parts = ["exited with status 7", "Nothing was measured", r"no model\u{1b}[2J"];
    terminal.wait_until("the end", |screen| parts.iter().all(|part| screen.contains(part)));
    terminal.press("q");
    assert_eq!(terminal.finish(), 7);
    terminal.assert_restored();
    assert!(terminal.text().contains(parts[2]), "{}", terminal.text());
}

#[test]
fn a_signal_to_gpulat_reaches_the_program() {
    let (mut terminal, folder) = watch(&[], LOOP);
    terminal.wait_for("▾p50");
    terminal.signal(Signal::TERM);
    assert_eq!(terminal.finish(), 143);
    terminal.assert_restored();
    fake::await_end(pid(&folder));
}

#[test]
fn a_program_that_is_missing_or_silent_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["watch", "--snapshot-dir", folder.path().to_str().unwrap(), "--"];
    let mut terminal = Terminal::open(&[&flags[..], &["./no-such-program"]].concat());
    assert_eq!(terminal.finish(), 127);
    terminal.assert_restored();
    assert!(terminal.text().contains("was not found"));

    let mut terminal = Terminal::open(&[&flags[..], &["true"]].concat());
    terminal.wait_for("exited with status 0");
    terminal.press("q");
    assert_eq!(terminal.finish(), 0);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_duration_closes_the_dashboard_and_ends_the_program() {
    let (mut terminal, _folder) = watch(&["--duration", "1s"], LOOP);
    assert_eq!(terminal.finish(), 0);
    terminal.assert_restored();
    assert!(terminal.text().contains("sh was ended by SIGINT"), "{}", terminal.text());
}

#[test]
fn a_program_that_asks_for_a_password_gets_the_terminal_until_it_has_one() {
    let ask = "old=$(stty -g </dev/tty); stty -echo </dev/tty; echo Password: >/dev/tty; \
        read -r word </dev/tty; stty $old </dev/tty; echo got $word.";
    let (mut terminal, folder) = watch(&[], &format!("{ask}; {LOOP}"));
    terminal.wait_for("Password:");
    fake::until("the modes for a password", || terminal.hides_lines().then_some(()));
    terminal.press("sesame\r");
    terminal.wait_for("▾p50");
    assert!(output(&folder).starts_with("got sesame."), "{}", output(&folder));
    terminal.press("qe");
    assert_eq!(terminal.finish(), 130);
    terminal.assert_restored();
}

#[test]
fn ctrl_z_brings_the_dashboard_back_after_a_question() {
    let script = format!("echo Sure?; read -r word </dev/tty; echo got $word >/dev/tty; {LOOP}");
    let (mut terminal, _folder) = watch(&[], &script);
    terminal.wait_for("asks for the terminal");
    terminal.press("yes\r");
    terminal.wait_for("got yes");
    terminal.press("\x1a");
    terminal.wait_for("▾p50");
    terminal.press("qe");
    assert_eq!(terminal.finish(), 130);
}

/// gpulat is started by a shell, which runs `before` first and gives it `redirection`.
fn watch_from_shell(before: &str, script: &str, redirection: &str) -> (Terminal, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let line = format!("{before}; exec \"$0\" watch -- sh -c \"$1\" {redirection}");
    let mut command = terminal::command("sh", &["-c", &line, env!("CARGO_BIN_EXE_gpulat"), script]);
    command.cwd(folder.path());
    (Terminal::run(command, 120, 40), folder)
}

#[test]
fn standard_error_goes_where_the_user_has_sent_it() {
    let (mut terminal, folder) = watch_from_shell(":", "echo out; echo trouble >&2", "2>errors");
    terminal.wait_for("exited with status 0");
    terminal.press("q");
    assert_eq!(terminal.finish(), 0);
    assert_eq!(fs::read_to_string(folder.path().join("errors")).unwrap(), "trouble\n");
    assert_eq!(output(&folder), "out\n");
}

#[test]
fn a_log_that_cannot_grow_does_not_end_the_program() {
    let (mut terminal, _folder) = watch_from_shell("ulimit -f 8", "seq 300000", "");
    terminal.wait_for("exited with status 0");
    terminal.press("8");
    terminal.wait_for("could not save some output");
}
