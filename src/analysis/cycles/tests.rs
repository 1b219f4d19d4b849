//! A made-up 100 Hz program goes through the real analyzer, with one kind of trouble at a time.

use std::sync::Arc;

use crate::analysis::{Analyzer, Options};
use crate::model::Reason as Kind;
use crate::model::program::{Call, CallKind, Cycle, CycleRole, ThreadUsage};
use crate::model::{Event, Moment, Nanos, Sample, SegmentId, SegmentStart, Subject};
use crate::report::{Confidence, SegmentReport, Status, sections};

const DELAY: Nanos = Nanos::millis(3);

fn call(name: &'static str, kind: CallKind, took: Nanos) -> Option<Call> {
    Some(Call { name: name.into(), kind, took })
}

/// 100 launches over 1.8 ms, of which the GPU has the last done 40 µs later.
fn usual(due: Moment) -> (Cycle, [Moment; 6]) {
    let instants = [0, 60, 1_860, 70, 1_900, 1_905].map(|micros| due + Nanos::micros(micros));
    let usage =
        ThreadUsage { over: Nanos::millis(10), cpu: Nanos::millis(2), preemptions: 0, sleeps: 1 };
    let cycle = Cycle {
        submit: instants[1],
        length: instants[5] - instants[1],
        launches: 100,
        driver: Nanos::micros(500),
        waiting: Nanos::micros(45),
        slowest: call("cuLaunchKernel", CallKind::Launch, Nanos::micros(12)),
        usage: Some(usage),
        ..Cycle::default()
    };
    (cycle, instants)
}

/// One cycle in 40 has the instants in `delayed` late, and `change` made to its evidence.
fn watched(delayed: &[usize], change: impl Fn(&mut Cycle, &mut ThreadUsage)) -> Analyzer {
    let (mut analyzer, segment) = (Analyzer::new(Options::default()), SegmentId(0));
    let start = SegmentStart { subject: Subject::Program, ..SegmentStart::default() };
    analyzer.ingest(&Event::SegmentStart(Box::new(start)));
    let warm_up = Cycle { role: CycleRole::WarmUp, length: Nanos::millis(200), ..Cycle::default() };
    analyzer.ingest(&Event::Cycles { segment, period: None, cycles: vec![warm_up] });
    for index in 0..1_000 {
        let (mut cycle, mut instants) = usual(Moment::START + Nanos::millis(10) * index);
        if index % 40 == 39 && !delayed.is_empty() {
            delayed.iter().for_each(|&point| instants[point] += DELAY);
            (cycle.submit, cycle.length) = (instants[1], instants[5] - instants[1]);
            let mut usage = cycle.usage.unwrap();
            change(&mut cycle, &mut usage);
            cycle.usage = Some(usage);
        }
        let period = Some(Nanos::millis(10));
        analyzer.ingest(&Event::Cycles { segment, period, cycles: vec![cycle] });
        analyzer.ingest(&Event::Samples { segment, samples: vec![Sample::complete(instants)] });
    }
    analyzer.finish();
    analyzer
}

const LATE_START: &[usize] = &[1, 2, 3, 4, 5];
const LONG_CALLS: &[usize] = &[2, 4, 5];
const LATE_END: &[usize] = &[4, 5];

#[track_caller]
fn assert_found(analyzer: Analyzer, kind: Kind, cause: &str) -> Arc<SegmentReport> {
    let segment = analyzer.report().segments.remove(0);
    let kinds: Vec<_> =
        segment.stalls.by_difference.iter().map(|(&k, share)| (k, share.count)).collect();
    assert_eq!(kinds, [(kind, 25)]);
    let causes: Vec<_> = segment.diagnosis.findings.iter().map(|one| one.cause.0).collect();
    assert_eq!(causes, [cause], "{:#?}", segment.diagnosis);
    segment
}

