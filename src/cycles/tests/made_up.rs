//! Loops of the shapes that users write, each with what it knows of its own frames.

use super::Found;
use super::program::{MILLI, Program};
use crate::model::facts::{Action, Function};
use crate::model::program::PaceKind;
use crate::model::{Metric, Nanos};

#[track_caller]
pub fn assert_median(found: &Found, micros: i64) {
    let (median, truth) = (found.median(), Nanos::micros(micros));
    assert!((median - truth).0.abs() * 12 < truth.0, "{median}, not {truth}");
}

fn plain(program: &mut Program) -> &mut Program {
    program.network(0..3, 2 * MILLI).wait()
}

/// Own code, an upload, a network, and a small download for each of a few objects.
fn detector(program: &mut Program) -> &mut Program {
    program.compute(MILLI).upload().wait().network(0..40, 3 * MILLI).wait().network(50..52, 200);
    for _ in 0..program.random.usize(1..6) {
        program.launch(60, 10).wait();
    }
    program.compute(700)
}

#[test]
fn only_the_cycle_that_begins_late_is_late_however_the_loop_keeps_time() {
    type Next = fn(i64, i64, i64) -> i64;
    let ways: [(&str, Next, &str, u64); 4] = [
        ("timer", |_, _, now| (now / (10 * MILLI) + 1) * 10 * MILLI, "100 Hz", 4),
        ("sleep for the rest", |_, began, _| began + 10 * MILLI, "99 Hz", 3),
        ("fixed sleep", |_, _, now| now + 8 * MILLI, "about 97 Hz", 0),
        ("flat out", |_, _, now| now, "flat out", 0),
    ];
    for (way, next, label, absent) in ways {
        let (mut program, mut due) = (Program::new(), 0);
        for cycle in 0..2_000 {
            let pause = [(100, 3), (200, 7), (300, 24)].iter().find(|it| it.0 == cycle);
            let began = program.sleep_until(due + pause.map_or(0, |it| it.1 * MILLI)).now();
            // Slow work makes the next cycle begin late too, which is not a second late cycle.
            let usual = program.random.i64(0..400);
            program.launch(9, if cycle == 400 { 23 * MILLI } else { usual });
            due = next(cycle, began, plain(&mut program).now());
        }
        let found = program.only(2_000, label);
        let late: Vec<_> = found.over(3).iter().map(|it| it.0).collect();
        assert_eq!((late, found.absent), (vec![100, 200, 300, 400], absent), "{way}");
        let late_by =
            |cycle: usize| found.samples[cycle].metric(Metric::Wake).unwrap().as_f64() / 1e6;
        assert_eq!([100, 200, 300].map(|cycle| late_by(cycle).round()), [3.0, 7.0, 24.0], "{way}");
    }
}

#[test]
fn a_loop_that_catches_up_has_late_cycles_and_no_absent_ones() {
    let mut program = Program::new();
    for cycle in 0..600 {
        program.sleep_until(cycle * 10 * MILLI).spin_for(if cycle == 400 { 40 * MILLI } else { 0 });
        plain(&mut program);
    }
    let found = program.only(600, "100 Hz");
    assert_eq!(found.absent, 0);
    assert_eq!(found.over(5), [(400, 42), (401, 34), (402, 26), (403, 18), (404, 10)]);
}

/// The frames that take over 4 ms, in a 50 Hz loop that ends each with `slow`. That gets the frame's
/// number less 200.
fn long_frames(sleeps_for_the_rest: bool, slow: impl Fn(&mut Program, i64)) -> Vec<(usize, i64)> {
    let (mut program, mut due) = (Program::new(), 0);
    for cycle in 0..600 {
        let began = program.sleep_until(due).now();
        due = 20 * MILLI + if sleeps_for_the_rest { began } else { due };
        slow(plain(&mut program), cycle - 200);
    }
    let found = program.only(600, if sleeps_for_the_rest { "about 50 Hz" } else { "50 Hz" });
    assert_eq!(found.absent, 0);
    found.over(4)
}

