//! What a loop does apart from stalling: steps, climbs, drifts, speeds and pauses.

use serde_json::Value;

use crate::support::loops::{log, loop_of, looped, noise, segment};
use crate::support::{gpulat, json, text};

fn findings(segment: &Value) -> Vec<String> {
    let words = |one: &Value| format!("{} {}", one["cause"], one["confidence"]).replace('"', "");
    segment["findings"].as_array().unwrap().iter().map(words).collect()
}

fn millis(nanos: &Value) -> f64 {
    (nanos.as_f64().unwrap() / 1e5).round() / 10.0
}

/// A governor takes it from 3.9 to 6.3 ms in six steps, after so many cycles each.
fn governed(cycle: i64, each: i64) -> i64 {
    3_900 + 400 * (cycle / each).min(6) + noise(cycle) / 50
}

#[test]
fn a_lasting_change_and_a_hole_are_noted() {
    let note = |cycle: fn(i64) -> (i64, i64), expected: &str| {
        let notes = segment(&looped(cycle))["notes"].to_string();
        assert!(notes.contains(expected), "{notes}");
    };
    note(
        |n| (n * 10_000, if n < 1_500 { 2_000 } else { 8_000 }),
        "rose from 2.00 ms to 8.00 ms at about 15.0 s.",
    );
    note(|n| (n * 10_000, if n / 500 == 2 { 2_000 } else { 8_000 }), "and later went back");
    note(|n| (n * 10_000, 2_000 + 2 * n), "over time.");
    note(|n| (n * 10_000 + n / 2_000 * 60_000_000, 2_000), "from 20.0 s on");
    note(|n| (n * 10_000, if n % 2 == 0 { 2_000 } else { 8_000 }), "two speeds");
}

#[test]
fn a_step_is_a_new_level_and_no_stall() {
    for (first, then) in [(2_010, 8_010), (8_010, 2_010)] {
        let file = looped(|n| (n * 10_000, if n < 1_500 { first } else { then }));
        let report = text(gpulat(&["analyze", "--full"]).arg(file.path()));
        assert!(report.contains("Stalls: none over 8.51 ms (the usual moved"), "{report}");
    }
}

#[test]
fn a_rise_is_told_when_it_stands_out_from_the_noise() {
    let step = |by| {
        segment(&looped(|n| (n * 33_333, 20_000 + noise(n) / 2 + if n < 1_500 { 0 } else { by })))
    };
    let clear = step(8_000);
    assert_eq!(clear["stalls"]["count"], 0);
    let shift = ["before_ns", "after_ns"].map(|at| millis(&clear["shift"][at]).round());
    assert_eq!(shift, [20.0, 28.0]);
    let slight = step(700);
    assert!(slight["shift"].is_null() && slight["stalls"]["count"] == 0, "{slight}");
}

#[test]
fn one_step_of_rounding_is_no_shift_and_a_small_rise_does_not_hide_a_larger_fall() {
    let rounded = segment(&looped(|n| (n * 10_000, if n < 1_500 { 5_000 } else { 6_000 })));
    assert!(rounded["shift"].is_null(), "{}", rounded["shift"]);
    let level = |n| [5_070, 5_660, 3_560][usize::from(n >= 900) + usize::from(n >= 1_200)];
    let fallen = segment(&looped(|n| (n * 10_000, level(n) + noise(n) / 50)));
    assert!(fallen["shift"]["after_ns"].as_i64().unwrap() < 3_600_000, "{}", fallen["shift"]);
}

#[test]
fn a_climb_in_a_loop_with_idle_gaps_is_clock_scaling() {
    for (cycles, each) in [(600, 20), (3_000, 10), (40_000, 25), (10_000, 120)] {
        let climb = segment(&loop_of(cycles, |n| (n * 10_000, governed(n, each))));
        assert_eq!(findings(&climb), ["clock-scaling likely"], "{cycles}: {}", climb["shift"]);
        assert_eq!(["before_ns", "after_ns"].map(|at| millis(&climb["shift"][at])), [3.9, 6.3]);
        let settled = millis(&climb["shift"]["settled_at_ns"]) / (60 * each) as f64;
        assert!((0.8..1.3).contains(&settled), "{cycles}: {}", climb["shift"]);
        assert_eq!(climb["stalls"]["count"], 0, "{cycles}");
        assert!(climb["findings"][0]["fix"].as_str().unwrap().contains("jetson_clocks"));
    }
}

#[test]
fn without_times_a_climb_is_only_possibly_clock_scaling() {
    let rows: String = (0..3_000).map(|n| format!("{}\n", governed(n, 20))).collect();
    let climb = segment(&log(&format!("latency_us\n{rows}")));
    assert_eq!(findings(&climb), ["clock-scaling possible"]);
    assert!(
        climb["verdict"].as_str().unwrap().contains("by about cycle 12"),
        "{}",
        climb["verdict"]
    );
}

