//! `gpulat export`.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::watched::Watched;
use crate::support::{failure, fixture, gpulat, json, stderr, text};

fn export(input: &Path, format: &str) -> Command {
    let mut command = gpulat(&["export", "--format", format]);
    command.arg(input);
    command
}

/// The recording of a simulated command, and its report.
fn recorded(command: &[&str]) -> (TempDir, PathBuf, Value) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("recording");
    text(gpulat(command).args(["--demo", "--record"]).arg(&path));
    let report = json(gpulat(&["analyze"]).arg(&path));
    (folder, path, report)
}

fn real() -> PathBuf {
    fixture("samples/rival-saturating.csv.gz")
}

fn assert_reads_back(command: &[&str]) -> usize {
    let (folder, path, original) = recorded(command);
    let csv = folder.path().join("csv");
    text(export(&path, "csv").arg("--output").arg(&csv));
    let again = json(gpulat(&["analyze"]).arg(&csv));
    assert_eq!(again["source"]["kind"], "simulated");
    let [original, again] = [&original, &again].map(|it| it["segments"].as_array().unwrap());
    assert_eq!(again.len(), original.len());
    for (again, original) in again.iter().zip(original) {
        for figure in ["/samples", "/metrics", "/stalls/count"] {
            assert_eq!(
                again.pointer(figure).unwrap(),
                original.pointer(figure).unwrap(),
                "{figure}"
            );
        }
    }
    original.len()
}

#[test]
fn the_csv_of_rounds_and_threads_reads_back_to_the_same_figures() {
    assert_reads_back(&["run", "--duration", "2s", "--streams", "4", "--rate", "500"]);
    assert_reads_back(&["run", "--duration", "2s", "--threads", "3"]);
}

#[test]
fn the_csv_of_a_sweep_keeps_its_segments_apart() {
    assert!(assert_reads_back(&["sweep", "cold"]) > 1);
}

#[test]
fn every_export_of_a_simulation_says_so() {
    let (_folder, path, _) = recorded(&["run", "--duration", "100ms"]);
    for format in ["csv", "perfetto", "hgrm", "html"] {
        assert!(text(&mut export(&path, format)).contains("SIMULATED"), "{format}");
        assert!(!text(&mut export(&real(), format)).contains("SIMULATED"), "{format}");
    }
}

/// The slices of a Perfetto export, by the name of their row.
fn rows_of(path: &Path) -> BTreeMap<String, Vec<Value>> {
    let trace: Value = serde_json::from_str(&text(&mut export(path, "perfetto"))).unwrap();
    let (records, mut rows) = (trace["traceEvents"].as_array().unwrap(), BTreeMap::new());
    for row in records.iter().filter(|record| record["name"] == "thread_name") {
        let slices = records.iter().filter(|it| it["ph"] == "X" && it["tid"] == row["tid"]);
        let name = row["args"]["name"].as_str().unwrap().to_owned();
        rows.entry(name).or_insert_with(Vec::new).extend(slices.cloned());
    }
    rows
}

#[test]
fn the_timeline_of_a_program_has_its_frames_its_thread_and_each_stall_with_its_code() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.gpulat");
    let run = ["run", "--demo=program-snapshot", "--duration", "20s", "--seed", "1", "--record"];
    let segment = &json(gpulat(&run).arg(&path))["segments"][0];
    let rows = rows_of(&path);
    assert_eq!(segment["samples"], rows["frames"].len());
    assert_eq!(segment["stalls"]["count"], rows["stalls"].len());
    let function = segment["findings"][0]["code"][0]["function"].as_str().unwrap();
    let named = rows["stalls"].iter().filter(|it| it["name"].as_str().unwrap().contains(function));
    assert!(named.count() * 4 >= rows["stalls"].len() * 3, "{:?}", rows["stalls"]);
    assert_eq!(rows["findings"][0]["args"]["Fix"], segment["findings"][0]["fix"]);
    assert!(rows.keys().any(|row| row.ends_with("(MainThread)")), "{:?}", rows.keys());
}

#[test]
fn the_timeline_has_every_stall_of_a_long_run() {
    let (_folder, path, report) = recorded(&["run", "--duration", "60s", "--rate", "1000"]);
    let stalls = rows_of(&path)["stalls"].len();
    assert!(stalls > 300 && report["segments"][0]["stalls"]["count"] == stalls, "{stalls}");
}

#[test]
fn the_timeline_names_the_kernels_of_a_trace_and_of_recorded_calls() {
    let trace = fixture("traces/pytorch-sync-rival-100ms.json.gz");
    let worst = &json(gpulat(&["analyze"]).arg(&trace))["segments"][0]["trace"]["worst_launches"];
    let rows = rows_of(&trace);
    assert!(rows["kernels that waited longest"].iter().any(|it| it["name"] == worst[0]["kernel"]));

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("calls.gpulat");
    let flags = format!("--record-calls --record {}", path.display());
    Watched::new(&flags, "cycles=300").report();
    let rows = rows_of(&path);
    let threads = rows.iter().filter(|(name, _)| name.starts_with("thread "));
    let launches = threads.flat_map(|(_, calls)| calls).filter(|call| call["name"] == "work");
    assert_eq!(launches.count(), 3 * 300);
}

