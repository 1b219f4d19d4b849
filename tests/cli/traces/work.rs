//! The GPU work of a trace's slow steps.

use super::program::Program;
use super::*;

/// Forty steps, 30 ms apart. `work` adds to each after its first kernel, and returns when the GPU is
/// done. It is told whether this is one of the four that are slow.
fn steps(work: impl Fn(&mut Program, i64, bool) -> i64) -> Value {
    let mut program = Program::new();
    for step in 0..40 {
        let now = (step + 1) * 30 * MS;
        program.in_thread(41).on_stream(7).prompt("encode", now + 10 * US, 2 * MS);
        let done = work(&mut program, now + 2_100 * US, [9, 16, 26, 31].contains(&step));
        let waits_from = program.calls.iter().map(|call| call.end).max().unwrap();
        program.call("cudaStreamSynchronize", waits_from, done - waits_from);
        program.range(&format!("ProfilerStep#{step}"), now, done + 10 * US - now);
    }
    only(segments(&mut analyze(program.sqlite().path())))
}

fn blamed(segment: &Value) -> (&str, &str) {
    let finding = &segment["findings"][0];
    let kernel = finding["kernels"][0]["name"].as_str();
    (finding["cause"].as_str().unwrap_or("none"), kernel.unwrap_or("none"))
}

#[test]
fn steady_steps_list_their_kernels_and_blame_none() {
    let segment = steps(|program, now, _| (program.prompt("nms", now, MS / 4), now + MS).1);
    let kernels = segment["kernels"].as_array().unwrap().iter();
    let times: Vec<_> = kernels.map(|it| (it["name"].as_str(), it["time_ns"].as_i64())).collect();
    assert_eq!(times, [(Some("encode"), Some(2 * MS)), (Some("nms"), Some(MS / 4))]);
    assert_eq!(blamed(&segment).1, "none");
}

#[test]
fn slow_steps_that_launch_more_say_what() {
    let segment = steps(|program, now, is_slow| {
        let tokens = if is_slow { 20 } else { 2 };
        (0..tokens).for_each(|token| _ = program.prompt("decode", now + token * MS, MS - 20 * US));
        now + tokens * MS
    });
    assert_eq!(blamed(&segment), ("more-work", "decode"));
}

#[test]
fn a_kernel_that_grows_in_the_slow_steps_is_named() {
    let segment = steps(|program, now, is_slow| {
        let takes = if is_slow { 15 * MS } else { 100 * US };
        (program.prompt("nms", now, takes), now + takes + 20 * US).1
    });
    assert_eq!(blamed(&segment), ("slow-kernel", "nms"));
}

#[test]
fn another_thread_on_the_gpu_in_the_slow_steps_is_named() {
    let segment = steps(|program, now, is_slow| {
        let held = if is_slow { 15 * MS } else { 0 };
        if is_slow {
            program.in_thread(50).on_stream(9).prompt("integrate", now - 50 * US, held);
        }
        program.in_thread(41).on_stream(7).launch("nms", now, now + held + 10 * US, 100 * US);
        now + held + 120 * US
    });
    assert_eq!(blamed(&segment), ("own-gpu-work", "integrate"));
}

#[test]
fn a_step_that_loads_and_runs_a_new_kernel_is_compiling() {
    let segment = steps(|program, now, is_slow| {
        if is_slow {
            program.call("cuModuleLoadData", now + 20 * MS, MS);
            program.prompt(&format!("loop_add_fusion_{now}"), now + 22 * MS, 10 * US);
        }
        now + if is_slow { 23 * MS } else { 0 }
    });
    assert_eq!(blamed(&segment).0, "compiling");
    assert!(segment["findings"][0]["fix"].as_str().unwrap().contains("JAX_LOG_COMPILES"));
}