#[test]
fn other_changes_of_level_are_not_clock_scaling() {
    let begins: Vec<i64> = (0..3_000)
        .scan(0, |at, n| Some(std::mem::replace(at, *at + governed(n, 20) + 20)))
        .collect();
    let never_idle = looped(|n| (begins[n as usize], governed(n, 20)));
    let late_step = looped(|n| (n * 10_000, noise(n) / 50 + if n < 2_000 { 4_000 } else { 6_000 }));
    let drift = looped(|n| (n * 10_000, 4_000 + n / 2 + noise(n) / 50));
    for file in [never_idle, late_step, drift] {
        let segment = segment(&file);
        assert!(segment["shift"].is_object() && findings(&segment).is_empty(), "{segment}");
    }
    let warm_up =
        segment(&looped(|n| (n * 10_000, noise(n) / 50 + if n < 10 { 6_000 } else { 4_000 })));
    assert!(warm_up["shift"].is_null(), "{}", warm_up["shift"]);
}

#[test]
fn live_clocks_confirm_it_and_say_which() {
    let run = |demo| json(&mut gpulat(&["run", demo, "--duration", "10s"]))["segments"][0].take();
    let governed = run("--demo=clock-scaling");
    assert_eq!(findings(&governed), ["clock-scaling confirmed"]);
    assert!(governed["verdict"].as_str().unwrap().ends_with("while the GPU clock is low"));
    assert_eq!(findings(&run("--demo=unpinned")), ["clock-scaling likely"]);
    assert_eq!(findings(&run("--demo=throttling")), ["throttling confirmed"]);
}

#[test]
fn speeds_have_their_shares_whether_they_alternate_or_come_in_spells() {
    type IsSlow = fn(i64) -> bool;
    let cases: [(IsSlow, f64); 4] = [
        (|n| noise(-n) > 0, 0.5),
        (|n| noise(-n) > 524, 0.3),
        (|n| noise(-n) > -842, 0.8),
        (|n| n % 1_000 < 300, 0.3),
    ];
    for (is_slow, share) in cases {
        let took = |n| noise(n) / 30 + if is_slow(n) { 11_000 } else { 5_000 };
        let segment = segment(&looped(|n| (n * 20_000, took(n))));
        let [fast, slow] = &segment["modes"].as_array().unwrap()[..] else { panic!("{segment}") };
        assert_eq!([fast, slow].map(|mode| millis(&mode["p50_ns"])), [5.0, 11.0]);
        assert!((slow["share"].as_f64().unwrap() - share).abs() < 0.03, "{slow}");
        let verdict = segment["verdict"].as_str().unwrap();
        assert!(verdict.starts_with("The cycles have two speeds"), "{verdict}");
    }
    let steady = segment(&looped(|n| (n * 20_000, 5_000 + noise(n) / 30)));
    assert_eq!(steady["modes"], serde_json::json!([]));
}

#[test]
fn a_stall_is_judged_and_worded_against_the_level_around_it() {
    let took = |n| match n {
        300 | 500 | 630 => 4_000,
        ..1_000 => 2_000,
        _ => 8_000,
    };
    let file = looped(|n| (n * 10_000, took(n) + noise(n) / 100));
    let stalls = &segment(&file)["stalls"];
    assert_eq!((stalls["count"].as_u64(), millis(&stalls["time_lost_ns"])), (Some(3), 6.0));
    let report = text(gpulat(&["analyze", "--full"]).arg(file.path()));
    assert!(report.contains("3 over the level around them"), "{report}");
    assert!(!report.to_lowercase().contains("longest"), "{report}");
}

#[test]
fn stalls_after_pauses_are_idle_wakeup_and_stalls_elsewhere_are_not() {
    let paused = |slow_at: i64| {
        let pauses = |n: i64| (1..=n / 250).map(|k| 9_000_000 + noise(k) * 500).sum::<i64>();
        let took = |n| noise(n) / 50 + if n > 0 && n % 250 == slow_at { 8_000 } else { 1_000 };
        segment(&looped(|n| (n * 10_000 + pauses(n), took(n))))
    };
    let woken = paused(0);
    assert_eq!(findings(&woken), ["idle-wakeup likely"]);
    assert_eq!([&woken["after_pauses"]["pauses"], &woken["after_pauses"]["slow"]], [11, 11]);
    assert_eq!(findings(&paused(100)), [""; 0]);
}

