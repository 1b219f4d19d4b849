use super::*;
use crate::model::system::SystemEvent;
use crate::model::{
    Command, Event, GapReason, Knobs, Load, Memory, Metric, Moment, Nanos, Plan, Point, Rate,
    Sample, Wait,
};

fn timed(knobs: Knobs, duration: Nanos) -> Command {
    Plan { duration: Some(duration), ..Plan::endless(knobs) }.into()
}

/// Advances in steps of `step` milliseconds.
pub fn advance(simulator: &mut Simulator, millis: std::ops::Range<i64>, step: usize) -> Vec<Event> {
    let mut events = Vec::new();
    for millis in millis.step_by(step) {
        simulator.advance(Moment::START + Nanos::millis(millis + step as i64), &mut events);
    }
    events
}

/// Three seconds of measuring.
fn run(scenario: Scenario, knobs: Knobs) -> Vec<Event> {
    let mut simulator = Simulator::new(scenario, 1);
    simulator.command(timed(knobs, Nanos::secs(3)));
    advance(&mut simulator, 0..5_000, 20)
}

pub fn samples(events: &[Event]) -> Vec<Sample> {
    let batches = events.iter().filter_map(|event| match event {
        Event::Samples { samples, .. } => Some(samples),
        _ => None,
    });
    batches.flatten().copied().collect()
}

fn median(events: &[Event], metric: Metric) -> Nanos {
    let mut times: Vec<_> = samples(events).iter().filter_map(|one| one.metric(metric)).collect();
    times.sort();
    times[times.len() / 2]
}

#[test]
fn the_desktop_stalls_the_queue_ten_times_a_second() {
    let events = run(Scenario::Desktop, Knobs::default());
    let launch = median(&events, Metric::Launch);
    assert!((Nanos::micros(11)..Nanos::micros(13)).contains(&launch), "{launch}");
    let stalled = |one: &&Sample| one.metric(Metric::Queue) > Some(Nanos::micros(200));
    let stalls = samples(&events).iter().filter(stalled).count();
    assert!((27..=31).contains(&stalls), "{stalls}");
}

#[test]
fn the_seed_decides_the_samples_and_the_step_does_not() {
    let drawn = |threads, seed, step| {
        let mut simulator = Simulator::new(Scenario::TwoRivals, seed);
        simulator.command(timed(Knobs { threads, ..Knobs::default() }, Nanos::secs(1)));
        samples(&advance(&mut simulator, 0..2_000, step))
    };
    for threads in [1, 3] {
        assert_eq!(drawn(threads, 1, 5), drawn(threads, 1, 500));
        assert_ne!(drawn(threads, 1, 5), drawn(threads, 2, 5));
    }
}

#[test]
fn missed_rounds_are_not_made_up_after_a_stall() {
    let samples = samples(&run(Scenario::CpuQuota, Knobs::default()));
    assert!(samples.iter().any(|one| one.metric(Metric::Wake) > Some(Nanos::millis(15))));
    for pair in samples.windows(2) {
        assert!(pair[1].at(Point::Due) >= pair[0].at(Point::Done));
        assert!(pair[1].begins().unwrap() - pair[0].begins().unwrap() >= Nanos::micros(249));
    }
}

#[test]
fn knobs_cost_time_in_their_own_phase() {
    let plain = Knobs { rate: Rate::Hertz(100.0), ..Knobs::default() };
    let usual = run(Scenario::Quiet, plain.clone());
    let cases = [
        (Knobs { wait: Wait::Block, ..plain.clone() }, Metric::Notify),
        (Knobs { memory: Memory::Pinned, ..plain.clone() }, Metric::Notify),
        (Knobs { graph: 701, ..plain.clone() }, Metric::Exec),
        (Knobs { load: Load::Streams, streams: 8, ..plain.clone() }, Metric::Queue),
    ];
    for (knobs, metric) in cases {
        assert!(median(&run(Scenario::Quiet, knobs), metric) > median(&usual, metric) * 3);
    }
}

