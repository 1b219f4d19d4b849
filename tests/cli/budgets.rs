//! `--budget`, `--deadline` and `--stop-on`.

use std::fmt::Write;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{self, failure, fixture, gpulat, stdout, text};

fn analyze(name: &str, flags: &[&str]) -> Command {
    let mut command = gpulat(&["analyze"]);
    command.arg(fixture(&format!("samples/{name}.csv.gz"))).args(flags);
    command
}

#[test]
fn an_exceeded_budget_exits_1_and_is_named_beside_a_whole_report() {
    let flags = ["--budget", "launch.p95=100us", "--budget", "launch.p99.9=100us", "--json"];
    let output = analyze("rival-100ms", &flags).output().unwrap();
    let complaint = support::stderr(&output);
    assert_eq!(output.status.code(), Some(1));
    assert!(complaint.contains("launch.p99.9") && !complaint.contains("p95"), "{complaint}");
    let report: Value = serde_json::from_str(&stdout(&output)).unwrap();
    let (met, exceeded) = (&report["budgets"][0], &report["budgets"][1]);
    assert_eq!([&met["status"], &exceeded["status"]], ["met", "exceeded"]);
    assert_eq!(exceeded["value_ns"], report["segments"][0]["metrics"]["launch"]["p99_9_ns"]);
}

#[test]
fn a_budget_that_holds_exits_0() {
    let report = text(&mut analyze("rival-100ms-mps", &["--budget", "launch.p99.9=100us"]));
    assert!(report.contains("met: launch.p99.9"), "{report}");
}

#[test]
fn what_cannot_be_judged_is_no_pass() {
    let complaint = |budget| failure(&mut analyze("rival-100ms-mps", &["--budget", budget]), 1);
    assert!(complaint("launch.p99.99=1s").contains("8,028 of the 10,000"));
    assert!(complaint("wake.max=1s").contains("not measured"));
    assert!(complaint("deadline.misses=0").contains("--deadline"));
}

#[test]
fn a_malformed_budget_is_bad_usage() {
    assert!(
        failure(&mut analyze("quiet-2khz", &["--budget", "p99=1ms"]), 2).contains("launch.p99.9")
    );
}

#[test]
fn skipped_cycles_are_misses_and_lengthen_the_streak() {
    let mut log = "due_us,done_us\n".to_owned();
    for cycle in (0..200).filter(|cycle| !(51..=53).contains(cycle)) {
        let took = match cycle {
            50 => 35_000,
            54 | 120 => 3_000,
            _ => 1_000,
        };
        writeln!(log, "{},{}", cycle * 10_000, cycle * 10_000 + took).unwrap();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log).unwrap();
    let report = support::json(gpulat(&["analyze", "--deadline", "2ms"]).arg(file.path()));
    let expected = json!({
        "limit_ns": 2_000_000, "cycles": 200, "misses": 6, "skipped": 3,
        "longest_streak": 5, "longest_streak_at_ns": 500_000_000,
    });
    assert_eq!(report["segments"][0]["deadline"], expected);
}

#[test]
fn stop_on_ends_a_long_run_and_explains_the_stall() {
    let run = || gpulat(&["run", "--demo", "--duration", "1h", "--stop-on", "500us"]);
    let segment = support::json(&mut run())["segments"][0].take();
    assert!(segment["duration_ns"].as_i64().unwrap() < 5_000_000_000);
    assert!(segment["stopped_by"]["length_ns"].as_i64().unwrap() > 500_000);
    assert!(text(&mut run()).contains("Stopped at"));
}

#[test]
fn a_recording_stops_where_the_live_run_did() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("stopped");
    let run = ["run", "--demo", "--duration", "1h", "--stop-on", "500us", "--record"];
    let live = support::json(gpulat(&run).arg(&path));
    assert_eq!(support::json(gpulat(&["analyze", "--stop-on", "500us"]).arg(&path)), live);
    let (segment, nanos) = (&live["segments"][0], |value: &Value| value.as_i64().unwrap());
    assert_eq!(
        nanos(&segment["start_ns"]) + nanos(&segment["duration_ns"]),
        nanos(&segment["stopped_by"]["at_ns"]) + nanos(&segment["stopped_by"]["length_ns"])
    );
}

fn log(header: &str, rows: impl Iterator<Item = String>) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, rows.fold(format!("{header}\n"), |log, row| log + &row + "\n")).unwrap();
    file
}

fn deadline(log: &tempfile::NamedTempFile) -> Value {
    let mut report = support::json(gpulat(&["analyze", "--deadline", "10ms"]).arg(log.path()));
    report["segments"][0]["deadline"].take()
}

#[test]
fn cycles_that_never_finished_are_misses_and_pass_no_budget() {
    let row = |cycle: u32| {
        let due = cycle * 10;
        let done = if cycle.is_multiple_of(50) { String::new() } else { (due + 2).to_string() };
        format!("{due},{},{done}", due + 1)
    };
    let log = log("due_ms,submit_ms,done_ms", (0..500).map(row));
    let deadline = deadline(&log);
    assert_eq!([&deadline["cycles"], &deadline["misses"]], [500, 10]);
    let budget = |budget| {
        let mut command = gpulat(&["analyze", "--deadline", "10ms", "--budget", budget]);
        command.arg(log.path());
        command
    };
    assert!(failure(&mut budget("deadline.misses=0"), 1).contains("is 10"));
    for unknown in ["total.max=5ms", "total.p99=5ms", "total.mean=5ms"] {
        assert!(failure(&mut budget(unknown), 1).contains("never finished"));
    }
    for known in ["total.p98=5ms", "wake.max=5ms"] {
        assert!(text(&mut budget(known)).contains("10 cycles in segment 0 never finished"));
    }
}

#[test]
fn every_absent_place_of_a_fixed_schedule_is_skipped() {
    let overruns: [fn(u32) -> bool; 4] =
        [|n| n % 3 == 0, |n| n % 2 == 0, |n| n % 10 != 3, |n| (100..1_900).contains(&n)];
    for overruns in overruns {
        let mut next = 0;
        let row = |cycle| {
            let (due, took) = (next, if overruns(cycle) { 14 } else { 2 });
            next += if took > 10 { 20 } else { 10 };
            format!("{due},{}", due + took)
        };
        let deadline = deadline(&log("due_ms,done_ms", (0..2_000).map(row)));
        assert_eq!(deadline["skipped"], (0..1_999).filter(|&cycle| overruns(cycle)).count());
    }
}

#[test]
fn the_tick_of_a_coarse_clock_is_no_schedule() {
    let (mut rng, mut due) = (fastrand::Rng::with_seed(1), 0);
    let row = |_| {
        due += rng.u32(1..20);
        format!("{due},{due}.5")
    };
    assert_eq!(deadline(&log("due_ms,done_ms", (0..2_000).map(row)))["misses"], 0);
}
