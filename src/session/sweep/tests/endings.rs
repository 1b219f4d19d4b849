use super::*;
use crate::model::{FailureKind, Wait};

fn two_modes() -> Request {
    request(
        Axes::Memory { modes: vec![Memory::Device, Memory::Pinned], waits: vec![Wait::Poll] },
        50,
    )
}

fn source() -> FaultySimulator {
    FaultySimulator::new(World::quiet(Platform::SERVER), 1)
}

fn repeats(report: &SweepReport) -> Vec<usize> {
    report.rows.iter().map(|row| row.repeats.len()).collect()
}

#[test]
fn an_interruption_keeps_finished_trials_and_claims_nothing_from_too_few() {
    let (mut source, mut observer) = (source(), TestObserver { begun: 0, interrupts_at: Some(5) });
    let Outcome { report, failure } =
        run(&mut source, &two_modes(), &mut observer).unwrap().unwrap();
    assert!(failure.is_none() && !report.complete && source.stopped);
    assert_eq!(repeats(&report), [2, 2]);
    concludes(
        &report,
        &["interrupted after 4 of 10", "needs 3 repeats"],
        &["is best,", "no difference"],
    );
}

#[test]
fn a_gpu_that_fails_or_hangs_leaves_what_was_finished() {
    for mut source in [
        FaultySimulator { fails_at: Some(8), ..source() },
        FaultySimulator { hangs_at: Some(8), ..source() },
    ] {
        let outcome =
            run(&mut source, &two_modes(), &mut TestObserver::default()).unwrap().unwrap();
        assert_eq!(outcome.failure.unwrap().kind, FailureKind::Gpu);
        assert_eq!(repeats(&outcome.report), [3, 3]);
        concludes(&outcome.report, &["failed after 6 of 10", "device/poll is best"], &[]);
    }
}

#[test]
fn a_refused_setting_is_asked_for_once_and_shown_with_its_reason() {
    let mut source = FaultySimulator { refuses: Some(Memory::Pinned), ..source() };
    let report =
        run(&mut source, &two_modes(), &mut TestObserver::default()).unwrap().unwrap().report;
    assert_eq!((source.plans, repeats(&report)), (1 + 5 + 1, vec![5, 0]));
    assert!(report.rows[1].metrics.is_empty());
    assert_eq!(report.notes, ["Unavailable: \"pinned/poll\": not on this GPU"]);
}

#[test]
fn every_sweep_can_be_reported_wherever_it_is_cut() {
    use super::conclusions::{cold, connections, graph, idle, threads};
    for request in [two_modes(), graph(), idle(), connections(), threads(&[2, 32]), cold()] {
        for trial in 1..=8 {
            let mut observer = TestObserver { begun: 0, interrupts_at: Some(trial) };
            let report = run(&mut source(), &request, &mut observer).unwrap().unwrap().report;
            let text = crate::report::sweep::document(&report).text();
            assert!(text.contains("was interrupted") && !text.contains("NaN"), "{text}");
            concludes(&report, &[], &[" - ", "(-", " -)", " -.", " -,"]);
        }
    }
}
