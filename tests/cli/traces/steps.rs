//! The table of a trace's steps.

use super::program::Program;
use super::writers::file;
use super::*;
use crate::support::{failure, text};

/// Twenty steps of 10 ms, in which two streams keep the GPU busy for 4 ms. Step 12 also allocates.
fn program(name: &str) -> Program {
    let (mut program, mut now) = (Program::new(), 20 * MS);
    for step in 0..20 {
        let allocation = if step == 12 { 6 * MS } else { 0 };
        program.range(&format!("{name}{step}"), now, 10 * MS + allocation);
        program.range("forward", now + US, MS);
        program.on_stream(7).prompt("a", now + 10 * US, 3 * MS);
        program.on_stream(8).prompt("b", now + MS + 10 * US, 3 * MS);
        program.call("cudaDeviceSynchronize", now + 2 * MS, 2_100 * US);
        program.call("cudaMemcpy", now + 5 * MS, 500 * US);
        if allocation > 0 {
            program.call("cudaMalloc", now + 6 * MS, allocation);
        }
        now += 10 * MS + allocation;
    }
    program
}

#[test]
fn each_step_gets_its_times_and_a_slow_one_its_reason() {
    let [sqlite, pytorch, _] = program("ProfilerStep#").in_every_format().map(only);
    for segment in [sqlite, pytorch] {
        let steps = segment["steps"].as_array().unwrap();
        let figures = ["duration_ns", "gpu_busy_ns", "waits_ns", "copies_ns", "launches"];
        assert_eq!(
            figures.map(|it| steps[3][it].as_i64().unwrap()),
            [10 * MS, 4 * MS, 2_100 * US, 500 * US, 2]
        );
        let slow: Vec<_> =
            steps.iter().filter(|it| it["slow"] == true).map(|it| &it["name"]).collect();
        assert_eq!((steps.len(), slow), (20, vec![&Value::from("ProfilerStep#12")]));
        assert!(segment["verdict"].as_str().unwrap().contains("6.0 ms more in allocations"));
    }
}

#[test]
fn cycle_names_another_range_or_lists_those_there_are() {
    let program = program("frame ");
    for file in [program.sqlite(), file(program.pytorch())] {
        assert!(only(segments(&mut analyze(file.path())))["steps"].is_null());
        assert!(
            text(analyze(file.path()).args(["--full", "--cycle", "frame"])).contains("frame 12*")
        );
        let message = failure(analyze(file.path()).args(["--cycle", "for"]), 2);
        assert!(message.contains("`forward`, `frame`"), "{message}");
    }
}
