use proptest::prelude::*;

use super::*;
use crate::analysis::{Analyzer, Options};
use crate::formats::testing::{run, seeded};
use crate::model::stop::{Stop, Whereabouts};
use crate::model::{Event, Moment, Phase, Point, Sample, SegmentId, SegmentStart};
use crate::report::Blocked;

const SEGMENT: SegmentId = SegmentId(0);
const CYCLES: usize = 200;
const PERIOD: Nanos = Nanos::millis(10);
const LIMIT: Nanos = Nanos::millis(5);

#[test]
fn a_launch_that_never_came_back_breaks_the_maximum() {
    let blocked = Blocked { since: Moment(0), so_far: Nanos::secs(3), phase: Phase::Queue };
    let segment = SegmentReport { blocked: Some(blocked), ..SegmentReport::default() };
    let status =
        |metric| judge_segment(Budget::Time(metric, Figure::Max, Nanos::secs(1)), &segment).status;
    assert_eq!(status(Metric::Launch), Status::Exceeded);
    assert_eq!(status(Metric::Call), Status::TooFewSamples);
}

#[test]
fn a_loop_that_stopped_meets_no_budget_of_misses() {
    let (since, so_far, place) = (Moment(0), Nanos::secs(60), Whereabouts::Unknown);
    let stop = Stop { since, so_far, lost_cycles: 1, tid: 1, thread: None, place };
    let segment = SegmentReport { stopped: Some(stop), ..SegmentReport::default() };
    let doubt = loss_that_matters(Budget::Misses(5), &segment);
    assert_eq!(doubt.as_deref(), Some("the loop stopped"));
}

/// The ways in which a source loses a sample.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Loss {
    Dropped,
    NoGpuTimes,
    NoEnd,
    /// Nobody counted it: it was in a damaged block, or in a process that was not watched.
    Unseen,
}

/// Each cycle waits this many milliseconds for the GPU. One that overruns skips the next ones.
fn events(waits: &[i64], paced: bool, loss: impl Fn(usize) -> Option<Loss>) -> Vec<Event> {
    let mut events = vec![run(), Event::SegmentStart(Box::<SegmentStart>::default())];
    let mut due = Moment::START;
    for (index, &wait) in waits.iter().enumerate() {
        let started = due + Nanos::millis(wait);
        let done = started + Nanos::micros(300);
        let instants = [
            (Point::Due, due),
            (Point::Submit, due + Nanos::micros(10)),
            (Point::Return, due + Nanos::micros(20)),
            (Point::Start, started),
            (Point::End, started + Nanos::micros(200)),
            (Point::Done, done),
        ];
        let is_known = |point| match (point, loss(index)) {
            (Point::Due, _) => paced,
            (Point::Start | Point::End, Some(Loss::NoGpuTimes)) => false,
            (Point::Start | Point::End | Point::Done, Some(Loss::NoEnd)) => false,
            _ => true,
        };
        let mut sample = Sample::EMPTY;
        instants
            .into_iter()
            .filter(|it| is_known(it.0))
            .for_each(|(point, at)| sample.set(point, at));
        events.push(match loss(index) {
            Some(Loss::Dropped) => Event::Dropped { segment: SEGMENT, at: done, count: 1 },
            Some(Loss::Unseen) => Event::Missing { what: "a cycle was not seen".to_owned() },
            _ => Event::Samples { segment: SEGMENT, samples: vec![sample] },
        });
        due = due + PERIOD * (1 + (done - due).0 / PERIOD.0);
    }
    events
}

fn statuses(budgets: &[Budget], events: &[Event]) -> Vec<Status> {
    let options =
        Options { budgets: budgets.to_vec(), deadline: Some(LIMIT), ..Options::default() };
    let mut analyzer = Analyzer::new(options);
    events.iter().for_each(|event| analyzer.ingest(event));
    analyzer.finish();
    let report = analyzer.report();
    budgets.iter().map(|&budget| judge(budget, &report)[0].status).collect()
}

fn budgets(count: u64) -> Vec<Budget> {
    let times = ["launch", "total", "queue"].into_iter().flat_map(|metric| {
        ["min", "mean", "p50", "p90", "p99", "max"].map(|figure| format!("{metric}.{figure}=2ms"))
    });
    let times = times.map(|budget| budget.parse().unwrap());
    times.chain([Budget::Stalls(count), Budget::Misses(count)]).collect()
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn losing_data_never_turns_a_failed_budget_into_a_met_one(
        slow in prop::collection::btree_map(0..CYCLES, (3_i64..90, prop::bool::weighted(0.8)), 0..30),
        others in prop::collection::btree_set(0..CYCLES, 0..10),
        loss in prop::sample::select(&[Loss::Dropped, Loss::NoGpuTimes, Loss::NoEnd, Loss::Unseen]),
        paced: bool,
        count in 0_u64..30,
    ) {
        let waits: Vec<_> = (0..CYCLES).map(|index| slow.get(&index).map_or(1, |it| it.0)).collect();
        // The slow cycles are the likeliest to be lost, as they are when gpulat itself is held up.
        let is_lost = |index| others.contains(&index) || slow.get(&index).is_some_and(|it| it.1);
        let budgets = budgets(count);
        let whole = statuses(&budgets, &events(&waits, paced, |_| None));
        let partial = statuses(&budgets, &events(&waits, paced, |it| is_lost(it).then_some(loss)));
        for ((budget, whole), partial) in budgets.iter().zip(whole).zip(partial) {
            prop_assert!(whole == Status::Met || partial != Status::Met, "{budget} was {whole:?}");
        }
    }
}

#[test]
fn a_loss_that_cannot_change_the_answer_leaves_it_met() {
    let budgets =
        ["total.p90=2ms", "total.max=2ms", "launch.max=2ms", "stalls.count=3", "deadline.misses=2"];
    let budgets = budgets.map(|budget| budget.parse().unwrap());
    let after = |loss| {
        statuses(
            &budgets,
            &events(&[1; CYCLES], false, |it| (90..93).contains(&it).then_some(loss)),
        )
    };
    let (met, doubt) = (Status::Met, Status::Doubtful);
    assert_eq!(after(Loss::Dropped), [met, doubt, doubt, met, doubt]);
    assert_eq!(after(Loss::NoGpuTimes), [met; 5]);
    assert_eq!(after(Loss::Unseen), [doubt; 5]);
}
