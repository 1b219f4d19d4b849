//! `--record`, and reading a recording back.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::{failure, fixture, gpulat, json, text};

fn record(path: &Path, duration: &str) -> Command {
    let mut command = gpulat(&["run", "--demo", "--duration", duration, "--record"]);
    command.arg(path);
    command
}

fn analyze(path: &Path) -> Value {
    json(gpulat(&["analyze"]).arg(path))
}

fn samples(report: &Value) -> u64 {
    report["segments"][0]["samples"].as_u64().unwrap()
}

#[test]
fn analyzing_a_recording_gives_the_live_report() {
    let folder = tempfile::tempdir().unwrap();
    let knobs: [&[&str]; 2] = [&[], &["--streams", "3", "--threads", "2", "--rate", "500"]];
    for (index, knobs) in knobs.into_iter().enumerate() {
        let path = folder.path().join(index.to_string());
        let live = json(record(&path, "3s").args(knobs));
        assert!(samples(&live) > 3_000);
        assert_eq!(analyze(&path), live);
        let piped = json(gpulat(&["analyze", "-"]).stdin(std::fs::File::open(&path).unwrap()));
        assert_eq!(piped, live);
    }
}

/// Made on an H100 beside `disturb` at 100 ms and at 37 ms. The file must never be replaced. The
/// count and the sum come from another decoder, written from `docs/recording.md`.
#[test]
fn a_version_1_recording_opens_for_ever() {
    let path = fixture("recordings/v1-h100-two-periods.gpulat");
    let table = text(gpulat(&["export", "--format", "csv"]).arg(&path));
    let instants = table.lines().skip(1).flat_map(|row| row.split(',').take(6));
    assert_eq!(instants.map(|cell| cell.parse::<u64>().unwrap()).sum::<u64>(), 229_935_330_411_000);

    let report = analyze(&path);
    assert_eq!((samples(&report), report["warnings"].to_string()), (11_238, "[]".to_owned()));
    assert!(path.metadata().unwrap().len() < 12 * 11_238);
    assert_eq!(report["source"]["kind"], "gpu");
    assert_eq!(report["machine"]["driver"], "580.178.04");
    let segment = &report["segments"][0];
    assert_eq!(segment["device"]["name"], "NVIDIA H100 80GB HBM3");
    assert_eq!(segment["knobs"]["size"], "4x2");
    let periods = segment["periods"].as_array().unwrap().iter();
    let millis: Vec<_> =
        periods.map(|it| (it["period_ns"].as_f64().unwrap() / 1e6).round()).collect();
    assert!(millis.contains(&100.0) && millis.contains(&37.0), "{millis:?}");
}

#[test]
fn a_killed_run_leaves_a_file_that_opens() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("killed");
    let mut run = record(&path, "100h").stderr(Stdio::null()).spawn().unwrap();
    let began = Instant::now();
    // More than one block's worth, in case the kill tears the last.
    while path.metadata().map_or(0, |file| file.len()) < 150_000 && began.elapsed().as_secs() < 60 {
        std::thread::sleep(Duration::from_millis(10));
    }
    run.kill().unwrap();
    run.wait().unwrap();
    let report = analyze(&path);
    assert!(samples(&report) > 1_000);
    assert!(report["warnings"].to_string().contains("cut short"), "{}", report["warnings"]);
}

#[test]
fn damage_is_a_warning_and_makes_no_stall() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("damaged");
    // A size limit makes the blocks small, so that there are many.
    let whole = json(record(&path, "4s").args(["--max-size", "150kB", "--rate", "1000"]));
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[100] ^= 1;
    std::fs::write(&path, bytes).unwrap();
    let report = analyze(&path);
    assert!(report["warnings"].to_string().contains("is damaged"));
    assert!((samples(&whole) - 1_500..samples(&whole)).contains(&samples(&report)));
    assert_eq!((&report["source"], &report["machine"]), (&whole["source"], &whole["machine"]));
    let [before, after] = [&whole, &report].map(|report| &report["segments"][0]);
    assert_eq!(after["knobs"], before["knobs"]);
    assert!(after["stalls"]["count"].as_u64() < before["stalls"]["count"].as_u64());
}

#[test]
fn an_existing_file_needs_force() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "precious").unwrap();
    assert!(failure(&mut record(file.path(), "100ms"), 2).contains("--force"));
    assert_eq!(std::fs::read(&file).unwrap(), b"precious");
    let live = json(record(file.path(), "100ms").arg("--force"));
    assert_eq!(analyze(file.path()), live);
}

#[test]
fn a_full_disk_still_gives_the_report_and_exits_4() {
    let output = record(Path::new("/dev/full"), "200ms").arg("--json").output().unwrap();
    assert_eq!(output.status.code(), Some(4));
    assert!(crate::support::stderr(&output).contains("the recording stopped"));
    let report = serde_json::from_slice(&output.stdout).unwrap();
    assert!(samples(&report) > 0 && report["warnings"].to_string().contains("recording stopped"));
}

#[test]
fn a_missing_folder_fails_before_measuring() {
    let folder = tempfile::tempdir().unwrap();
    let message = failure(&mut record(&folder.path().join("no/such"), "100h"), 4);
    assert!(message.contains("its folder does not exist"), "{message}");
}

#[test]
fn the_size_limit_ends_the_file_but_not_the_run() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("small");
    let live = json(record(&path, "5s").args(["--max-size", "30kB"]));
    assert!((20_000..=30_000).contains(&path.metadata().unwrap().len()));
    assert!(samples(&analyze(&path)) < samples(&live));
    assert!(live["warnings"][0].as_str().unwrap().contains("reached --max-size"), "{live}");
    assert!(text(gpulat(&["analyze"]).arg(&path)).contains("--max-size"));
}

#[test]
fn a_stretch_of_time_can_be_picked_but_not_a_kernel() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run");
    json(record(&path, "3s").args(["--rate", "500"]));
    let with = |flags: &[&str]| {
        let mut command = gpulat(&["analyze"]);
        command.arg(&path).args(flags);
        command
    };
    let part = json(&mut with(&["--from", "1.5s", "--to", "2.5s", "--device", "0"]));
    let segment = &part["segments"][0];
    assert_eq!(segment["start_ns"], 1_500_000_000);
    assert!((1_000_000_000..1_005_000_000).contains(&segment["duration_ns"].as_u64().unwrap()));
    assert!((450..550).contains(&samples(&part)));
    assert!(failure(&mut with(&["--kernel", "gemm"]), 2).contains("only to profiler traces"));
    assert!(failure(&mut with(&["--device", "3"]), 2).contains("no launches on GPU 3"));
    assert!(failure(&mut with(&["--from", "1h"]), 2).contains("leave no launches"));
}
