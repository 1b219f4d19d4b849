//! Signals, job control and the terminal are to a watched program what they are without gpulat.

use std::io::BufRead;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::terminal::{self, Terminal};
use crate::support::watched::{Watched, rest, started};
use crate::support::{fake, text};

const GPULAT: &str = env!("CARGO_BIN_EXE_gpulat");

fn kill(signal: i32, target: impl ToString) {
    text(Command::new("bash").args([
        "-c",
        "kill -n $0 -- $1",
        &signal.to_string(),
        &target.to_string(),
    ]));
}

fn shell(arguments: &[&str]) -> Terminal {
    let mut command = terminal::command("bash", &[&["--norc"], arguments].concat());
    command.env("GPULAT", GPULAT);
    command.env("PS1", "ready> ");
    command.env("HISTFILE", "/dev/null");
    command.env("LD_LIBRARY_PATH", fake::driver());
    Terminal::run(command, 200, 60)
}

#[test]
fn every_signal_arrives_once_whether_it_is_sent_to_gpulat_or_to_the_group() {
    let uncatchable = [libc::SIGKILL, libc::SIGSTOP, libc::SIGCHLD];
    let all = (1..32).filter(|signal| !uncatchable.contains(signal));
    let signals: Vec<_> = all.chain([libc::SIGRTMIN(), libc::SIGRTMAX()]).collect();
    let mut watched = Watched::script("", "exec \"$0\"");
    watched.command.arg(fake::driver().join("signals"));
    let (mut child, mut lines) = started(watched.command.process_group(0));
    for target in [format!("-{}", child.id()), child.id().to_string()] {
        for &signal in &signals {
            kill(signal, &target);
            // One that came twice would stand in the place of a later one.
            assert_eq!((&mut lines).lines().next().unwrap().unwrap(), signal.to_string());
        }
    }
    drop(child.stdin.take());
    assert_eq!(rest(lines), "");
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_volley_of_queued_signals_arrives_whole() {
    let mut watched = Watched::script("", "exec \"$0\"");
    watched.command.arg(fake::driver().join("signals"));
    let (mut child, lines) = started(&mut watched.command);
    let volley = "for _ in {1..50}; do kill -RTMIN $0; done";
    text(Command::new("bash").args(["-c", volley, &child.id().to_string()]));
    assert_eq!(lines.lines().take(50).flatten().count(), 50);
    drop(child.stdin.take());
    child.wait().unwrap();
}

#[test]
fn only_reraise_makes_gpulat_die_by_the_programs_signal() {
    for signal in [libc::SIGTERM, libc::SIGABRT, libc::SIGSEGV, libc::SIGKILL, libc::SIGINT] {
        let script = format!("ulimit -c 0; kill -{signal} $$");
        let mut watched = Watched::script("--reraise", &script);
        assert_eq!(watched.command.status().unwrap().signal(), Some(signal));
        assert!(watched.written()["schema"] == 1 && watched.folders().is_empty());
        assert_eq!(
            Watched::script("", &script).command.status().unwrap().code(),
            Some(128 + signal)
        );
    }
}

#[test]
fn sigint_from_outside_a_shell_keeps_its_status() {
    for to_group in [false, true] {
        let mut watched = Watched::script("", "echo running; exec sleep 600");
        if to_group {
            watched.command.process_group(0);
        }
        let (mut child, _) = started(&mut watched.command);
        match to_group {
            true => kill_process_group(Pid::from_child(&child), Signal::INT).unwrap(),
            false => fake::send(child.id(), Signal::INT),
        }
        assert_eq!(child.wait().unwrap().code(), Some(130));
    }
}

#[test]
fn ctrl_c_ends_a_shell_loop() {
    for (flags, keys) in [("--no-screen", "\x03"), ("", "\x03\x03")] {
        let mut terminal = shell(&["-i"]);
        terminal.wait_for("ready> ");
        let program = "sh -c 'echo pass$0; exec sleep 600' $pass";
        terminal.press(&format!(
            "export LOOP=\"{}\"\r",
            format!("for pass in 1 2; do $GPULAT watch {flags} -- {program}; done")
                .replace('$', "\\$")
        ));
        terminal.press("bash -c \"$LOOP\"; echo status$?\r");
        terminal.wait_for("pass1");
        terminal.press(keys);
        terminal.wait_until("the prompt", |screen| screen.trim_end().ends_with("ready>"));
        assert!(!terminal.text().contains("pass2"), "{}", terminal.text());
    }
}

#[test]
fn gpulat_stops_when_the_program_does_and_goes_on_with_it() {
    for stop in ["TSTP", "STOP"] {
        let mut terminal = shell(&["-i"]);
        let program = format!("sh -c 'kill -{stop} $$; echo back$((6*7))'");
        terminal.press(&format!("$GPULAT watch --no-screen -- {program}\r"));
        terminal.wait_for("Stopped");
        terminal.press("fg\r");
        terminal.wait_for("back42");
    }
}

#[test]
fn gpulat_goes_on_when_its_program_alone_is_continued() {
    let mut watched = Watched::script("", "echo running; echo $$; kill -TSTP $$");
    let (mut child, lines) = started(watched.command.process_group(0));
    let program = lines.lines().next().unwrap().unwrap().parse().unwrap();
    fake::until("gpulat to stop", || fake::is_stopped(child.id()).then_some(()));
    fake::send(program, Signal::CONT);
    assert!(child.wait().unwrap().success());
}
