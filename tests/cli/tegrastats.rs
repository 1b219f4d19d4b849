//! A log beside what tegrastats printed during the same run.

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::support::loops::{log, noise};
use crate::support::terminal::{self, Terminal};
use crate::support::{failure, gpulat, json, text};

/// 2025-06-15 15:00:00 in UTC.
const START: i64 = 1_749_999_600;

/// A minute at 50 Hz. `millis` gives the cycles' time in each second.
fn cycles(millis: impl Fn(i64) -> f64, timed: bool) -> NamedTempFile {
    let row = |n: i64| {
        let time =
            if timed { format!("{}.{:02},", START + n / 50, n % 50 * 2) } else { String::new() };
        format!("{time}{:.3}\n", millis(n / 50) + noise(n) as f64 / 5e4)
    };
    let header = if timed { "start_s,latency_ms\n" } else { "latency_ms\n" };
    log(&(header.to_owned() + &(0..3_000).map(row).collect::<String>()))
}

/// A minute from `time`, such as "15:00". `state` gives each second's GPU clock and temperature.
fn board(time: &str, state: impl Fn(i64) -> (u32, u32)) -> NamedTempFile {
    let line = |second: i64| {
        let (mhz, celsius) = state(second);
        format!(
            "06-15-2025 {time}:{second:02} RAM 2070/7607MB (lfb 37x4MB) CPU [58%@1728,60%@1728] \
             EMC_FREQ 9%@2133 GR3D_FREQ 40%@[{mhz}] tj@{celsius}C VDD_IN 5950mW/5950mW\n"
        )
    };
    log(&(0..60).map(line).collect::<String>())
}

fn analyze(files: &[&NamedTempFile]) -> std::process::Command {
    let mut command = gpulat(&["analyze"]);
    command.args(files.iter().map(|file| file.path())).env("TZ", "UTC");
    command
}

fn findings(report: &Value) -> Vec<String> {
    let words = |one: &Value| format!("{} {}", one["cause"], one["confidence"]).replace('"', "");
    report["segments"][0]["findings"].as_array().unwrap().iter().map(words).collect()
}

fn climbing(second: i64) -> f64 {
    4.0 + second.min(4) as f64 * 0.6
}

#[test]
fn a_clock_that_falls_with_the_latency_confirms_clock_scaling_in_any_time_zone() {
    let run = cycles(climbing, true);
    for time in ["15:00", "20:30"] {
        let readings = board(time, |second| ((4_080.0 / climbing(second)) as u32, 50));
        let report = json(analyze(&[&run]).arg("--tegrastats").arg(readings.path()));
        assert_eq!(findings(&report), ["clock-scaling confirmed"]);
        assert_eq!(report["tegrastats"]["pairing"], "by-time");
        assert_eq!(report["warnings"].to_string().contains("UTC+05:30"), time == "20:30");
        assert_eq!(report, json(&mut analyze(&[&readings, &run])));
        assert!(text(analyze(&[&run, &readings]).arg("--full")).contains("  GPU MHz │█"));
    }
}

#[test]
fn steady_clocks_clear_it_with_or_without_times_but_not_from_another_time() {
    let steady = |time| board(time, |second| (1_007 + second as u32 % 9, 50));
    for (timed, pairing) in [(true, "by-time"), (false, "whole-run")] {
        let report = json(&mut analyze(&[&cycles(climbing, timed), &steady("15:00")]));
        assert_eq!(
            (findings(&report), &report["tegrastats"]["pairing"]),
            (vec![], &pairing.into())
        );
        let cleared = report["segments"][0]["ruled_out"].to_string();
        assert!(
            cleared.contains("memory clock at 2133 MHz") && cleared.contains("50 °C"),
            "{cleared}"
        );
        assert_eq!(report["warnings"].to_string().contains("cannot be aligned"), !timed);
    }
    let report = json(&mut analyze(&[&cycles(climbing, true), &steady("15:07")]));
    assert_eq!(findings(&report), ["clock-scaling likely"]);
    assert!(report["warnings"].to_string().contains("another time"));
}

#[test]
fn readings_with_a_hole_rule_nothing_out() {
    let whole = std::fs::read_to_string(board("15:00", |_| (1_007, 50))).unwrap();
    let lines: Vec<_> = whole.lines().collect();
    let readings = log(&[&lines[..8], &lines[52..]].concat().join("\n"));
    let report = json(&mut analyze(&[&cycles(climbing, true), &readings]));
    assert_eq!(report["tegrastats"]["pairing"], "partly");
    assert!(!report["segments"][0]["ruled_out"].to_string().contains("MHz"));
    assert!(report["warnings"].to_string().contains("cover only"));
}

#[test]
fn a_clock_that_falls_in_the_heat_is_throttling() {
    let readings =
        board("15:00", |second| if second < 40 { (1_020, 60 + second as u32) } else { (510, 99) });
    let slowed = |timed| cycles(|second| if second < 40 { 4.0 } else { 7.0 }, timed);
    assert_eq!(
        findings(&json(&mut analyze(&[&slowed(true), &readings]))),
        ["throttling confirmed"]
    );
    assert_eq!(findings(&json(&mut analyze(&[&slowed(false), &readings]))), ["throttling likely"]);
}

#[test]
fn alone_it_gets_a_summary_and_meets_no_budget() {
    let readings = board("15:00", |second| (306 + 10 * second as u32, 50));
    let report = text(&mut analyze(&[&readings])).replace('\n', " ");
    assert!(report.contains("the GPU clock moves between 306 and 896 MHz"), "{report}");
    assert_eq!(
        json(&mut analyze(&[&readings]))["tegrastats"]["sensors"]["memory_mhz"]["max"],
        2133.0
    );
    failure(analyze(&[&readings]).args(["--budget", "total.max=1s"]), 1);
    let run = cycles(climbing, true);
    let message = failure(analyze(&[&run]).arg("--tegrastats").arg(run.path()), 2);
    assert!(message.contains("not the output of tegrastats"), "{message}");
}

#[test]
fn an_exported_timeline_has_the_readings() {
    let (run, readings) = (cycles(climbing, true), board("15:00", |_| (918, 50)));
    let mut command = gpulat(&["export", "--format", "perfetto", "--tegrastats"]);
    let timeline = text(command.args([readings.path(), run.path()]).env("TZ", "UTC"));
    let records: Value = serde_json::from_str(&timeline).unwrap();
    let counters = records["traceEvents"].as_array().unwrap().iter().filter(|it| it["ph"] == "C");
    assert_eq!(counters.filter(|it| it["args"].to_string().contains("918")).count(), 60);
}

#[test]
fn a_replay_draws_the_readings_under_the_timeline() {
    let (run, readings) = (cycles(climbing, true), board("15:00", |_| (918, 50)));
    let [run_path, readings_path] = [&run, &readings].map(|file| file.path().to_str().unwrap());
    let mut command = terminal::gpulat(&["replay", run_path, "--tegrastats", readings_path]);
    command.env("TZ", "UTC");
    let mut terminal = Terminal::run(command, 120, 40);
    terminal.wait_for("space play");
    terminal.press("2");
    terminal.wait_for("918 MHz");
    terminal.press("q");
    assert_eq!(terminal.finish(), 0);
}