#[test]
fn every_thread_of_every_device_makes_its_rounds() {
    let mut simulator = Simulator::new(Scenario::LateGpu, 1);
    let knobs = Knobs { threads: 3, streams: 2, ..Knobs::default() };
    simulator.command(Plan { rounds: Some(10), ..Plan::endless(knobs) }.into());
    let events = advance(&mut simulator, 0..2_000, 20);
    assert_eq!(samples(&events).len(), 4 * 3 * 2 * 10);
    assert_eq!(events.iter().filter(|one| matches!(one, Event::SegmentEnd { .. })).count(), 4);
}

#[test]
fn a_halt_is_a_gap_and_a_refusal_changes_nothing() {
    let mut simulator = Simulator::new(Scenario::Quiet, 1);
    simulator.command(Plan::endless(Knobs::default()).into());
    advance(&mut simulator, 0..1_000, 20);
    simulator.command(Command::Halt);
    assert!(samples(&advance(&mut simulator, 1_000..2_000, 20)).is_empty());
    simulator.command(Command::Resume);
    simulator.command(Plan::endless(Knobs { devices: vec![3], ..Knobs::default() }).into());
    let events = advance(&mut simulator, 2_000..2_100, 20);
    assert!(matches!(events[0], Event::Gap { reason: GapReason::Halt, from, to, .. }
        if to - from == Nanos::secs(1)));
    assert!(matches!(events[1], Event::Refused { .. }));
    assert!(samples(&events).len() > 150);
}

#[test]
fn a_gated_gpu_blocks_the_call_while_it_powers_up() {
    let events = run(Scenario::IdleWakeup, Knobs { rate: Rate::Hertz(0.9), ..Knobs::default() });
    assert!(median(&events, Metric::Call) > Nanos::millis(150));
    assert!(events.iter().any(|one| matches!(one, Event::Blocked { .. })));
}

#[test]
fn only_activity_sampling_shows_the_culprit_and_its_decoys() {
    let mut simulator = Simulator::new(Scenario::Desktop, 1);
    simulator.command(Plan::endless(Knobs::default()).into());
    let woken = |events: Vec<Event>| -> std::collections::BTreeSet<String> {
        let tracks = events.into_iter().flat_map(|event| match event {
            Event::System(SystemEvent::Activity(activity)) => activity.tracks,
            _ => Vec::new(),
        });
        tracks.map(|track| track.name).collect()
    };
    assert!(woken(advance(&mut simulator, 0..1_000, 20)).is_empty());
    simulator.sample_activity(true);
    let names = woken(advance(&mut simulator, 1_000..2_000, 20));
    assert_eq!(Vec::from_iter(names), ["Xorg", "cuda-EvtHandlr", "gdbus"]);
}

#[test]
fn a_watched_program_reports_each_cycle_and_its_parts_add_up() {
    for scenario in [Scenario::Program, Scenario::ProgramAlloc, Scenario::ProgramQuota] {
        let events = run(scenario, Knobs::default());
        let cycles = events.iter().flat_map(|event| match event {
            Event::Cycles { cycles, .. } => cycles.as_slice(),
            _ => &[],
        });
        let samples = samples(&events);
        assert!((200..=285).contains(&samples.len()), "{scenario}: {}", samples.len());
        // The first cycle is warm-up, and has no sample.
        assert_eq!(cycles.clone().count(), samples.len() + 1);
        for (cycle, sample) in cycles.skip(1).zip(&samples) {
            assert_eq!(sample.at(Point::Submit), Some(cycle.submit));
            assert!(cycle.driver + cycle.waiting <= cycle.length);
        }
    }
    let pinned = Knobs { memory: Memory::Pinned, ..Knobs::default() };
    assert!(matches!(run(Scenario::Program, pinned)[0], Event::Refused { .. }));
}

#[test]
fn the_manual_describes_every_scenario() {
    for scenario in <Scenario as strum::VariantArray>::VARIANTS {
        let row = format!("| `{scenario}` | {} |", scenario.description());
        assert!(include_str!("../../docs/demo.md").contains(&row), "{row}");
    }
}
