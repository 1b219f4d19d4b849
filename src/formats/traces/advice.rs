//! What to capture instead, for a trace that cannot be used.

use std::io;

use crate::formats::text::read_failure;
use crate::model::Failure;

pub const PYTORCH: &str = "In PyTorch, profile with `activities=[ProfilerActivity.CPU, \
    ProfilerActivity.CUDA]` and let `export_chrome_trace` finish";
/// With the right activities, a Jetson's trace still lacks its kernels unless CUPTI may run.
pub const CUPTI: &str = "On a Jetson, run the program as root, or from CUDA 13 with access to the \
    profiling devices: otherwise no kernel is recorded";
pub const NSYS: &str = "With Nsight Systems, capture with `nsys profile --trace=cuda,osrt -o \
    report PROGRAM`, then run `nsys export --type sqlite report.nsys-rep` and open report.sqlite";
pub const NSYS_CSV: &str = "Run `nsys stats --format csv --report cuda_kern_exec_trace \
    report.nsys-rep` (before nsys 2023.1, as on JetPack 5.1, the report is `kernexectrace`), or \
    better, open the file from `nsys export --type sqlite report.nsys-rep`";

pub fn no_kernels(instead: &str) -> Failure {
    Failure::input(format!("the trace has no GPU events: not one kernel was recorded. {instead}"))
}

pub fn cut_short(instead: &str) -> Failure {
    Failure::input(format!(
        "the trace is truncated: it ends too early. Copy it again, or make it anew. {instead}"
    ))
}

pub fn unreadable(error: &io::Error, instead: &str) -> Failure {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => cut_short(instead),
        _ => read_failure(error),
    }
}
