//! The driver calls of real programs on an H100, beside the frames that each timed itself.
//!
//! A line of a fixture is `frame BEGAN LENGTH`, or `FUNCTION AFTER LENGTH THREAD STREAM OBJECT [CPU]`.
//! Times are microseconds, and `AFTER` counts from the beginning of the call on the line before.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};

use flate2::read::GzDecoder;

use super::{Found, find};
use crate::model::facts::{Action, Counters, DriverCall, Fact, Function, Hints, LEGACY_STREAM};
use crate::model::quantiles::median;
use crate::model::{Moment, Nanos};

fn action(function: Function) -> Action {
    match function {
        Function::LaunchKernel | Function::LaunchKernelEx => Action::Launch,
        Function::GraphLaunch => Action::GraphLaunch,
        Function::MemcpyHtoDAsync => Action::Upload,
        Function::MemcpyDtoDAsync => Action::Copy,
        Function::MemcpyDtoHAsync => Action::Download,
        Function::StreamSynchronize => Action::WaitForStream,
        Function::EventSynchronize | Function::EventQuery => Action::WaitForEvent,
        Function::CtxSynchronize => Action::WaitForDevice,
        Function::EventRecord => Action::RecordEvent,
        Function::StreamWaitEvent => Action::JoinEvent,
        Function::LaunchHostFunc => Action::HostFunction,
        Function::MemAlloc | Function::MemHostAlloc => Action::Allocate,
        Function::MemFree | Function::MemFreeHost => Action::Free,
        _ => Action::Load,
    }
}

/// The loops that are found, and the true frames' beginnings and lengths.
fn run(name: &str) -> (Vec<Found>, Vec<(Moment, Nanos)>) {
    let path = format!("{}/tests/fixtures/calls/{name}.txt.gz", env!("CARGO_MANIFEST_DIR"));
    let lines = BufReader::new(GzDecoder::new(std::fs::File::open(path).unwrap())).lines();
    let functions: BTreeMap<_, _> =
        (0..).map_while(Function::from_number).map(|it| (it.name(), it)).collect();
    let (mut facts, mut frames, mut began) = (Vec::new(), Vec::new(), Moment::START);
    for line in lines.map(Result::unwrap) {
        let (word, numbers) = line.split_once(' ').unwrap();
        let numbers: Vec<i64> = numbers.split(' ').map(|number| number.parse().unwrap()).collect();
        let time = |index: usize| Nanos::micros(numbers[index]);
        let Some(&function) = functions.get(word) else {
            frames.extend((word == "frame").then(|| (Moment::START + time(0), time(1))));
            continue;
        };
        began += time(0);
        let (returned, tid) = (began + time(1), numbers[2] as u32);
        if numbers.len() > 5 {
            // The lists have no count of sleeps, so all time off the core counts as one.
            let sleeps = facts.len() as u32 % 60_000;
            let counters = Counters { tid, at: began, cpu: time(5), sleeps, ..Counters::default() };
            facts.push((returned, Fact::Counters(counters)));
        }
        let (stream, object) = ((numbers[3] as u64).max(LEGACY_STREAM), numbers[4] as u64);
        let (action, device) = (action(function), Some(0));
        let call =
            DriverCall { began, returned, tid, function, action, device, stream, object, error: 0 };
        facts.push((returned, Fact::Call(call)));
    }
    let (loops, warnings) = find(facts, Hints::default());
    assert_eq!(warnings, [] as [String; 0], "{name}");
    (loops, frames)
}

/// Checks the count and the rate of the main loop, and that it was found soon.
fn check(name: &str, labels: &[&str]) -> (Found, Nanos) {
    let (mut loops, frames) = run(name);
    assert_eq!(loops.iter().map(|found| &found.label).collect::<Vec<_>>(), labels, "{name}");
    let main = loops.remove(0);
    assert!(main.samples.len().abs_diff(frames.len()) <= 1, "{name}: {}", main.samples.len());
    assert!(main.at - frames[0].0 < Nanos::secs(5), "{name}");
    (main, median(frames.iter().map(|frame| frame.1)).unwrap())
}

fn check_with_median(name: &str, labels: &[&str]) -> Found {
    let (main, truth) = check(name, labels);
    assert!(
        (main.median() - truth).0.abs() * 10 < truth.0,
        "{name}: {}, not {truth}",
        main.median()
    );
    main
}

#[test]
fn a_healthy_detector_has_one_loop_and_its_set_up_is_no_cycle() {
    let found = check_with_median("clean", &["60 Hz"]);
    assert_eq!((found.absent, found.over(30)), (0, vec![]));
}

#[test]
fn each_collection_is_one_long_frame_and_the_frames_that_it_displaces_are_absent() {
    let found = check_with_median("gc", &["60 Hz"]);
    assert_eq!(found.absent, 540 - 467);
    // By its own timer, these frames ended 309, 344, 345 and 386 ms after they were due.
    assert_eq!(found.over(200), [(93, 308), (194, 344), (304, 345), (414, 385)]);
}

#[test]
fn a_late_camera_makes_frames_late_and_none_absent() {
    let found = check_with_median("camera", &["30 Hz"]);
    assert_eq!((found.over(36).len(), found.absent), (3, 0));
}

#[test]
fn autotuning_that_tries_the_loops_own_kernels_stays_inside_one_frame() {
    assert_eq!(check_with_median("shapes", &["30 Hz"]).over(500).len(), 6);
}

#[test]
fn a_decoder_has_steps_though_its_long_warm_up_shows_only_tokens() {
    let found = check_with_median("vla", &["5 Hz"]);
    assert_eq!((found.over(200).len(), found.warm_up), (5, 3));
}

#[test]
fn a_jax_frame_includes_the_copies_that_a_pool_makes_for_it() {
    assert_eq!(check_with_median("jax", &["100 Hz"]).over(50).len(), 3);
}

#[test]
fn holoscans_operators_are_joined_by_their_rate() {
    check("holo", &["flat out"]);
}

#[test]
fn three_threads_share_a_frame_and_a_fourth_has_a_loop_of_its_own() {
    check_with_median("pipeline", &["60 Hz", "2 Hz"]);
}
