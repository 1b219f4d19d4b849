//! Times `gpulat analyze` on a generated trace of a million launches, against `nsys stats` on the
//! same SQLite file and Python's `json.load` on the same JSON.
//!
//! `cargo bench --bench traces [-- LAUNCHES]`. It needs `python3`, 2 GB in the temporary folder
//! and 6 GB of memory. Without `nsys` on the `PATH`, that comparison is skipped.
#![allow(clippy::unwrap_used)]

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::{Command, ExitCode};

use serde_json::Value;

const GPULAT: &str = env!("CARGO_BIN_EXE_gpulat");
const CAPTURE: &[u8] = include_bytes!("../tests/fixtures/traces/nsys-rival-100ms.sqlite.gz");
const CAPTURED_LAUNCHES: u64 = 7_993;
/// Python is needed anyway, and can ask the kernel what a child has used.
const METER: &str = "import resource, subprocess, sys, time
began = time.monotonic()
subprocess.run(sys.argv[2:], stdout=open(sys.argv[1], 'w'), check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.monotonic() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)";

struct Cost {
    /// By the clock, so the machine should be otherwise idle.
    seconds: f64,
    cpu_seconds: f64,
    mebibytes: f64,
}

fn main() -> ExitCode {
    let launches = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(1_000_000);
    let folder = tempfile::tempdir().unwrap();
    let (export, trace) = (folder.path().join("big.sqlite"), folder.path().join("big.json"));
    let mut met = true;

    write_export(&export, launches);
    let ours = analyze(&export, launches);
    if Command::new("nsys").arg("--version").output().is_ok() {
        let stats = ["nsys", "stats", "--format", "csv", "--report", "cuda_kern_exec_trace"];
        let theirs = measure("nsys stats", &stats, &export);
        let rows = std::fs::read_to_string(export.with_extension("out")).unwrap().lines().count();
        assert!(rows as u64 > launches, "nsys stats printed only {rows} lines");
        met &= speed("nsys stats", &theirs, &ours, 5.0);
    } else {
        println!("nsys is not on the PATH: skipped");
    }

    write_json(&trace, launches).unwrap();
    let ours = analyze(&trace, launches);
    // Leaving at once spares Python the time that it takes to free everything.
    let load = "import json, os, sys; trace = json.load(open(sys.argv[1])); os._exit(0)";
    let theirs = measure("json.load", &["python3", "-c", load], &trace);
    met &= speed("json.load", &theirs, &ours, 3.0);
    met &= ratio("json.load's memory against ours", theirs.mebibytes / ours.mebibytes, 5.0);
    if met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn speed(other: &str, theirs: &Cost, ours: &Cost, target: f64) -> bool {
    println!("{other}'s CPU time against ours: {:.1} times", theirs.cpu_seconds / ours.cpu_seconds);
    ratio(&format!("speed against {other}"), theirs.seconds / ours.seconds, target)
}

fn ratio(what: &str, ratio: f64, target: f64) -> bool {
    println!("{what}: {ratio:.1} times (target {target})");
    ratio >= target
}

fn analyze(file: &Path, launches: u64) -> Cost {
    let cost = measure("gpulat", &[GPULAT, "analyze", "--json"], file);
    let report: Value =
        serde_json::from_slice(&std::fs::read(file.with_extension("out")).unwrap()).unwrap();
    assert_eq!(report["segments"][0]["samples"], launches);
    cost
}

fn measure(name: &str, command: &[&str], file: &Path) -> Cost {
    let mut meter = Command::new("python3");
    let output = meter
        .args(["-c", METER])
        .arg(file.with_extension("out"))
        .args(command)
        .arg(file)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let used = String::from_utf8(output.stdout).unwrap();
    let used: Vec<f64> = used.split_whitespace().map(|figure| figure.parse().unwrap()).collect();
    let [seconds, cpu_seconds, mebibytes] = used.try_into().unwrap();
    let (size, shown) = (file.metadata().unwrap().len() >> 20, file.file_name().unwrap().display());
    println!(
        "{name} on {shown} ({size} MiB): {seconds:.2} s, {cpu_seconds:.2} s of CPU, {mebibytes:.0} MiB"
    );
    Cost { seconds, cpu_seconds, mebibytes }
}

/// A real capture, repeated at uneven times so that the repetition is no period.
fn write_export(path: &Path, launches: u64) {
    io::copy(&mut flate2::read::GzDecoder::new(CAPTURE), &mut File::create(path).unwrap()).unwrap();
    let database = rusqlite::Connection::open(path).unwrap();
    let mut script = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;".to_owned();
    for table in ["CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_RUNTIME"] {
        let mut random = fastrand::Rng::with_seed(1);
        script += &format!("CREATE TEMP TABLE lap AS SELECT * FROM {table};");
        for _ in 0..launches / CAPTURED_LAUNCHES {
            let shift = random.u64(4_300_000_000..6_000_000_000);
            script += &format!(
                "UPDATE lap SET start = start + {shift}, end = end + {shift}, \
                 correlationId = correlationId + 30000; INSERT INTO {table} SELECT * FROM lap;"
            );
        }
        script += "DROP TABLE lap;";
    }
    script += &format!("DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE rowid > {launches};");
    database.execute_batch(&script).unwrap();
}

/// A training loop as PyTorch writes it: an operator, a call, a kernel and two arrows a launch.
fn write_json(path: &Path, launches: u64) -> io::Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    let mut random = fastrand::Rng::with_seed(1);
    let micros = |nanos: u64| format!("{}.{:03}", nanos / 1_000, nanos % 1_000);
    let (mut host, mut gpu) = (2_413_669_096_090_000_u64, 0);
    write!(out, "{{\n  \"schemaVersion\": 1,\n  \"traceEvents\": [")?;
    for id in 1..=launches {
        let layer = id % 400;
        host = if layer == 0 { host.max(gpu) } else { host } + random.u64(15_000..25_000);
        let (call, length) =
            (random.u64(4_000..7_000), 4_000 + layer % 9 * 9_000 + random.u64(..900));
        let start = gpu.max(host + call) + random.u64(900..2_000);
        gpu = start + length;
        let [operator, submit, call, start, length] =
            [host - 3_000, host, call, start, length].map(micros);
        let (comma, kind) = (if id < launches { "," } else { "" }, layer % 60);
        write!(
            out,
            r#"
  {{
    "ph": "X", "cat": "cpu_op", "name": "aten::add", "pid": 4242, "tid": 4242,
    "ts": {operator}, "dur": 12.345,
    "args": {{
      "External id": {id},"Record function id": 0, "Ev Idx": {id}
    }}
  }},
  {{
    "ph": "X", "cat": "kernel", "name": "void at::native::vectorized_elementwise_kernel<4, at::native::Functor{kind}<float>, std::array<char*, 3ul> >(int, at::native::Functor{kind}<float>, std::array<char*, 3ul>)", "pid": 0, "tid": 7,
    "ts": {start}, "dur": {length},
    "args": {{
      "External id": {id},
      "queued": 0, "device": 0, "context": 1,
      "stream": 7, "correlation": {id},
      "registers per thread": 16,
      "shared memory": 0,
      "blocks per SM": 7.757576,
      "warps per SM": 31.030304,
      "grid": [1024, 1, 1],
      "block": [128, 1, 1],
      "est. achieved occupancy %": 48
    }}
  }},
  {{
    "ph": "f", "id": {id}, "pid": 0, "tid": 7, "ts": {start},
    "cat": "ac2g", "name": "ac2g", "bp": "e"
  }},
  {{
    "ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 4242, "tid": 4242,
    "ts": {submit}, "dur": {call},
    "args": {{
      "External id": {id},
      "cbid": 211, "correlation": {id}
    }}
  }},
  {{
    "ph": "s", "id": {id}, "pid": 4242, "tid": 4242, "ts": {submit},
    "cat": "ac2g", "name": "ac2g"
  }}{comma}"#
        )?;
    }
    writeln!(out, "\n  ]\n}}")?;
    out.flush()
}
