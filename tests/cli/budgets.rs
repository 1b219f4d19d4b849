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
    assert!(complaint("total.max=1s").contains("not measured"));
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