#[test]
fn work_that_ends_in_a_write_belongs_to_the_frame_that_did_it() {
    for write in [0, 1, 4, 12] {
        let saves = |frames: i64| {
            move |program: &mut Program, frame| {
                if (0..frames).contains(&frame) {
                    program.spin_for(44 * MILLI).sleep(write * MILLI);
                }
            }
        };
        let took = 46 + write;
        assert_eq!(long_frames(false, saves(1))[..2], [(200, took), (201, took - 18)]);
        assert_eq!(long_frames(false, saves(2))[..2], [(200, took), (201, 2 * took - 20)]);
        assert_eq!(long_frames(true, saves(1)), [(200, took)], "{write}");
    }
}

#[test]
fn a_wait_for_the_tick_between_two_delays_is_no_write() {
    type Delay = fn(&mut Program, i64) -> &mut Program;
    let cases: [(Delay, i64, i64); 2] =
        [(Program::spin_for, 4, 3), (Program::preempted_for, 14, 10)];
    for (delay, before, after) in cases {
        let found = long_frames(false, |program, frame| {
            if frame == 0 {
                delay(delay(program, before * MILLI).sleep_until(201 * 20 * MILLI), after * MILLI);
            }
        });
        assert_eq!(found, [(200, 2 + before), (201, 2 + after)]);
    }
}

#[test]
fn late_input_after_a_slow_frame_does_not_make_that_frame_overrun() {
    let found = long_frames(false, |program, frame| {
        if frame == 0 {
            program.spin_for(12 * MILLI).sleep_until((201 * 20 + 2) * MILLI);
        }
    });
    assert!(found[0].0 == 200 && found[0].1 <= 14, "{found:?}");
}

#[test]
fn two_slow_starts_in_a_loop_that_skips_ticks_are_two_slow_frames() {
    let mut program = Program::new();
    program.on_timer(20 * MILLI, 600, |program, frame| {
        plain(program.spin_for(if (200..202).contains(&frame) { 25 * MILLI } else { MILLI }));
    });
    assert_eq!(program.only(600, "50 Hz").over(4), [(200, 27), (201, 27)]);
}

#[test]
fn a_frame_has_all_its_waits_and_its_own_code_at_both_ends() {
    let mut program = Program::new();
    program.on_timer(33_333, 300, |program, _| _ = detector(program));
    assert_median(&program.only(300, "30 Hz"), 5_100);

    let mut program = Program::new();
    (0..900).for_each(|_| _ = detector(&mut program));
    assert_median(&program.only(900, "flat out"), 5_100);
}

#[test]
fn a_pause_anywhere_makes_one_frame_late_and_moves_no_boundary() {
    let mut program = Program::new();
    let skipped = program.on_timer(33_333, 400, |program, frame| {
        let pause = |at| if frame == at { 50 * MILLI } else { 0 };
        program.spin_for(pause(150)).upload().wait().network(0..40, 3 * MILLI).wait();
        program.sleep(pause(200)).network(50..52, 200).wait().spin_for(pause(250));
    });
    let found = program.only(400, "30 Hz");
    assert_eq!((found.over(5), found.absent), (vec![(150, 53), (200, 53), (250, 53)], skipped));
}

