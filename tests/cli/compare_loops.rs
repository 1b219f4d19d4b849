//! `gpulat compare` on loops: their own noise, their whole distribution, and their deadline.

use std::process::Command;

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::support::loops::{log, looped, noise};
use crate::support::{failure, gpulat, json, text};

/// At 50 Hz, with a standard deviation of `spread` microseconds.
fn paced(seed: i64, spread: i64, micros: impl Fn(i64) -> i64) -> NamedTempFile {
    looped(|n| (n * 20_000, micros(n) + noise(n + seed * 10_000) * spread / 1_000))
}

fn compare(a: &NamedTempFile, b: &NamedTempFile, flags: &[&str]) -> Command {
    let mut command = gpulat(&["compare"]);
    command.args([a.path(), b.path()]).args(flags);
    command
}

fn verdict(a: &NamedTempFile, b: &NamedTempFile) -> Value {
    json(&mut compare(a, b, &[]))["verdict"].take()
}

#[test]
fn the_noise_is_that_of_the_runs_and_their_scale() {
    let steady = |seed, micros| paced(seed, 15, move |_| micros);
    let verdicts =
        [3_912, 4_010, 4_100].map(|micros| verdict(&steady(1, 3_900), &steady(2, micros)));
    assert_eq!(verdicts, ["same", "inconclusive", "worse"]);
    let uneven = |seed, micros| paced(seed, 1_500, move |_| micros);
    for seed in 2..6 {
        assert_eq!(verdict(&uneven(1, 9_000), &uneven(seed, 9_000)), "same", "{seed}");
    }
    assert_eq!(verdict(&uneven(1, 9_000), &uneven(2, 10_500)), "worse");
}

#[test]
fn a_slower_part_decides_though_the_median_is_unchanged() {
    let steady = paced(1, 30, |_| 5_000);
    let slow: [fn(i64) -> bool; 2] = [|n| n % 1_000 < 300, |n| noise(-n) > 200];
    for is_slow in slow {
        let partly = paced(2, 30, |n| if is_slow(n) { 7_500 } else { 5_000 });
        assert_eq!([verdict(&steady, &partly), verdict(&partly, &steady)], ["worse", "better"]);
    }
}

#[test]
fn logs_without_times_can_be_the_same() {
    let durations = |seed: i64| {
        let rows: String =
            (0..2_000).map(|n| format!("{}\n", 3_900 + noise(n + seed) / 80)).collect();
        log(&format!("latency_us\n{rows}"))
    };
    assert_eq!(verdict(&durations(0), &durations(5_000)), "same");
}

#[test]
fn misses_of_a_deadline_decide() {
    let fast_but_late = paced(1, 20, |n| if noise(-n) > 1_600 { 5_200 } else { 3_000 });
    let slow_but_timely = paced(2, 20, |_| 4_800);
    assert_ne!(verdict(&fast_but_late, &slow_but_timely), "better");
    let comparison = json(&mut compare(&fast_but_late, &slow_but_timely, &["--deadline", "5ms"]));
    assert_eq!([&comparison["verdict"], &comparison["misses"]], ["better", "better"]);
    assert_eq!(comparison["b"]["deadline"]["misses"], 0);
    assert!(
        comparison["reason"].as_str().unwrap().contains("though total p50 rose"),
        "{comparison}"
    );

    let once = paced(3, 20, |n| if n == 700 { 5_300 } else { 4_800 });
    let comparison = json(&mut compare(&slow_but_timely, &once, &["--deadline", "5ms"]));
    assert_eq!(comparison["verdict"], "inconclusive");
}

#[test]
fn quiet_probes_are_neither_better_nor_worse_whatever_the_deadline() {
    let folder = tempfile::tempdir().unwrap();
    let runs = ["1", "2", "3"].map(|seed| {
        let path = folder.path().join(seed);
        text(
            gpulat(&["run", "--demo=quiet", "--duration", "2s", "--seed", seed, "--record"])
                .arg(&path),
        );
        path
    });
    for (a, b, deadline) in [(0, 1, "17us"), (1, 2, "20us"), (2, 0, "1ms")] {
        let flags = ["compare", "--deadline", deadline];
        let verdict = json(gpulat(&flags).args([&runs[a], &runs[b]]))["verdict"].take();
        assert!(verdict == "same" || verdict == "inconclusive", "{deadline}: {verdict}");
    }
}

#[test]
fn fail_on_sets_the_exit_status() {
    let [fast, unclear, slow] = [4_000, 4_120, 5_000].map(|micros| paced(1, 15, |_| micros));
    let complaint = failure(&mut compare(&fast, &slow, &["--fail-on", "worse"]), 1);
    assert!(complaint.contains("`worse`: total p50 rose"), "{complaint}");
    assert!(text(&mut compare(&slow, &fast, &["--fail-on", "worse"])).starts_with("B is better"));
    text(&mut compare(&fast, &unclear, &["--fail-on", "worse"]));
    failure(&mut compare(&fast, &unclear, &["--fail-on", "inconclusive"]), 1);
}

#[test]
fn one_freeze_is_worse_by_a_deadline_and_never_the_same() {
    let quiet = paced(1, 20, |_| 5_000);
    let frozen = paced(2, 20, |n| if (1_000..1_028).contains(&n) { 15_000 } else { 5_000 });
    assert_ne!(verdict(&quiet, &frozen), "same");
    assert_eq!(json(&mut compare(&quiet, &frozen, &["--deadline", "10ms"]))["verdict"], "worse");
}
