//! Which cause is found.

use super::*;
use crate::analysis::causes::{Case, classify, rules};
use crate::analysis::evidence::Evidence;
use crate::model::system::{Activity, CpuQuota, Signal};
use crate::model::{Load, Memory, Pacing, Rate, Sample, SegmentId, SegmentStart, Side, Size};
use crate::report::diagnosis::Loss;
use crate::sim::Platform;

#[test]
fn each_scenario_gives_its_cause_and_no_other() {
    let expected = [
        (Scenario::SlowCall, 4, Cause("slow-call"), Confidence::Likely),
        (Scenario::HostStall, 8, Cause("host-stall"), Confidence::Confirmed),
        (Scenario::CpuQuota, 4, Cause("cpu-quota"), Confidence::Confirmed),
        (Scenario::RtThrottle, 10, Cause("rt-throttle"), Confidence::Confirmed),
        (Scenario::MonitorPolling, 10, Cause("monitor-polling"), Confidence::Confirmed),
        (Scenario::IdleWakeup, 15, Cause("idle-wakeup"), Confidence::Confirmed),
        (Scenario::Throttling, 10, Cause("throttling"), Confidence::Confirmed),
        (Scenario::Saturating, 4, Cause("gpu-contention"), Confidence::Confirmed),
    ];
    let seen = expected
        .map(|(scenario, seconds, ..)| (scenario, causes(&Run::of(scenario).plain(seconds))));
    assert_eq!(
        seen,
        expected.map(|(scenario, _, cause, confidence)| (scenario, vec![(cause, confidence)]))
    );
}

#[test]
fn a_large_graph_does_not_excuse_a_wait_behind_a_busy_rival() {
    let segment =
        Run::of(Scenario::Saturating).measure(Knobs { graph: 3_000, ..Knobs::default() }, 4);
    only(&segment, Cause("gpu-contention"), Confidence::Confirmed);
}

#[test]
fn gpulat_owns_up_to_its_own_spinning() {
    for (scenario, seconds) in [(Scenario::CpuQuota, 3), (Scenario::RtThrottle, 4)] {
        let segment = Run::of(scenario).plain(seconds);
        let finding = &segment.diagnosis.findings[0];
        assert!(
            says(finding, "gpulat itself") && finding.fix.contains("--pacing sleep"),
            "{finding:?}"
        );
    }
}

#[test]
fn a_quota_that_never_runs_out_does_not_take_the_blame_for_a_desktop() {
    let quota =
        CpuQuota { quota: Nanos::millis(200), period: Nanos::millis(100), cgroup_version: 2 };
    let limited = move |event: &mut SystemEvent| {
        if let SystemEvent::Machine(machine) = event {
            machine.own.quota = Some(quota);
        }
    };
    only(
        &Run::of(Scenario::Desktop).tampered(limited).plain(4),
        Cause("gpu-contention"),
        Confidence::Confirmed,
    );
}

#[test]
fn only_the_late_gpu_is_pointed_out() {
    let mut run = Run::of(Scenario::LateGpu);
    run.plain(3);
    let found: Vec<_> =
        run.analyzer.report().segments.iter().map(|segment| causes(segment)).collect();
    assert_eq!(found, [vec![], vec![], vec![(Cause("late-gpu"), Confidence::Likely)], vec![]]);
}

#[test]
fn a_quiet_gpu_gets_no_finding_and_no_close_watch() {
    let mut run = Run::of(Scenario::Quiet);
    let segment = run.plain(10);
    assert_eq!((causes(&segment), run.watched), (vec![], Nanos::ZERO));
    assert!(segment.diagnosis.verdict.contains("does not clear your application"));
    assert!(segment.diagnosis.baseline.as_ref().unwrap().contains("normal"));
}

#[test]
fn the_cost_of_a_knob_is_no_rival() {
    let plain = Knobs::default;
    let size = Size { rows: 8_192, columns: 8_192 };
    for knobs in [
        Knobs { size, streams: 8, ..plain() },
        Knobs { size, memory: Memory::Pageable, ..plain() },
        Knobs { streams: 64, ..plain() },
        Knobs { graph: 701, streams: 4, ..plain() },
        Knobs { memory: Memory::Managed, ..plain() },
        Knobs { pacing: Pacing::Sleep, rate: Rate::Hertz(50.0), ..plain() },
        Knobs { load: Load::Streams, streams: 9, connections: Some(32), ..plain() },
    ] {
        let mut world = Scenario::Rival.world();
        world.disturbances.clear();
        assert_eq!(causes(&Run::new(world, 1).measure(knobs.clone(), 2)), [], "{knobs:?}");
    }
}

#[test]
fn too_few_connections_are_confirmed_by_a_segment_with_enough() {
    let knobs =
        |connections| Knobs { load: Load::Streams, streams: 9, connections, ..Knobs::default() };
    let mut run = Run::of(Scenario::Quiet);
    only(&run.measure(knobs(Some(1)), 2), Cause("too-few-connections"), Confidence::Likely);
    run.measure(knobs(Some(32)), 2);
    only(&run.measure(knobs(Some(1)), 2), Cause("too-few-connections"), Confidence::Confirmed);
}

