//! Pairing, and the ways in which each format comes.

use super::program::{CALL, Program, dithered};
use super::writers::file;
use super::*;
use crate::support::{failure, text};

fn three_launches() -> Program {
    let mut program = Program::new();
    for submit in [MS, 2 * MS, 3 * MS] {
        program.launch("add(float *, int)", submit + 1, submit + 7_124, 1_001);
    }
    program
}

fn longest(segment: &Value, metric: &str) -> i64 {
    segment["metrics"][metric]["max_ns"].as_i64().unwrap()
}

#[test]
fn every_format_keeps_every_nanosecond() {
    for segment in three_launches().in_every_format().map(only) {
        assert_eq!(
            ["launch", "call", "queue", "exec"].map(|metric| longest(&segment, metric)),
            [7_123, 5_000, 2_123, 1_001]
        );
        assert_eq!(segment["trace"]["worst_launches"][0]["kernel"], "add(float *, int)");
        assert_eq!(segment["trace"]["worst_launches"][0]["function"], "cudaLaunchKernel");
        assert!(segment["metrics"].get("total").is_none());
    }
}

#[test]
fn a_graph_counts_once_from_its_first_kernel_to_its_last() {
    let mut program = Program::new();
    for submit in [MS, 2 * MS] {
        program.call("cudaGraphLaunch", submit, CALL);
        program.on_stream(8).kernel("long", submit + 12 * US, 90 * US);
        program.on_stream(7).kernel("first", submit + 9 * US, US).kernel(
            "last",
            submit + 50 * US,
            US,
        );
    }
    for segment in program.in_every_format().map(only) {
        assert_eq!(
            (&segment["samples"], &segment["trace"]["graph_launches"]),
            (&2.into(), &2.into())
        );
        assert_eq!((longest(&segment, "launch"), longest(&segment, "exec")), (9 * US, 93 * US));
    }
    let export = program.sqlite();
    assert_eq!(only(segments(analyze(export.path()).args(["--kernel", "last"])))["samples"], 2);
}

#[test]
fn a_graph_that_was_traced_whole_is_a_launch() {
    let mut program = three_launches();
    program.call("cudaGraphLaunch", 4 * MS, CALL);
    let export = program.sqlite();
    let table = "CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS SELECT 4020000 AS start, 4720000 AS end, \
        globalPid, 4 AS correlationId, deviceId, streamId, 3 AS graphExecId FROM CUPTI_ACTIVITY_KIND_KERNEL LIMIT 1";
    rusqlite::Connection::open(export.path()).unwrap().execute(table, []).unwrap();
    let segment = only(segments(&mut analyze(export.path())));
    assert_eq!((&segment["samples"], longest(&segment, "exec")), (&4.into(), 700 * US));
    assert_eq!(segment["trace"]["worst_launches"][0]["kernel"], "graph 3");
}

#[test]
fn a_driver_call_inside_a_runtime_call_is_the_same_launch() {
    let mut program = three_launches();
    program.correlation -= 1;
    program.call("cuLaunchKernel", 3 * MS + US, 2 * US);
    let segment = program.segment();
    assert_eq!(
        (&segment["samples"], &segment["metrics"]["call"]["min_ns"]),
        (&3.into(), &CALL.into())
    );
    assert_eq!(segment["trace"]["unpaired"]["calls_without_kernel"], 0);
}

#[test]
fn what_cannot_be_paired_is_counted() {
    let mut program = three_launches();
    program.call("cudaLaunchKernel", 5 * MS, CALL).call("cudaLaunchKernel", 6 * MS, CALL);
    program.correlation = 99;
    program.kernel("orphan", 0, US);
    let [sqlite, pytorch, _] = program.in_every_format().map(only);
    for segment in [sqlite, pytorch] {
        let expected = serde_json::json!({"kernels_without_call": 1, "calls_without_kernel": 2});
        assert_eq!((&segment["samples"], &segment["trace"]["unpaired"]), (&3.into(), &expected));
    }
}

#[test]
fn processes_that_share_correlation_ids_stay_apart() {
    let mut program = Program::new();
    for (pid, device, wait) in [(40, 0, 8 * US), (50, 0, 11 * US), (50, 1, 14 * US)] {
        (program.pid, program.device, program.correlation) = (pid, device, device * 100);
        for (_, submit) in dithered(20, MS) {
            program.launch("k", submit, submit + wait, US);
        }
    }

    for file in [program.sqlite(), file(program.csv())] {
        let segments = segments(&mut analyze(file.path()));
        let found = segments.iter().map(|one| {
            (
                one["trace"]["pid"].as_i64().unwrap(),
                one["device"]["index"].as_i64().unwrap(),
                longest(one, "launch"),
            )
        });
        assert_eq!(
            found.collect::<Vec<_>>(),
            [(40, 0, 8 * US), (50, 0, 11 * US), (50, 1, 14 * US)]
        );
    }
    // PyTorch's kernels do not say whose they are, so those with a shared id are not guessed.
    let report = json(&mut analyze(file(program.pytorch()).path()));
    assert_eq!(report["segments"].as_array().unwrap().len(), 1);
    assert!(report["warnings"].to_string().contains("merges several processes"));
}