#[test]
fn a_quiet_program_has_its_warm_up_set_apart_and_is_told_of_graphs() {
    let report = watched(&[], |_, _| {}).report();
    let segment = &report.segments[0];
    assert_eq!((segment.diagnosis.status, segment.diagnosis.findings.len()), (Status::Fine, 0));
    assert_eq!(segment.warm_up.as_ref().unwrap().first, Nanos::millis(200));
    let cycle = segment.usual_cycle.unwrap();
    let parts = [cycle.own_code, cycle.driver, cycle.waiting.unwrap()];
    assert_eq!(parts, [1_300, 500, 45].map(Nanos::micros));
    let text = sections::full(&report, &[]).text().replace('\n', " ");
    assert!(text.contains("The host sets the pace") && text.contains("100 launches with one"));
}

#[test]
fn a_program_that_waits_for_the_gpu_between_its_launches_is_not_told_of_graphs() {
    let mut segment = (*watched(&[], |_, _| {}).report().segments[0]).clone();
    segment.usual_cycle.as_mut().unwrap().waiting = Some(Nanos::micros(1_300));
    assert_eq!(crate::report::cycle::host_sets_the_pace(&segment), None);
}

#[test]
fn another_threads_free_is_a_slow_call_with_its_name() {
    let analyzer = watched(LONG_CALLS, |cycle, usage| {
        (cycle.driver, usage.sleeps) = (cycle.driver + DELAY, 2);
        cycle.slowest = call("cuLaunchKernel", CallKind::Launch, DELAY);
        cycle.beside = call("cuMemFree", CallKind::Free, DELAY);
    });
    let segment = assert_found(analyzer, Kind::OtherAllocation, "slow-call");
    let finding = &segment.diagnosis.findings[0];
    assert_eq!(finding.confidence, Confidence::Confirmed);
    assert!(finding.evidence.iter().any(|line| line.contains("cuMemFree")), "{finding:?}");
}

#[test]
fn an_allocation_between_cycles_is_no_host_stall() {
    let analyzer = watched(LATE_START, |cycle, _| {
        cycle.before = call("cuMemAlloc", CallKind::Allocate, DELAY);
    });
    assert_found(analyzer, Kind::Allocation, "slow-call");
}

#[test]
fn the_programs_own_code_is_no_slow_call_and_needs_no_priority() {
    for delayed in [LATE_START, LONG_CALLS] {
        let busy = assert_found(
            watched(delayed, |_, usage| usage.cpu += DELAY),
            Kind::Computing,
            "host-stall",
        );
        let asleep = assert_found(
            watched(delayed, |_, usage| usage.sleeps += 1),
            Kind::Sleeping,
            "host-stall",
        );
        for segment in [busy, asleep] {
            assert!(
                segment.diagnosis.verdict.contains("own code"),
                "{}",
                segment.diagnosis.verdict
            );
            assert!(!segment.diagnosis.findings[0].fix.contains("chrt"));
        }
    }
}

#[test]
fn a_thread_that_is_preempted_inside_a_call_is_a_host_stall() {
    let analyzer = watched(LONG_CALLS, |cycle, usage| {
        (cycle.driver, usage.preemptions) = (cycle.driver + DELAY, 1);
        cycle.slowest = call("cuLaunchKernel", CallKind::Launch, DELAY);
    });
    let segment = assert_found(analyzer, Kind::Preempted, "host-stall");
    assert_eq!(segment.diagnosis.findings[0].confidence, Confidence::Confirmed);
}

#[test]
fn a_late_end_on_the_gpu_is_a_wait_for_it_whatever_other_threads_do() {
    let segment = watched(LATE_END, |cycle, _| {
        cycle.waiting += DELAY;
        cycle.beside = call("cuMemFree", CallKind::Free, DELAY);
    });
    let segment = segment.report().segments.remove(0);
    assert_eq!(segment.stalls.worst[0].difference.unwrap().kind, Kind::GpuWait);
    assert!(segment.diagnosis.findings.iter().all(|one| one.cause.0 == "gpu-contention"));
}
