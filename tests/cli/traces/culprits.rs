//! Causes that only a trace can show.

use super::program::{CALL, Program, dithered};
use super::*;

/// A loop in which a call now and then takes 800 µs. `beside` adds what happens at that time.
fn with_slow_calls(beside: impl Fn(&mut Program, i64)) -> Value {
    let (mut program, mut random) = (Program::new(), fastrand::Rng::with_seed(1));
    for (index, submit) in dithered(400, 2 * MS) {
        if index > 0 && random.u32(..20) == 0 {
            beside(&mut program, submit);
            program.in_thread(41).slow("k", submit, 800 * US);
        } else {
            program.prompt("k", submit, US);
        }
    }
    program.segment()
}

fn first_finding(segment: &Value) -> (Vec<&str>, &str) {
    (causes(segment), segment["findings"][0]["confidence"].as_str().unwrap())
}

#[test]
fn another_threads_allocation_is_named() {
    let segment = with_slow_calls(|program, submit| {
        program.in_thread(77).call("cudaFree", submit - 100 * US, 890 * US);
    });
    assert_eq!(first_finding(&segment), (vec!["slow-call"], "confirmed"));
    assert!(
        evidence(&segment).contains("cudaFree of 890 µs in thread 77"),
        "{}",
        evidence(&segment)
    );
}

#[test]
fn an_allocation_at_another_time_or_in_another_process_is_not_blamed() {
    let segment = with_slow_calls(|program, submit| {
        program.in_thread(77).call("cudaFree", submit - 300 * US, 310 * US);
        program.pid = 50;
        program.call("cudaMalloc", submit, 800 * US).pid = 40;
    });
    assert_eq!(first_finding(&segment), (vec!["slow-call"], "possible"));
    assert_eq!(segment["trace"]["worst_launches"][0]["reason"], "call");
}

#[test]
fn an_ioctl_counts_only_in_the_launching_thread() {
    for (tid, confidence) in [(41, "likely"), (77, "possible")] {
        let segment = with_slow_calls(|program, submit| {
            program.in_thread(tid).other("OSRT_API", "ioctl", submit + US, 790 * US);
        });
        assert_eq!(first_finding(&segment), (vec!["slow-call"], confidence));
        assert_eq!(evidence(&segment).contains("ioctl of 790 µs"), tid == 41);
    }
}

#[test]
fn the_profilers_overhead_is_not_held_against_the_program() {
    let segment = with_slow_calls(|program, submit| {
        program.other("PROFILER_OVERHEAD", "CUPTI Buffer flush", submit + US, 790 * US);
    });
    assert_eq!(first_finding(&segment), (vec!["profiler"], "confirmed"));
}

#[test]
fn loading_is_a_first_use_and_no_stall() {
    let segment = with_slow_calls(|program, submit| {
        program.other("CUPTI_ACTIVITY_KIND_OVERHEAD", "Lazy Function Loading", submit, 700 * US);
    });
    assert_eq!(first_finding(&segment), (vec!["cold-start"], "confirmed"));
    assert_eq!(segment["stalls"]["count"], 0);
}

#[test]
fn each_kernels_first_launch_is_a_first_use() {
    let mut program = Program::new();
    for (index, submit) in dithered(100, 20 * MS) {
        program.slow(["a", "b"][index / 50], submit, if index % 50 == 0 { 9 * MS } else { CALL });
    }
    for segment in program.in_every_format().map(only) {
        assert_eq!(
            (causes(&segment), &segment["stalls"]["count"]),
            (vec!["cold-start"], &0.into())
        );
        assert_eq!(segment["findings"][0]["time_lost_ns"], 2 * (9 * MS - CALL));
    }
}

#[test]
fn a_graph_traced_by_node_is_put_down_to_the_profiler() {
    let mut program = Program::new();
    for (_, submit) in dithered(8, 5 * MS) {
        program.call("cudaGraphLaunch", submit, 550 * US);
        for node in 0..200 {
            program.kernel("node", submit + 552 * US + node * 2 * US, US);
        }
    }
    let segment = program.segment();
    assert_eq!(first_finding(&segment), (vec!["profiler"], "likely"));
    assert!(segment["findings"][0]["fix"].to_string().contains("--cuda-graph-trace=graph"));
}

#[test]
fn one_gpu_is_later_than_its_fellows_but_a_busy_one_is_not() {
    let mut program = Program::new();
    for (_, submit) in dithered(50, 2 * MS) {
        program.device = 0;
        program.prompt("k", submit, US).device = 1;
        program.launch("k", submit + 10 * US, submit + 190 * US, US).device = 2;
        program.prompt("long", submit + 20 * US, MS).launch(
            "k",
            submit + 30 * US,
            submit + 1_028 * US,
            US,
        );
    }
    let export = program.sqlite();
    let all = segments(&mut analyze(export.path()));
    assert_eq!(
        all.iter().map(causes).collect::<Vec<_>>(),
        [vec![], vec!["late-gpu"], vec!["backlog"]]
    );
    let alone = only(segments(analyze(export.path()).args(["--device", "1"])));
    assert!(alone["verdict"].as_str().unwrap().contains("GPU 1 starts kernels 175 µs after"));
}

#[test]
fn a_rival_that_never_rests_makes_no_outliers_but_is_found() {
    let mut program = Program::new();
    for (_, submit) in dithered(100, 4 * MS) {
        program.launch("k", submit, submit + 2_380 * US, US);
    }
    assert_eq!(first_finding(&program.segment()), (vec!["gpu-contention"], "likely"));
}
