//! Frames that never came to a loop, as its log shows them.

use itertools::Itertools;
use serde_json::Value;

use crate::support::loops::{log, noise};
use crate::support::{failure, gpulat, json};

fn analyze(text: &str, flags: &[&str]) -> Value {
    let file = log(text);
    json(gpulat(&["analyze", "--deadline", "25ms"]).args(flags).arg(file.path()))["segments"][0]
        .take()
}

fn misses(segment: &Value) -> u64 {
    segment["deadline"]["misses"].as_u64().unwrap()
}

/// Cycles of about 12 ms, which begin at about these microseconds.
fn timed(begins: impl Iterator<Item = i64>) -> String {
    let row = |at: i64| format!("{},{}\n", 1_000_000 + at + noise(at) / 5, 12_000 + noise(-at) / 5);
    format!("start_us,latency_us\n{}", begins.map(row).collect::<String>())
}

#[test]
fn times_or_numbers_or_both_show_lost_frames_and_each_is_one_miss() {
    for (seed, share) in [(1, 0.01), (2, 0.1), (3, 0.3)] {
        let mut random = fastrand::Rng::with_seed(seed);
        let came: Vec<i64> =
            (0..1_500).filter(|&n| n % 1_499 == 0 || random.f64() > share).collect();
        let lines = |line: fn(i64) -> String| came.iter().copied().map(line).collect::<String>();
        let forms = [
            timed(came.iter().map(|n| n * 33_333)),
            lines(|n| format!("frame {n} took 12.{} ms\n", n % 7)),
            lines(|n| {
                format!(
                    "[{}.{:02}] seq={n} took 12.{} ms\n",
                    1_750_000_000 + n / 25,
                    n % 25 * 4,
                    n % 7
                )
            }),
        ];
        for form in forms {
            let (segment, lost) = (analyze(&form, &[]), 1_500 - came.len() as u64);
            assert_eq!((misses(&segment), &segment["deadline"]["cycles"]), (lost, &1_500.into()));
            let verdict = segment["verdict"].as_str().unwrap();
            assert!(
                verdict.starts_with(&format!("{lost} of 1,500 frames never came")),
                "{verdict}"
            );
            assert_eq!(segment["findings"][0]["cause"], "late-input");
        }
    }
}

#[test]
fn a_rate_that_falls_is_said_and_fails_a_budget() {
    let halves = timed((0..1_500).filter(|n| *n < 900 || n % 2 == 1).map(|n| n * 33_333));
    let segment = analyze(&halves, &[]);
    let verdict = segment["verdict"].as_str().unwrap();
    assert!(verdict.starts_with("The rate fell from 30") && verdict.contains("to 15"), "{verdict}");
    assert_eq!(misses(&segment), 300);
    let mut command = gpulat(&["analyze", "--deadline", "25ms", "--budget", "deadline.misses=0"]);
    failure(command.arg(log(&halves).path()), 1);
}

#[test]
fn a_loop_that_promises_no_frame_loses_none() {
    let steps = |step: fn(i64) -> i64| {
        timed((0..1_500).scan(0, |at, n| Some(std::mem::replace(at, *at + step(n)))))
    };
    let numbered = |line: fn(i64) -> String| (0..600).map(line).collect::<String>();
    let logs = [
        steps(|_| 33_333),
        // 700 Hz, on a clock of whole milliseconds.
        format!(
            "start_ms,latency_us\n{}",
            numbered(|n| format!("{},50{}\n", 1 + n * 10 / 7, n % 7))
        ),
        steps(|n| 14_000 + fastrand::Rng::with_seed(n as u64).i64(0..80_000)),
        numbered(|n| format!("frame {} took 12.{} ms\n", n * 10, n % 7)),
        numbered(|n| format!("frame {} took 12.{} ms\n", n % 200, n % 7)),
        numbered(|n| format!("cam={} frame {n} took 12.{} ms\n", i64::from(noise(n) > 0), n % 7)),
    ];
    for text in logs {
        let segment = analyze(&text, &[]);
        assert_eq!(
            (misses(&segment), &segment["findings"]),
            (0, &serde_json::json!([])),
            "{segment}"
        );
    }
}

#[test]
fn a_log_is_held_to_the_period_that_is_given() {
    let segment = analyze(&timed((0..501).map(|n| n * 40_000)), &["--period", "20ms"]);
    assert_eq!(misses(&segment), 500);
}

/// Each loop's misses in a table of 600 frames, of which `row` gives the first cells or nothing.
fn misses_in(header: &str, row: impl Fn(i64) -> Option<String>) -> Vec<u64> {
    let rows = (0..600).filter_map(|n| Some(format!("{},10.{}\n", row(n)?, n % 7)));
    let file = log(&format!("{header},latency_ms\n{}", rows.collect::<String>()));
    let report = json(gpulat(&["analyze", "--deadline", "25ms"]).arg(file.path()));
    report["segments"].as_array().unwrap().iter().map(misses).collect()
}