#[test]
fn frames_that_launch_more_or_less_are_frames_like_the_others() {
    type Frame = fn(&mut Program, bool);
    let shapes: [(&str, Frame); 6] = [
        ("one kernel fewer", |program, slow| {
            let second = program.random.u8(..10) > 0;
            program
                .launch(0, if slow { 50 * MILLI } else { MILLI })
                .network(1..2 + u64::from(second), MILLI)
                .wait();
        }),
        ("a kernel for each object", |program, slow| {
            let objects = if slow { 100 } else { program.random.usize(1..4) };
            (0..objects).fold(program.launch(0, MILLI), |program, _| program.launch(1, 500)).wait();
        }),
        ("a key frame first", |program, slow| {
            _ = plain(if slow { program.launch(5, 50 * MILLI) } else { program })
        }),
        ("a second burst", |program, slow| {
            plain(program);
            slow.then(|| program.launch(5, 50 * MILLI).wait());
        }),
        ("three like bursts", |program, slow| {
            (0..3).for_each(|_| _ = program.launch(0, if slow { 17 * MILLI } else { 600 }).wait());
        }),
        ("a launch after the last wait", |program, slow| {
            plain(program.upload().wait().launch(7, if slow { 50 * MILLI } else { 0 }))
                .launch(8, 100);
        }),
    ];
    for (shape, frame) in shapes {
        let mut program = Program::new();
        let skipped =
            program.on_timer(10 * MILLI, 650, |program, at| frame(program, at % 100 == 60));
        let found = program.only(650, "100 Hz");
        let late: Vec<_> = found.over(4).iter().map(|it| (it.0, it.1 / 10)).collect();
        assert_eq!(late, (0..6).map(|at| (at * 100 + 60, 5)).collect::<Vec<_>>(), "{shape}");
        assert_eq!(found.absent, skipped, "{shape}");
    }
}

#[test]
fn the_step_is_the_cycle_and_not_the_token() {
    let step = |program: &mut Program, tokens| {
        program.upload().wait().network(100..110, 4 * MILLI);
        for _ in 0..tokens {
            (0..4).for_each(|_| _ = program.network(0..6, MILLI));
            program.launch(20, 100).wait().compute(200);
        }
    };
    let mut program = Program::new();
    program
        .on_timer(1_000 * MILLI, 20, |program, at| step(program, if at == 15 { 200 } else { 150 }));
    assert_eq!(program.only(20, "1 Hz").over(800).len(), 1);

    let mut program = Program::new();
    (0..200).for_each(|at| step(&mut program, if at % 50 == 40 { 40 } else { 7 }));
    assert_eq!(program.only(200, "flat out").over(50).len(), 4);
}

#[test]
fn work_in_every_tenth_frame_does_not_make_ten_frames_one() {
    let frame = |program: &mut Program, at: usize| {
        plain(program.compute(500).upload().wait());
        (at.is_multiple_of(10)).then(|| program.network(30..40, MILLI).wait());
    };
    let mut program = Program::new();
    program.on_timer(10 * MILLI, 500, frame);
    program.only(500, "100 Hz");

    let mut program = Program::new();
    (1..=2_000).for_each(|at| frame(&mut program, at));
    program.only(2_000, "flat out");
}

#[test]
fn a_loop_is_found_from_1_hz_to_100_khz() {
    for (period, frames, label) in [(1_000 * MILLI, 25, "1 Hz"), (500, 9_000, "2 kHz")] {
        let mut program = Program::new();
        program.on_timer(period, frames, |program, _| _ = program.launch(0, period / 4).wait());
        let found = program.only(frames, label);
        assert!(found.at.since_start() < Nanos::secs(4).max(Nanos::micros(period * 20)));
    }
    let mut program = Program::new();
    (0..150_000).for_each(|_| _ = program.launch(0, 9).wait());
    assert_median(&program.only(150_000, "flat out"), 10);
}

#[test]
fn graphs_that_rotate_or_are_rebuilt_are_one_loop_and_those_of_one_frame_are_one_cycle() {
    let mut program = Program::new();
    (0..4_000).for_each(|at| _ = program.graph(1 + at % 4 + at / 2_500 * 4, 2 * MILLI).wait());
    program.only(4_000, "flat out");

    let mut program = Program::new();
    (0..1_000).for_each(|_| {
        _ = program.graph(1, 300).wait().graph(2, 4 * MILLI).wait().graph(3, 100).wait()
    });
    assert_median(&program.only(1_000, "flat out"), 4_500);
}

#[test]
fn a_turn_that_repeats_all_of_its_kernels_ends_at_its_wait() {
    for repeats in 2..5 {
        let mut program = Program::new();
        for _ in 0..2_000 {
            (0..repeats).fold(program.compute(100), |program, _| program.network(0..3, 900)).wait();
        }
        assert_median(&program.only(2_000, "flat out"), 100 + 920 * repeats);
    }
}

