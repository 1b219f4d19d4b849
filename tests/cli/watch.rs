//! What `watch` sees of C programs on the fake driver.

use std::process::Stdio;

use itertools::Itertools;
use rustix::process::Signal;
use serde_json::Value;

use crate::support::watched::{Watched, labels};
use crate::support::{fake, gpulat, json, text};

fn median(segment: &Value, metric: &str) -> i64 {
    let median = segment["metrics"][metric]["p50_ns"].as_i64();
    median.unwrap_or_else(|| panic!("no {metric} in {segment}"))
}

fn counts(report: &Value) -> Vec<(u64, u64)> {
    let count = |program: &Value, name: &str| program[name].as_u64().unwrap();
    let programs = report["programs"].as_array().unwrap().iter();
    programs.map(|program| (count(program, "launches"), count(program, "graph_launches"))).collect()
}

/// The machine's load decides how many cycles look like warm-up, or like `one_off` bursts outside
/// the loop. But the report must account for every cycle.
fn assert_samples(segment: &Value, cycles: u64, one_off: u64) {
    let samples = segment["samples"].as_u64().unwrap();
    let in_the_loop = samples + warm_up(segment);
    assert!(in_the_loop <= cycles && in_the_loop + one_off >= cycles, "{one_off} {segment}");
    assert!(samples > cycles / 2, "{segment}");
}

fn one_off_bursts(report: &Value) -> u64 {
    report["programs"][0]["one_off_bursts"].as_u64().unwrap()
}

fn warm_up(segment: &Value) -> u64 {
    segment["warm_up"]["cycles"].as_u64().unwrap_or(0)
}

/// The loop's own timing of its cycles. Load stretches these as it does gpulat's figures, so they
/// can bound those on any machine. Each is a 90th percentile, in nanoseconds.
#[derive(Debug)]
struct Account {
    /// The time in a cycle's launch calls.
    launching: i64,
    /// From when a cycle was due until its last call returned.
    busy: i64,
}

impl Account {
    fn with_report(flags: &str, options: &str, settings: &[(&str, &str)]) -> (Self, Value) {
        let mut watched = Watched::new(flags, &format!("account=1 {options}"));
        let output = text(watched.command.envs(settings.iter().copied()));
        assert!(watched.folders().is_empty());
        let p90 = |column: usize| {
            let micros = |line: &str| line.split(' ').nth(column)?.parse::<i64>().ok();
            let sorted = output.lines().filter_map(micros).sorted().collect_vec();
            1_000 * sorted[sorted.len() * 9 / 10]
        };
        (Self { launching: p90(0), busy: p90(1) }, watched.written())
    }

    /// The fake GPU takes exactly `work`. The marks are put during the launch calls, so only the
    /// time in those, and rounding, may separate gpulat's figure from it.
    fn assert_gpu_time(&self, segment: &Value, work: i64) {
        let error = (median(segment, "exec") - work).abs();
        assert!(error <= self.launching + work / 100, "{self:?} {segment}");
    }
}

#[test]
fn every_way_to_wait_ends_a_cycle_with_the_gpus_time_in_it() {
    let ways = [
        "stream",
        "context",
        "event",
        "poll",
        "download",
        "join",
        "thread",
        "previous",
        "",
        "host function",
    ];
    for (number, way) in ways.iter().enumerate().filter(|(_, way)| !way.is_empty()) {
        let options = format!("wait={number} launches=1 work=3000");
        let (account, report) = Account::with_report("", &options, &[]);
        assert_eq!(labels(&report).len(), 1, "{way}");
        assert_eq!(counts(&report), [(100, 0)], "{way}");
        let segment = &report["segments"][0];
        assert_eq!(
            (&segment["subject"], &segment["program"]["name"]),
            (&"program".into(), &"loop".into())
        );
        assert_eq!(segment["device"]["name"], "Fake GPU");
        assert_samples(segment, 100, one_off_bursts(&report));
        account.assert_gpu_time(segment, 3_000_000);
        assert!(median(segment, "total") >= 3_000_000, "{way}");
    }
}

#[test]
fn a_program_that_never_waits_gets_its_call_times_and_is_told_what_is_missing() {
    // The second loop runs so long that being preempted cannot make it look like a warm-up.
    for options in ["wait=8 period=10000", "wait=8 work=0 cycles=90000"] {
        let report = Watched::new("", options).report();
        let segment = &report["segments"][0];
        assert!(segment["usual_cycle"]["waiting_ns"].is_null(), "{report}");
        assert!(median(segment, "call") > 0 && segment["metrics"]["notify"].is_null());
        assert!(segment["notes"].to_string().contains("No driver call waits"));
    }
}

