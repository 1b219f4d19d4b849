//! A watched program behaves as it does alone, and `watch` says so when it sees nothing.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::watched::{Watched, labels, rest, started};
use crate::support::{failure, fake, stderr, stdout, text};

#[test]
fn streams_arguments_and_exit_statuses_are_the_programs() {
    let mut echo = Watched::script("", "echo running; cat; echo \"$1\" >&2; exit 7");
    echo.command.args(["sh", "--json \u{e9}"]).stderr(Stdio::piped());
    let (mut child, lines) = started(&mut echo.command);
    child.stdin.take().unwrap().write_all(b"input").unwrap();
    assert_eq!(rest(lines), "input");
    let output = child.wait_with_output().unwrap();
    assert!(output.status.code() == Some(7) && stderr(&output).starts_with("--json \u{e9}\n"));

    failure(&mut Watched::script("", "kill -SEGV $$").command, 139);
    assert!(failure(&mut fake::gpulat("watch -- no-such-program", &[]), 127).contains("not found"));
    assert!(failure(&mut fake::gpulat("watch -- /dev/null", &[]), 126).contains("cannot be run"));
}

#[test]
fn a_budget_decides_the_status_only_when_the_program_succeeds() {
    let over = "--budget total.p50=1us";
    assert!(failure(&mut Watched::new(over, "").command, 1).contains("EXCEEDED"));
    failure(&mut Watched::script(over, "$LOOP; exit 5").command, 5);
    let mut crashed = Watched::script("--budget total.p50=10s", "$LOOP; kill -ABRT $$");
    failure(&mut crashed.command, 134);
    assert_eq!(crashed.written()["budgets"][0]["status"], "cut-short");
    assert!(crashed.written()["warnings"].to_string().contains("SIGABRT"));
    failure(&mut Watched::new("--budget total.p50=10s", "").command, 0);
}

#[test]
fn without_a_file_the_report_goes_to_standard_error() {
    let output = fake::gpulat("watch --", &[]).arg(fake::driver().join("loop")).output().unwrap();
    assert_eq!(stdout(&output), "fake driver: starting\ndone\n");
    assert!(stderr(&output).contains("A usual cycle: 3 launches"), "{}", stderr(&output));
}

#[test]
fn a_report_that_cannot_be_written_stops_the_program_from_starting() {
    let output = fake::gpulat("watch --report /no/folder/r -- echo ran", &[]).output().unwrap();
    assert_eq!((output.status.code(), stdout(&output).as_str()), (Some(4), ""));
}

#[test]
fn a_signal_reaches_the_program_whether_it_is_sent_to_gpulat_or_to_the_group() {
    let (plain, in_own_group) = ("echo running; exec sleep 600", "exec setsid sh -c \"$0\"");
    for (script, to_group) in [(plain, false), (plain, true), (in_own_group, true)] {
        let mut watched = Watched::script("", script);
        watched.command.arg(plain);
        let (mut child, _) = started(watched.command.process_group(0));
        match to_group {
            true => kill_process_group(Pid::from_child(&child), Signal::TERM).unwrap(),
            false => fake::send(child.id(), Signal::TERM),
        }
        assert_eq!(child.wait().unwrap().code(), Some(128 + 15));
        assert_eq!(watched.written()["schema"], 1);
    }
}

#[test]
fn a_signal_to_the_group_is_not_passed_on_a_second_time() {
    let script = "trap 'echo one' USR1; trap 'exit 0' USR2; echo running; while :; do read _; done";
    let mut watched = Watched::script("", script);
    let (mut child, mut lines) = started(watched.command.process_group(0));
    kill_process_group(Pid::from_child(&child), Signal::USR1).unwrap();
    assert_eq!((&mut lines).lines().next().unwrap().unwrap(), "one");
    // Signals are passed on in order, so a second USR1 would come before this.
    fake::send(child.id(), Signal::USR2);
    assert_eq!(rest(lines), "");
    assert!(child.wait().unwrap().success());
}

#[test]
fn signals_that_were_ignored_stay_so() {
    let line = "trap '' HUP PIPE; exec $0 grep SigIgn /proc/self/status";
    let under = |prefix: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", line, prefix]).env("LD_LIBRARY_PATH", fake::driver());
        // The C library keeps the last signals for itself.
        stdout(&shell.output().unwrap()).trim().chars().rev().take(4).collect::<String>()
    };
    assert_eq!(under(concat!(env!("CARGO_BIN_EXE_gpulat"), " watch --")), under("env"));
}

#[test]
fn the_drivers_errors_reach_the_program_and_the_shims_own_do_not() {
    for failing in ["cuLaunchKernel:701:50", "cuStreamSynchronize:719:50"] {
        let output = Watched::new("", "").with("FAKE_FAIL", failing).command.output().unwrap();
        assert_eq!(output.status.code(), Some(9));
        assert!(stdout(&output).ends_with(&format!(": {}\n", failing.split(':').nth(1).unwrap())));
    }
    // The program's own two events are created, and none of ours.
    let report = Watched::new("", "").with("FAKE_FAIL", "cuEventCreate:2:3").report();
    let metrics = &report["segments"][0]["metrics"];
    assert!(metrics["total"].is_object() && metrics["exec"].is_null(), "{metrics}");
}