#[test]
fn one_kernel_in_several_streams_is_one_turn_up_to_the_last_wait() {
    for streams in [2, 4] {
        let mut program = Program::new();
        for _ in 0..4_000 {
            (0..4 * streams).for_each(|at| _ = program.in_stream(20 + at % streams).launch(1, 250));
            (0..streams).for_each(|at| _ = program.in_stream(20 + at).wait());
        }
        assert_median(&program.only(4_000, "flat out"), 1_050);
    }
}

#[test]
fn a_frame_in_flight_lasts_until_the_wait_for_it() {
    let mut program = Program::new();
    (0..2_000)
        .for_each(|at| _ = program.network(0..2, 2 * MILLI).record(at % 2).wait_for((at + 1) % 2));
    program.wait_for_device();
    assert_median(&program.only(2_000, "flat out"), 4_100);
}

#[test]
fn a_host_function_ends_a_frame() {
    let mut program = Program::new();
    program.on_timer(10 * MILLI, 500, |program, _| {
        _ = program.graph(1, 4 * MILLI).wait_by_host_function()
    });
    assert_median(&program.only(500, "100 Hz"), 4_100);
}

#[test]
fn a_frame_is_followed_through_three_threads_though_the_next_has_begun() {
    for by_events in [true, false] {
        let mut program = Program::new();
        for frame in 0..400 {
            program
                .in_thread(1)
                .sleep_until(frame * 10 * MILLI)
                .compute(4 * MILLI)
                .upload()
                .launch(1, 100);
            let handed = if by_events { program.record(1) } else { program.wait() }.now();
            program.in_thread(2).sleep_until(handed);
            by_events.then(|| program.join(1));
            let handed =
                program.graph(1, if frame == 350 { 40 * MILLI } else { 6 * MILLI }).wait().now();
            program.in_thread(3).sleep_until(handed).network(2..4, 200).wait().compute(3 * MILLI);
        }
        let found = program.only(400, "100 Hz");
        assert_median(&found, 13_700);
        assert_eq!((found.absent, found.over(16)[0].0), (0, 350));
        assert!(found.over(16)[0].1 > 45 && found.over(16).len() > 5, "{:?}", found.over(16));
    }
}

#[test]
fn a_training_step_includes_the_backward_pass_of_another_thread() {
    let mut program = Program::new();
    for _ in 0..400 {
        program.in_thread(1).compute(2 * MILLI).upload().wait();
        (0..20).for_each(|kernel| _ = program.launch(kernel, 50).compute(150));
        let forward = program.now();
        program.in_thread(2).in_stream(10).sleep_until(forward);
        (30..70).for_each(|kernel| _ = program.launch(kernel, 50).compute(150));
        let backward = program.now();
        program.in_thread(1).sleep_until(backward).network(80..84, 400).wait();
    }
    assert_median(&program.only(400, "flat out"), 12_000);
}

#[test]
fn threads_at_their_own_rates_or_with_the_same_code_are_loops_of_their_own() {
    let mut program = Program::new();
    for (tid, period, frames) in [(1, 40 * MILLI, 250), (2, 40 * MILLI, 250), (3, 143 * MILLI, 70)]
    {
        program.in_thread(tid).sleep(i64::from(tid) * 3 * MILLI);
        program.on_timer(period, frames, |program, _| _ = detector(program));
    }
    let loops = program.loops();
    let seen: Vec<_> =
        loops.iter().map(|found| (found.samples.len(), found.label.as_str())).collect();
    assert_eq!(seen, [(250, "25 Hz"), (250, "25 Hz (2)"), (70, "7 Hz")]);
}

