//! Causes that show in other ways than their scenarios do.

use super::*;
use crate::model::Experiment;

#[test]
fn a_monitor_that_was_never_sampled_is_only_a_suspect() {
    let unsampled = |event: &mut SystemEvent| {
        if let SystemEvent::Activity(activity) = event {
            (activity.tracks, activity.watched) = Default::default();
        }
    };
    let segment = Run::of(Scenario::MonitorPolling).tampered(unsampled).plain(8);
    let findings = &segment.diagnosis.findings;
    let finding = findings.iter().find(|it| it.cause == Cause("monitor-polling")).unwrap();
    assert_eq!(finding.confidence, Confidence::Possible);
    assert!(says(finding, "would suit a monitor, and these are running: jtop"), "{finding:?}");
    assert!(!segment.diagnosis.verdict.contains("jtop"), "{}", segment.diagnosis.verdict);
}

#[test]
fn calls_that_are_all_slow_are_confirmed_by_a_segment_without_the_load() {
    let experiment = Experiment { alloc_threads: 4, ..Experiment::default() };
    let loaded = Knobs { experiment, ..Knobs::default() };
    let mut run = Run::of(Scenario::Quiet);
    let first = run.measure(loaded.clone(), 2);
    let summary = &only(&first, Cause("slow-call"), Confidence::Likely).summary;
    assert!(summary.starts_with("Most launch calls take"), "{summary}");
    run.plain(2);
    let again = run.measure(loaded, 2);
    assert!(says(only(&again, Cause("slow-call"), Confidence::Confirmed), "with no load"));
}

#[test]
fn timed_steps_of_setting_up_confirm_a_cold_start() {
    let experiment = Experiment { cold_steps: true, ..Experiment::default() };
    let segment = Run::of(Scenario::Quiet).measure(Knobs { experiment, ..Knobs::default() }, 2);
    let finding = only(&segment, Cause("cold-start"), Confidence::Confirmed);
    let step = segment.cold_start.iter().find(|it| it.step == "cublas-sgemv").unwrap();
    let line =
        format!("cublas-sgemv: {} the first time, {} the tenth", step.first, step.tenth.unwrap());
    assert!(says(finding, &line), "{finding:?}");
}

#[test]
fn a_cap_counts_only_while_it_lowers_the_clock() {
    let capped = |mhz: u32| {
        let cap = move |event: &mut SystemEvent| {
            if let SystemEvent::Reading(reading) = event {
                (reading.throttling, reading.gpu_mhz) = (Some(vec!["power cap".into()]), Some(mhz));
            }
        };
        Run::of(Scenario::Quiet).tampered(cap).plain(5)
    };
    let lowered = capped(600);
    let finding = only(&lowered, Cause("throttling"), Confidence::Possible);
    assert_eq!(finding.summary, "The clocks were held down 100% of the time");
    assert!(says(finding, "Reported: power cap") && says(finding, "600 MHz"), "{finding:?}");
    assert_eq!(causes(&capped(1_300)), []);
}

#[test]
fn two_cgroups_that_run_out_are_both_told() {
    let segment = Run::of(Scenario::CpuQuota).tampered(app_out_of_quota()).plain(4);
    let finding = only(&segment, Cause("cpu-quota"), Confidence::Confirmed);
    for words in [
        "gpulat's cgroup may use 80.0 ms",
        "Your program ran out",
        "program's cgroup may use 50.0 ms",
    ] {
        assert!(says(finding, words), "{finding:?}");
    }
}
