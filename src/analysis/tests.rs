//! The analyzer as a whole, on events whose answer is known.

use fastrand::Rng;
use proptest::prelude::*;

use super::{Analyzer, Options};
use crate::model::{
    Device, Event, GapReason, Knobs, Moment, Nanos, Phase, Point, Sample, SegmentId, SegmentStart,
    TraceMark,
};
use crate::report::{SegmentReport, StallPattern, sections};

const SEGMENT: SegmentId = SegmentId(0);

fn at(micros: i64) -> Moment {
    Moment::START + Nanos::micros(micros)
}

/// It takes 10 µs, and `held` more in one phase.
fn launch(due: i64, phase: Phase, held: i64) -> Sample {
    let mut instants = [0, 1, 5, 7, 8, 10].map(|offset| due + offset);
    instants[phase as usize + 1..].iter_mut().for_each(|instant| *instant += held);
    Sample::complete(instants.map(at))
}

fn quiet(due: i64) -> Sample {
    launch(due, Phase::Queue, 0)
}

/// The probe, beside a rival that is busy for a share of each period.
fn beside_rival(micros: i64, period: i64, busy: i64) -> Vec<Sample> {
    let (mut rng, mut due, mut samples) = (Rng::with_seed(1), 0, Vec::new());
    while due < micros {
        let held = (busy - (due + period / 2) % period).max(0);
        samples.push(launch(due, Phase::Queue, held));
        due += held + rng.i64(250..750);
    }
    samples
}

fn started(options: Options, knobs: Option<Knobs>) -> Analyzer {
    let mut analyzer = Analyzer::new(options);
    let start = knobs.map(SegmentStart::of_probe).unwrap_or_default();
    analyzer.ingest(&Event::SegmentStart(Box::new(start)));
    analyzer
}

fn feed(analyzer: &mut Analyzer, samples: impl IntoIterator<Item = Sample>) {
    analyzer.ingest(&Event::Samples { segment: SEGMENT, samples: samples.into_iter().collect() });
}

fn ended(mut analyzer: Analyzer) -> SegmentReport {
    analyzer.finish();
    SegmentReport::clone(&analyzer.report().segments[0])
}

fn analyzed(samples: impl IntoIterator<Item = Sample>) -> SegmentReport {
    let mut analyzer = started(Options::default(), None);
    feed(&mut analyzer, samples);
    ended(analyzer)
}

#[test]
fn a_rival_is_named_live_within_a_second() {
    let mut analyzer = started(Options::default(), Some(Knobs::default()));
    feed(&mut analyzer, beside_rival(1_000_000, 100_000, 1_000));
    let report = analyzer.report();
    let [period] = &report.segments[0].periods[..] else { panic!("{report:?}") };
    assert_eq!((period.period, period.phase), (Nanos::millis(100), Some(Phase::Queue)));
    assert!(period.folded.iter().all(|(place, _)| (place - 0.5).abs() < 0.02));
}

#[test]
fn batches_and_reports_on_the_way_change_nothing() {
    let samples = beside_rival(2_000_000, 37_000, 1_000);
    let mut analyzer = started(Options::default(), None);
    for batch in samples.chunks(97) {
        feed(&mut analyzer, batch.iter().copied());
        analyzer.report();
    }
    let whole = analyzed(samples);
    assert_eq!((whole.periods.len(), whole.stalls.count), (1, 54));
    assert_eq!(ended(analyzer), whole);
}

#[test]
fn a_delay_that_four_threads_saw_is_one_stall() {
    let mut analyzer = started(Options::default(), Some(Knobs { threads: 4, ..Knobs::default() }));
    for (batch, thread) in (0..20).flat_map(|batch| (0..4).map(move |thread| (batch, thread))) {
        let dues = (0..10).map(|n| batch * 20_000 + n * 2_000 + thread * 100);
        let held = |due: i64| if (200_000..201_000).contains(&due) { 201_000 - due } else { 0 };
        feed(
            &mut analyzer,
            dues.map(|due| {
                let mut sample = launch(due, Phase::Queue, held(due));
                sample.thread = thread as u16;
                sample
            }),
        );
    }
    let stalls = ended(analyzer).stalls;
    assert_eq!((stalls.count, stalls.time_lost), (1, Nanos::millis(1)));
}