#[test]
fn a_loop_that_moves_between_the_threads_of_a_pool_is_one_loop() {
    type Pick = fn(&mut Program, i64) -> u32;
    let picks: [Pick; 4] = [
        |program, _| program.random.u32(1..5),
        |_, frame| frame as u32 % 3 + 1,
        |_, frame| frame as u32 / 250 + 1,
        |_, frame| frame as u32 + 1,
    ];
    for (index, pick) in picks.into_iter().enumerate() {
        let mut program = Program::new();
        for frame in 0..600 {
            let tid = pick(&mut program, frame);
            plain(program.in_thread(tid).sleep_until((frame + 1) * 20 * MILLI).upload());
        }
        let found = program.only(600, "50 Hz");
        assert_eq!((found.absent, found.over(3)), (0, vec![]), "{index}");
    }
}

#[test]
fn warm_up_and_shut_down_are_set_apart_and_an_early_stall_counts() {
    for is_paced in [true, false] {
        let mut program = Program::new();
        (100..400).for_each(|kernel| {
            _ = program.launch(kernel, MILLI).wait().launch(kernel, MILLI).wait()
        });
        program.spin_for(300 * MILLI);
        (0..10).for_each(|_| _ = detector(&mut program));
        program.wait_for_device().spin_for(200 * MILLI);
        let frame = |program: &mut Program, at| {
            _ = detector(program.launch(9, if at == 3 { 60 * MILLI } else { 0 }))
        };
        if is_paced {
            program.on_timer(20 * MILLI, 800, frame);
        } else {
            (0..800).for_each(|at| frame(&mut program, at));
        }
        (0..200).for_each(|_| _ = program.compute(2 * MILLI).wait());
        let found = program.only(800, if is_paced { "50 Hz" } else { "flat out" });
        assert_eq!(found.over(7).iter().map(|it| it.0).collect::<Vec<_>>(), [3]);
    }
}

#[test]
fn a_range_that_waits_for_the_whole_device_each_time_is_no_warm_up() {
    let mut program = Program::new();
    program.hints.cycle = Some("step".to_owned());
    for _ in 0..10 {
        program
            .range(Action::BeginRange)
            .launch(1, MILLI)
            .wait_for_device()
            .range(Action::EndRange);
    }
    program.only(10, "step, flat out");
}

#[test]
fn a_loop_that_is_overloaded_at_first_keeps_those_frames() {
    for overloaded in [30, 200] {
        let mut program = Program::new();
        (0..overloaded).for_each(|_| _ = program.launch(9, 22 * MILLI).network(0..3, MILLI).wait());
        let from = program.now() + 3 * MILLI;
        for tick in 0..600 {
            program
                .sleep_until(from + tick * 20 * MILLI)
                .launch(9, 15 * MILLI)
                .network(0..3, MILLI)
                .wait();
        }
        let found = program.loops().remove(0);
        assert_eq!((found.samples.len(), found.over(22).len()), (600 + overloaded, overloaded));
    }
}

#[test]
fn own_code_that_takes_seconds_after_the_last_call_makes_a_frame_that_long() {
    let mut program = Program::new();
    program.on_timer(10 * MILLI, 600, |program, at| {
        _ = plain(program).spin_for(if at == 500 { 5_000 * MILLI } else { 0 })
    });
    assert!(matches!(program.only(600, "100 Hz").over(3)[..], [(500 | 501, 5_000..5_020)]));
}

#[test]
fn a_worker_that_dies_in_a_turn_does_not_hold_up_the_one_that_takes_over() {
    let mut program = Program::new();
    program.on_timer(10 * MILLI, 500, |program, _| _ = plain(program));
    let died = program.sleep(8 * MILLI).launch(0, 100).now();
    program
        .in_thread(2)
        .sleep_until(died)
        .on_timer(10 * MILLI, 4_000, |program, _| _ = plain(program));
    let found = program.loops().remove(0);
    assert!(found.samples.len() >= 4_500 && found.sent_live > 4_400, "{}", found.sent_live);
}

#[test]
fn a_thread_that_joins_a_running_loop_doubles_no_frame() {
    let mut program = Program::new();
    for frame in 0..1_000 {
        let handed =
            program.in_thread(1).sleep_until(frame * 10 * MILLI).launch(1, 500).wait().now();
        (frame >= 400)
            .then(|| program.in_thread(2).sleep_until(handed).network(2..9, MILLI).wait());
    }
    assert_eq!(program.only(1_000, "100 Hz").absent, 0);
}

