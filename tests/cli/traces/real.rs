//! Real captures. Other people's are not in the repository: `docs/traces.md` says where they are from.

use std::io::Read;
use std::path::PathBuf;

use serde_json::Value;

use super::*;
use crate::support::{failure, fixture, text};

fn public(name: &str) -> PathBuf {
    let folder = std::env::var_os("GPULAT_PUBLIC_TRACES");
    Path::new(&folder.expect("GPULAT_PUBLIC_TRACES names the folder of public traces")).join(name)
}

fn assert_only_backlog(segment: &Value) {
    assert_eq!(causes(segment), ["backlog"]);
    assert_eq!(segment["periods"], serde_json::json!([]));
    assert!(segment["verdict"].as_str().unwrap().contains("own earlier work"));
}

#[test]
fn a_rival_shows_in_the_export_and_less_surely_in_the_csv() {
    for (name, confidence) in [("sqlite", "likely"), ("csv", "possible")] {
        let file = fixture(&format!("traces/nsys-rival-100ms.{name}.gz"));
        let segment = only(segments(&mut analyze(&file)));
        assert_eq!(segment["samples"], 7_993);
        assert_near(&segment["metrics"]["launch"]["p50_ns"], 12_224);
        assert_eq!(segment["metrics"]["launch"]["max_ns"], 1_259_418);
        assert_eq!(
            (periods(&segment), &segment["periods"][0]["phase"]),
            (vec![100], &"queue".into())
        );
        assert_eq!(causes(&segment), ["gpu-contention", "cold-start"]);
        assert_eq!(segment["findings"][0]["confidence"], confidence);
    }
}

/// Loops on an H100 beside `gpulat disturb`, with and without a synchronize in each step. The
/// files are cut down to 1.1 s of GPU work and its calls.
#[test]
fn a_rival_shows_beside_a_pytorch_loop() {
    for name in ["sync", "free"] {
        let file = fixture(&format!("traces/pytorch-{name}-rival-100ms.json.gz"));
        let segment = only(segments(&mut analyze(&file)));
        assert_eq!((periods(&segment), causes(&segment)[0]), (vec![100], "gpu-contention"));
    }
}

/// The CSV is what `nsys stats` made of the same capture.
#[test]
fn call_and_queue_agree_with_nsys_stats_row_by_row() {
    let numbers = |text: &str, header: &str, columns: [&str; 3]| -> Vec<[i64; 3]> {
        let mut rows =
            csv::Reader::from_reader(text[text.find(header).unwrap()..].trim().as_bytes());
        let names = rows.headers().unwrap().clone();
        let columns = columns.map(|column| names.iter().position(|name| name == column).unwrap());
        let rows = rows.records().map(Result::unwrap);
        rows.map(|row| columns.map(|column| row[column].parse().unwrap_or(0))).collect()
    };
    let mut theirs = String::new();
    let packed = std::fs::File::open(fixture("traces/nsys-rival-100ms.csv.gz")).unwrap();
    flate2::read::GzDecoder::new(packed).read_to_string(&mut theirs).unwrap();
    let theirs =
        numbers(&theirs, "API Start", ["API Start (ns)", "API Dur (ns)", "Queue Dur (ns)"]);
    let ours = text(
        gpulat(&["export", "--format", "csv"]).arg(fixture("traces/nsys-rival-100ms.sqlite.gz")),
    );
    let ours = numbers(&ours, "", ["submit_ns", "return_ns", "start_ns"]).into_iter();
    let ours: Vec<_> =
        ours.map(|[submit, back, start]| [submit, back - submit, (start - back).max(0)]).collect();
    assert_eq!(theirs.len(), 7_993);
    assert!(ours == theirs);
}

#[test]
#[ignore = "needs GPULAT_PUBLIC_TRACES"]
fn a_first_launch_of_seconds_is_a_cold_start() {
    let file = public("hta_simple_add.json.gz");
    let segment = only(segments(&mut analyze(&file)));
    assert_eq!(segment["samples"], 79);
    assert_near(&segment["metrics"]["launch"]["p50_ns"], 25 * US);
    assert_eq!(causes(&segment)[0], "cold-start");
    assert_eq!(segment["trace"]["worst_launches"][0]["launch_ns"], 4_219_256 * US);
    assert_eq!(segment["stalls"]["count"], 0);
}

#[test]
#[ignore = "needs GPULAT_PUBLIC_TRACES"]
fn a_driver_call_is_a_launch_too() {
    let file = public("hta_triton.json.gz");
    let segment = only(segments(&mut analyze(&file)));
    assert_eq!(segment["metrics"]["launch"]["max_ns"], 45_426);
    assert_eq!(segment["metrics"]["queue"]["max_ns"], 0);
}

#[test]
#[ignore = "needs GPULAT_PUBLIC_TRACES"]
fn a_trace_of_the_cpu_alone_is_refused() {
    let file = public("hta_cpu_only.json.gz");
    assert!(failure(&mut analyze(&file), 2).contains("no GPU events"));
}

#[test]
#[ignore = "needs GPULAT_PUBLIC_TRACES"]
fn training_under_pytorch_is_backlog() {
    let file = public("kineto_resnet50_2021.json.gz");
    let segment = only(segments(&mut analyze(&file)));
    assert_eq!(segment["samples"], 8_868);
    assert_near(&segment["metrics"]["launch"]["p50_ns"], 2_660 * US);
    assert_only_backlog(&segment);
}

#[test]
#[ignore = "needs GPULAT_PUBLIC_TRACES"]
fn training_on_two_gpus_is_backlog() {
    for (name, without_call) in [("h100_2gpu_1s.sqlite", 905), ("h100_2gpu_1s.stats.txt.gz", 0)] {
        let file = public(name);
        let segments = segments(&mut analyze(&file));
        assert_eq!(segments.len(), 2);
        for segment in &segments {
            assert_eq!(segment["samples"], 816);
            assert_eq!(segment["trace"]["unpaired"]["kernels_without_call"], without_call);
            assert_only_backlog(segment);
        }
    }
}
