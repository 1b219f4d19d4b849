//! Generated logs of loops. Times are in microseconds.

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{gpulat, json};

/// A loop of 3,000 cycles: `cycle` gives each one's beginning and length.
pub fn looped(cycle: impl Fn(i64) -> (i64, i64)) -> NamedTempFile {
    loop_of(3_000, cycle)
}

pub fn loop_of(cycles: i64, cycle: impl Fn(i64) -> (i64, i64)) -> NamedTempFile {
    let rows = (0..cycles).map(cycle).map(|(due, took)| format!("{due},{}\n", due + took));
    log(&format!("due_us,done_us\n{}", rows.collect::<String>()))
}

pub fn log(text: &str) -> NamedTempFile {
    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

pub fn segment(file: &NamedTempFile) -> Value {
    json(gpulat(&["analyze"]).arg(file.path()))["segments"][0].take()
}

/// About normal, with a standard deviation of 1,000.
pub fn noise(seed: i64) -> i64 {
    let mut rng = fastrand::Rng::with_seed(seed as u64);
    (0..12).map(|_| rng.i64(-500..=500)).sum()
}
