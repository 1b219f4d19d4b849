//! Narrowing a trace down.

use super::program::Program;
use super::*;
use crate::support::failure;

/// Two processes on a GPU each. Every millisecond, "Small" queues behind "big".
fn export() -> tempfile::NamedTempFile {
    let mut program = Program::new();
    for (pid, device) in [(40, 0), (50, 1)] {
        (program.pid, program.device) = (pid, device);
        for submit in (1..=30).map(|step| step * MS) {
            program.prompt("big", submit, 500 * US).launch(
                "Small<1>",
                submit + 10 * US,
                submit + 508 * US,
                US,
            );
        }
    }
    program.sqlite()
}

#[test]
fn each_filter_narrows_the_launches() {
    let export = export();
    let cases: [(&[&str], &[[i64; 2]]); 6] = [
        (&["--device", "0,1"], &[[40, 60], [50, 60]]),
        (&["--device", "1"], &[[50, 60]]),
        (&["--process", "40"], &[[40, 60]]),
        (&["--process", "CAM"], &[[50, 60]]),
        (&["--kernel", "small<"], &[[40, 30], [50, 30]]),
        (&["--from", "10ms", "--to", "12ms", "--device", "0"], &[[40, 5]]),
    ];
    for (flags, expected) in cases {
        let found = segments(analyze(export.path()).args(flags));
        let found = found
            .iter()
            .map(|one| [&one["trace"]["pid"], &one["samples"]].map(|n| n.as_i64().unwrap()));
        assert_eq!(found.collect::<Vec<_>>(), expected, "{flags:?}");
    }
}

#[test]
fn work_that_is_filtered_out_still_counts_as_backlog() {
    let segment =
        only(segments(analyze(export().path()).args(["--kernel", "small", "--device", "0"])));
    assert_eq!(
        (causes(&segment), &segment["trace"]["backlog"]["launches"]),
        (vec!["backlog"], &30.into())
    );
}

#[test]
fn a_filter_that_leaves_nothing_says_what_there_is() {
    let export = export();
    let message = failure(analyze(export.path()).args(["--device", "2"]), 2);
    assert!(message.contains("process 50 on device 1 from 1.00000 ms to 30.0100 ms"), "{message}");
    assert!(
        failure(analyze(export.path()).args(["--from", "2s", "--to", "1s"]), 2).contains("Swap")
    );
}

#[test]
fn a_stop_keeps_the_traces_section_and_is_in_the_verdict() {
    let file = crate::support::fixture("traces/nsys-rival-100ms.sqlite.gz");
    for range in [&[][..], &["--from", "1s", "--to", "3s"]] {
        let segment = only(segments(analyze(&file).args(["--stop-on", "500us"]).args(range)));
        let verdict = segment["verdict"].as_str().unwrap();
        assert!(verdict.starts_with("Stopped by a launch that took"), "{verdict}");
        assert!(segment["trace"]["launches"].as_u64().unwrap() > 0);
    }
}