#[test]
fn a_loop_that_catches_up_has_one_stall() {
    let mut free = 0;
    let report = analyzed((0..400).map(|cycle| {
        let due = cycle * 1_000;
        let sample = match cycle {
            100 => launch(due, Phase::Call, 20_000),
            _ => launch(due, Phase::Wake, (free - due).max(0)),
        };
        free = sample.ends().unwrap().0 / 1_000;
        sample
    }));
    assert_eq!((report.stalls.count, report.stalls.time_lost), (1, Nanos::millis(20)));
    assert_eq!(report.stalls.worst[0].phase, Some(Phase::Call));
}

#[test]
fn a_gap_is_no_stall_and_no_miss() {
    let options = Options { deadline: Some(Nanos::micros(500)), ..Options::default() };
    let mut analyzer = started(options, None);
    feed(&mut analyzer, (0..100).map(|cycle| quiet(cycle * 1_000)));
    let (from, to) = (at(99_500), at(600_000));
    analyzer.ingest(&Event::Gap { segment: SEGMENT, from, to, reason: GapReason::Halt });
    feed(&mut analyzer, [launch(100_000, Phase::Wake, 500_000)]);
    feed(&mut analyzer, (601..700).map(|cycle| quiet(cycle * 1_000)));
    let report = ended(analyzer);
    assert_eq!((report.stalls.count, report.deadline.unwrap().misses), (0, 0));
    assert!((report.rate_hz.unwrap() - 1_000.0).abs() < 10.0);
}

#[test]
fn two_instants_give_stalls_without_a_phase() {
    let report = analyzed(beside_rival(1_000_000, 50_000, 1_000).iter().map(|whole| {
        let mut sample = Sample::EMPTY;
        for point in [Point::Submit, Point::Done] {
            sample.set(point, whole.at(point).unwrap());
        }
        sample
    }));
    assert!(report.metrics.keys().eq([&crate::model::Metric::Total]));
    assert_eq!((report.periods[0].period, report.periods[0].phase), (Nanos::millis(50), None));
}

#[test]
fn backlog_and_first_use_are_no_stalls() {
    let report = analyzed((0..200).map(|number| {
        let backlog = number % 10 * 300;
        let late = if number == 0 || number == 150 { 5_000 } else { 0 };
        let mut sample = launch(number * 10_000, Phase::Queue, backlog + late);
        sample.trace = Some(TraceMark {
            backlog: Nanos::micros(backlog),
            first_use: number == 0,
            ..TraceMark::default()
        });
        sample
    }));
    assert_eq!((report.stalls.count, report.stalls.time_lost), (1, Nanos::millis(5)));
}

#[test]
fn the_baseline_follows_a_lasting_change() {
    let report = analyzed((0..6_000).map(|cycle| match cycle {
        ..2_000 => quiet(cycle * 1_000),
        _ => launch(cycle * 1_000, Phase::Call, 200),
    }));
    assert_eq!(report.stalls.usual, Some(Nanos::micros(210)));
    assert!(report.stalls.count <= 1_024 && report.periods.is_empty());
}

#[test]
fn a_rival_that_holds_up_most_launches_does_not_become_the_baseline() {
    let held = |cycle: i64| if cycle % 3 == 0 { 0 } else { 2_000 };
    let report = analyzed((0..300).map(|cycle| launch(cycle * 5_000, Phase::Queue, held(cycle))));
    assert_eq!((report.stalls.usual, report.stalls.count), (Some(Nanos::micros(10)), 200));
}

#[test]
fn nor_does_one_that_costs_most_launches_only_a_context_switch() {
    let report = analyzed((0..300).map(|cycle| match cycle % 3 {
        0 => launch(cycle * 500, Phase::Call, 15),
        _ => launch(cycle * 500, Phase::Queue, 140),
    }));
    assert_eq!((report.stalls.usual, report.stalls.count), (Some(Nanos::micros(25)), 200));
}

