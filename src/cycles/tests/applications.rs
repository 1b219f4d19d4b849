//! Whole kinds of application, each on a timer and flat out where it comes in both ways.

use super::made_up::assert_median;
use super::program::{MILLI, Program};
use crate::model::quantiles::median;

/// Runs the frames at 25 Hz and then flat out, and compares them with the program's own timer.
#[track_caller]
fn check(frame: impl Fn(&mut Program, usize)) {
    for (frames, label) in [(300, "25 Hz"), (800, "flat out")] {
        let (mut program, mut lengths) = (Program::new(), Vec::new());
        for at in 0..frames {
            let tick = if label == "flat out" { 0 } else { (at as i64 + 1) * 40 * MILLI };
            let began = program.sleep_until(tick).now();
            frame(&mut program, at);
            lengths.push(program.now() - began);
        }
        let loops = program.loops();
        let seen: Vec<_> = loops.iter().map(|it| (it.samples.len(), it.label.as_str())).collect();
        let is_right = |(count, name): (usize, &str)| count.abs_diff(frames) <= 2 && name == label;
        assert!(seen.len() == 1 && is_right(seen[0]), "{seen:?}, not {frames} and {label}");
        assert_median(&loops[0], median(lengths).unwrap());
    }
}

#[test]
fn a_compiled_model_with_graph_breaks() {
    check(|program, _| {
        program
            .compute(400)
            .upload()
            .wait()
            .launch(1, 20)
            .graph(1, MILLI)
            .network(2..5, 200)
            .wait();
        program.compute(200).launch(1, 20).graph(2, 2 * MILLI).launch(1, 20).graph(3, MILLI).wait();
    });
}

#[test]
fn a_detector_in_every_few_frames_and_a_tracker_in_the_others() {
    for every in [3, 5, 30] {
        check(|program, at| {
            let (kernels, work) =
                if at % every == 0 { (0..40, 9 * MILLI) } else { (50..56, 3 * MILLI) };
            program.compute(500).upload().wait().launch(99, 50).network(kernels, work).wait();
        });
    }
}

#[test]
fn a_cascade_that_uploads_and_classifies_each_object() {
    for objects in [0..3, 0..7, 2..12] {
        check(|program, _| {
            program.compute(MILLI).upload().wait().launch(99, 50).network(0..30, 4 * MILLI).wait();
            for _ in 0..program.random.usize(objects.clone()) {
                program
                    .compute(200)
                    .upload_of(150_000)
                    .wait()
                    .launch(99, 20)
                    .network(40..55, MILLI)
                    .wait();
            }
        });
    }
}

#[test]
fn a_simulator_with_substeps() {
    for (substeps, waits) in [(4, false), (10, false), (10, true), (40, false)] {
        check(|program, _| {
            program.compute(300).network(20..26, 400);
            for _ in 0..substeps {
                program.network(0..9, 4 * MILLI / substeps);
                waits.then(|| program.wait());
            }
            program.network(30..33, 300).wait();
        });
    }
}

#[test]
fn a_solver_that_iterates_until_it_converges() {
    for iterations in [3..9, 8..30, 20..70, 1..60] {
        check(|program, _| {
            program.compute(MILLI).upload().wait().network(20..23, 300);
            for _ in 0..program.random.usize(iterations.clone()) {
                program.network(0..6, 200).wait().compute(100).launch(7, 20);
            }
        });
    }
}

#[test]
fn audio_chunks_that_are_transcribed_only_during_speech() {
    check(|program, at| {
        program.compute(300).upload().wait().network(0..5, 2 * MILLI).wait();
        (at % 130 < 50).then(|| program.network(10..50, 8 * MILLI).wait());
    });
}

#[test]
fn training_steps_between_rounds_of_validation() {
    let mut program = Program::new();
    for step in 1..=950 {
        program.compute(MILLI).upload().wait().network(0..20, 3 * MILLI);
        program.network(30..70, 6 * MILLI).wait();
        for _ in 0..if step % 200 == 0 { 20 } else { 0 } {
            program.compute(MILLI).upload().wait().network(0..20, 3 * MILLI).wait();
        }
    }
    let loops = program.loops();
    assert_eq!(loops.len(), 1);
    assert_median(&loops[0], 10_300);
}

#[test]
fn a_thread_that_fetches_ahead_does_not_lengthen_the_step() {
    for (by_events, preprocesses) in [(true, true), (true, false), (false, true), (false, false)] {
        let (mut program, mut taken) = (Program::new(), vec![0; 3]);
        for step in 0..800 {
            program.in_thread(2).sleep_until(taken[step]).compute(4 * MILLI).upload();
            preprocesses.then(|| program.network(50..52, 100));
            let event = step as u64 % 4;
            let ready = if by_events { program.record(event) } else { program.wait() }.now();
            taken.push(program.in_thread(1).sleep_until(ready).now());
            by_events.then(|| program.join(event));
            program.compute(300).network(0..30, 9 * MILLI).wait().compute(300);
        }
        let loops = program.loops();
        assert!(loops.len() == 1 && loops[0].samples.len().abs_diff(800) <= 3);
        assert_median(&loops[0], 9_850);
    }
}