#[test]
fn a_loop_that_switches_to_another_model_stays_one_loop() {
    for other in [150..170, 150..400] {
        let mut program = Program::new();
        program.on_timer(33_333, 500, |program, at| {
            let kernels = if other.contains(&at) { 50..54 } else { 0..12 };
            program.upload().network(kernels, 5 * MILLI).wait();
        });
        let found = program.only(500, "30 Hz");
        assert_eq!((found.absent, found.over(6)), (0, vec![]));
    }
}

#[test]
fn a_pool_whose_jobs_overlap_is_one_loop() {
    let mut program = Program::new();
    for frame in 0..300 {
        let jitter = program.random.i64(0..4 * MILLI);
        program.in_thread(frame as u32 % 4 + 1).sleep_until((frame + 1) * 33_333 + jitter).upload();
        program.network(0..5, 30 * MILLI).wait().sleep(5 * MILLI).network(5..9, 35 * MILLI).wait();
    }
    let found = program.loops();
    assert!(found.len() == 1 && found[0].samples.len().abs_diff(300) <= 4);
    assert_eq!((found[0].label.as_str(), found[0].absent), ("30 Hz", 0));
    assert_median(&found[0], 71_500);
}

#[test]
fn a_camera_with_much_jitter_is_still_a_timer() {
    let mut program = Program::new();
    for tick in (0..600).filter(|tick| tick % 50 != 45) {
        let jitter = program.random.i64(0..12 * MILLI);
        plain(program.sleep_until(tick * 33_333 + jitter));
    }
    assert_eq!(program.only(588, "30 Hz").absent, 12);
}

#[test]
fn being_preempted_after_the_last_call_is_no_rest() {
    let mut program = Program::new();
    let skipped = program.on_timer(10 * MILLI, 600, |program, at| {
        plain(program).preempted_for(if at == 500 { 93 * MILLI } else { 0 });
    });
    let found = program.only(600, "100 Hz");
    assert_eq!((found.over(3), found.absent), (vec![(500, 95)], skipped));
}

#[test]
fn frames_that_never_come_are_absent_and_the_next_is_on_time() {
    let mut program = Program::new();
    let ticks: Vec<i64> =
        (0..1_000).filter(|tick| !(20..990).contains(tick) || program.random.u8(..5) > 0).collect();
    ticks.iter().for_each(|tick| _ = plain(program.sleep_until(tick * 20 * MILLI)));
    let found = program.only(ticks.len(), "50 Hz");
    assert_eq!(
        (found.absent as usize, found.over(3), found.paces.len()),
        (1_000 - ticks.len(), vec![], 1)
    );
}

#[test]
fn a_lower_rate_is_told_of_and_its_missing_frames_are_absent() {
    for (slower, absent) in [(40 * MILLI, 200), (30 * MILLI, 100)] {
        let mut program = Program::new();
        program.on_timer(20 * MILLI, 300, |program, _| _ = plain(program));
        let from = program.now() / (20 * MILLI) * 20 * MILLI;
        (1..=200).for_each(|tick| _ = plain(program.sleep_until(from + tick * slower)));
        let found = program.only(500, "50 Hz");
        let [_, fallen] = found.paces[..] else { panic!("{:?}", found.paces) };
        let millis = |time: Option<Nanos>| (time.unwrap().as_f64() / 1e6).round() as i64;
        assert_eq!((millis(fallen.period), millis(fallen.expected)), (slower / MILLI, 20));
        assert_eq!((found.absent, found.over(3)), (absent, vec![]));
    }
}

#[test]
fn a_given_period_wins_over_the_one_that_the_loop_keeps() {
    for (period, absent) in [(100 * MILLI, 198), (33_333, 0), (40 * MILLI, 20)] {
        let mut program = Program::new();
        program.hints.period = Some(Nanos::micros(33_333));
        program.on_timer(period, 100, |program, _| _ = plain(program));
        let found = program.loops().remove(0);
        assert_eq!((found.absent, found.paces[0].expected.is_some()), (absent, absent > 0));
    }
}

