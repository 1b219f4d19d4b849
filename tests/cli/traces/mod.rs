//! Profiler traces: real ones with known answers, and small made-up ones for each rule.

mod backlog;
mod compare;
mod culprits;
mod evidence;
mod filters;
mod formats;
mod impossible;
mod program;
mod real;
mod refusals;
mod rhythms;
mod steps;
mod work;
mod writers;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{gpulat, json};

const US: i64 = 1_000;
const MS: i64 = 1_000_000;

fn analyze(file: &Path) -> Command {
    let mut command = gpulat(&["analyze"]);
    command.arg(file);
    command
}

fn segments(command: &mut Command) -> Vec<Value> {
    json(command)["segments"].as_array().unwrap().clone()
}

fn only(mut segments: Vec<Value>) -> Value {
    assert_eq!(segments.len(), 1);
    segments.remove(0)
}

fn causes(segment: &Value) -> Vec<&str> {
    let findings = segment["findings"].as_array().unwrap();
    findings.iter().map(|finding| finding["cause"].as_str().unwrap()).collect()
}

/// In milliseconds, rounded.
fn periods(segment: &Value) -> Vec<i64> {
    let periods = segment["periods"].as_array().unwrap().iter();
    let harmful = periods.filter(|period| period["harmless"] != true);
    harmful.map(|period| (period["period_ns"].as_i64().unwrap() + MS / 2) / MS).collect()
}

fn evidence(segment: &Value) -> String {
    segment["findings"][0]["evidence"].to_string()
}

/// Histograms keep three digits.
#[track_caller]
fn assert_near(value: &Value, expected: i64) {
    let value = value.as_i64().unwrap();
    assert!((value - expected).abs() <= expected / 500, "{value} is not {expected}");
}
