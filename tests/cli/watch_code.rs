//! `watch` names the code behind late cycles, in real C and Python programs on the fake driver.

use std::path::Path;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::watched::Watched;
use crate::support::{fake, fixture, gpulat, json};

const C: &str = "\"$FAKES/troubles\"";

/// Watches until the recording so far gives a segment that `enough` accepts, however long a busy
/// machine takes for that. The recording must then give the same report as the run.
pub fn watch_until(flags: &str, program: &str, enough: impl Fn(&Value) -> bool) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let recording = folder.path().join("late.gpulat");
    // On a crowded machine the loop may keep its rhythm too badly for that to be found.
    let flags = format!("{flags} --period 20ms --record {}", recording.display());
    let mut watched = Watched::script(&flags, &format!("exec timeout 100 {program}"));
    watched.command.env("FAKES", fake::driver());
    let mut child = watched.command.stderr(Stdio::null()).spawn().unwrap();
    let segment = fake::until(program, || segment_so_far(&recording).filter(&enough));
    fake::send(child.id(), Signal::TERM);
    child.wait().unwrap();
    assert_eq!(json(gpulat(&["analyze"]).arg(recording)), watched.written());
    segment
}

fn segment_so_far(recording: &Path) -> Option<Value> {
    std::thread::sleep(std::time::Duration::from_millis(500));
    let output = gpulat(&["analyze", "--json"]).arg(recording).output().unwrap();
    Some(serde_json::from_slice::<Value>(&output.stdout).ok()?["segments"].get(0)?.clone())
}

/// A busy machine may add findings of its own, and those may cost more.
pub fn confirmed<'a>(segment: &'a Value, cause: &str) -> Option<&'a Value> {
    let mut findings = segment["findings"].as_array()?.iter();
    findings.find(|it| it["cause"] == cause && it["confidence"] == "confirmed")
}

fn blamed(program: &str, cause: &str) -> Value {
    let segment = watch_until("", program, |segment| confirmed(segment, cause).is_some());
    confirmed(&segment, cause).unwrap()["code"][0].clone()
}

/// The text of the line that is blamed.
fn source_line(code: &Value) -> String {
    let text = std::fs::read_to_string(code["file"].as_str().unwrap()).unwrap();
    text.lines().nth(code["line"].as_u64().unwrap() as usize - 1).unwrap().trim().to_owned()
}

/// `GPULAT_TEST_PYTHONS` may list several interpreters, separated by colons.
fn pythons(trouble: &str) -> Vec<String> {
    let script = fixture("../fake_driver/programs/troubles.py");
    let listed = std::env::var("GPULAT_TEST_PYTHONS").unwrap_or("python3".to_owned());
    listed.split(':').map(|python| format!("{python} {} {trouble}", script.display())).collect()
}

#[test]
fn a_slow_c_function_is_named_or_the_report_says_why_not() {
    let is_refused = |segment: &Value| segment["notes"].to_string().contains("perf_event_open");
    let segment = watch_until("", &format!("{C} slow"), |segment| {
        confirmed(segment, "slow-code").is_some() || is_refused(segment)
    });
    match confirmed(&segment, "slow-code") {
        Some(finding) => assert!(source_line(&finding["code"][0]).contains("void replan(void)")),
        None => assert!(segment["notes"].to_string().contains("allows it"), "{segment}"),
    }
}

#[test]
fn a_mutex_has_its_holder_and_a_read_its_pipe() {
    assert_eq!(blamed(&format!("{C} mutex"), "lock-wait")["thread"], "mapper");
    let code = blamed(&format!("{C} read"), "blocking-io");
    assert_eq!(code["function"], "read_odometry");
    assert!(source_line(&code).contains("read(serial[0]"));
    assert!(code["target"].as_str().unwrap().starts_with("pipe:"));
}

#[test]
fn python_code_is_named_with_its_line_and_the_c_function_that_it_calls() {
    for program in pythons("slow") {
        let code = blamed(&program, "slow-code");
        assert_eq!(
            (&code["function"], &code["call"]),
            (&"save_snapshot".into(), &"zlib.compress".into())
        );
        assert_eq!(source_line(&code), "zlib.compress(picture, 7)");
    }
}

#[test]
fn a_collection_blames_no_function() {
    for program in pythons("gc") {
        assert_eq!(blamed(&program, "garbage-collection")["function"], Value::Null);
    }
}

#[test]
fn a_thread_that_keeps_the_gil_from_the_camera_is_told_from_a_late_camera() {
    for (gil, camera) in pythons("gil").into_iter().zip(pythons("camera")) {
        let holder = blamed(&gil, "lock-wait");
        assert_eq!(
            (&holder["thread"], source_line(&holder)),
            (&"telemetry".into(), "sum(steps)".into())
        );
        assert_eq!(source_line(&blamed(&camera, "late-input")), "frames.get()");
    }
}

#[test]
fn a_wait_for_a_device_is_not_blamed_on_a_thread_that_keeps_the_gil_meanwhile() {
    for program in pythons("device") {
        assert!(source_line(&blamed(&program, "blocking-io")).starts_with("select.select"));
    }
}

#[test]
fn without_stacks_nothing_is_named_and_the_report_says_so() {
    let segment = watch_until("--no-stacks", &format!("{C} slow"), |segment| {
        segment["stalls"]["count"].as_u64() > Some(10)
            && segment["notes"].to_string().contains("--no-stacks")
    });
    assert_eq!(segment["findings"][0]["cause"], "host-stall");
    assert!(!segment.to_string().contains("troubles.c"), "{segment}");
}
