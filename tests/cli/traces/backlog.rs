//! Waiting behind the program's own work, against waiting on an idle GPU.

use super::program::{CALL, Program, QUEUE, dithered};
use super::*;

/// Launches on stream 7, of which every tenth waits 2 ms. `ahead` adds what comes before those,
/// given their time.
fn with_waits(ahead: impl Fn(&mut Program, i64)) -> Program {
    let mut program = Program::new();
    for (index, submit) in dithered(200, 4 * MS) {
        if index % 10 == 9 {
            ahead(&mut program, submit);
            program.blocks = 1;
            program.on_stream(7).launch("k", submit, submit + 2 * MS, US);
        } else {
            program.prompt("k", submit, US);
        }
    }
    program
}

/// The launches with backlog, those of them where it is inferred, and the stalls.
fn counts(segment: &Value) -> [i64; 3] {
    let trace = &segment["trace"];
    [&trace["backlog"]["launches"], &trace["backlog_inferred"], &segment["stalls"]["count"]]
        .map(|count| count.as_i64().unwrap_or(0))
}

/// Work that starts before `submit` and ends `early` before the waiting launch starts.
fn busy(program: &mut Program, submit: i64, early: i64) {
    program.prompt("other", submit - 100 * US, 2_100 * US - CALL - QUEUE - early);
}

#[test]
fn with_nothing_ahead_a_wait_is_a_stall() {
    assert_eq!(counts(&with_waits(|_, _| {}).segment()), [0, 0, 20]);
}

#[test]
fn a_kernel_of_the_same_stream_is_backlog() {
    let [sqlite, pytorch, csv] =
        with_waits(|program, submit| busy(program, submit, US)).in_every_format().map(only);
    assert_eq!(
        [counts(&sqlite), counts(&pytorch), counts(&csv)],
        [[20, 0, 0], [20, 0, 0], [20, 20, 0]]
    );
    assert_eq!(sqlite["trace"]["backlog"]["max_ns"], 2 * MS - CALL - US);
    assert_eq!(sqlite["metrics"]["launch"]["max_ns"], 2 * MS);
}

#[test]
fn a_copy_is_backlog_and_a_csv_cannot_be_sure() {
    let program = with_waits(|program, submit| {
        program.copy(submit - 20 * US, submit - 10 * US, 2_009 * US);
    });
    let [sqlite, pytorch, csv] = program.in_every_format().map(only);
    assert_eq!([counts(&sqlite), counts(&pytorch)], [[20, 0, 0]; 2]);
    // The copies do not show there. Nothing that is said about the gaps may sound sure.
    assert_eq!(counts(&csv), [0, 0, 20]);
    let findings = csv["findings"].as_array().unwrap();
    assert!(findings.iter().all(|finding| finding["confidence"] == "possible"));
    assert!(csv["notes"].to_string().contains("copies"));
}

#[test]
fn another_stream_is_backlog_where_the_trace_shows_a_dependency() {
    let program = with_waits(|program, submit| {
        busy(program.on_stream(9), submit, 30 * US);
        program.on_stream(7).wait_for_event(submit - 10 * US);
    });
    let [sqlite, pytorch, _] = program.in_every_format().map(only);
    assert_eq!([counts(&sqlite), counts(&pytorch)], [[20, 0, 0]; 2]);
}

#[test]
fn another_stream_is_backlog_when_it_fills_the_gpu() {
    let program = with_waits(|program, submit| {
        program.blocks = 16;
        busy(program.on_stream(9), submit, -50 * US);
    });
    assert_eq!(counts(&program.segment()), [20, 0, 0]);
}

#[test]
fn a_start_right_at_another_streams_end_is_inferred_backlog() {
    let program = with_waits(|program, submit| busy(program.on_stream(9), submit, 3 * US));
    assert_eq!(counts(&program.segment()), [20, 20, 0]);
}

#[test]
fn a_small_kernel_of_an_unrelated_stream_excuses_nothing() {
    for early in [500 * US, -500 * US] {
        let program = with_waits(|program, submit| busy(program.on_stream(9), submit, early));
        assert_eq!(counts(&program.segment()), [0, 0, 20]);
    }
}

#[test]
fn a_host_function_holds_its_stream() {
    let program = with_waits(|program, submit| {
        program.call("cudaLaunchHostFunc", submit - 10 * US, US);
    });
    assert_eq!(counts(&program.segment()), [20, 20, 0]);
}

#[test]
fn calls_that_wait_for_room_in_a_deep_queue_are_not_slow_calls() {
    let (mut program, mut submit) = (Program::new(), 0);
    for index in 0..600 {
        let start = 10 * US + index * 501 * US;
        let call = (start - 100 * 501 * US - submit).max(CALL);
        program.call("cudaLaunchKernel", submit, call).kernel("k", start, 500 * US);
        if call > CALL {
            program.other("CUPTI_ACTIVITY_KIND_OVERHEAD", "Command Buffer Full", submit, call);
        }
        submit += call + US;
    }
    let segment = program.segment();
    assert_eq!((causes(&segment), counts(&segment)), (vec!["backlog"], [599, 0, 0]));
    assert!(evidence(&segment).contains("queue was full"));
    assert!(segment["verdict"].as_str().unwrap().contains("no stall"));
}

#[test]
fn a_gap_that_recurs_in_a_csv_is_taken_for_a_copy() {
    let program = with_waits(|program, submit| {
        program.prompt("prepare", submit - 40 * US, 90 * US);
        program.copy(submit - 20 * US, submit + 60 * US, 1_939 * US);
    });
    let [sqlite, _, csv] = program.in_every_format().map(only);
    assert_eq!([counts(&sqlite), counts(&csv)], [[20, 0, 0], [20, 20, 0]]);
}

#[test]
fn a_missed_deadline_is_in_the_verdict() {
    let file = crate::support::fixture("traces/nsys-rival-100ms.sqlite.gz");
    let segment = only(segments(analyze(&file).args(["--deadline", "500us"])));
    assert!(segment["verdict"].as_str().unwrap().contains("missed the deadline"), "{segment}");
}