#[test]
fn old_and_sloppy_pytorch_traces_are_read() {
    let trace = b"[{\"ph\": \"X\", \"cat\": \"Operator\", \"name\": \"\xff\n\", \"ts\": 5, \"dur\": 1, \"args\": {\"a\": undefined}},
        {\"args\": {\"correlation\": 9, \"bandwidth\": inf}, \"ph\": \"X\", \"cat\": \"Kernel\", \"name\": \"k\\u00e9\", \"pid\": 1, \"tid\": \"stream 7\", \"ts\": 37, \"dur\": 2},
        {\"ph\": \"X\", \"cat\": \"Runtime\", \"name\": \"cudaLaunchKernel\", \"pid\": 5, \"tid\": \"6\", \"ts\": \"10\", \"dur\": 4, \"args\": {\"correlation\": 9.0}},]";
    let segment = only(segments(&mut analyze(file(trace).path())));
    let launch = &segment["trace"]["worst_launches"][0];
    assert_eq!((&launch["kernel"], &segment["device"]["index"]), (&"k\u{e9}".into(), &1.into()));
    assert_eq!(
        ["launch_ns", "at_ns", "timestamp_ns", "tid", "stream"]
            .map(|field| launch[field].as_i64().unwrap()),
        [27 * US, 5 * US, 10 * US, 6, 7]
    );
}

#[test]
fn the_launch_report_is_found_among_others() {
    let other = format!(
        "Start (ns),Duration (ns),Name,Result,CorrID\n{}",
        "1,2,cudaFree,0,3\n".repeat(5_000)
    );
    let csv = three_launches().csv();
    let printed = format!(
        "NOTICE: Existing SQLite export found\n    Use it.\n\nProcessing [r] with [a.py]... \n{other}\nProcessing [r] with [b.py]... \n{csv}\nProcessing [r] with [c.py]... \n{other}"
    );
    for output in [printed, format!("{csv}\n{other}")] {
        assert_eq!(only(segments(&mut analyze(file(output).path())))["samples"], 3);
    }
}

#[test]
fn a_csv_may_have_been_through_a_spreadsheet() {
    let saved = "\u{feff}Kernel Name;Kernel Start (μs);Kernel Dur (μs);API Start (ms);API Dur (μs)\r\n;;;;\r\n-;μs;μs;ms;μs\r\n\"a;b\";1007,124;1,5;1,000001;5\r\n";
    let segment = only(segments(&mut analyze(file(saved).path())));
    assert_eq!((longest(&segment, "launch"), longest(&segment, "exec")), (7_123, 1_500));
}

#[test]
fn an_export_may_come_through_a_pipe() {
    let export = three_launches().sqlite();
    assert_eq!(
        only(segments(analyze(Path::new("-")).stdin(export.reopen().unwrap())))["samples"],
        3
    );
}

#[test]
fn kernel_names_stay_text() {
    let mut program = Program::new();
    program.slow("k\u{1b}[2J", MS, 9 * MS);
    let shown = text(analyze(program.sqlite().path()).arg("--full"));
    assert!(shown.contains(r"k\u{1b}[2J") && !shown.contains('\u{1b}'), "{shown}");
}

#[test]
fn a_report_is_exported_by_the_users_own_nsys() {
    let (folder, scratch, export) =
        (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap(), three_launches().sqlite());
    let report = folder.path().join("my run.nsys-rep");
    std::fs::write(&report, b"NVIDIA Tegra Profiler Report 2025\n\0\x01").unwrap();
    let mut command = analyze(&report);
    command.env("PATH", folder.path()).env("TMPDIR", scratch.path());
    let advice = format!(
        "nsys export --type sqlite --output '{0}/my run.sqlite' '{0}/my run.nsys-rep'",
        folder.path().display()
    );
    assert!(failure(&mut command, 2).contains(&advice));

    // A link to the shell, because a script that was just written may still be open in a fork.
    std::os::unix::fs::symlink("/bin/sh", folder.path().join("nsys")).unwrap();
    command.current_dir(folder.path());
    let script = |text: &str| std::fs::write(folder.path().join("export"), text).unwrap();
    script("echo 'Exportation error: bad section' >&2; exit 1");
    let message = failure(&mut command, 2);
    assert!(message.contains("bad section") && message.contains(&advice), "{message}");

    script(&format!(
        r#"[ "$1 $2 $3" = "--type sqlite --output" ] && [ -f "$5" ] && /bin/cp {} "$4""#,
        export.path().display()
    ));
    assert_eq!(only(segments(&mut command))["samples"], 3);
    assert_eq!(std::fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn lists_before_a_traces_events_do_not_make_it_a_log() {
    let gpu = r#"[{"id": 0, "totalGlobalMem": 85031714816, "computeMajor": 9}]"#;
    for (key, padding) in [("deviceProperties", 100_000), ("computeProperties", 0)] {
        let opening = format!(r#"{{"{key}": {gpu}, "note": "{}", "#, " ".repeat(padding));
        let trace = file(three_launches().pytorch().replacen('{', &opening, 1));
        assert_eq!(only(segments(&mut analyze(trace.path())))["samples"], 3);
    }
}