#[test]
fn a_decoder_that_streams_its_answers_has_a_cycle_for_each_request() {
    let mut program = Program::new();
    for _ in 0..30 {
        let (rest, length) = (program.random.i64(100..900), program.random.usize(40..200));
        program.sleep(rest * MILLI).upload().wait().network(100..110, 30 * MILLI).wait();
        for _ in 0..length {
            (0..4).for_each(|_| _ = program.network(0..6, 2 * MILLI));
            program.launch(20, 100).wait().compute(200);
        }
    }
    program.only(30, "no steady rate");
}

#[test]
fn a_server_with_random_arrivals_does_not_count_its_warm_up() {
    for (pause, mean_wait) in [(0, 20), (0, 4), (300, 20), (300, 4)] {
        let mut program = Program::new();
        for batch in 0..24 {
            program.sleep(pause).upload().wait().network(0..20, 3 * MILLI + batch / 3 * 100).wait();
        }
        let mut arrives = program.wait_for_device().now();
        for _ in 0..900 {
            arrives += (-program.random.f64().ln() * (mean_wait * MILLI) as f64) as i64 + MILLI;
            program.sleep_until(arrives).upload().wait().network(0..20, 3 * MILLI).wait();
        }
        let found = program.loops().remove(0);
        assert!(
            found.samples.len().abs_diff(900) <= 2,
            "{pause} {mean_wait}: {}",
            found.samples.len()
        );
    }
}

#[test]
fn own_code_before_a_frame_is_handed_on_counts_once() {
    let mut program = Program::new();
    for frame in 0..400 {
        program
            .in_thread(1)
            .sleep_until((frame + 1) * 20 * MILLI)
            .compute(MILLI)
            .upload()
            .launch(1, 100);
        let handed = program.wait().compute(2 * MILLI).now();
        program.in_thread(2).sleep_until(handed).network(2..20, MILLI).wait();
        let handed = program.compute(if frame == 300 { 11 * MILLI } else { 6 * MILLI }).now();
        program.in_thread(3).sleep_until(handed).compute(500).network(30..32, 200).wait();
    }
    let found = program.only(400, "50 Hz");
    assert_median(&found, 11_200);
    assert!(matches!(found.over(13)[..], [(300, 16 | 17)]), "{:?}", found.over(13));
}

#[test]
fn a_backward_pass_belongs_to_each_step_though_only_some_steps_wait() {
    for every in [3, 5, 10, 50] {
        let mut program = Program::new();
        for step in 1..=600 {
            program.in_thread(1).compute(300).upload();
            (0..30).for_each(|kernel| _ = program.launch(kernel, 50).compute(150));
            let forward = program.now();
            program.in_thread(2).in_stream(10).sleep_until(forward);
            (30..54).for_each(|kernel| _ = program.launch(kernel, 50).compute(150));
            let backward = program.now();
            program.in_thread(1).sleep_until(backward).network(80..84, 100);
            (step % every == 0).then(|| program.wait());
        }
        assert_median(&program.only(600, "flat out"), 9_000);
    }
}

#[test]
fn a_last_stage_that_stays_busy_makes_its_own_frame_long() {
    let mut program = Program::new();
    for frame in 0..400 {
        program.in_thread(1).sleep_until((frame + 1) * 20 * MILLI).upload().network(2..20, MILLI);
        let handed = program.wait().now();
        program.in_thread(2).sleep_until(handed).network(30..32, 200).wait();
        program.spin_for(if frame == 300 { 35 * MILLI } else { 500 });
    }
    let long = program.only(400, "50 Hz").over(5);
    assert!(matches!(long[..], [(300, 35..38), (301, 16..19)]), "{long:?}");
}

#[test]
fn code_that_is_loaded_ends_a_warm_up_only_if_the_frames_before_were_of_another_kind() {
    for warm_ups in [0, 12] {
        let mut program = Program::new();
        (0..warm_ups).for_each(|_| _ = program.upload().network(0..20, 30 * MILLI).wait());
        for frame in 0..150 {
            program.upload().network(0..20, 30 * MILLI).wait();
            (frame == 12 - warm_ups).then(|| program.load());
            program.network(30..34, 20 * MILLI).wait();
        }
        assert!(program.loops()[0].samples.len().abs_diff(150) <= 1, "{warm_ups}");
    }
}

#[test]
fn a_helper_thread_that_repeats_a_trial_at_start_up_is_no_loop() {
    let mut program = Program::new();
    program.in_thread(2).sleep(10 * MILLI).launch(70, 50).wait().sleep(3_500 * MILLI);
    program.on_timer(17 * MILLI, 4, |it, _| _ = it.network(80..90, 300).wait());
    program.in_thread(1).sleep(4_000 * MILLI);
    program.on_timer(10 * MILLI, 500, |it, _| _ = it.upload().graph(7, 200).wait());
    program.only(500, "100 Hz");
}

#[test]
fn a_thread_that_only_launches_a_loops_kernel_does_not_carry_the_loop_on() {
    let mut program = Program::new();
    program.on_timer(10 * MILLI, 500, |it, _| _ = it.launch(1, 2_000).wait());
    let ended = program.now();
    program.in_thread(2).in_stream(2).sleep_until(ended + 10 * MILLI);
    for pause in [230, 410, 570, 290, 350, 490] {
        program.launch(1, 1).sleep(pause * MILLI);
    }
    assert_eq!(program.loops()[0].samples.len(), 500);
}