#[test]
fn waits_that_are_no_group_apart_stay_in_the_baseline() {
    let mut rng = Rng::with_seed(1);
    let spread = analyzed((0..2_000).map(|n| launch(n * 5_000, Phase::Queue, rng.i64(0..1_000))));
    assert!(spread.stalls.usual > Some(Nanos::micros(450)) && spread.stalls.count == 0);

    let behind_its_own = |n: i64| {
        let (cycle, place) = (n / 3 * 10_000, n % 3);
        let (submit, start) = (cycle + place * 5, cycle + 7 + place * 60);
        Sample::complete([submit, submit, submit + 4, start, start + 60, start + 62].map(at))
    };
    assert_eq!(analyzed((0..3_000).map(behind_its_own)).stalls.count, 0);
}

#[test]
fn long_bursts_of_brief_waits_keep_their_period() {
    let held = |n: i64| if n % 400 >= 340 { 140 } else { 0 };
    let report = analyzed((0..8_000).map(|n| launch(n * 500, Phase::Queue, held(n))));
    let periods: Vec<_> = report.periods.iter().map(|period| period.period).collect();
    assert_eq!(periods, [Nanos::millis(200)]);
}

#[test]
fn a_spell_of_backing_off_is_told_after_it_has_ended() {
    let device = Device { name: Some("NVIDIA H100".to_owned()), ..Device::default() };
    let start = SegmentStart { device: Some(device), ..SegmentStart::of_probe(Knobs::default()) };
    let mut analyzer = Analyzer::new(Options::default());
    analyzer.ingest(&Event::SegmentStart(Box::new(start)));
    for (second, active) in [(1, true), (2, false), (3, true), (4, false)] {
        feed(&mut analyzer, (-100..0).map(|cycle| quiet(second * 1_000_000 + cycle * 500)));
        analyzer.ingest(&Event::Backoff { segment: SEGMENT, at: at(second * 1_000_000), active });
    }
    let report = analyzer.report();
    assert_eq!(report.segments[0].backed_off, Some(Nanos::secs(2)));
    let words =
        sections::full(&report, &[]).text().split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains("For 2.0 s the probe held back") && words.contains("the GPU was free"));
    assert_eq!(analyzed([quiet(0)]).backed_off, None);
}

#[test]
fn three_launches_are_too_few_to_judge() {
    let stalls = analyzed([0, 1_000, 2_000].map(quiet)).stalls;
    assert_eq!((stalls.threshold, stalls.pattern), (None, StallPattern::TooShort));
}

#[test]
fn the_first_launch_over_the_limit_trips_at_once() {
    let options = Options { stop_on: Some(Nanos::micros(500)), ..Options::default() };
    let mut analyzer = started(options, Some(Knobs::default()));
    feed(&mut analyzer, (0..50).map(|cycle| launch(cycle * 1_000, Phase::Call, cycle / 49 * 400)));
    assert!(!analyzer.tripped());
    feed(&mut analyzer, [launch(50_000, Phase::Notify, 600)]);
    assert!(analyzer.tripped());
    let stall = ended(analyzer).stopped_by.unwrap();
    assert_eq!((stall.at, stall.phase), (at(50_000), Some(Phase::Notify)));
}

#[test]
fn the_report_ends_at_the_stall_whatever_the_batches() {
    let samples = beside_rival(2_000_000, 100_000, 2_000);
    let stall = samples
        .iter()
        .position(|one| one.ends() > one.begins().map(|at| at + Nanos::millis(1)))
        .unwrap();
    for knobs in [None, Some(Knobs::default())] {
        let reports = [1, 7, 5_000].map(|size| {
            let options = Options { stop_on: Some(Nanos::millis(1)), ..Options::default() };
            let mut analyzer = started(options, knobs.clone());
            samples.chunks(size).for_each(|batch| feed(&mut analyzer, batch.iter().copied()));
            assert!(analyzer.closed());
            ended(analyzer)
        });
        assert_eq!(reports[0].samples, stall as u64 + 1);
        assert_eq!(Some(reports[0].start + reports[0].duration), samples[stall].ends());
        assert!(reports.iter().all(|report| *report == reports[0]));
    }
}

#[test]
fn a_stall_that_stops_the_run_counts_before_there_is_a_baseline() {
    let options = Options { stop_on: Some(Nanos::micros(500)), ..Options::default() };
    let mut analyzer = started(options, Some(Knobs::default()));
    feed(&mut analyzer, [quiet(0), launch(1_000, Phase::Wake, 8_000)]);
    assert_eq!(ended(analyzer).stalls.by_phase[&Phase::Wake].count, 1);
}