#[test]
fn one_freeze_inside_a_call_is_a_host_stall_when_the_probe_was_seen_stopped() {
    let at = |millis| Moment::START + Nanos::millis(millis);
    let diagnosed = |seen_stopped: bool| {
        let mut analyzer = Analyzer::new(Options::default());
        let start = SegmentStart::of_probe(Knobs::default());
        analyzer.ingest(&Event::SegmentStart(Box::new(start)));
        let mut launch = |millis: i64, frozen: Nanos| {
            let mut instants = [0, 1, 5, 7, 8, 9].map(|micros| at(millis) + Nanos::micros(micros));
            instants[2..].iter_mut().for_each(|instant| *instant += frozen);
            if seen_stopped && frozen > Nanos::ZERO {
                let mut watch = Activity::begin(at(1_300), at(1_300), vec![Signal::Stopped]);
                watch.look(at(1_302), at(1_302));
                watch.note(7, 8, "gpu-worker", Signal::Stopped, 1);
                analyzer.ingest(&Event::System(SystemEvent::Activity(Box::new(watch))));
            }
            let samples = vec![Sample::complete(instants)];
            analyzer.ingest(&Event::Samples { segment: SegmentId(0), samples });
        };
        (0..1_000).for_each(|millis| launch(millis, Nanos::ZERO));
        launch(1_000, Nanos::millis(800));
        (1_801..2_500).for_each(|millis| launch(millis, Nanos::ZERO));
        analyzer.finish();
        analyzer.report().segments.pop().unwrap()
    };
    assert!(says(
        only(&diagnosed(true), Cause("host-stall"), Confidence::Confirmed),
        "by a signal"
    ));
    let unseen = diagnosed(false);
    assert_eq!(unseen.diagnosis.verdict, "One stall of 800 ms, inside the launch call");
    assert!(causes(&unseen).is_empty() && !unseen.diagnosis.next_steps.is_empty());
}

#[test]
fn the_quota_of_the_users_program_is_reported_though_the_probe_never_feels_it() {
    let segment = Run::of(Scenario::Quiet).tampered(app_out_of_quota()).plain(4);
    let finding = only(&segment, Cause("cpu-quota"), Confidence::Confirmed);
    assert!(finding.summary.starts_with("Your program ran out") && pids(finding).is_empty());
}

#[test]
fn only_a_probe_that_allocates_is_told_to_allocate_once() {
    let nobody = |event: &mut SystemEvent| {
        if let SystemEvent::Machine(machine) = event {
            machine.clients.clear();
        }
    };
    let fix = |run: &mut Run, seconds| {
        only(&run.plain(seconds), Cause("slow-call"), Confidence::Likely).fix.clone()
    };
    assert!(fix(&mut Run::of(Scenario::MonitorPolling).tampered(nobody), 7).contains("outside it"));
    assert!(fix(&mut Run::of(Scenario::SlowCall), 4).starts_with("Allocate once"));
}

#[test]
fn throttling_gives_the_fastest_runs_of_both_speeds() {
    let segment = Run::of(Scenario::Throttling).plain(10);
    let summary = &only(&segment, Cause("throttling"), Confidence::Confirmed).summary;
    let times: Vec<f64> = summary.split(' ').filter_map(|word| word.parse().ok()).collect();
    let clocks = Platform::ORIN.gpu_mhz / Scenario::Throttling.world().throttled.unwrap().1;
    assert!((times[0] / times[1] / clocks - 1.0).abs() < 0.02, "{summary}");
}

#[test]
fn more_spinning_threads_than_cores_are_owned_up_to() {
    let threads = Platform::ORIN.cores as u16 + 4;
    let segment = Run::of(Scenario::Quiet).measure(Knobs { threads, ..Knobs::default() }, 5);
    let finding = only(&segment, Cause("host-stall"), Confidence::Likely);
    assert!(says(finding, "gpulat itself") && finding.fix.contains("fewer --threads"));
    assert!(segment.diagnosis.ruled_out.iter().all(|line| !line.contains("preempted")));
}

#[test]
fn a_finding_gives_the_range_of_the_stalls_that_it_counts() {
    let segment = Run::of(Scenario::HostStall).plain(8);
    let counted =
        || segment.stalls.recent.iter().map(|it| it.excess).filter(|&it| it >= Stall::NOTABLE);
    let [least, most] = [counted().min(), counted().max()].map(|it| it.unwrap().with_digits(2));
    let verdict = &segment.diagnosis.verdict;
    assert!(verdict.contains(&format!("stalls of {least} to {most}")), "{verdict}");
}

#[test]
fn stalls_that_follow_a_programs_pauses_are_no_rival() {
    let segment = Run::of(Scenario::ProgramPauses).plain(20);
    only(&segment, Cause("idle-wakeup"), Confidence::Likely);
}

#[test]
fn what_an_earlier_rule_explains_is_not_put_down_to_a_rival_by_timing_alone() {
    for (scenario, loss) in
        [(Scenario::Rival, Loss::Stalls(Side::Gpu)), (Scenario::Saturating, Loss::UsualWait)]
    {
        let segment = Run::of(scenario).plain(3);
        let mut evidence = Evidence::default();
        segment.stalls.recent.iter().for_each(|it| evidence.add_stall(it, &Default::default()));
        let causes = |covered| {
            let (others, machine, groups) = Default::default();
            let mut case =
                Case { segment: &segment, evidence: &evidence, others, machine, groups, covered };
            case.groups = classify::stall_groups(&case);
            Vec::from_iter(rules::apply(&mut case).into_iter().map(|(cause, _)| cause))
        };
        assert_eq!((causes(vec![]), causes(vec![loss])), (vec![Cause("gpu-contention")], vec![]));
    }
}