fn at_30_hz(n: i64) -> i64 {
    1_000_000 + n * 33_333
}

#[test]
fn the_parts_of_one_loop_lose_only_what_the_whole_lacks() {
    let parts: [fn(i64) -> bool; 4] =
        [|n| n % 5 == 0, |n| n / 50 % 2 == 0, |n| n % 50 == 0, |n| noise(n) > 0];
    for (part, lost) in parts.into_iter().flat_map(|part| [(part, 0), (part, 3)]) {
        for (header, cell) in [("start_us,source", at_30_hz as fn(_) -> _), ("frame,source", |n| n)]
        {
            let came = |n| !(311..311 + lost).contains(&n);
            let misses = misses_in(header, |n| came(n).then(|| format!("{},{}", cell(n), part(n))));
            assert_eq!((misses.len(), misses.iter().sum()), (2, lost as u64), "{header}");
        }
    }
}

#[test]
fn cameras_that_take_turns_each_lose_their_own_frames() {
    let row = |n| (n != 301).then(|| format!("{},{}", at_30_hz(n), n % 2));
    assert_eq!(misses_in("start_us,camera", row), [0, 1]);
}

#[test]
fn an_uneven_stride_or_a_stray_number_is_no_loss() {
    let numbers: [fn(i64) -> i64; 7] = [
        |n| n * 5 / 2,
        |n| n * 3 / 2,
        |n| if n < 100 { n } else { (n - 99) * 100 },
        |n| if n == 300 { -1 } else { n },
        |n| if n == 300 { 0 } else { n },
        |n| if n == 300 { 330 } else { n },
        |n| if n % 100 == 99 { i64::MAX } else { n },
    ];
    for (index, number) in numbers.into_iter().enumerate() {
        assert_eq!(misses_in("frame", |n| Some(number(n).to_string())), [0], "{index}");
    }
    let outage = |n: i64| (!(200..400).contains(&n)).then(|| format!("{},{n}", at_30_hz(n)));
    assert_eq!(misses_in("start_us,frame", outage), [200]);
}

#[test]
fn frames_that_are_written_out_of_order_are_no_loss_and_hide_none() {
    let orders: [fn(i64) -> i64; 4] = [
        |n| if n / 2 == 10 { n ^ 1 } else { n },
        |n| n ^ 1,
        |n| n ^ 3,
        |n| match n {
            100..140 => n + 1,
            140 => 100,
            _ => n,
        },
    ];
    for (index, order) in orders.into_iter().enumerate() {
        for lost in [0, 60, 100] {
            let row = |n| (!(400..400 + lost).contains(&n)).then(|| order(n).to_string());
            assert_eq!(misses_in("frame", row), [lost as u64], "{index}");
        }
    }
}

#[test]
fn without_times_a_slow_cycle_is_one_miss() {
    let line = |n| format!("took {}.{} ms\n", if n == 500 { 120 } else { 12 }, n % 7);
    let segment = analyze(&(0..900).map(line).collect::<String>(), &[]);
    assert_eq!((misses(&segment), &segment["deadline"]["cycles"]), (1, &900.into()));
}

#[test]
fn the_ticks_of_windows_clock_are_no_loss() {
    for period in [16_667, 20_000, 33_333] {
        let row = |n: i64| Some((1_000_000 + n * period / 15_625 * 15_625).to_string());
        assert_eq!(misses_in("start_us", row), [0], "{period}");
    }
}

#[test]
fn a_counter_that_restarts_starts_a_new_schedule() {
    for header in ["start_us,frame", "start_us,step"] {
        let row = |n: i64| format!("{},{}", at_30_hz(n) + n / 200 * 20_000_000, n % 200);
        assert_eq!(misses_in(header, |n| Some(row(n))), [0], "{header}");
        assert_eq!(misses_in(header, |n| (n != 450).then(|| row(n))), [1], "{header}");
        let rows: String = (0..600).map(|n| format!("{},10.{}\n", row(n), n % 7)).collect();
        let file = log(&format!("{header},latency_ms\n{rows}"));
        let report = json(gpulat(&["analyze"]).arg(file.path()));
        assert_eq!(report["segments"][0]["paces"].as_array().unwrap().len(), 1, "{header}");
    }
}

/// The report on a table, of which `rows` gives the first cells of the rows at each tick of 30 Hz.
fn report_of(header: &str, flags: &[&str], rows: impl Fn(i64) -> Vec<String>) -> Value {
    let rows = (0..600).flat_map(|n| rows(n).into_iter().map(move |row| (n, row)));
    let rows: String = rows.map(|(n, row)| format!("{row},10.{}\n", n % 7)).collect();
    let file = log(&format!("{header},latency_ms\n{rows}"));
    json(gpulat(&["analyze", "--deadline", "25ms"]).args(flags).arg(file.path()))
}

