//! Made-up loops through the kinds, their series and the rhythm.

use super::Hints;
use super::assembly::Burst;
use super::kinds::{Kinds, Segments};
use crate::model::program::{Cycle, CycleRole};
use crate::model::{Event, Metric, Moment, Nanos, Point, Sample};

const MILLI: i64 = 1_000;

/// A thread that runs bursts. Its times are in microseconds.
struct Loop {
    kinds: Kinds,
    segments: Segments,
    events: Vec<Event>,
    random: fastrand::Rng,
    now: i64,
    previous: Option<(Moment, u64)>,
}

impl Loop {
    fn new(period: Option<Nanos>) -> Self {
        Self {
            kinds: Kinds::new(7, "robot".to_owned(), Hints { period, cycle: None }),
            segments: Segments::default(),
            events: Vec::new(),
            random: fastrand::Rng::with_seed(3),
            now: 0,
            previous: None,
        }
    }

    /// A wake-up is a little late.
    fn sleep_until(&mut self, time: i64) {
        self.now = if time > self.now { time + self.random.i64(50..90) } else { self.now + 5 };
    }

    fn work(&mut self, hash: u64, length: i64) {
        let (submit, length) = (Moment(self.now * 1_000), length + self.random.i64(0..length / 10));
        self.now += length;
        let (mut sample, done) = (Sample::EMPTY, Moment(self.now * 1_000));
        sample.set(Point::Submit, submit);
        sample.set(Point::Done, done);
        let launches = (hash % 300) as u32 + 1;
        let evidence = Cycle { submit, length: done - submit, launches, ..Cycle::default() };
        let previous = self.previous.replace((done, hash));
        let device = Some(0);
        self.kinds.add(Burst {
            hash,
            first_function: 0,
            device,
            sample,
            evidence,
            previous,
            fit: None,
        });
        self.kinds.advance(Some(done), &mut self.segments, &mut self.events);
    }

    /// Each segment's samples.
    fn finish(&mut self) -> Vec<Vec<Sample>> {
        self.kinds.advance(None, &mut self.segments, &mut self.events);
        self.kinds.end(&mut self.segments, &mut self.events);
        let mut all: Vec<Vec<Sample>> = Vec::new();
        for event in &self.events {
            match event {
                Event::SegmentStart(_) => all.push(Vec::new()),
                Event::Samples { segment, samples } => all[segment.0 as usize].extend(samples),
                _ => {}
            }
        }
        all
    }
}

/// The cycles that began late, and by how many milliseconds.
fn late(samples: &[Sample]) -> Vec<(usize, i64)> {
    let wakes = samples.iter().map(|sample| sample.metric(Metric::Wake).unwrap_or_default());
    let millis = wakes.map(|wake| (wake.as_f64() / 1e6).round() as i64);
    millis.enumerate().filter(|&(_, wake)| wake > 0).collect()
}

fn with_due(samples: &[Sample]) -> usize {
    samples.iter().filter(|sample| sample.at(Point::Due).is_some()).count()
}

#[test]
fn only_the_cycle_that_begins_late_is_late_however_the_loop_keeps_time() {
    type Next = fn(i64, i64, i64) -> i64;
    let ways: [(&str, Next); 5] = [
        ("grid that skips", |_, _, now| (now / (10 * MILLI) + 1) * 10 * MILLI),
        ("grid that catches up", |cycle, _, _| (cycle + 1) * 10 * MILLI),
        ("sleep for the rest", |_, began, _| began + 10 * MILLI),
        ("fixed sleep", |_, _, now| now + 8 * MILLI),
        ("flat out", |_, _, now| now),
    ];
    for (way, next) in ways {
        let (mut run, mut due) = (Loop::new(None), 0);
        for cycle in 0..600 {
            let pause = [(100, 3), (200, 7), (300, 24)].iter().find(|it| it.0 == cycle);
            run.sleep_until(due + pause.map_or(0, |it| it.1 * MILLI));
            let began = run.now;
            // Slow work makes the next cycle begin late too, which is not a second stall.
            run.work(1, if cycle == 400 { 26 * MILLI } else { 2 * MILLI });
            due = next(cycle, began, run.now);
        }
        let samples = &run.finish()[0];
        assert_eq!(late(samples), [(100, 3), (200, 7), (300, 24)], "{way}");
        assert_eq!(with_due(samples), 600, "{way}");
    }
}

#[test]
fn a_grid_is_followed_to_a_few_microseconds() {
    let mut run = Loop::new(None);
    for cycle in 0..1_000 {
        run.sleep_until(cycle * 10_001);
        run.work(1, 2 * MILLI);
    }
    let dues: Vec<_> = run.finish()[0].iter().filter_map(|sample| sample.at(Point::Due)).collect();
    let steps = dues.windows(2).map(|pair| (pair[1] - pair[0] - Nanos::micros(10_001)).0.abs());
    assert!(steps.filter(|&error| error < 5_000).count() > 950);
}

#[test]
fn a_loop_without_a_rhythm_is_never_due() {
    let mut run = Loop::new(None);
    for _ in 0..2_000 {
        let rest = run.random.i64(0..20 * MILLI);
        run.sleep_until(run.now + rest);
        run.work(1, MILLI);
    }
    assert_eq!(with_due(&run.finish()[0]), 0);
}

