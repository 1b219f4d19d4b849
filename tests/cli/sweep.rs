//! `gpulat sweep`, over the simulator.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{failure, fake, gpulat, json, text};

fn sweep(arguments: &str) -> Command {
    let mut command = gpulat(&["sweep", "--demo=quiet", "--duration", "5ms"]);
    command.args(arguments.split(' '));
    command
}

fn settings(report: &Value) -> Vec<&Value> {
    report["rows"].as_array().unwrap().iter().map(|row| &row["setting"]).collect()
}

#[test]
fn every_sweep_keeps_the_json_contract() {
    for name in ["memory", "graph", "idle", "connections", "threads", "cold", "sharing"] {
        let report = json(&mut sweep(name));
        assert_eq!((&report["schema"], &report["name"]), (&json!(1), &json!(name)));
        assert_eq!(
            (&report["source"]["kind"], &report["complete"]),
            (&json!("simulated"), &json!(true))
        );
        assert!(report["conclusion"].as_str().unwrap().ends_with('.'));
        assert!(settings(&report).len() > 1 && settings(&report).iter().all(|one| one.is_object()));
        assert!(report["rows"][0]["metrics"]["launch"]["p50_ns"].as_i64().unwrap() > 0);
    }
}

#[test]
fn text_and_markdown_have_a_table_a_chart_and_a_conclusion() {
    let plain = text(&mut sweep("idle"));
    for part in ["SIMULATED", "GPU MHz", "● spin", "Conclusion"] {
        assert!(plain.contains(part), "{part} in {plain}");
    }
    assert!(plain.lines().all(|line| line.chars().count() <= 80), "{plain}");
    let markdown = text(&mut sweep("idle --markdown"));
    for part in ["SIMULATED", "|:--|--:|", "```text", "**Conclusion**"] {
        assert!(markdown.contains(part), "{part} in {markdown}");
    }
}

#[test]
fn values_and_knobs_narrow_a_sweep_and_other_knobs_apply() {
    let report =
        json(&mut sweep("memory --values mapped,mapped --wait poll --graph 100 --repeats 2"));
    assert_eq!(settings(&report), [&json!({ "memory": "mapped", "wait": "poll" })]);
    assert_eq!(report["rows"][0]["repeats"].as_array().unwrap().len(), 2);
    assert!(report["rows"][0]["metrics"]["exec"]["p50_ns"].as_i64().unwrap() > 100_000);
}

#[test]
fn several_gpus_each_get_their_rows() {
    let arguments = ["sweep", "cold", "--demo=late-gpu", "--device", "1,2", "--values", "lazy"];
    let report = json(&mut gpulat(&arguments));
    let launch = |row: usize| report["rows"][row]["metrics"]["launch"]["p50_ns"].as_i64().unwrap();
    assert_eq!(report["rows"][1]["device"], 2);
    assert!(launch(1) > launch(0) + 150_000);
}

#[test]
fn mistakes_are_named() {
    let cases = [
        ("graph --values 1,x", "'x' in --values"),
        ("graph --graph 0", "needs nodes"),
        ("idle --values 10", "a unit"),
        ("idle --rate 10", "cannot use --rate"),
        ("memory --chains 2", "sweep graph"),
        ("memory --memory mapped --values pinned", "Give one of them"),
        ("cold --device 7", "no GPU 7"),
    ];
    for (arguments, advice) in cases {
        let message = failure(&mut sweep(arguments), 2);
        assert!(message.contains(advice), "{arguments}: {message}");
    }
}

#[test]
fn a_recording_holds_every_trial() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("sweep.gpulat");
    text(sweep("memory --wait sync --repeats 3 --record").arg(&file));
    let segments = json(gpulat(&["analyze"]).arg(&file))["segments"].as_array().unwrap().len();
    assert_eq!(segments, 1 + 5 * 3, "the first look at the GPU, and then the trials");
}

#[test]
fn ctrl_c_reports_what_was_finished() {
    let mut command = gpulat(&["sweep", "memory", "--demo", "--json", "--duration", "1000h"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(progress.next().unwrap().unwrap().contains("trial 1 of 75"));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &report["complete"]), (Some(0), &json!(false)));
}

#[test]
fn every_sweep_drives_the_real_probe_on_the_fake_driver() {
    for arguments in [
        "memory --values pinned,managed --wait block",
        "graph --values 8",
        "idle --values 10ms",
        "connections --values 1,32 --busy-streams 2",
        "threads --values 2",
        "cold",
    ] {
        let line = format!("sweep {arguments} --repeats 1 --duration 20ms --pacing sleep");
        let report = json(&mut fake::gpulat(&line, &[]));
        assert_eq!((&report["source"]["kind"], &report["complete"]), (&json!("gpu"), &json!(true)));
        let rows = report["rows"].as_array().unwrap();
        assert!(rows.len() > 1, "{arguments}");
        for row in rows {
            assert!(row["unavailable"].is_null() && row["repeats"][0].is_object(), "{row}");
        }
    }
}

#[test]
fn a_row_whose_bulk_process_dies_is_no_result() {
    let line = "sweep sharing --values 500us --repeats 1000 --duration 3s --pacing sleep --json";
    let mut command = fake::gpulat(line, &[]);
    let sweep = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    // The probe's only child is the bulk process, which writes a byte for each kernel.
    let probe = fake::probe_of(sweep.id());
    let bulk = fake::until("a bulk process at work", || {
        let bulk = fake::probe_of(probe);
        let io = std::fs::read_to_string(format!("/proc/{bulk}/io")).ok()?;
        let writes: u64 = io.lines().find_map(|line| line.strip_prefix("syscw: "))?.parse().ok()?;
        (writes > 3).then_some(bulk)
    });
    fake::send(bulk, Signal::KILL);
    let ended = sweep.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&ended.stderr).contains("makes the load ended early"));
}

#[test]
fn sharing_runs_every_row_on_the_fake_driver_or_says_why_not() {
    let rows = |settings: &[&str]| {
        let line = "sweep sharing --values 500us --repeats 1 --duration 300ms --pacing sleep";
        json(&mut fake::gpulat(line, settings))["rows"].as_array().unwrap().clone()
    };
    let all = rows(&["VERSION=12060", "MPS=1"]);
    let ways: Vec<_> = all.iter().map(|row| row["setting"]["sharing"].as_str().unwrap()).collect();
    let expected =
        ["alone", "same-stream", "own-stream", "priority", "green-contexts", "process", "mps"];
    assert_eq!(ways, expected);
    for row in &all {
        assert!(row["unavailable"].is_null() && row["metrics"]["total"].is_object(), "{row}");
        assert_eq!(row["bulk_rate_hz"].as_f64() > Some(0.0), row["setting"]["sharing"] != "alone");
    }

    let old = rows(&[]);
    let reasons: Vec<_> = old.iter().filter_map(|row| row["unavailable"].as_str()).collect();
    let [green, mps] = reasons[..] else { panic!("{reasons:?}") };
    assert!(green.contains("does not support") && mps.contains("MPS"), "{reasons:?}");
}
