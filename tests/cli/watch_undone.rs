//! What did not happen counts: a loop that stops, a kernel that never ends, calls that fail, and
//! whatever `watch` could not see.

use std::fs;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::watched::{Watched, started};
use crate::support::{failure, fake};

/// A loop that runs meets it, however busy the machine is.
const LENIENT: &str = "--budget total.p50=10s";

fn mishaps(flags: &str, words: &str) -> Watched {
    let program = fake::driver().join("mishaps");
    Watched::script(flags, &format!("exec {} {words}", program.display()))
}

/// The highest value among the loops, which come in no fixed order.
fn metric(watched: &Watched, name: &str) -> Option<f64> {
    let text = fs::read_to_string(watched.parent().join("m.prom")).ok()?;
    let lines = text.lines().filter(|line| line.starts_with(name));
    lines.filter_map(|line| line.rsplit(' ').next()?.parse().ok()).reduce(f64::max)
}

fn await_stop(watched: &Watched) {
    fake::until("the stop", || (metric(watched, "gpulat_loop_stopped") == Some(1.0)).then_some(()));
}

/// Lets the program end once gpulat has seen its loop stop. Returns the status and the report.
fn after_a_stop(ending: &str) -> (Option<i32>, Value, Watched) {
    let flags = format!("{LENIENT} --deadline 1s --metrics-file m.prom --incidents incidents");
    let mut watched = mishaps(&flags, &format!("300 {ending}"));
    let folder = watched.parent().to_owned();
    let (mut child, _output) = started(watched.command.current_dir(folder).stderr(Stdio::null()));
    await_stop(&watched);
    drop(child.stdin.take());
    (child.wait().unwrap().code(), watched.written(), watched)
}

#[test]
fn a_loop_that_ceases_is_a_finding_with_misses_and_an_incident() {
    let (status, report, watched) = after_a_stop("rest");
    let segment = &report["segments"][0];
    assert_eq!((status, &segment["findings"][0]["cause"]), (Some(1), &"loop-stopped".into()));
    let (stop, number) = (&segment["stopped"], |value: &Value| value.as_f64().unwrap());
    assert_eq!(stop["state"], "asleep");
    // On a very busy machine the loop has no rhythm, and then owes only its next cycle.
    let period = segment["usual_cycle"]["period_ns"].as_f64();
    let due = period.map_or(1.0, |period| number(&stop["for_ns"]) / period);
    assert!((number(&stop["lost_cycles"]) / due - 1.0).abs() < 0.2, "{stop}");
    assert!(number(&segment["deadline"]["misses"]) >= number(&stop["lost_cycles"]));
    assert_eq!(metric(&watched, "gpulat_loop_stopped"), Some(0.0));
    let incidents = watched.parent().join("incidents").read_dir().unwrap().flatten();
    let reports = incidents.filter(|file| file.path().extension() == Some("txt".as_ref()));
    let texts = reports.filter_map(|file| fs::read_to_string(file.path()).ok());
    assert_eq!(texts.filter(|text| text.contains("The loop stopped at")).count(), 1);
}

#[test]
fn a_kernel_that_never_ends_is_a_stop_whether_it_is_waited_for_or_polled() {
    for (ending, call) in [
        ("sync", "cuStreamSynchronize"),
        ("poll", "cuStreamQuery"),
        ("beside", "cuStreamSynchronize"),
    ] {
        let (status, report, _) = after_a_stop(ending);
        let stop = &report["segments"][0]["stopped"];
        assert_eq!(
            (status, &stop["state"], &stop["call"]),
            (Some(1), &"awaits-gpu".into(), &call.into())
        );
    }
}

#[test]
fn a_loop_that_goes_on_has_had_a_stall_and_no_stop() {
    let (status, report, _) = after_a_stop("again");
    let segment = &report["segments"][0];
    assert_eq!((status, &segment["stopped"]), (Some(0), &Value::Null));
    // On a very busy machine the loop has no rhythm, and then nothing in it can be late.
    let has_timer = segment["paces"].as_array().unwrap().iter().all(|it| it["kind"] == "timer");
    let longest = segment["stalls"]["worst"][0]["length_ns"].as_f64();
    assert!(!has_timer || longest > Some(2e9), "{}", segment["stalls"]);
}

#[test]
fn a_pause_before_other_gpu_work_is_no_stop_in_the_end() {
    let (status, report, _) = after_a_stop("other");
    assert_eq!((status, &report["segments"][0]["stopped"]), (Some(0), &Value::Null));
}

#[test]
fn a_program_that_saves_its_results_after_its_loop_has_no_stop_whatever_its_status() {
    let savers = [(0, "save"), (3, "save"), (0, "upload")].map(|(status, ending)| {
        let program = fake::driver().join("mishaps");
        let script = format!("{} 300 {ending}; exit {status}", program.display());
        let mut saving = Watched::script(LENIENT, &script);
        (status, started(&mut saving.command), saving)
    });
    // Their input ends once a twin that only rests, and that began later, has been found stopped.
    after_a_stop("rest");
    for (status, (mut child, _output), saving) in savers {
        drop(child.stdin.take());
        assert_eq!(child.wait().unwrap().code(), Some(status));
        assert_eq!(saving.written()["segments"][0]["stopped"], Value::Null);
    }
}

/// Runs a script, in which `$MISHAPS` is that program, with an input that stays open.
fn with_open_input(flags: &str, script: &str) -> (Option<i32>, Value) {
    let mut watched = Watched::script(&format!("{LENIENT} {flags}"), script);
    watched.command.env("MISHAPS", fake::driver().join("mishaps")).stderr(Stdio::null());
    let (mut child, _output) = started(&mut watched.command);
    let _input = child.stdin.take();
    (child.wait().unwrap().code(), watched.written())
}