fn all_misses(report: &Value) -> Vec<u64> {
    report["segments"].as_array().unwrap().iter().map(misses).sorted().collect()
}

#[test]
fn a_camera_that_dies_beside_another_loses_the_rest_of_its_frames() {
    for (dies, lost) in [(3, 596), (30, 569), (400, 199), (590, 0)] {
        let rows = |n: i64| {
            let cameras = (0..2).filter(|&camera| camera == 0 || n < dies);
            cameras.map(|camera| format!("{},{camera}", at_30_hz(n) + camera * 900)).collect()
        };
        let report = report_of("start_us,camera", &[], rows);
        assert_eq!(all_misses(&report), [0, lost]);
        assert_eq!(report.to_string().contains("loop-stopped"), lost > 0);
    }
}

#[test]
fn a_camera_that_dies_early_is_no_part_of_the_one_that_goes_on() {
    for header in ["start_us,frame,camera", "start_us,note,camera"] {
        let rows = |n: i64| {
            let row = |camera| {
                format!("{},{},{camera}", at_30_hz(n) + camera * 900, n + n.min(5) + camera)
            };
            (0..2).filter(|&camera| camera == 0 || n < 5).map(row).collect()
        };
        assert!(report_of(header, &["--by", "camera"], rows).to_string().contains("loop-stopped"));
    }
}

#[test]
fn without_times_a_camera_that_dies_meets_no_budget() {
    let line = |n: i64, camera| format!("cam={camera} took 10.{} ms\n", n % 7);
    let lines = (0..600).map(|n| line(n, 0) + &if n < 300 { line(n, 1) } else { String::new() });
    let file = log(&lines.collect::<String>());
    failure(gpulat(&["analyze", "--budget", "total.max=25ms"]).arg(file.path()), 1);
    let report = json(gpulat(&["analyze"]).arg(file.path()));
    assert_eq!(report["segments"][1]["doubts"][0]["flaw"], "ends-early");
}

#[test]
fn loops_that_follow_one_another_or_are_slow_have_not_died() {
    let in_turn = |n: i64| vec![format!("{},{}", at_30_hz(n), n / 200)];
    assert_eq!(all_misses(&report_of("start_us,camera", &[], in_turn)), [0, 0, 0]);
    let slow = |n: i64| {
        let cameras = (0..2).filter(|&camera| camera == 0 || n % 100 == 0);
        cameras.map(|camera| format!("{},{camera}", at_30_hz(n) + camera * 900)).collect()
    };
    assert_eq!(all_misses(&report_of("start_us,camera", &[], slow)), [0, 0]);
}

#[test]
fn a_pause_that_no_counter_marks_is_an_outage_and_the_report_says_why() {
    for pause in [20_000_000, 20_012_000] {
        let row = |n: i64| vec![format!("{},{n}", at_30_hz(n) + n / 300 * pause)];
        let report = report_of("start_us,frame", &[], row);
        assert_eq!(all_misses(&report), [600]);
        assert!(report["segments"][0]["notes"].to_string().contains("cannot tell a planned pause"));
    }
}

#[test]
fn the_parts_of_one_loop_are_held_to_the_given_period_together() {
    let lost = |period, part: fn(i64) -> bool, came: fn(i64) -> bool| -> u64 {
        let row = |n| came(n).then(|| format!("{},{n},{}", at_30_hz(n), part(n)));
        let report =
            report_of("start_us,frame,source", &["--period", period], |n| Vec::from_iter(row(n)));
        all_misses(&report).iter().sum()
    };
    for part in [|n| noise(n) > 0, |n| n % 5 == 0, |n| n % 2 == 0] {
        assert_eq!(lost("33.333ms", part, |_| true), 0);
        assert_eq!(lost("33.333ms", part, |n| n != 311), 1);
        assert_eq!(lost("16.667ms", part, |_| true), 599);
    }
}

#[test]
fn a_log_with_more_sources_than_loops_keeps_every_row() {
    let line = |(n, source): (i64, i64)| {
        format!("Source id = {source} Frame_num = {n} Frame latency = 10.{} (ms)\n", n % 7)
    };
    let file = log(&(0..50).cartesian_product(0..100).map(line).collect::<String>());
    let report = json(gpulat(&["analyze"]).arg(file.path()));
    let samples = report["segments"].as_array().unwrap().iter().map(|it| it["samples"].as_u64());
    assert_eq!(samples.flatten().sorted().dedup_with_count().collect_vec(), [(64, 50), (1, 1_800)]);
}
