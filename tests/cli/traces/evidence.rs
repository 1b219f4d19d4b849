//! A cold start, a rival or a busy GPU is claimed only with evidence for it.

use super::program::{CALL, Program, QUEUE, dithered};
use super::*;

fn verdict(segment: &Value) -> &str {
    segment["verdict"].as_str().unwrap()
}

#[test]
fn a_first_launch_in_one_thread_holds_the_other() {
    let mut program = Program::new();
    for (_, submit) in dithered(200, MS) {
        program.in_thread(2).on_stream(8).prompt("worker", submit, 10 * US);
    }
    program.in_thread(1).on_stream(7).prompt("busy", 300 * MS, 300 * MS);
    program.slow("first_time", 301 * MS, 299 * MS + 20 * US);
    program.in_thread(2).on_stream(8).slow("worker", 302 * MS, 298 * MS + 30 * US);
    let segment = program.segment();
    assert_eq!(causes(&segment), ["cold-start"]);
    assert!(verdict(&segment).contains("298 ms while another thread loaded code"), "{segment}");
}

#[test]
fn a_full_queue_explains_blocked_calls_without_a_record_of_it() {
    let (mut program, mut submit) = (Program::new(), 0);
    for index in 0..2_000 {
        let start = 10 * US + index * 401 * US;
        let call = if index % 32 == 0 { (start - 990 * 401 * US - submit).max(CALL) } else { CALL };
        program.call("cudaLaunchKernel", submit, call).kernel("k", start, 400 * US);
        submit += call + US;
    }
    let segment = program.segment();
    assert!(verdict(&segment).contains("calls block for 13 ms"), "{segment}");
}

#[test]
fn a_wait_that_every_step_has_is_no_cold_start() {
    let mut program = Program::new();
    for step in 0..2 {
        let begins = MS + step * 200 * MS;
        program.range(&format!("ProfilerStep#{}", 551 + step), begins, 200 * MS);
        for index in 0..100 {
            program.prompt("small", begins + index * MS, 10 * US);
        }
        program.launch("after_exchange", begins + 110 * MS, begins + (166 + step) * MS, 10 * US);
    }
    let segment = program.segment();
    assert_eq!((causes(&segment), &segment["stalls"]["count"]), (vec![], &0.into()));
}

#[test]
fn a_graph_has_started_when_its_first_copy_has() {
    let mut program = Program::new();
    for (_, submit) in dithered(200, 5 * MS) {
        let start = submit + CALL + QUEUE;
        program.call("cudaGraphLaunch", submit, CALL).kernel("", start, 900 * US);
        program.work.last_mut().unwrap().kernel = None;
        program.on_stream(9).kernel("k", start + 902 * US, 50 * US).on_stream(7);
    }
    let segment = program.segment();
    assert_eq!(
        (causes(&segment), &segment["metrics"]["launch"]["max_ns"]),
        (vec![], &(CALL + QUEUE).into())
    );
    assert_eq!(segment["trace"]["worst_launches"][0]["kernel"], "k");
}

#[test]
fn two_kernels_that_fill_the_gpu_together_are_no_rival() {
    let mut program = Program { blocks: 8, ..Program::new() };
    for (_, submit) in dithered(200, 10 * MS) {
        program.on_stream(7).prompt("left", submit, 2 * MS);
        program.on_stream(8).prompt("right", submit + 10 * US, 2 * MS);
        program.on_stream(9).launch("small", submit + 20 * US, submit + 1_900 * US, 10 * US);
    }
    let segment = program.segment();
    assert_eq!((causes(&segment), &segment["stalls"]["count"]), (vec!["backlog"], &0.into()));
}

#[test]
fn a_queue_that_builds_in_bursts_is_no_busy_gpu() {
    let mut program = Program::new();
    for (step, index) in (0..50).flat_map(|step| (0..10).map(move |index| (step, index))) {
        let begins = MS + step * 20 * MS;
        program.launch("k", begins + index * 10 * US, begins + 7 * US + index * 481 * US, 480 * US);
    }
    let segment = program.segment();
    assert!(evidence(&segment).contains("24% of the time"), "{segment}");
    assert!(segment["findings"][0]["fix"].as_str().unwrap().contains("waits for the host"));
}

/// Whether a rival is found among kernels of 1 ms, each longer by `extra` at its index and time.
fn with_overruns(mut extra: impl FnMut(usize, i64) -> i64) -> bool {
    let (mut program, mut now) = (Program::new(), MS);
    for (index, _) in dithered(3_000, MS) {
        let length = MS + extra(index, now);
        program.prompt("k", now, length);
        now += length + 40 * US + index as i64 * 7_919 % (30 * US);
    }
    let segment = program.segment();
    assert!(segment["stalls"]["by_phase"].as_object().unwrap().keys().all(|phase| phase == "exec"));
    causes(&segment).contains(&"gpu-contention")
}

#[test]
fn only_overruns_that_look_like_time_slices_are_a_rival() {
    let mut random = fastrand::Rng::with_seed(3);
    assert!(with_overruns(|_, _| if random.u8(..100) == 0 { 2 * MS } else { 0 }));
    assert!(!with_overruns(|_, _| if random.u8(..20) == 0 {
        random.i64(400 * US..900 * US)
    } else {
        0
    }));
    assert!(!with_overruns(|index, _| if [3, 10].contains(&(index % 40)) { 2 * MS } else { 0 }));
    for (period, turn) in [(100 * MS, 8 * MS), (3_100 * US, 400 * US)] {
        let mut next = MS;
        assert!(with_overruns(|_, now| {
            let is_due = now >= next;
            next += i64::from(is_due) * period;
            i64::from(is_due) * turn
        }));
    }
}

#[test]
fn a_kernels_median_wait_is_not_its_one_slow_launch() {
    let mut program = Program::new();
    program.launch("twice", MS, 40 * MS, 3 * US).prompt("twice", 50 * MS, 3 * US);
    let segment = only(segments(&mut analyze(program.sqlite().path())));
    let waits = &segment["trace"]["worst_kernels"][0]["idle_wait"];
    assert_eq!([&waits["p50_ns"], &waits["max_ns"]], [CALL + QUEUE, 39 * MS]);
    assert_near(&segment["metrics"]["launch"]["p50_ns"], CALL + QUEUE);
}