/// The fake driver aborts when a destroyed handle is used, and breaks a capture as the real one does.
#[test]
fn captures_and_destroyed_streams_and_contexts_are_left_alone() {
    let report = Watched::new("", "graph=10 threads=4").report();
    assert_eq!(report["programs"][0]["graph_launches"], 400);
    for options in ["reset=7", "churn=1 shapes=60 threads=2"] {
        assert!(!labels(&Watched::new("", options).report()).is_empty());
    }
}

#[test]
fn a_function_that_the_driver_lacks_cannot_be_found() {
    let output = Watched::new("", "look_for_newer=1 cycles=1").command.output().unwrap();
    assert_eq!(stdout(&output), "fake driver: starting\n0\ndone\n");
}

#[test]
fn the_program_outlives_gpulat_and_starts_cuda_children_and_no_folder_is_left() {
    let script = "$LOOP launches=1 work=0 cycles=40000 announce=10 until_input=10 && $LOOP";
    let mut watched = Watched::script("", script);
    let (mut child, lines) = started(&mut watched.command);
    assert_eq!(watched.folders().len(), 1);
    assert_eq!(watched.folders()[0].metadata().unwrap().permissions().mode() & 0o777, 0o700);
    let input = child.stdin.take();
    child.kill().and_then(|()| child.wait()).unwrap();
    fake::until("the folder to go", || watched.folders().is_empty().then_some(()));
    drop(input);
    assert_eq!(rest(lines), "done\nfake driver: starting\ndone\n");
}

#[test]
fn a_folder_that_was_left_behind_is_removed_and_one_in_use_is_not() {
    let mut watched = Watched::script("", "true");
    let listen = |name: &str| {
        let folder = watched.parent().join(format!("gpulat-watch-{name}"));
        std::fs::create_dir(&folder).unwrap();
        (UnixListener::bind(folder.join("socket")).unwrap(), folder)
    };
    let (_listener, in_use) = listen("in-use");
    drop(listen("abandoned"));
    // A process that another test is starting can hold our socket for a moment.
    fake::until("the abandoned folder to go", || {
        failure(&mut watched.command, 0);
        (watched.folders() == [in_use.clone()]).then_some(())
    });
}

#[test]
fn a_gpulat_that_is_stopped_does_not_hold_the_program_up() {
    let mut watched = Watched::new("", "launches=1 work=0 cycles=40000 announce=99 until_input=99");
    let (mut child, mut lines) = started(&mut watched.command);
    fake::send(child.id(), Signal::STOP);
    drop(child.stdin.take());
    assert!((&mut lines).lines().any(|line| line.unwrap() == "done"));
    fake::send(child.id(), Signal::CONT);
    assert!(child.wait().unwrap().success());
    let report = watched.written();
    assert!(report["segments"][0]["dropped"].as_u64().unwrap() > 10_000);
    assert_eq!(report["programs"][0]["launches"], 40_000);
}

#[test]
fn a_limit_on_file_sizes_does_not_end_the_program() {
    assert!(labels(&Watched::script("", "ulimit -f 8; $LOOP").report()).is_empty());
}

#[test]
fn a_program_left_in_the_background_and_a_driver_that_was_passed_over_are_pointed_out() {
    let other = tempfile::tempdir().unwrap();
    std::fs::write(other.path().join("libcuda.so.1"), "").unwrap();
    let path = format!("${{LD_LIBRARY_PATH%%:*}}:{}", other.path().display());
    let script =
        format!("exec 3<&0; {{ LD_LIBRARY_PATH={path} $LOOP until_input=0 <&3 & }} | head -n 1");
    let mut watched = Watched::script("", &script);
    let mut child = watched.command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let _input = child.stdin.take();
    assert!(child.wait().unwrap().success());
    let warnings = watched.written()["warnings"].to_string();
    assert!(warnings.contains("alone it would run on") && warnings.contains("end with `wait`"));
}

#[test]
fn when_nothing_is_seen_the_reason_is_given() {
    let warnings = |mut watched: Watched| watched.report()["warnings"].to_string();
    assert!(warnings(Watched::script("", "true")).contains("did not use CUDA"));
    assert!(warnings(Watched::new("", "cycles=0")).contains("launched no kernel"));

    let driver = fake::driver().display();
    for (setting, reason) in [
        (format!("LD_LIBRARY_PATH={driver}"), "its LD_LIBRARY_PATH was changed"),
        (format!("LD_PRELOAD={driver}/libcuda.so.1"), "it opens the driver by its path"),
    ] {
        let script = format!("{setting} $LOOP announce=0 until_input=0; true");
        let mut watched = Watched::script("", &script);
        let (mut child, _lines) = started(watched.command.stderr(Stdio::piped()));
        // It is told while the program still runs.
        let mut told = BufReader::new(child.stderr.take().unwrap()).lines();
        let expected = format!("loop cannot be watched: {reason}");
        assert!(told.next().unwrap().unwrap().contains(&expected));
        assert!(child.wait().unwrap().success());
        assert!(watched.written()["warnings"].to_string().contains(&expected));
    }
}

#[test]
fn no_mark_follows_an_event_in_the_default_stream() {
    let program = fake::driver().join("default_event");
    let mut watched =
        Watched::script("", &format!("exec {}", program.display())).with("FAKE_JETSON", "1");
    assert!(text(&mut watched.command).ends_with("30\n"));
}
