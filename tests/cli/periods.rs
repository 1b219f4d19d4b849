//! Stalls and periods, on real recordings and on a few traces of each generated family.

use serde_json::Value;

use crate::support::generated::Effect::{Adds, Blocks, Switches};
use crate::support::generated::{Pacing, QUEUE, Source, Trace, periods};
use crate::support::loops::{log, looped, noise, segment};
use crate::support::period_cases::CASES;
use crate::support::{fixture, gpulat, json, text};

fn recorded(name: &str) -> Value {
    let file = fixture(&format!("samples/{name}.csv.gz"));
    json(gpulat(&["analyze"]).arg(file))["segments"][0].take()
}

#[test]
fn real_recordings_give_their_period_and_phase() {
    let known = [
        ("rival-100ms", 100_000.0, "queue"),
        ("rival-60hz", 16_667.0, "queue"),
        ("alloc-thread", 40_760.0, "call"),
        ("host-frozen-100ms", 100_000.0, "wake"),
    ];
    for (name, expected, phase) in known {
        let segment = recorded(name);
        let [found] = periods(&segment)[..] else { panic!("{name}: {}", segment["periods"]) };
        assert!((found / expected - 1.0).abs() < 0.001, "{name}: {found}");
        assert_eq!(segment["periods"][0]["phase"], phase, "{name}");
        assert_eq!(segment["periods"][0]["every_launches"], Value::Null, "{name}");
    }
}

#[test]
fn real_recordings_without_a_period_give_none() {
    for name in ["quiet-2khz", "rival-100ms-mps", "rival-saturating"] {
        assert_eq!(periods(&recorded(name)), [0.0; 0], "{name}");
    }
}

#[test]
fn every_family_of_generated_traces_comes_out_right() {
    for case in CASES {
        assert_eq!(case.judge(1), Ok(()), "{}, whose target is {}", case.name, case.target);
    }
}

#[test]
fn a_rival_too_fast_to_follow_is_not_given_a_multiple_of_its_period() {
    for seed in 0..4 {
        let trace = Trace::new(seed, 2e6, 600.0, Pacing::Dithered);
        let segment = trace.with(Source::new(800.0, Switches(190.0))).analyze(&[]);
        assert!(periods(&segment).iter().all(|&found| found < 810.0), "{}", segment["periods"]);
        assert!(segment["stalls"]["count"].as_u64() > Some(1_000));
    }
}

#[test]
fn the_threshold_suits_a_fast_and_a_slow_machine() {
    for (slowness, size) in [(0.7, 100.0), (6.0, 300.0)] {
        let mut trace = Trace::probe(1, 1.0).with(Source::new(5e4, Adds(size)));
        trace.slowness = slowness;
        assert_eq!(trace.analyze(&[])["stalls"]["count"], 20, "{slowness}");
    }
}

#[test]
fn a_flag_overrides_the_threshold() {
    let trace = Trace::probe(1, 1.0).at(3e5, Adds(500.0), QUEUE).at(6e5, Adds(5e3), QUEUE);
    let stalls = &trace.analyze(&["--stall-threshold", "2ms"])["stalls"];
    assert_eq!((&stalls["count"], &stalls["threshold_ns"]), (&1.into(), &2_000_000.into()));
}

#[test]
fn stalls_without_a_period_say_why() {
    let pattern = |trace: Trace| trace.analyze(&[])["stalls"]["pattern"].take();
    assert_eq!(pattern(Trace::probe(1, 1.0)), "none");
    assert_eq!(pattern(Trace::probe(1, 1.0).random(30, Adds(1e3), QUEUE)), "irregular");
    assert_eq!(pattern(Trace::probe(1, 0.4).with(Source::new(1e5, Blocks(1e3)))), "too-short");
    let mut slow = Trace::new(1, 2e7, 1e5, Pacing::Dithered);
    slow.unlucky = 0.4;
    assert_eq!(pattern(slow), "rate-too-low");
}

#[test]
fn two_stalls_a_cycle_are_one_source() {
    for offset in [3e3, 2e4, 1e5 / 3.0] {
        let times = (0..25).flat_map(|cycle| [0.0, offset].map(|at| f64::from(cycle) * 1e5 + at));
        let trace = times.fold(Trace::probe(1, 2.5), |trace, at| trace.at(at, Adds(1e3), QUEUE));
        let found = periods(&trace.analyze(&[]));
        assert!(found.len() == 1 && (found[0] - 1e5).abs() < 100.0, "{offset}: {found:?}");
    }
}

