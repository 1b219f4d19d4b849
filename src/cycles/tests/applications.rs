//! Whole kinds of application, each on a timer and flat out where it comes in both ways.

use super::made_up::assert_median;
use super::program::{MILLI, Program};
use crate::model::quantiles::median;

/// Runs the frames at 25 Hz and then flat out, and compares them with the program's own timer.
#[track_caller]
fn check(frame: impl Fn(&mut Program, usize)) {
    for (frames, label) in [(300, "25 Hz"), (1_500, "flat out")] {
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