#[test]
fn the_second_burst_of_a_cycle_is_not_blamed_for_the_first() {
    let mut run = Loop::new(None);
    for cycle in 0..300 {
        run.sleep_until(cycle * 20 * MILLI);
        run.work(1, if cycle == 100 { 6 * MILLI } else { 2 * MILLI });
        run.now += if cycle == 200 { 8 * MILLI } else { 5 * MILLI };
        run.work(2, MILLI);
    }
    let kinds = run.finish();
    assert_eq!((late(&kinds[0]), late(&kinds[1])), (vec![], vec![(200, 3)]));
}

#[test]
fn warm_up_is_set_apart_and_its_pace_is_not_held_against_the_loop() {
    for period in [10 * MILLI, 100 * MILLI] {
        let mut run = Loop::new(None);
        run.work(9, 50 * MILLI);
        run.work(1, 300 * MILLI);
        (0..100).for_each(|_| run.work(1, 2 * MILLI));
        let began = run.now;
        for cycle in 1..=300 {
            run.sleep_until(began + cycle * period);
            run.work(1, 2 * MILLI);
        }
        let kinds = run.finish();
        assert_eq!((kinds.len(), kinds[0].len(), run.kinds.one_offs()), (1, 400, 1));
        assert!(late(&kinds[0]).is_empty() && with_due(&kinds[0]) > 340, "{:?}", late(&kinds[0]));
        let Event::Cycles { cycles, .. } = &run.events[1] else { panic!("no evidence") };
        assert!(cycles[0].role == CycleRole::WarmUp && cycles[0].length >= Nanos::millis(300));
    }
}

#[test]
fn a_rare_slow_branch_is_a_cycle_of_its_loop_and_another_long_burst_is_told_of() {
    let mut run = Loop::new(None);
    for cycle in 0..300 {
        run.sleep_until(run.now + 8 * MILLI);
        match cycle {
            100 => run.work(3, 300 * MILLI),
            200 => run.work(99, 500 * MILLI),
            _ => run.work(2, 2 * MILLI),
        }
    }
    let kinds = run.finish();
    assert_eq!((kinds.len(), kinds[0].len()), (1, 299));
    assert!(kinds[0][100].metric(Metric::Total) >= Some(Nanos::millis(300)));
    let told = |event: &Event| matches!(event, Event::Warning { text } if text.contains("took 5"));
    assert!(run.events.iter().any(told));
}

#[test]
fn a_freeze_is_seen_on_a_grid_whose_wake_ups_are_often_late() {
    let mut run = Loop::new(None);
    for cycle in (0..200).chain(350..400) {
        let jitter = if run.random.u8(..10) < 3 { run.random.i64(2 * MILLI..6 * MILLI) } else { 0 };
        run.sleep_until(cycle * 20 * MILLI + jitter);
        run.work(1, 2 * MILLI);
    }
    assert!(run.finish()[0][200].metric(Metric::Wake) > Some(Nanos::millis(2_900)));
}

#[test]
fn a_given_period_shows_a_loop_that_is_always_slower() {
    let mut run = Loop::new(Some(Nanos::millis(10)));
    for _ in 0..100 {
        run.work(1, 2 * MILLI);
        run.sleep_until(run.now + 10 * MILLI);
    }
    assert_eq!(late(&run.finish()[0]), (1..100).map(|cycle| (cycle, 2)).collect::<Vec<_>>());
}

#[test]
fn shapes_that_keep_changing_make_few_segments_and_stay_in_order() {
    let mut run = Loop::new(None);
    for cycle in 0..20_000 {
        run.sleep_until(cycle * 10 * MILLI);
        // Each shape recurs for a second, and then never again.
        let shape = if cycle % 2 == 0 { cycle as u64 / 100 + 1 } else { run.random.u64(..) };
        run.work(shape, MILLI);
    }
    let kinds = run.finish();
    assert!(kinds.len() <= 8 + 24 + 5, "{}", kinds.len());
    assert_eq!(kinds.iter().map(Vec::len).sum::<usize>() + run.kinds.one_offs() as usize, 20_000);
    assert!(run.kinds.one_offs() < 200);
    assert!(kinds.iter().all(|samples| samples.is_sorted_by_key(|it| it.at(Point::Submit))));
}

#[test]
fn a_fast_loop_keeps_a_share_of_its_evidence_and_that_of_every_slow_cycle() {
    let mut run = Loop::new(None);
    (1..=100_000).for_each(|cycle| run.work(1, if cycle % 1_000 == 0 { 200 } else { 10 }));
    assert_eq!(run.finish()[0].len(), 100_000);
    let evidence = run.events.iter().flat_map(|event| match event {
        Event::Cycles { cycles, .. } => cycles.as_slice(),
        _ => &[],
    });
    let (slow, usual): (Vec<&Cycle>, Vec<_>) =
        evidence.partition(|it| it.length > Nanos::micros(99));
    assert!(slow.len() == 100 && (400..700).contains(&usual.len()), "{}", usual.len());
}
