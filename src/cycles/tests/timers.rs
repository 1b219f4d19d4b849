//! Timers that share one thread, and single loops that look a little like them.

use itertools::Itertools;

use super::Found;
use super::made_up::assert_median;
use super::program::{MILLI, Program};

type Callback = fn(&mut Program) -> &mut Program;

/// Warms each callback up, and then runs it at its period and phase for ten seconds.
fn executor(timers: &[(i64, i64, Callback)]) -> Vec<Found> {
    let mut program = Program::new();
    for (.., callback) in timers {
        (0..10).for_each(|_| _ = callback(&mut program));
    }
    let from = program.wait_for_device().now() + 50 * MILLI;
    let ticks = timers.iter().enumerate().flat_map(|(index, &(period, phase, _))| {
        (0..10_000 * MILLI / period).map(move |tick| (from + phase + tick * period, index))
    });
    ticks.sorted().for_each(|(tick, index)| _ = timers[index].2(program.sleep_until(tick)));
    program.loops()
}

fn summary(loops: &[Found]) -> Vec<(usize, &str, u64)> {
    loops.iter().map(|found| (found.samples.len(), found.label.as_str(), found.absent)).collect()
}

#[test]
fn two_timers_in_one_thread_are_two_loops() {
    let loops = executor(&[
        (20 * MILLI, 0, |program| program.upload().wait().network(0..5, 2 * MILLI).wait()),
        (142_857, 7 * MILLI, |program| program.upload().wait().network(10..20, 6 * MILLI).wait()),
    ]);
    assert_eq!(summary(&loops), [(500, "50 Hz", 0), (70, "7 Hz", 0)]);
    assert_median(&loops[0], 2_050);
    assert_median(&loops[1], 6_200);
}

#[test]
fn three_timers_are_three_loops_though_they_share_kernels_and_wait_for_each_other() {
    fn model(program: &mut Program, own: std::ops::Range<u64>, work: i64) -> &mut Program {
        program.upload().wait().launch(90, 0).network(own, work).launch(91, 0).wait()
    }
    for phase in [0, 300, 5 * MILLI, 17 * MILLI] {
        let loops = executor(&[
            (20 * MILLI, 0, |program| model(program, 0..5, 2 * MILLI)),
            (66_666, phase, |program| model(program, 10..30, 7 * MILLI)),
            (250 * MILLI, 2 * phase, |program| model(program, 20..60, 12 * MILLI)),
        ]);
        let truth = [(500, "50 Hz", 0), (150, "15 Hz", 0), (40, "4 Hz", 0)];
        assert_eq!(summary(&loops), truth, "{phase}");
        [2_100, 7_200, 12_400].iter().zip(&loops).for_each(|(&it, found)| assert_median(found, it));
    }
}

#[test]
fn a_timer_at_a_whole_fraction_of_the_rate_is_a_loop_if_the_thread_wakes_for_it() {
    let loops = executor(&[
        (20 * MILLI, 0, |program| program.network(0..5, 2 * MILLI).wait()),
        (100 * MILLI, 9 * MILLI, |program| program.network(10..20, 6 * MILLI).wait()),
    ]);
    assert_eq!(summary(&loops), [(500, "50 Hz", 0), (100, "10 Hz", 0)]);
}

#[test]
fn timers_are_known_by_their_graphs_or_by_kernels_that_they_repeat() {
    let pairs: [[Callback; 2]; 2] = [
        [|program| program.graph(1, MILLI).wait(), |program| program.graph(2, 4 * MILLI).wait()],
        [
            |program| program.network(0..2, 500).network(0..2, 500).wait(),
            |program| (0..4).fold(program, |program, _| program.network(5..8, MILLI)).wait(),
        ],
    ];
    for [fast, slow] in pairs {
        let loops = executor(&[(20 * MILLI, 0, fast), (33_333, MILLI, slow)]);
        assert_eq!(summary(&loops), [(500, "50 Hz", 0), (300, "30 Hz", 0)]);
        assert_median(&loops[0], 1_030);
        assert_median(&loops[1], 4_100);
    }
}

#[test]
fn each_timer_has_its_own_code_and_not_that_of_the_callback_before() {
    let fast: Callback = |program| program.compute(300).network(0..5, MILLI).wait().compute(MILLI);
    let slow: [(Callback, i64); 2] = [
        (|program| program.compute(MILLI).network(10..20, MILLI).wait().compute(5 * MILLI), 7_200),
        (|program| program.compute(2 * MILLI).network(10..20, MILLI).wait(), 3_100),
    ];
    for (slow, truth) in slow {
        let loops = executor(&[(20 * MILLI, 0, fast), (250 * MILLI, 3 * MILLI, slow)]);
        assert_median(&loops[0], 2_370);
        assert_median(&loops[1], truth);
        assert_eq!(loops[0].over(3), []);
    }
}

#[test]
fn work_that_a_loop_does_four_times_a_second_is_no_timer() {
    type Frame = fn(&mut Program, bool) -> &mut Program;
    let shapes: [Frame; 3] = [
        |program, is_due| {
            let varying = program.random.i64(0..9 * MILLI);
            program.network(0..5, MILLI).wait().spin_for(varying);
            if is_due { program.network(10..15, MILLI).wait() } else { program }
        },
        |program, is_due| {
            program.upload().network(if is_due { 10..15 } else { 0..5 }, MILLI).wait()
        },
        |program, is_due| {
            program.graph(1, 3 * MILLI).wait_by_host_function();
            if is_due { program.launch(9, MILLI).wait_by_host_function() } else { program }
        },
    ];
    for shape in shapes {
        let mut program = Program::new();
        program.on_timer(20 * MILLI, 500, |program, at| _ = shape(program, (at + 5) * 2 % 25 < 2));
        assert_eq!(program.only(500, "50 Hz").absent, 0);
    }
}

#[test]
fn a_callback_that_always_runs_just_before_another_is_a_part_of_its_cycles() {
    let loops = executor(&[
        (40 * MILLI, 0, |program| program.upload().launch(90, 0).network(10..20, 6 * MILLI).wait()),
        (20 * MILLI, 0, |program| program.upload().launch(90, 0).network(0..5, 4 * MILLI).wait()),
    ]);
    assert_eq!(summary(&loops), [(500, "50 Hz", 0)]);
}
