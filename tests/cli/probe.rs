//! The real CUDA code path, on the fake driver.

use serde_json::Value;

use crate::support::{failure, fake, json, stderr, text};

/// Enough for a minimum and a clock fit to mean something.
const ENOUGH_SAMPLES: u64 = 20;

/// The segments of a run that sleeps between launches, to spare the other tests' cores. It is
/// repeated for longer until every segment has enough samples, however busy the machine is.
fn run(flags: &str, settings: &[&str]) -> Vec<Value> {
    let measure = |millis: u64| {
        let line = format!("run --pacing sleep --rate 500 --duration {millis}ms {flags}");
        let report = json(&mut fake::gpulat(&line, settings));
        assert_eq!(report["source"]["kind"], "gpu");
        report["segments"].as_array().unwrap().clone()
    };
    let has_enough = |segment: &Value| segment["samples"].as_u64() >= Some(ENOUGH_SAMPLES);
    let mut runs = [200, 1_000, 5_000, 30_000].into_iter().map(measure);
    runs.find(|segments| segments.iter().all(has_enough)).expect("too few launches in 30 s")
}

fn assert_measured(segment: &Value) {
    assert_eq!(segment["verified"], true);
    assert!(segment["samples"].as_u64().unwrap() > 0, "{segment}");
    assert_eq!(segment["metrics"].as_object().unwrap().len(), 7, "{segment}");
}

fn figure(segment: &Value, metric: &str, figure: &str) -> i64 {
    segment["metrics"][metric][format!("{figure}_ns")].as_i64().unwrap()
}

#[test]
fn sizes_on_both_sides_of_the_small_kernels_limits_are_verified() {
    for size in ["1x1", "32x4", "33x4", "32x5"] {
        assert_eq!(run(&format!("--size {size}"), &[])[0]["verified"], true, "{size}");
    }
}

#[test]
fn every_memory_mode_is_verified_with_every_wait() {
    for memory in ["device", "pinned", "pageable", "mapped", "managed"] {
        for wait in ["poll", "sync", "block"] {
            let segment = &run(&format!("--memory {memory} --wait {wait} --size 37x1030"), &[])[0];
            assert_measured(segment);
            assert_eq!(segment["knobs"]["memory"], memory);
            assert_eq!(segment["knobs"]["wait"], wait);
        }
    }
}

#[test]
fn kernels_graphs_streams_and_threads_combine() {
    for flags in [
        "--kernel cublas",
        "--kernel cublas --graph 5 --memory pinned --streams 2",
        "--graph 1",
        "--graph 701",
        "--streams 64 --memory mapped",
        "--threads 3 --streams 2 --load alloc",
    ] {
        assert_measured(&run(flags, &[])[0]);
    }
}

#[test]
fn a_round_has_a_sample_for_each_stream() {
    assert_eq!(run("--streams 7", &[])[0]["samples"].as_u64().unwrap() % 7, 0);
}

#[test]
fn flat_out_each_launch_is_sent_once_and_begins_where_the_last_ended() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("max.gpulat");
    json(fake::gpulat("run --rate max --duration 250ms --record", &[]).arg(&file));
    let csv = text(crate::support::gpulat(&["export", "--format", "csv"]).arg(&file));
    let instants =
        |row: &str| -> Vec<i64> { row.split(',').filter_map(|cell| cell.parse().ok()).collect() };
    let rows: Vec<_> = csv.lines().map(instants).filter(|row| row.len() >= 6).collect();
    let (due, done) = (0, 5);
    assert!(rows.windows(2).all(|pair| pair[1][due] >= pair[0][done]));
    assert!(rows.windows(2).any(|pair| pair[1][due] == pair[0][done]));
}

#[test]
fn managed_memory_survives_a_board_without_concurrent_access() {
    for flags in ["--streams 5", "--streams 3 --load streams", "--threads 2 --wait block --graph 3"]
    {
        assert_measured(&run(&format!("--memory managed {flags}"), &["JETSON=1"])[0]);
    }
}

#[test]
fn a_wrong_result_is_not_timed() {
    for memory in ["device", "pinned", "mapped"] {
        let message =
            failure(&mut fake::gpulat(&format!("run --memory {memory}"), &["WRONG=1"]), 3);
        assert!(message.contains("row 3 is NaN"), "{message}");
    }
}

#[test]
fn the_measuring_process_gets_the_connections() {
    assert!(run("", &[])[0]["knobs"]["connections"].is_null());
    assert_eq!(run("--connections 32", &[])[0]["knobs"]["connections"], 32);
    // The fake fails on exactly this value, which shows that the driver saw it.
    failure(&mut fake::gpulat("run --connections 4", &["CONNECTIONS_FAIL=4"]), 3);
    let mut inheriting = fake::gpulat("run --duration 50ms", &[]);
    let report = json(inheriting.env("CUDA_DEVICE_MAX_CONNECTIONS", "2"));
    assert_eq!(report["segments"][0]["knobs"]["connections"], 2);
}