#[test]
fn a_blocked_launch_shows_until_its_sample_comes() {
    let mut analyzer = started(Options::default(), Some(Knobs::default()));
    let (since, phase) = (at(10), Phase::Call);
    analyzer.ingest(&Event::Blocked { segment: SEGMENT, since, at: at(300_010), phase });
    assert_eq!(analyzer.report().segments[0].blocked.unwrap().so_far, Nanos::millis(300));
    feed(&mut analyzer, [launch(9, Phase::Call, 400_000)]);
    assert_eq!(ended(analyzer).blocked, None);
}

#[test]
fn samples_of_an_unknown_segment_count_with_a_warning() {
    let mut analyzer = Analyzer::new(Options::default());
    feed(&mut analyzer, [quiet(0)]);
    assert_eq!(analyzer.report().warnings.len(), 1);
    assert_eq!(ended(analyzer).samples, 1);
}

fn any_event() -> impl Strategy<Value = Event> {
    let moment =
        || prop_oneof![4 => -5_000_000..2_000_000_000_i64, 1 => any::<i64>()].prop_map(Moment);
    let segment = || (0..3_u32).prop_map(SegmentId);
    let sample =
        (moment(), any::<[u8; 6]>(), 0..3_u16, 0..3_u16).prop_map(|(due, spans, thread, slot)| {
            let mut sample = Sample::EMPTY;
            (sample.thread, sample.slot) = (thread, slot);
            for (&point, span) in <Point as strum::VariantArray>::VARIANTS.iter().zip(spans) {
                match span {
                    0..8 => {}
                    8..16 => sample.set(point, due + Nanos(1 << (span * 4))),
                    _ => sample.set(point, due + Nanos(span.into())),
                }
            }
            sample
        });
    let reason = GapReason::Halt;
    prop_oneof![
        4 => (segment(), prop::collection::vec(sample, 0..80))
            .prop_map(|(segment, samples)| Event::Samples { segment, samples }),
        1 => (segment(), moment())
            .prop_map(|(id, at)| Event::SegmentStart(Box::new(SegmentStart { id, at, ..Default::default() }))),
        1 => (segment(), moment()).prop_map(|(segment, at)| Event::SegmentEnd { segment, at }),
        1 => (segment(), moment(), moment())
            .prop_map(move |(segment, from, to)| Event::Gap { segment, from, to, reason }),
        1 => (segment(), moment(), any::<u64>())
            .prop_map(|(segment, at, count)| Event::Dropped { segment, at, count }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_events_still_give_a_report(events in prop::collection::vec(any_event(), 0..24)) {
        let mut analyzer = Analyzer::new(Options { deadline: Some(Nanos(100)), ..Options::default() });
        events.iter().for_each(|event| analyzer.ingest(event));
        analyzer.finish();
        let report = analyzer.report();
        prop_assert!(!sections::full(&report, &[]).text().is_empty());
        for segment in &report.segments {
            prop_assert!(segment.stalls.count <= segment.samples);
            prop_assert!(segment.duration >= Nanos::ZERO && segment.stalls.time_lost >= Nanos::ZERO);
            super::compare::judge(segment, &report.segments[0]);
        }
    }
}

#[test]
fn a_segment_whose_start_was_lost_still_gets_its_findings() {
    let mut rng = Rng::with_seed(1);
    let samples = (0..2_000).map(|cycle| {
        launch(cycle * 5_000, Phase::Wake, if rng.u32(..50) == 0 { 4_000 } else { 0 })
    });
    let samples: Vec<_> = samples.collect();
    let mut analyzer = Analyzer::new(Options::default());
    feed(&mut analyzer, samples.clone());
    let findings = ended(analyzer).diagnosis.findings;
    assert_eq!(findings[0].cause.0, "host-stall");
    assert_eq!(findings, analyzed(samples).diagnosis.findings);
}

#[test]
fn a_brief_kernel_in_another_stream_does_not_explain_a_long_wait() {
    let round = |first: Sample| {
        let mut second = first;
        second.slot = 1;
        [first, second]
    };
    let segment = analyzed(beside_rival(3_000_000, 100_000, 1_000).into_iter().flat_map(round));
    assert_eq!(segment.diagnosis.findings[0].cause.0, "gpu-contention");
}
