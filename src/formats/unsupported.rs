//! Formats that gpulat recognises but does not read, and what to do instead.

use memchr::memmem;

use crate::model::Failure;

const SYSTEM_ONLY: &str = "It has loads and clocks, but no latencies. `gpulat run` and `gpulat \
    watch` record both";
const SUMMARY_ONLY: &str = "It has statistics, but not each cycle's time";
const TO_CSV: &str = "Write each cycle's time to a CSV file, under a heading such as latency_ms";
const TRTEXEC: &str = "Run trtexec with --exportTimes=times.json, and open that file";
const NSYS: &str = "Capture with `nsys profile --trace=cuda,osrt PROGRAM` instead";

/// The first bytes, the name and the advice.
const BINARY: [(&[u8], &str, &str); 10] = [
    (b"#ROSBAG V", "a ROS bag", TO_CSV),
    (b"\x89MCAP", "an MCAP recording", TO_CSV),
    (b"PAR1", "a Parquet table", TO_CSV),
    (b"\x93NUMPY", "a NumPy array", TO_CSV),
    (b"\x89HDF", "an HDF5 file", TO_CSV),
    (b"\x80\x04\x95", "a Python pickle", TO_CSV),
    (b"\x80\x05\x95", "a Python pickle", TO_CSV),
    (b"\xc1\x1f\xfc\xc1", "an LTTng trace", TO_CSV),
    (b"PERFILE2", "a recording of perf", NSYS),
    (b"NVR\0", "an Nsight Compute report", NSYS),
];

/// Texts that must all occur, the name and the advice.
const TEXT: [(&[&str], &str, &str); 13] = [
    (&["uptime", "jetson_clocks", "nvp model"], "a log of jtop", SYSTEM_ONLY),
    (&["utilization.gpu [%]"], "the output of nvidia-smi", SYSTEM_ONLY),
    (&["# gpu", "# Idx"], "the output of nvidia-smi", SYSTEM_ONLY),
    (&["&&&& RUNNING TensorRT.trtexec"], "the console output of trtexec", TRTEXEC),
    (&["\"averageMs\"", "\"percentage\""], "trtexec's profile of layers", TRTEXEC),
    (&["== NVPROF is profiling"], "the output of nvprof", NSYS),
    (&["==PROF== Connected"], "the output of Nsight Compute", NSYS),
    (&["average rate: ", "std dev: "], "the output of `ros2 topic hz`", SUMMARY_ONLY),
    (&["average delay: ", "std dev: "], "the output of `ros2 topic delay`", SUMMARY_ONLY),
    (&["T: 0 (", "Min:", "Act:"], "a summary of cyclictest", SUMMARY_ONLY),
    (&["# Histogram", "000000 0"], "a histogram of cyclictest", SUMMARY_ONLY),
    (&["Percentile", "TotalCount"], "an HdrHistogram distribution", SUMMARY_ONLY),
    (&["\"schema\"", "\"segments\""], "a report of gpulat", "Open the file that it was made from"),
];

/// Call it before the readers of logs, which could take some of these for a list of durations.
pub fn recognise(head: &[u8]) -> Option<Failure> {
    let has = |text: &&str| memmem::find(head, text.as_bytes()).is_some();
    let binary = BINARY.iter().find(|(magic, ..)| head.starts_with(magic));
    let text = || TEXT.iter().find(|(marks, ..)| marks.iter().all(has));
    let (name, advice) = binary.map(|it| (it.1, it.2)).or_else(|| text().map(|it| (it.1, it.2)))?;
    Some(Failure::input(format!("it is {name}, which gpulat does not read. {advice}")))
}
