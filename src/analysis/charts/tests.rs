use super::*;
use crate::model::{Moment, Nanos, Point, SegmentStart, Subject};
use crate::report::charts::COLUMN_WIDTHS;

const PROBE: TimelineKey = TimelineKey::Probe { device: 0 };
const TOTAL: usize = Metric::Total as usize;

fn start(builder: &mut ChartBuilder, id: u32) {
    let start = SegmentStart { id: SegmentId(id), ..SegmentStart::of_probe(Default::default()) };
    builder.ingest(&Event::SegmentStart(Box::new(start)));
}

/// Launches that have only `due` and `done`, given as when and how long.
fn feed(builder: &mut ChartBuilder, id: u32, launches: impl IntoIterator<Item = (Nanos, Nanos)>) {
    let samples = launches.into_iter().map(|(at, total)| {
        let mut sample = Sample::EMPTY;
        sample.set(Point::Due, Moment::START + at);
        sample.set(Point::Done, Moment::START + at + total);
        sample
    });
    builder.ingest(&Event::Samples { segment: SegmentId(id), samples: samples.collect() });
}

#[test]
fn an_old_stall_leaves_the_recent_window_but_not_the_whole() {
    let mut builder = ChartBuilder::default();
    start(&mut builder, 0);
    let total = |n| if n == 7 { Nanos::millis(3) } else { Nanos::micros(10 + n % 100) };
    feed(&mut builder, 0, (0..3_000).map(|n| (Nanos::millis(10 * n), total(n))));

    let charts = builder.charts();
    let segment = &charts.segments[&SegmentId(0)];
    assert_eq!(segment.keys().collect::<Vec<_>>(), [&Metric::Total]);
    let total = &segment[&Metric::Total];
    assert_eq!((total.whole.count(), total.recent.count()), (3_000, 1_100));
    assert_eq!(total.whole.range().unwrap().1, Nanos::millis(3));
    assert_eq!(total.recent_figures.max, Nanos::micros(109));
    assert!((total.recent_figures.p90.as_f64() / 99e3 - 1.0).abs() < 0.01);
}

#[test]
fn every_zoom_level_keeps_the_worst_launch_and_counts_each_once() {
    let mut builder = ChartBuilder::default();
    start(&mut builder, 0);
    // Two threads, the second of which arrives late and has the stall.
    feed(&mut builder, 0, (0..300).map(|n| (Nanos::millis(n), Nanos::micros(10))));
    builder.charts();
    let total = |n| if n == 123 { Nanos::millis(2) } else { Nanos::micros(11) };
    feed(&mut builder, 0, (0..300).map(|n| (Nanos::millis(n), total(n))));

    for (level, width) in builder.charts().timelines[&PROBE].levels.iter().zip(COLUMN_WIDTHS) {
        let totals =
            || level.columns.iter().map(|(index, column)| (*index, &column.metrics[TOTAL]));
        let worst = totals().map(|(index, times)| (times.range().unwrap().1, index)).max();
        assert_eq!(worst, Some((Nanos::millis(2), Nanos::millis(123).0 / width.0)));
        assert_eq!(totals().map(|(_, times)| times.count()).sum::<u64>(), 600);
    }
}

#[test]
fn processes_that_share_a_gpu_have_a_timeline_each_and_their_number_is_bounded() {
    let mut builder = ChartBuilder::default();
    for id in 0..1_000 {
        let start =
            SegmentStart { id: SegmentId(id), subject: Subject::Program, ..Default::default() };
        builder.ingest(&Event::SegmentStart(Box::new(start)));
        feed(&mut builder, id, [(Nanos::ZERO, Nanos::micros(i64::from(id) + 1))]);
        if id == 1 {
            let timelines = builder.charts().timelines.into_values();
            let longest =
                timelines.map(|it| it.levels[0].columns[0].1.metrics[TOTAL].range().unwrap().1);
            assert_eq!(longest.collect::<Vec<_>>(), [1, 2].map(Nanos::micros));
        }
    }
    assert_eq!(builder.charts().timelines.len(), MOST_TIMELINES);
}

#[test]
fn a_day_with_a_thousand_segments_keeps_a_bounded_amount() {
    let mut builder = ChartBuilder::default();
    for id in 0..1_000 {
        start(&mut builder, id);
        feed(&mut builder, id, [(Nanos::secs(87) * i64::from(id), Nanos(200))]);
        builder.ingest(&Event::SegmentEnd { segment: SegmentId(id), at: Moment::START });
    }
    let charts = builder.charts();
    assert_eq!(charts.segments.len(), KEPT_SEGMENTS);
    assert!(charts.segments.contains_key(&SegmentId(999)));
    let levels = &charts.timelines[&PROBE].levels;
    assert!(levels.iter().all(|level| level.columns.len() <= 400));
    assert_eq!(levels.last().unwrap().columns[0].0, 0, "the widest level still reaches the start");
}

#[test]
fn the_most_extreme_times_are_counted() {
    let mut builder = ChartBuilder::default();
    start(&mut builder, 0);
    feed(&mut builder, 0, [(Nanos(i64::MIN + 1), Nanos(i64::MAX)), (Nanos(i64::MAX), Nanos(0))]);
    assert_eq!(builder.charts().segments[&SegmentId(0)][&Metric::Total].whole.count(), 2);
}

#[test]
fn only_the_latest_processes_that_ended_keep_their_timelines() {
    let mut builder = ChartBuilder::default();
    for id in (0..100).map(SegmentId) {
        builder.start(id, TimelineKey::Segment(id));
        builder.end(id);
    }
    let kept: Vec<_> = builder.charts().timelines.into_keys().collect();
    assert_eq!(kept, (95..100).map(|id| TimelineKey::Segment(SegmentId(id))).collect::<Vec<_>>());
}

#[test]
fn a_file_keeps_the_charts_of_its_main_loop_among_hundreds_of_others() {
    let mut builder = ChartBuilder::for_file();
    let main = SegmentId(40);
    for id in (0..400).map(SegmentId) {
        builder.start(id, TimelineKey::Segment(id));
        feed(&mut builder, id.0, [(Nanos::ZERO, Nanos::millis(if id == main { 900 } else { 1 }))]);
        // The first forty run all along, so the main loop starts among them.
        if id >= main {
            builder.end(id);
        }
    }
    let charts = builder.charts();
    assert!(charts.timelines.contains_key(&TimelineKey::Segment(main)));
    assert!(charts.segments.contains_key(&main));
    assert!(charts.timelines.len() <= MOST_TIMELINES + MOST_LOOPS);
}