#[test]
fn sources_that_share_their_stalls_keep_their_own_periods() {
    for pair in [[4e4, 1e5], [1e5, 1.5e5], [1e5, 2.5e5]] {
        let times = pair.iter().flat_map(|period| (0..150).map(move |n| f64::from(n) * period));
        let trace = Trace::new(1, 6e6, 1e3, Pacing::Fixed);
        let trace = times.fold(trace, |trace, at| trace.at(at + 7e3, Blocks(2e3), QUEUE));
        let found: Vec<f64> =
            periods(&trace.analyze(&[])).iter().map(|p| (p / 1e3).round() * 1e3).collect();
        assert_eq!(found, pair);
    }
}

#[test]
fn plain_spikes_in_a_control_loop_are_stalls_and_its_noise_is_not() {
    // The step, the usual length, its deviation in thousandths, and the spike.
    for (step, usual, deviation, spike) in
        [(40_000, 15_000, 2_000, 20_000), (10_000, 5_000, 50, 950)]
    {
        let count = |spike: i64| {
            let took = |n| usual + noise(n) * deviation / 1_000 + spike * i64::from(n % 30 == 29);
            segment(&looped(|n| (n * step, took(n))))["stalls"]["count"].take()
        };
        assert_eq!(count(0), 0, "{usual}");
        // The first comes before the spread is well known.
        assert!(matches!(count(spike).as_u64(), Some(99..=100)), "{usual}");
    }
}

#[test]
fn a_long_kernel_does_not_hide_a_late_launch() {
    let run = |demo| {
        let flags = ["run", demo, "--graph", "701", "--duration", "4s", "--seed", "1"];
        json(&mut gpulat(&flags))["segments"][0].take()
    };
    let beside = run("--demo=desktop");
    let [period] = periods(&beside)[..] else { panic!("{}", beside["periods"]) };
    assert!((period - 1e5).abs() < 500.0, "{period}");
    assert_eq!(beside["periods"][0]["phase"], "queue");
    assert_eq!(beside["periods"][0]["may_beat_with_ns"], Value::Null);
    assert_eq!(run("--demo=quiet")["findings"].to_string(), "[]");
}

#[test]
fn a_period_on_a_fixed_grid_may_be_a_beat() {
    // A rival that is busy for 2 ms at 60 Hz meets every fifth launch.
    let file = looped(|n| (n * 10_000, 310 + (2_000 - n * 10_000 % 50_000).max(0)));
    assert_eq!(segment(&file)["periods"][0]["may_beat_with_ns"], 10_000_000);
    let report = text(gpulat(&["analyze", "--full"]).arg(file.path()));
    assert!(report.contains("every 50.00 ms, which may be a beat"), "{report}");
    assert!(report.lines().next().unwrap().contains("beat"), "{report}");

    let long = Trace::new(1, 3e6, 1e3, Pacing::Fixed).with(Source::new(1e5, Blocks(3e3)));
    assert_eq!(long.analyze(&[])["periods"][0].get("may_beat_with_ns"), Some(&Value::Null));
}

#[test]
fn only_a_low_rate_is_called_too_low() {
    let pattern = |line: &str| {
        let flags: Vec<_> = line.split(' ').collect();
        json(&mut gpulat(&flags))["segments"][0]["stalls"]["pattern"].take()
    };
    assert_eq!(pattern("run --demo --rate 20 --duration 5s --seed 3"), "rate-too-low");
    assert_eq!(pattern("run --demo=quiet --stall-threshold 10us --duration 1s"), "crowded");
}

#[test]
fn rounding_is_no_stall() {
    let count = |most: i64| {
        let file = looped(|n| (n * 10_000, if noise(n) > 1_300 { most } else { 2_000 }));
        segment(&file)["stalls"]["count"].as_u64().unwrap()
    };
    assert_eq!(count(3_000), 0);
    assert!(count(4_000) > 200);
}

