//! `gpulat compare`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::generated::Effect::{Adds, Blocks};
use crate::support::generated::{CALL, Pacing, QUEUE, Source, Trace, WAKE};
use crate::support::{failure, fixture, gpulat, json, text};

fn files(a: &Path, b: &Path) -> Value {
    json(gpulat(&["compare"]).args([a, b]))
}

fn recorded(a: &str, b: &str) -> Value {
    let [a, b] = [a, b].map(|name| fixture(&format!("samples/{name}.csv.gz")));
    files(&a, &b)
}

fn logs(a: &str, b: &str) -> Value {
    let [a, b] = [a, b].map(|log| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, log).unwrap();
        file
    });
    files(a.path(), b.path())
}

fn verdict(a: Trace, b: Trace) -> Value {
    logs(&a.csv(), &b.csv())["verdict"].take()
}

fn columns(log: &str, kept: [usize; 2]) -> String {
    let row = |line: &str| kept.map(|at| line.split(',').nth(at).unwrap()).join(",") + "\n";
    log.lines().map(row).collect()
}

fn simulated(folder: &Path, flags: &str) -> PathBuf {
    let path = folder.join(flags);
    text(gpulat(&["run"]).args(flags.split(' ')).arg("--record").arg(&path));
    path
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
fn a_steady_loop_that_got_a_little_slower_is_not_the_same() {
    let log = |micros: i64, spread: i64| {
        let mut rng = fastrand::Rng::with_seed(1);
        let took = |due: i64| format!("{due},{}\n", due + micros + rng.i64(-spread..=spread));
        let rows: String = (0..2_000).map(|cycle| cycle * 20_000).map(took).collect();
        format!("due_us,done_us\n{rows}")
    };
    let verdict =
        |micros, spread| logs(&log(9_000, spread), &log(micros, spread))["verdict"].take();
    let steady = [9_100, 9_300, 10_600].map(|micros| verdict(micros, 150));
    assert_eq!(steady, ["same", "inconclusive", "worse"]);
    assert_eq!(verdict(10_600, 3_000), "worse", "2,000 cycles tell even an uneven median");
    assert_eq!(verdict(10_000, 0), "same", "whole milliseconds may be rounded");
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
        simulated(folder.path(), &format!("--demo=quiet --duration 1s --memory {memory}"))
    });
    let report = text(gpulat(&["compare"]).args([&a, &b]));
    assert!(report.starts_with("SIMULATED"), "{report}");
    assert!(report.contains("memory: device in A, pinned in B"), "{report}");
    let complaint = failure(gpulat(&["compare", "--segment-b", "7"]).args([&a, &b]), 2);
    assert!(complaint.contains("segment 7"), "{complaint}");
}

#[test]
fn a_run_that_launches_too_rarely_cannot_show_that_a_stall_went_or_came() {
    let folder = tempfile::tempdir().unwrap();
    let run =
        |rate| simulated(folder.path(), &format!("--demo=desktop --duration 10s --rate {rate}"));
    let (often, rarely) = (run("auto"), run("20"));
    for comparison in [files(&often, &rarely), files(&rarely, &often)] {
        assert_eq!(comparison["verdict"], "inconclusive");
        assert!(comparison["reason"].as_str().unwrap().contains("too rarely"), "{comparison}");
        let periods = ["went", "came", "undecided"].map(|list| &comparison["periods"][list]);
        assert_eq!(periods.map(|list| list.as_array().unwrap().len()), [0, 0, 1]);
    }
    assert_eq!(files(&often, &run("200"))["stalls"], "inconclusive");
}

#[test]
fn only_the_instants_that_both_have_are_compared() {
    let log = Trace::probe(1, 2.0).with(Source::new(1e5, Blocks(1e3))).csv();
    for (kept, figure) in [([0, 5], "total.p50"), ([1, 2], "call.p50"), ([2, 5], "span.p50")] {
        let narrow = columns(&log, kept);
        for comparison in [logs(&log, &narrow), logs(&narrow, &log)] {
            assert_eq!(comparison["verdict"], "same");
            assert_eq!(comparison["figures"][0]["figure"], figure);
            assert!(comparison["warnings"][0].as_str().unwrap().contains("the comparison is of"));
        }
    }
    let apart = logs(&columns(&log, [2, 5]), &columns(&log, [0, 4]));
    assert_eq!(apart["verdict"], "inconclusive");
    assert!(apart["figures"][0].is_null());
}

#[test]
fn a_run_whose_launches_never_finish_is_not_the_same() {
    let whole = quiet(1, 1.0).csv();
    let row = |(number, line): (usize, &str)| match number % 100 {
        50 => format!("{},\n", line.rsplit_once(',').unwrap().0),
        _ => format!("{line}\n"),
    };
    let comparison = logs(&whole, &whole.lines().enumerate().map(row).collect::<String>());
    assert_eq!(comparison["verdict"], "inconclusive");
    assert!(comparison["reason"].as_str().unwrap().contains("never finished"));
    let doubt = comparison["doubts"][0].as_str().unwrap();
    assert!(doubt.starts_with("B: ") && doubt.ends_with("never finished"), "{doubt}");
}

#[test]
fn every_device_counts() {
    let folder = tempfile::tempdir().unwrap();
    let run = |flags| simulated(folder.path(), &format!("--demo=late-gpu --duration 2s {flags}"));
    let (all, three) = (run("--rate 500 --device 0,1,2,3"), run("--rate 500 --device 0,1,3"));
    assert_eq!(files(&all, &all)["verdict"], "same");
    for comparison in [files(&all, &three), files(&three, &all)] {
        assert_eq!(comparison["verdict"], "inconclusive");
        assert!(comparison["reason"].as_str().unwrap().starts_with("GPU 2 was measured only in"));
    }
    let last = files(&all, &three)["devices"][3].take();
    assert_eq!([&last["segment_a"], &last["segment_b"]], [3, 2]);
}

#[test]
fn a_device_that_is_not_the_first_decides() {
    let export = |slowness: [f64; 2]| {
        let mut log =
            "segment,thread,slot,due_ns,submit_ns,return_ns,start_ns,end_ns,done_ns\n".to_owned();
        for (segment, slowness) in slowness.into_iter().enumerate() {
            let rows = quiet(1, slowness).csv();
            log.extend(rows.lines().skip(1).map(|row| format!("{segment},0,0,{row}\n")));
        }
        log
    };
    let comparison = logs(&export([1.0, 1.0]), &export([1.0, 2.0]));
    assert_eq!(comparison["verdict"], "worse");
    assert_eq!(comparison["b"]["segment"], 1);
    assert_eq!(logs(&export([2.0, 1.0]), &export([1.0, 2.0]))["verdict"], "inconclusive");
}

#[test]
fn a_late_launch_that_went_shows_beside_a_long_and_uneven_kernel() {
    let log = |late: u32| {
        let mut rng = fastrand::Rng::with_seed(late.into());
        let row = |cycle: u32| {
            let due = cycle * 10_000;
            let start = due + 10 + if cycle % 20 == 7 { late } else { 0 };
            let end = start + rng.u32(4_000..6_000);
            format!("{due},{},{},{start},{end},{}\n", due + 1, due + 5, end + 3)
        };
        let rows: String = (0..900).map(row).collect();
        format!("due_us,submit_us,return_us,start_us,end_us,done_us\n{rows}")
    };
    let comparison = logs(&log(800), &log(0));
    assert_eq!([&comparison["verdict"], &comparison["stalls"]], ["better", "better"]);
}