#[test]
fn the_timeline_has_each_call_to_the_nanosecond_and_no_overlap_in_a_row() {
    let (_folder, path, report) = recorded(&["run", "--duration", "300ms", "--streams", "4"]);
    let trace: Value = serde_json::from_str(&text(&mut export(&path, "perfetto"))).unwrap();
    let nanos = |micros: &Value| (micros.as_f64().unwrap() * 1e3).round() as u64;
    let (mut rows, mut calls) = (BTreeMap::new(), Vec::new());
    for slice in trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["ph"] == "X") {
        let (from, length) = (nanos(&slice["ts"]), nanos(&slice["dur"]));
        let taken_until = rows.insert(slice["tid"].as_u64().unwrap(), from + length);
        assert!(taken_until.is_none_or(|until| until <= from), "{slice}");
        calls.extend((slice["name"] == "call").then_some(length));
    }
    let segment = &report["segments"][0];
    assert_eq!(segment["samples"], calls.len());
    assert_eq!(segment["metrics"]["call"]["max_ns"], *calls.iter().max().unwrap());
}

#[test]
fn hgrm_has_the_percentiles_of_the_chosen_metric() {
    let median = |command: &mut Command| {
        let table = text(command);
        assert!(table.starts_with("       Value     Percentile TotalCount 1/(1-Percentile)\n\n"));
        assert!(table.contains("Total count    =         3500]"), "{table}");
        let row = table.lines().find(|row| row.contains(" 0.500000000000 ")).unwrap();
        row.split_whitespace().next().unwrap().parse::<f64>().unwrap()
    };
    assert!((median(&mut export(&real(), "hgrm")) - 2_380.0).abs() < 5.0);
    assert!(median(export(&real(), "hgrm").args(["--metric", "exec"])) < 1.0);
    assert!(failure(export(&real(), "hgrm").args(["--metric", "wake"]), 2).contains("`due`"));
    assert!(failure(export(&real(), "csv").args(["--metric", "exec"]), 2).contains("hgrm"));
}

#[test]
fn segments_can_be_picked() {
    let (_folder, path, report) = recorded(&["sweep", "cold"]);
    let table = text(export(&path, "csv").args(["--segment", "1"]));
    assert_eq!(report["segments"][1]["samples"], table.lines().count() - 1);
    assert!(table.lines().skip(1).all(|row| row.split(',').nth(6) == Some("1")));
    assert!(failure(export(&path, "csv").args(["--segment", "999"]), 2).contains("no segment 999"));
    assert!(stderr(&export(&path, "hgrm").output().unwrap()).contains("into one histogram"));
}

#[test]
fn a_file_is_replaced_only_with_force_and_only_by_a_whole_one() {
    let folder = tempfile::tempdir().unwrap();
    let (old, broken) = (folder.path().join("old"), folder.path().join("broken"));
    std::fs::write(&old, "precious").unwrap();
    std::fs::write(&broken, "due_ns,done_ns,segment,thread,slot\n1,2,0,0,0\n3,4,1,0,0\nx").unwrap();
    assert!(failure(export(&real(), "csv").arg("-o").arg(&old), 2).contains("--force"));
    assert!(
        failure(export(&broken, "csv").args(["--force", "-o"]).arg(&old), 2).contains("line 4")
    );
    assert!(
        failure(export(&old, "csv").args(["--force", "-o"]).arg(&old), 2).contains("the input")
    );
    assert_eq!(std::fs::read(&old).unwrap(), b"precious");
    text(export(&real(), "csv").args(["--force", "-o"]).arg(&old));
    assert_eq!(std::fs::read_to_string(&old).unwrap(), text(&mut export(&real(), "csv")));
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_replaced_file_keeps_its_mode() {
    let old = tempfile::NamedTempFile::new().unwrap();
    text(export(&real(), "hgrm").args(["--force", "-o"]).arg(old.path()));
    assert_eq!(old.path().metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn an_export_that_is_killed_leaves_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = export(Path::new("-"), "csv");
    let mut child =
        command.arg("-o").arg(folder.path().join("out")).stdin(Stdio::piped()).spawn().unwrap();
    // This is far more than the pipe holds, so the export is under way when the write returns.
    let rows: String = (1..200_000).map(|row| format!("{row}000,{row}500\n")).collect();
    write!(child.stdin.as_mut().unwrap(), "due_ns,done_ns\n{rows}").unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_full_disk_and_a_closed_pipe_exit_4() {
    assert!(failure(export(&real(), "hgrm").args(["-o", "/dev/full"]), 4).contains("disk is full"));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(failure(export(&real(), "perfetto").stdout(Stdio::from(writer)), 4).contains("closed"));
}