#[test]
fn the_sleep_after_a_last_launch_is_no_part_of_the_cycle_and_computing_is() {
    let (account, report) =
        Account::with_report("", "trailing=1 think=1500 period=40000 cycles=60", &[]);
    let [segment] = &report["segments"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(segment["usual_cycle"]["launches"], 4);
    assert!(median(segment, "call") >= 1_500_000, "{segment}");
    // The sleep would add most of the period. The 1% of it allows for rounding and the last kernel.
    assert!(median(segment, "total") <= account.busy + 400_000, "{account:?} {segment}");
}

#[test]
fn a_wait_that_hangs_is_reported_in_any_thread() {
    for wait in [0, 6] {
        let watched = Watched::new("--stop-on 2s", &format!("wait={wait} period=5000"));
        let mut watched = watched.with("FAKE_FAIL", "cuStreamSynchronize:-1:90");
        let mut child = watched.command.stdout(Stdio::null()).spawn().unwrap();
        fake::until("the report", || watched.parent().join("report.json").exists().then_some(()));
        fake::send(child.id(), Signal::TERM);
        assert_eq!(child.wait().unwrap().code(), Some(128 + 15));
        assert_eq!(watched.written()["segments"][0]["blocked"]["phase"], "queue");
    }
}

#[test]
fn a_rival_shows_in_the_queue_on_a_clock_that_drifts() {
    let folder = tempfile::tempdir().unwrap();
    let recording = folder.path().join("rival.gpulat");
    let flags = format!("--record {}", recording.display());
    let settings = [("FAKE_RIVAL", "10000:9000"), ("FAKE_RATE", "1.00003")];
    // The clocks can be calibrated only while the rival rests and the loop has a core. A run in
    // which the two seldom coincide rightly has no GPU times.
    let (account, report) = fake::until("a run with the GPU's times", || {
        let run =
            Account::with_report(&flags, "launches=1 work=100 random=3000 cycles=400", &settings);
        let csv = text(gpulat(&["export", "--format", "csv"]).arg(&recording));
        std::fs::remove_file(&recording).unwrap();
        let mut rows =
            csv.lines().filter(|line| !line.starts_with('#')).map(|line| line.split(','));
        let start = rows.next().unwrap().position(|name| name == "start_ns").unwrap();
        let timed = rows.filter(|row| row.clone().nth(start) != Some("")).count();
        (timed >= 50).then_some(run)
    });
    let segment = &report["segments"][0];
    // Wherever load moves the launches, most of them meet the rival with over 1 ms to go.
    assert!(median(segment, "queue") > 1_000_000, "{segment}");
    account.assert_gpu_time(segment, 100_000);
    // gpulat gives no GPU times with a wider bound than this, however loaded the machine is.
    assert!(segment["clock"]["error_bound_ns"].as_i64().unwrap() <= 50_000);
}

#[test]
fn the_runtimes_resolver_is_followed_and_an_unknown_signature_is_left_alone() {
    for options in ["runtime=12000", "runtime=13000 flags=2 stream=0", "runtime=14000 threads=3"] {
        let report = Watched::new("", options).with("FAKE_VERSION", "14000").report();
        let loops = if options.contains("threads") { 3 } else { 1 };
        assert_eq!(counts(&report), [(300 * loops as u64, 0)], "{options}");
        assert_eq!(labels(&report).len(), loops, "{options}");
        for segment in report["segments"].as_array().unwrap() {
            assert_samples(segment, 100, one_off_bursts(&report));
            assert!(median(segment, "exec") > 0);
        }
    }
}

#[test]
fn each_process_has_its_own_loop_and_a_frame_may_span_two_devices() {
    let report = Watched::new("", "devices=2 fork=1 exec=1").with("FAKE_DEVICES", "2").report();
    assert_eq!(counts(&report), [(600, 0), (600, 0), (150, 0)]);
    let programs = &report["programs"];
    assert!(programs[0]["pid"] == programs[2]["pid"] && programs[0]["pid"] != programs[1]["pid"]);
    let segments = report["segments"].as_array().unwrap();
    let launches = segments.iter().map(|it| it["usual_cycle"]["launches"].as_u64().unwrap());
    assert_eq!(launches.sorted().collect_vec(), [3, 6, 6]);
}

#[test]
fn launches_are_counted_however_many_threads_come_and_go() {
    let report = Watched::new("", "threads=300 rounds=2 cycles=3 work=300000").report();
    assert_eq!(counts(&report), [(300 * 2 * 3 * 3, 0)]);
}

#[test]
fn a_fast_loop_keeps_every_cycle_or_counts_it_as_dropped() {
    let report = Watched::new("", "launches=1 work=0 cycles=60000").report();
    let segment = &report["segments"][0];
    let seen = segment["samples"].as_u64().unwrap() + segment["dropped"].as_u64().unwrap();
    assert_eq!(seen + warm_up(segment), 60_000, "{segment}");
    assert_eq!(counts(&report), [(60_000, 0)]);
}

#[test]
fn an_nvtx_range_is_the_cycle_and_a_wrong_name_gets_the_right_ones() {
    let report = Watched::new("--cycle frame", "work=3000 shapes=20 trailing=1").report();
    assert_eq!(
        (labels(&report), counts(&report)),
        (vec!["frame, flat out".to_owned()], vec![(400, 0)])
    );
    assert_samples(&report["segments"][0], 100, 0);
    assert!(median(&report["segments"][0], "total") >= 3_000_000);

    let report = Watched::new("--cycle fram", "").report();
    assert!(report["warnings"].to_string().contains("such as `frame`, `layers`"), "{report}");
}

#[test]
fn a_pause_is_a_stall_and_both_the_recording_and_its_calls_give_the_same_report() {
    fake::until("a run in which the loop keeps its schedule", || {
        let folder = tempfile::tempdir().unwrap();
        let recording = folder.path().join("loop.gpulat");
        let flags = format!("--period 20ms --record-calls --record {}", recording.display());
        let options = "period=20000 pause_every=40 pause=200000 allocate=1";
        let (account, live) = Account::with_report(&flags, options, &[("FAKE_ALLOCATION", "5000")]);
        assert_eq!(json(gpulat(&["analyze"]).arg(&recording)), live);
        assert_eq!(json(gpulat(&["analyze", "--from-calls"]).arg(&recording)), live);

        // Load may add longer stalls than the pause. It may also leave no schedule to be late for,
        // but only a run that was late by the loop's own account is repeated for that.
        let worst = live["segments"][0]["stalls"]["worst"].as_array().unwrap();
        let has_the_pause = worst.iter().any(|stall| {
            stall["phase"] == "wake" && stall["excess_ns"].as_i64().unwrap() > 150_000_000
        });
        assert!(has_the_pause || account.busy > 5_000_000, "{account:?} {worst:?}");
        has_the_pause.then_some(())
    });
}