#[test]
fn the_chart_shows_a_step_and_the_deadline() {
    let file = looped(|n| (n * 10_000, if n < 1_500 { 2_010 } else { 8_010 }));
    let report = text(gpulat(&["analyze", "--full", "--deadline", "5ms"]).arg(file.path()));
    let rows: Vec<_> = report.lines().filter(|line| line.contains('│')).collect();
    assert_eq!(rows[0], format!("  8.01 ms │{}{}", " ".repeat(32), "█".repeat(32)));
    assert_eq!(rows[3], format!("  5.00 ms │{}", "-".repeat(64)));
    assert_eq!(rows[6], format!("  2.01 ms │{}", "█".repeat(32)));
}

#[test]
fn a_slow_spell_too_brief_for_a_shift_is_still_told() {
    let took = |n| match n {
        5_000..5_080 => 9_000,
        12_000..12_060 | 19_930.. => 6_000,
        _ => 4_000,
    };
    let segment = segment(&loop_of(20_000, |n| (n * 10_000, took(n) + noise(n) / 500 + 3)));
    let expected =
        "From 50.0 s to 50.8 s the cycles took 9.00 ms instead of 4.00 ms, in the worst of 3";
    assert!(segment["verdict"].as_str().unwrap().starts_with(expected), "{}", segment["verdict"]);
}

#[test]
fn two_speeds_do_not_hide_the_stalls_of_the_slower() {
    let took = |n: i64| if n % 100 == 51 { 37_000 } else { 4_000 + n % 2 * 8_000 };
    let segment = segment(&looped(|n| (n * 40_000, took(n) + noise(n) / 20)));
    assert_eq!(segment["stalls"]["count"], 30);
    assert_eq!(millis(&segment["periods"][0]["period_ns"]), 4_000.0);
}

#[test]
fn a_sawtooth_never_settles() {
    let saw = segment(&loop_of(5_000, |n| (n * 20_000, 5_000 + n % 500 * 6 + noise(n) / 20)));
    assert_eq!(findings(&saw), [""; 0]);
}

#[test]
fn a_slow_spell_has_its_level_and_not_its_peak() {
    let took = |n| match n {
        5_000..5_060 => 9_000,
        5_060..5_200 => 6_500,
        _ => 4_000,
    };
    let segment = segment(&loop_of(40_000, |n| (n * 10_000, took(n) + noise(n) / 500 + 3)));
    let spell = ["during_ns", "duration_ns"].map(|at| millis(&segment["slow_spell"][at]));
    assert_eq!((spell[0], (spell[1] / 100.0).round()), (6.5, 20.0));
}

#[test]
fn one_early_step_in_a_loop_that_never_rests_may_be_a_timer_and_is_no_stall() {
    for (fast, slow) in [(14_000, 72_000), (400, 72_000), (2_000, 10_000)] {
        for fast_cycles in [14, 18, 40, 80, 200] {
            let took = |n| if n < fast_cycles { fast } else { slow };
            let line = |n| format!("forward {n}: {} us\n", took(n) + noise(n) * took(n) / 100_000);
            let segment = segment(&log(&(0..400).map(line).collect::<String>()));
            assert_eq!(findings(&segment), ["unsynchronized-timer possible"], "{fast_cycles}");
            assert_eq!(segment["stalls"]["count"], 0, "{fast_cycles}");
        }
    }
}

#[test]
fn a_latency_that_climbs_past_the_frame_interval_is_a_growing_queue() {
    let latency = |n: i64| 38_000 + n * 4_667 + noise(n);
    let rows = (0..900).map(|n| format!("{},{}\n", n * 33_333 + latency(n), latency(n)));
    let timed = segment(&log(&format!("time_us,latency_us\n{}", rows.collect::<String>())));
    let line = |n| {
        format!("Source id = 0 Frame_num = {n} Frame latency = {}.5 (ms)\n", latency(n) / 1_000)
    };
    let untimed = log(&(0..900).map(line).collect::<String>());
    for segment in [timed, segment(&untimed)] {
        assert_eq!(findings(&segment), ["growing-queue likely"]);
        assert!(segment["verdict"].as_str().unwrap().ends_with("so a queue grows"), "{segment}");
    }
    assert!(!text(gpulat(&["analyze", "--full"]).arg(untimed.path())).contains("of work"));
}

#[test]
fn one_step_of_a_logs_rounding_is_no_stall() {
    type Written = fn(i64, i64) -> String;
    let forms: [Written; 3] = [
        |n, steps| if n == 0 { "12.345".to_owned() } else { steps.to_string() },
        |n, steps| format!("{:.6}", steps as f64 + (n % 3 - 1) as f64 * 0.000_2),
        |_, steps| format!("{steps}0"),
    ];
    for written in forms {
        let steps = |n| if n == 500 { 30 } else { 12 + i64::from(noise(n) > 1_700) };
        let rows: String = (0..1_000).map(|n| written(n, steps(n)) + "\n").collect();
        assert_eq!(segment(&log(&format!("latency_ms\n{rows}")))["stalls"]["count"], 1);
    }
}