#[test]
fn a_slow_coarse_timer_that_tears_is_mapped() {
    let segment = &run("", &["RATE=0.6144", "TICK=1000", "TEAR_EVERY=2"])[0];
    assert_measured(segment);
    let tick = segment["clock"]["tick_ns"].as_i64().unwrap();
    assert!((1_500..1_750).contains(&tick), "{tick}");
    assert!(figure(segment, "exec", "max") < 4_000_000_000);
    assert!(figure(segment, "launch", "max") <= figure(segment, "total", "max"));
}

#[test]
fn a_jump_of_the_timer_is_told_and_is_no_latency() {
    let report = json(&mut fake::gpulat("run --pacing sleep --duration 2s", &["JUMP_AT=70"]));
    assert!(
        report["warnings"][0].as_str().unwrap().contains("jumped by"),
        "{}",
        report["warnings"]
    );
    let segment = &report["segments"][0];
    assert!(figure(segment, "launch", "max") <= figure(segment, "total", "max"));
}

#[test]
fn several_gpus_are_probed_together_each_with_its_clock() {
    let segments = run("--device all", &["DEVICES=3", "LATE_DEVICE=1"]);
    assert_eq!(segments.len(), 3);
    for (index, segment) in segments.iter().enumerate() {
        assert_measured(segment);
        assert_eq!(segment["device"]["index"], index);
        assert!(segment["clock"]["error_bound_ns"].is_i64());
        assert_eq!(figure(segment, "launch", "min") > 2_000_000, index == 1);
    }
}

#[test]
fn auto_backs_off_from_a_rival_that_never_rests() {
    let line = "run --pacing sleep --duration 1500ms";
    let segment = &json(&mut fake::gpulat(line, &["LATE_DEVICE=0"]))["segments"][0];
    // Unrestrained, a launch that takes 3 ms would run about 500 times.
    assert!(segment["samples"].as_u64().unwrap() < 150, "{}", segment["samples"]);
}

#[test]
fn each_reason_for_no_gpu_has_its_own_next_step() {
    for (setting, step) in [
        ("FAIL=cuInit:34", "stubs folder"),
        ("FAIL=cuInit:100", "CUDA_VISIBLE_DEVICES"),
        ("DEVICES=0", "CUDA_VISIBLE_DEVICES"),
        ("FAIL=cuDevicePrimaryCtxRetain:2", "out of memory"),
        ("FAIL=cuDevicePrimaryCtxRetain:46", "exclusive mode"),
        ("FAIL=cuModuleLoadData:221", "libnvidia-ptxjitcompiler"),
        ("FAIL=cuMemHostAlloc:2", "out of memory"),
        ("FAIL=cuStreamCreate:31337", "returned 31337"),
    ] {
        for command in ["run --json", "disturb"] {
            if command == "disturb" && setting.contains("HostAlloc") {
                continue;
            }
            let message = failure(&mut fake::gpulat(command, &[setting]), 3);
            assert!(message.contains(step), "{setting}: {message}");
        }
    }
}

#[test]
fn without_a_driver_the_demo_is_suggested() {
    let output = crate::support::gpulat(&["run", "--duration", "1ms"]).output().unwrap();
    if output.status.success() {
        return eprintln!("skipped: this machine has a GPU");
    }
    assert_eq!(output.status.code(), Some(3));
    assert!(output.stdout.is_empty() && stderr(&output).contains("--demo"), "{}", stderr(&output));
}

#[test]
fn knobs_that_cannot_be_applied_exit_2_and_say_why() {
    for (flags, reason) in [
        ("--device 4", "from 0 to 0"),
        ("--size 2000000x2000000", "smaller --size"),
        ("--cpu 60000", "core 60000"),
        ("--kernel cublas", "CUDA toolkit"),
        ("--streams 65", "from 1 to 64"),
        ("--memory fast", "device, pinned, pageable, mapped, managed"),
        ("--duration 10", "a number and a unit"),
    ] {
        let mut command = fake::gpulat(&format!("run {flags}"), &[]);
        let message = failure(command.env("GPULAT_CUBLAS", "/nonexistent"), 2);
        assert!(message.contains(reason), "{flags}: {message}");
    }
}

#[test]
fn disturb_keeps_to_its_cycles() {
    let output = fake::gpulat("disturb --period 100ms --duration 450ms", &[]).output().unwrap();
    let said = stderr(&output);
    let kernels: u32 =
        said.split("done after ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!(output.status.success() && (1..=5).contains(&kernels), "{said}");
}
