//! Frames that never came to a loop, as its log shows them.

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