/// A loop that has been found in time has a stop, which says more than the warning.
#[track_caller]
fn assert_in_doubt(report: &Value, warning: &str) {
    let is_stop = report["segments"][0]["stopped"].is_object();
    assert!(is_stop || report["warnings"].to_string().contains(warning), "{report}");
    assert!(report["budgets"].as_array().unwrap().iter().all(|it| it["status"] != "met"));
}

#[test]
fn a_hang_before_the_loop_is_found_puts_the_budgets_in_doubt() {
    for (words, warning) in [
        ("5 sync", "waiting in cuStreamSynchronize"),
        ("5 poll", "waiting in cuStreamQuery"),
        ("5 rest", "had been silent"),
    ] {
        let script = format!("exec $MISHAPS {words}");
        let (status, report) = with_open_input("--duration 4s", &script);
        assert_in_doubt(&report, warning);
        assert_eq!(status, Some(1));
    }
}

#[test]
fn a_node_that_hangs_before_its_first_frame_puts_a_live_ones_budgets_in_doubt() {
    let script = "$LOOP cycles=30000 period=10000 | $MISHAPS 0 sync";
    let (status, report) = with_open_input("--duration 4s", script);
    assert_in_doubt(&report, "waiting in cuStreamSynchronize");
    assert_eq!(status, Some(1));
}

#[test]
fn a_silence_too_short_for_a_stop_is_no_pass_when_the_watching_is_cut_off() {
    let mut watched = mishaps(LENIENT, "60 rest");
    let (mut child, _output) = started(watched.command.stderr(Stdio::null()));
    let _input = child.stdin.take();
    // The length of the silence is what is tested, and nothing shows it before the end.
    std::thread::sleep(std::time::Duration::from_millis(2_200));
    fake::send(child.id(), Signal::TERM);
    child.wait().unwrap();
    assert_in_doubt(&watched.written(), "had been silent");
}

#[test]
fn a_node_that_ends_long_before_another_is_mentioned_but_a_step_of_a_script_is_not() {
    for (between, is_mentioned) in [("&", true), (";", false)] {
        let script = format!("$MISHAPS 150 rest </dev/null {between} $MISHAPS 600 rest </dev/null");
        let (status, report) = with_open_input("", &script);
        let warnings = report["warnings"].to_string();
        assert_eq!((status, warnings.contains("long before")), (Some(0), is_mentioned));
    }
}

#[test]
fn calls_that_fail_are_named_and_are_no_fast_cycles() {
    for (call, error) in [("cuLaunchKernel", 701), ("cuStreamSynchronize", 719)] {
        let watched = mishaps(&format!("{LENIENT} --deadline 10s"), "400 rest");
        let mut watched = watched.with("FAKE_FAIL", &format!("{call}:{error}:301"));
        assert!(
            failure(&mut watched.command, 1).contains(&format!("{call} failed with error {error}"))
        );
        let report = watched.written();
        let (segment, failed) = (&report["segments"][0], &report["programs"][0]["failed_calls"][0]);
        assert_eq!((&failed["call"], &failed["count"]), (&call.into(), &100.into()));
        assert_eq!(segment["findings"][0]["cause"], "failed-calls");
        assert_eq!(segment["failed_cycles"][0]["count"], 100);
        assert!(
            segment["samples"].as_u64() <= Some(300)
                && segment["deadline"]["misses"].as_u64() >= Some(100)
        );
    }
}

#[test]
fn cycles_that_fail_from_the_first_on_are_no_warm_up() {
    let report = mishaps("", "200 rest").with("FAKE_FAIL", "cuLaunchKernel:701:1").report();
    assert_eq!(report["segments"][0]["failed_cycles"][0]["count"], 200);
}

#[test]
fn a_thread_beyond_the_limit_puts_the_budgets_in_doubt() {
    let mut watched = Watched::new(LENIENT, "threads=300 cycles=30 period=100000 launches=1");
    assert!(failure(&mut watched.command, 1).contains("256 threads"));
    assert!(
        watched.written()["budgets"].as_array().unwrap().iter().all(|it| it["status"] != "met")
    );
}

#[test]
fn a_child_that_cannot_be_watched_puts_the_budgets_in_doubt() {
    let unseen =
        format!("LD_LIBRARY_PATH={} $LOOP announce=0 until_input=0", fake::driver().display());
    let mut watched = Watched::script(LENIENT, &format!("$LOOP && {unseen}"));
    let (mut child, _output) = started(watched.command.stderr(Stdio::piped()));
    let mut told = std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap()));
    assert!(told.any(|line| line.unwrap().contains("cannot be watched")));
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert_eq!(watched.written()["budgets"][0]["status"], "doubtful");
}

#[test]
fn a_slow_call_for_a_cameras_image_is_named() {
    let watched = mishaps("", "400 rest");
    let report = watched.with("FAKE_SLOW", "cuGraphicsEGLRegisterImage:400000:150").report();
    let worst = report["segments"][0]["stalls"]["worst"].as_array().unwrap();
    assert!(
        worst.iter().any(|stall| stall["difference"]["call"] == "cuGraphicsEGLRegisterImage"),
        "{worst:?}"
    );
}

#[test]
fn a_loop_without_a_rhythm_can_stop_too() {
    let mut watched = Watched::new(
        "--metrics-file m.prom",
        "cycles=201 random=20000 announce=200 until_input=200",
    );
    let folder = watched.parent().to_owned();
    let (mut child, _output) = started(watched.command.current_dir(folder));
    let _input = child.stdin.take();
    await_stop(&watched);
    fake::send(child.id(), Signal::TERM);
    child.wait().unwrap();
    assert_eq!(watched.written()["segments"][0]["findings"][0]["cause"], "loop-stopped");
}
