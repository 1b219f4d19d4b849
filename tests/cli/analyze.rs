//! `gpulat analyze` on a sample CSV, and on what is none.

use std::io::{Seek, Write};
use std::process::Command;

use crate::support::{failure, fixture, gpulat, json, text};

fn analyze_text(text: &[u8]) -> Command {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(text).and_then(|()| file.rewind()).unwrap();
    let mut command = gpulat(&["analyze", "-"]);
    command.stdin(file);
    command
}

#[test]
fn a_real_file_gives_its_known_median() {
    let report = json(gpulat(&["analyze"]).arg(fixture("samples/quiet-2khz.csv.gz")));
    let segment = &report["segments"][0];
    assert_eq!(
        (&report["source"]["kind"], &segment["samples"]),
        (&"imported".into(), &20_000.into())
    );
    assert!((7_150..7_250).contains(&segment["metrics"]["launch"]["p50_ns"].as_u64().unwrap()));
    assert!(segment["metrics"]["wake"].is_null(), "the file has no due_ns");
    assert_eq!(segment["metrics"]["total"]["p50_ns"], segment["span"]["p50_ns"]);
}

#[test]
fn a_control_loop_needs_only_two_columns() {
    let report = json(&mut analyze_text(b"due_ms;done_ms\r\n0;0,25\r\n10;10,5\r\n20;23\r\n"));
    let metrics = report["segments"][0]["metrics"].as_object().unwrap();
    assert_eq!(Vec::from_iter(metrics.keys()), ["total"]);
    assert_eq!(metrics["total"]["min_ns"], 250_000);
    assert_eq!(metrics["total"]["max_ns"], 3_000_000);
}

#[test]
fn any_two_columns_give_percentiles() {
    let log = b"return_ms,done_ms\n0,1\n10,13\n20,22\n";
    let segment = json(&mut analyze_text(log))["segments"][0].take();
    assert_eq!([&segment["span"]["from"], &segment["span"]["to"]], ["return", "done"]);
    assert_eq!([&segment["span"]["min_ns"], &segment["span"]["max_ns"]], [1_000_000, 3_000_000]);
    assert!(segment["metrics"].as_object().unwrap().is_empty());
    let report = text(analyze_text(log).arg("--full"));
    assert!(report.contains("span  1.00 ms  2.00 ms"), "{report}");
    assert!(report.contains("span: from `return` to `done`"), "{report}");
    assert!(json(&mut analyze_text(b"due_ms,done_ms\n0,1\n"))["segments"][0]["span"].is_null());
}

#[test]
fn bad_input_exits_2_and_says_what_to_do() {
    let cases: [(&[u8], &str); 7] = [
        (b"due_ns,done_ns\n1,2\n3,\x1b[2J\n", r#"standard input: line 3: `done` "\u{1b}[2J""#),
        (b"", "it is empty"),
        (b"1,2\n3,4\n", "Its columns are `1`, `2`"),
        (b"one\ntwo\n", "two of the columns due_ns"),
        (b"index, utilization.gpu [%]\n0, 7 %\n", "the output of nvidia-smi"),
        (b"PK\x03\x04....", "save the sheet as CSV"),
        (b"\x89GPULAT\n\x02\0\0\0", "Update gpulat"),
    ];
    for (input, expected) in cases {
        let message = failure(&mut analyze_text(input), 2);
        assert!(message.contains(expected), "{message}");
    }
    assert!(failure(&mut gpulat(&["analyze", "no-such-file"]), 2).contains("no such file"));
    assert!(failure(&mut gpulat(&["analyze", "."]), 2).contains("is a folder"));
}

#[test]
fn endless_input_that_is_no_table_is_refused() {
    assert!(failure(&mut gpulat(&["analyze", "/dev/zero"]), 2).contains("format is unknown"));
}
