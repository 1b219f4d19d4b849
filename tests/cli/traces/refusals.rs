//! Traces that cannot be used get a message that says what to do.

use std::io::Write;

use super::program::{CALL, Program, dithered};
use super::writers::file;
use super::*;
use crate::support::failure;

fn program() -> Program {
    let mut program = Program::new();
    for (_, submit) in dithered(300, MS) {
        program.prompt("k", submit, US);
    }
    program
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, parts: &[&str]) {
    let message = failure(&mut analyze(file(bytes).path()), 2);
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn a_truncated_trace_is_not_half_read() {
    let (export, json, csv) =
        (std::fs::read(program().sqlite()).unwrap(), program().pytorch(), program().csv());
    assert_refused(&export[..export.len() / 2], &["truncated", "nsys export"]);
    assert_refused(&json[..json.len() / 2], &["truncated", "export_chrome_trace"]);
    assert_refused(&json[..json.len() - 1], &["truncated"]);
    assert_refused(&csv[..csv.len() - 30], &["line 301", "truncated", "cuda_kern_exec_trace"]);
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(json.as_bytes()).unwrap();
    let packed = packed.finish().unwrap();
    assert_refused(&packed[..packed.len() * 9 / 10], &["truncated"]);
}

#[test]
fn the_wrong_report_names_the_right_one() {
    let reports = [
        "PID,TID,DevId,Count,QCount,TAvg (ns),API Name,Kernel Name\n1,1,0,1,1,4.0,cudaLaunchKernel,k\n",
        "Time (%),Total Time (ns),Num Calls,Avg (ns),Med (ns),Min (ns),Max (ns),Name\n9.0,1,1,1,1,1,1,cudaFree\n",
        "Start (ns),Duration (ns),Name,Result,CorrID,Pid\n1,2,cudaLaunchKernel,0,3,4\n",
        " API Start (ns)  API Dur (ns)  Kernel Start (ns)\n --------------  ------------  -----------------\n",
        "Processing [r.sqlite] with [cuda_api_sum.py]...\n\n ** CUDA API Summary (cuda_api_sum):\n",
    ];
    for report in reports {
        assert_refused(report, &["--format csv --report cuda_kern_exec_trace"]);
    }
}

#[test]
fn a_trace_without_kernels_or_calls_says_what_to_capture() {
    let mut calls = Program::new();
    calls.call("cudaLaunchKernel", MS, CALL);
    assert_refused(std::fs::read(calls.sqlite()).unwrap(), &["no GPU events", "--trace=cuda"]);
    assert_refused(calls.pytorch(), &["no GPU events", "ProfilerActivity.CUDA", "as root"]);
    assert_refused(calls.csv(), &["no GPU events"]);
    let skipped = "Processing [r] with [cuda_kern_exec_trace.py]... \nSKIPPED: r does not contain CUDA kernel data.\n";
    assert_refused(skipped, &["no GPU events"]);
    assert_refused(Program::new().kernel("k", MS, US).pytorch(), &["1 kernel, but no launch call"]);
}

#[test]
fn other_databases_and_other_json_are_not_traces() {
    let database = tempfile::NamedTempFile::new().unwrap();
    let endless = "CREATE VIEW StringIds AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id FROM n) SELECT id, '' AS value FROM n";
    rusqlite::Connection::open(database.path()).unwrap().execute(endless, []).unwrap();
    assert_refused(std::fs::read(database).unwrap(), &["not an export of Nsight Systems"]);
    assert_refused(r#"{"schema": 1}"#, &["no traceEvents"]);
}

#[test]
fn broken_values_are_named_by_line() {
    let csv = program().csv();
    let header = csv.lines().next().unwrap();
    assert_refused(format!("{csv}12x,5,20,1,1,1,0,f,1,k\n"), &["line 302", "API Start \"12x\""]);
    assert_refused(
        format!("{header}\n1.55E+11,5,1.55E+11,1,1,1,0,f,1,k\n"),
        &["line 2", "rounded"],
    );
    assert_refused(program().pytorch().replace("\"ts\":", "\"ts\":x"), &["line 2", "ts"]);
    assert_refused("{\"traceEvents\": [\n{} {}]}", &["line 2", "a comma"]);
}

#[test]
fn nesting_and_length_have_limits() {
    let start = r#"{"traceEvents": [{"args": {"a": "#;
    assert_refused(format!("{start}{}", "[".repeat(100_000)), &["64 levels"]);
    assert_refused(format!("{start}\"{}", "x".repeat(17 << 20)), &["16 MiB"]);
    assert_refused(format!("{}{}", program().csv(), "1".repeat(2 << 20)), &["line 302", "1 MiB"]);
}
