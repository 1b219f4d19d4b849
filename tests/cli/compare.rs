//! `gpulat compare`.

use std::path::Path;

use serde_json::Value;

use crate::support::generated::Effect::Adds;
use crate::support::generated::{CALL, Pacing, QUEUE, Source, Trace, WAKE};
use crate::support::{failure, fixture, gpulat, json, text};

fn files(a: &Path, b: &Path) -> Value {
    json(gpulat(&["compare"]).args([a, b]))
}

fn recorded(a: &str, b: &str) -> Value {
    let [a, b] = [a, b].map(|name| fixture(&format!("samples/{name}.csv.gz")));
    files(&a, &b)
}

fn verdict(a: Trace, b: Trace) -> Value {
    let [a, b] = [a, b].map(|trace| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, trace.csv()).unwrap();
        file
    });
    files(a.path(), b.path())["verdict"].take()
}

fn quiet(seed: u64, slowness: f64) -> Trace {
    let mut trace = Trace::new(seed, 1e7, 2e3, Pacing::Dithered);
    trace.slowness = slowness;
    trace.random(20, Adds(80.0), CALL)
}

#[test]
fn a_rival_that_went_is_better_and_one_that_came_is_worse() {
    let fixed = recorded("rival-100ms", "rival-100ms-mps");
    assert_eq!(fixed["verdict"], "better");
    assert_eq!(fixed["periods"]["went"][0]["phase"], "queue");
    assert_eq!(recorded("rival-100ms-mps", "rival-100ms")["verdict"], "worse");
}

#[test]
fn two_quiet_recordings_are_the_same() {
    assert_eq!(recorded("quiet-2khz", "rival-100ms-mps")["verdict"], "same");
}

#[test]
fn a_rival_that_never_rests_is_worse_though_nothing_stalls() {
    assert_eq!(recorded("rival-60hz", "rival-saturating")["verdict"], "worse");
}

#[test]
fn noise_between_runs_decides_nothing() {
    let unlucky = quiet(2, 1.25).random(4, Adds(5e3), WAKE);
    assert_eq!(verdict(quiet(1, 1.0), unlucky), "inconclusive");
    let spell =
        (0..100).map(|stall| 4e6 + f64::from(stall) * 3.1e3 + f64::from(stall * stall % 7) * 1e3);
    let one_bad_spell = spell.fold(quiet(3, 1.0), |trace, at| trace.at(at, Adds(400.0), CALL));
    assert_eq!(verdict(quiet(1, 1.0), one_bad_spell), "inconclusive");
}

#[test]
fn a_rare_stall_decides_though_p99_is_unchanged() {
    let rare = Source { phase: CALL, ..Source::new(1e6, Adds(1e3)) };
    assert_eq!(verdict(quiet(1, 1.0).with(rare), quiet(2, 1.1).at(5e6, Adds(2e4), WAKE)), "better");
    assert_eq!(verdict(quiet(1, 1.0), quiet(2, 1.0).random(12, Adds(1e3), QUEUE)), "worse");
}

#[test]
fn a_median_that_doubled_is_worse() {
    assert_eq!(verdict(quiet(1, 1.0), quiet(2, 2.0)), "worse");
}

#[test]
fn a_run_too_short_to_meet_the_stall_is_not_better() {
    let slow = quiet(1, 1.0).with(Source::new(1e6, Adds(1e3)));
    assert_eq!(verdict(slow, Trace::probe(2, 0.9)), "inconclusive");
}

#[test]
fn recordings_show_what_differed_and_that_they_are_simulated() {
    let folder = tempfile::tempdir().unwrap();
    let [a, b] = ["device", "pinned"].map(|memory| {
        let path = folder.path().join(memory);
        let run = ["run", "--demo=quiet", "--duration", "1s", "--memory", memory, "--record"];
        text(gpulat(&run).arg(&path));
        path
    });
    let report = text(gpulat(&["compare"]).args([&a, &b]));
    assert!(report.starts_with("SIMULATED"), "{report}");
    assert!(report.contains("memory: device in A, pinned in B"), "{report}");
    let complaint = failure(gpulat(&["compare", "--segment-b", "7"]).args([&a, &b]), 2);
    assert!(complaint.contains("segment 7"), "{complaint}");
}