#[test]
fn the_tail_of_a_lopsided_loop_is_seldom_a_stall() {
    let tail = |n: i64| -1e3 * (1.0 - fastrand::Rng::with_seed(n as u64).f64()).ln();
    let stalls = &segment(&looped(|n| (n * 50_000, 10_000 + tail(n) as i64)))["stalls"];
    assert!(stalls["count"].as_u64().unwrap() < 9, "{stalls}");
}

#[test]
fn a_real_loop_on_a_fixed_grid_gives_the_rivals_own_period() {
    for name in ["resnet-graph-73", "resnet-camera-73"] {
        let segment = recorded(name);
        let [period] = periods(&segment)[..] else { panic!("{name}: {}", segment["periods"]) };
        assert!((period - 73e3).abs() < 100.0, "{name}: {period}");
        assert_eq!(segment["periods"][0]["may_beat_with_ns"], Value::Null, "{name}");
        let causes = segment["findings"].as_array().unwrap().iter().map(|one| &one["cause"]);
        assert_eq!(causes.collect::<Vec<_>>(), ["gpu-contention", "cold-start"], "{name}");
    }
    let graph = recorded("resnet-graph-73");
    assert!(graph["verdict"].as_str().unwrap().contains("beat of 365 ms"), "{}", graph["verdict"]);
}

#[test]
fn the_same_loop_alone_has_only_its_warm_up() {
    let alone = recorded("resnet-camera-alone");
    assert_eq!(alone["verdict"], "The first cycle took 186 ms");
    assert_eq!(alone["findings"].as_array().unwrap().len(), 1);
    assert_eq!(alone["stalls"]["by_phase"].get("queue"), None);
}

#[test]
fn nothing_hides_between_cycles_that_run_back_to_back() {
    let file =
        looped(|n| (n * 5_020 + n / 200 * 4_000, if n % 200 == 199 { 9_010 } else { 5_010 }));
    assert_eq!(segment(&file)["periods"][0].get("may_beat_with_ns"), Some(&Value::Null));
}

#[test]
fn a_rival_faster_than_a_kilohertz_is_never_irregular() {
    for (seed, period) in [330.0, 400.0, 450.0, 500.0, 550.0, 660.0, 800.0].into_iter().enumerate()
    {
        let rival = Source::new(period, Switches(period / 4.0));
        let stalls = Trace::probe(seed as u64, 1.0).with(rival).analyze(&[])["stalls"].take();
        assert_ne!(stalls["pattern"], "irregular", "{period}");
    }
}

/// Bursts at 100 Hz on a jittery host. `late` gives what delays the calls, the start and the work.
fn bursts(call: i64, work: i64, late: impl Fn(i64) -> [i64; 3]) -> Value {
    let row = |n: i64| {
        let (submit, [in_call, start, in_work]) = (n * 10_000, late(n));
        let returned = submit + call + in_call + noise(n).abs() / 8;
        let start = submit + 60 + start + noise(-n) / 200;
        let end = (start + work + in_work + noise(n + 9_999) / 150).max(returned + 9);
        format!("{submit},{returned},{start},{end},{}\n", end + 7 + noise(n).abs() / 8)
    };
    let rows: String = (0..2_000).map(row).collect();
    segment(&log(&format!("submit_us,return_us,start_us,end_us,done_us\n{rows}")))
}

#[test]
fn a_rival_shows_in_steady_gpu_work_that_the_hosts_jitter_hides() {
    let since_its_turn = |n: i64| n * 10_000 % 47_000;
    let segment = bursts(150, 450, |n| match since_its_turn(n) {
        0 => [0, 0, 480],
        ..10_000 => [0, 0, 135],
        _ => [0; 3],
    });
    let period = &segment["periods"][0];
    let millis = ["period_ns", "beat_ns"].map(|at| (period[at].as_f64().unwrap() / 1e6).round());
    assert_eq!((millis, &period["phase"]), ([47.0, 470.0], &"exec".into()), "{period}");
}

#[test]
fn a_burst_that_starts_late_because_its_first_call_blocked_stalls_in_call() {
    let segment = bursts(2_500, 400, |n| if n % 17 == 5 { [6_000, 6_000, 0] } else { [0; 3] });
    let phases = segment["stalls"]["by_phase"].as_object().unwrap();
    assert_eq!(phases.keys().collect::<Vec<_>>(), ["call"]);
}