#[test]
fn a_loop_without_a_rhythm_is_never_late_or_absent() {
    let mut program = Program::new();
    for _ in 0..2_000 {
        let rest = program.random.i64(0..20 * MILLI);
        plain(program.sleep(rest));
    }
    let found = program.only(2_000, "no steady rate");
    assert_eq!((found.absent, found.over(3)), (0, vec![]));
}

#[test]
fn a_freeze_is_seen_on_a_timer_whose_wake_ups_are_often_late() {
    let mut program = Program::new();
    for tick in (0..200).chain(350..400) {
        let jitter =
            if program.random.u8(..10) < 3 { program.random.i64(2 * MILLI..6 * MILLI) } else { 0 };
        plain(program.sleep_until(tick * 20 * MILLI + jitter));
    }
    assert_eq!(program.loops()[0].absent, 150);
}

#[test]
fn spinning_to_keep_time_is_no_work() {
    let mut program = Program::new();
    for tick in 0..500 {
        let until_then = tick * 10 * MILLI - program.now();
        plain(program.spin_for(until_then));
    }
    let found = program.only(500, "100 Hz");
    assert_median(&found, 2_050);
    assert_eq!((found.paces[0].kind, found.notes.len()), (PaceKind::Spinning, 1));
}

#[test]
fn a_range_is_the_cycle_whatever_it_holds() {
    let mut program = Program::new();
    program.hints.cycle = Some("frame".to_owned());
    program.on_timer(20 * MILLI, 200, |program, at| {
        program.compute(3 * MILLI).upload().range(Action::BeginRange);
        plain(plain(program))
            .spin_for(if at == 150 { 9 * MILLI } else { 0 })
            .range(Action::EndRange);
    });
    let found = program.only(200, "frame, 50 Hz");
    assert_median(&found, 4_100);
    assert_eq!(found.over(5), [(150, 13)]);
    assert!(found.samples[150].metric(Metric::Wake) < Some(Nanos::millis(1)));
}

#[test]
fn lost_calls_are_dropped_cycles_and_not_absent_or_long_ones() {
    let mut program = Program::new();
    let run = |program: &mut Program, ticks: std::ops::Range<i64>| {
        ticks.for_each(|tick| _ = plain(program.sleep_until(tick * 10 * MILLI)));
    };
    run(&mut program, 0..400);
    program.losing(|program| run(program, 400..450));
    run(&mut program, 450..600);
    let found = program.only(549, "100 Hz");
    assert_eq!((found.dropped, found.absent, found.over(3)), (51, 0, vec![]));
}

#[test]
fn calls_that_never_repeat_are_no_loop_and_the_user_is_told_of_ranges() {
    let mut program = Program::new();
    for kernel in 0..2_000 {
        let (work, more) = (program.random.i64(0..100).pow(2), program.random.u64(1..9));
        program.network(kernel * 10..kernel * 10 + more, work).wait();
    }
    let (loops, warnings) = program.loops_and_warnings();
    assert!(
        loops.is_empty() && warnings.len() == 1 && warnings[0].contains("--cycle"),
        "{warnings:?}"
    );
}

#[test]
fn calls_that_are_told_only_when_slow_lose_no_cycle() {
    let mut program = Program::new();
    for cycle in 0..600 {
        let is_slow = cycle < 400 || cycle % 7 == 0;
        program.sleep_until(cycle * 10 * MILLI);
        if is_slow {
            program.call(Function::GraphicsEGLRegisterImage, Action::Allocate, 0, 0);
        }
        program.launch(1, 2 * MILLI).wait();
        if is_slow {
            program.call(Function::GraphicsUnregisterResource, Action::Free, 0, 0);
        }
    }
    assert_eq!(program.only(600, "100 Hz").absent, 0);
}
