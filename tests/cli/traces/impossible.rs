//! Times that cannot be true, and events that are broken.

use super::program::{CALL, Program, QUEUE, dithered};
use super::writers::file;
use super::*;

/// Two seconds of launches, each waited for. A rival has the first `turn` of every 100 ms.
fn beside_a_rival(turn: i64) -> Program {
    let (mut program, mut held_up) = (Program::new(), 0);
    for (_, due) in dithered(4_000, 500 * US) {
        let submit = 50 * MS + due + held_up;
        let prompt = submit + CALL + QUEUE;
        let start = prompt.max(prompt - prompt % (100 * MS) + turn);
        held_up += start - prompt;
        program.launch("step", submit, start, 20 * US);
        program.call("cudaStreamSynchronize", submit + CALL + US, start - submit + 17 * US);
    }
    program
}

fn with_gpu_clock(mut program: Program, offset: impl Fn(i64) -> i64) -> Program {
    for work in &mut program.work {
        (work.start, work.end) = (work.start + offset(work.start), work.end + offset(work.start));
    }
    program
}

fn doubts(segment: &Value) -> Vec<(&str, i64)> {
    let doubts = segment["doubts"].as_array().into_iter().flatten();
    doubts.map(|it| (it["flaw"].as_str().unwrap(), it["count"].as_i64().unwrap())).collect()
}

fn meets(program: &Program, budget: &str) -> bool {
    analyze(program.sqlite().path()).args(["--budget", budget]).output().unwrap().status.success()
}

#[test]
fn a_sound_trace_has_no_doubt() {
    let program = beside_a_rival(MS);
    assert_eq!(doubts(&program.segment()), []);
    assert!(meets(&program, "launch.p50=100us"));
}

#[test]
fn a_clock_that_is_off_hides_the_launch_times_but_not_the_rival() {
    let offsets: [fn(i64) -> i64; 4] = [|_| -3 * MS, |_| -30 * US, |_| 700 * US, |at| -at / 4_000];
    for offset in offsets {
        let program = with_gpu_clock(beside_a_rival(MS), offset);
        let segment = program.segment();
        assert_eq!((periods(&segment), doubts(&segment)[0].0), (vec![100], "gpu-clock"));
        assert!(segment["metrics"]["launch"].is_null());
        assert!(segment["verdict"].as_str().unwrap().contains("launch times are not known"));
        assert!(!meets(&program, "launch.p50=1s"));
    }
}

#[test]
fn a_clock_that_drifts_late_is_no_rival() {
    let segment = with_gpu_clock(beside_a_rival(0), |at| at / 2_500).segment();
    assert_eq!((causes(&segment), &segment["stalls"]["count"]), (vec![], &0.into()));
    assert!(segment["verdict"].as_str().unwrap().contains("clock drifts"));
}

#[test]
fn waits_for_another_stream_do_not_put_the_clock_in_doubt() {
    let mut program = Program::new();
    for frame in 0..200 {
        let submit = MS + frame * MS;
        program.on_stream(7 + frame % 2).prompt("frame", submit, 1_500 * US);
        program.call("cudaStreamSynchronize", submit + 10 * US, 800 * US);
    }
    assert_eq!(doubts(&program.segment()), []);
}

#[test]
fn kernels_without_a_time_stamp_are_left_out() {
    let mut program = beside_a_rival(0);
    program.work[3_000..].iter_mut().for_each(|work| (work.start, work.end) = (0, 0));
    let segment = program.segment();
    assert_eq!(
        (&segment["samples"], doubts(&segment)),
        (&3_000.into(), vec![("zero-stamp", 1_000)])
    );
    assert!(!meets(&program, "launch.p50=1s"));
}

#[test]
fn one_endless_kernel_does_not_hide_the_rival() {
    let mut program = beside_a_rival(MS);
    program.work[20].end += 3_400 * MS;
    let [sqlite, pytorch, _] = program.in_every_format().map(only);
    for segment in [sqlite, pytorch] {
        assert_eq!(
            (periods(&segment), doubts(&segment)),
            (vec![100], vec![("impossible-duration", 1)])
        );
    }
}

#[test]
fn a_broken_event_costs_that_event_alone() {
    let sound = beside_a_rival(0).pytorch();
    let frame =
        r#"{"ph":"X","cat":"python_function","name":"{"mode": "fast"}(3): go","ts":1,"dur":1}"#;
    let path = r#"{"ph":"X","cat":"cpu_op","name":"C:\dir\","args":{"dims":["a"b"]}}"#;
    let harmless = [
        sound.replacen(",\n", &format!(",\n{frame},\n"), 1),
        sound.replacen(",\n", &format!(",\n{path},\n"), 1),
        sound.replacen("\n]", &format!(",\n{frame}\n]"), 1),
        sound.replacen(r#""args":{"#, r#""args":{"Process Group Description": , "#, 1),
        format!("{sound}\n{sound}"),
    ];
    for text in harmless {
        let report = json(&mut analyze(file(text).path()));
        let segment = &report["segments"][0];
        assert_eq!((&segment["samples"], doubts(segment)), (&4_000.into(), vec![]));
        assert_eq!(report["warnings"].as_array().unwrap().len(), 1);
    }
    let segment =
        only(segments(&mut analyze(file(sound.replacen("\"ts\":", "\"ts\":x", 1)).path())));
    assert_eq!((&segment["samples"], doubts(&segment)), (&3_999.into(), vec![("unreadable", 1)]));
}
