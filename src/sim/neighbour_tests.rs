//! What `--rate auto` costs a simulated neighbour.

use super::bursts::Bursts;
use super::tests::{advance, samples};
use super::world::Kind;
use super::{Platform, Scenario, Simulator, World};
use crate::model::pacing::Governor;
use crate::model::{Event, GapReason, Knobs, Load, Moment, Nanos, Plan, Point, Sample};

fn measure(world: World, knobs: Knobs, seconds: i64) -> Vec<Event> {
    let mut simulator = Simulator::of(world, 1);
    simulator.command(Plan::endless(knobs).into());
    advance(&mut simulator, 0..seconds * 1_000, 20)
}

fn beside(kind: Kind, period: Nanos, busy: Nanos) -> World {
    World::quiet(Platform::SERVER).with(kind, Bursts::every(period, busy), None)
}

fn backs_off(events: &[Event]) -> bool {
    events.iter().any(|one| matches!(one, Event::Backoff { active: true, .. }))
}

#[test]
fn a_fast_loop_pays_for_few_of_its_cycles() {
    for (micros, busy) in [(10_000, 4_000), (5_000, 500), (1_000, 70), (400, 40)] {
        let period = Nanos::micros(micros);
        let events = measure(beside(Kind::Loop, period, Nanos::micros(busy)), Knobs::default(), 65);
        let starts = samples(&events).into_iter().filter_map(|one| one.at(Point::Start));
        let late = starts.filter(|start| start.since_start() > Nanos::secs(5));
        let mut cycles: Vec<_> = late.map(|start| start.0 / period.0).collect();
        cycles.dedup();
        let share = cycles.len() as f64 * period.as_secs_f64() / 60.0;
        assert!((0.01..0.07).contains(&share), "{share} of the cycles of {period}");
    }
}

#[test]
fn a_saturating_rival_is_seldom_interrupted_whatever_the_knobs() {
    for (threads, streams, graph) in [(1, 1, 0), (4, 1, 0), (1, 8, 300), (1, 1, 3_000)] {
        let knobs = Knobs { threads, streams, graph, ..Knobs::default() };
        let events = measure(Scenario::Saturating.world(), knobs.clone(), 30);
        let rounds = samples(&events).len() / usize::from(streams);
        // At half a millisecond each, 600 rounds would take 1% of the rival's time.
        assert!(backs_off(&events) && (100..400).contains(&rounds), "{rounds} {knobs:?}");
        assert!(!backs_off(&measure(Scenario::Quiet.world(), knobs, 3)));
    }
}

#[test]
fn long_time_slices_cause_rests_although_they_allow_few_launches() {
    let mut world = Scenario::Saturating.world();
    world.platform.time_slice = Nanos::millis(20);
    assert!(backs_off(&measure(world, Knobs::default(), 3)));
}

#[test]
fn a_slow_rival_with_long_bursts_causes_no_rest() {
    for (period, busy) in [(100, 10), (500, 100), (1_000, 500)] {
        let (mut governor, mut at) = (Governor::default(), 0);
        let (period, busy) = (Nanos::millis(period).0, Nanos::millis(busy).0);
        while at < Nanos::secs(20).0 {
            // Each launch waits for one time slice at most.
            let start = at + 6_000 + (busy - at % period).clamp(0, 2_400_000);
            let sample = Sample::complete([at, at, at + 4_000, start, start, start].map(Moment));
            governor.observe(&sample, &Knobs::default());
            at = start.max(at + governor.interval().0);
        }
        assert_eq!(governor.rest_until(), Moment::START, "{busy} in {period}");
    }
}

#[test]
fn desktops_slow_rivals_a_late_gpu_and_our_own_load_cause_no_rest() {
    let desktop = beside(Kind::Loop, Nanos(16_666_667), Nanos::millis(2));
    let loaded = Knobs { load: Load::Streams, streams: 16, ..Knobs::default() };
    for (world, knobs) in [
        (desktop, Knobs::default()),
        (Scenario::TwoRivals.world(), Knobs::default()),
        (Scenario::LateGpu.world(), Knobs::default()),
        (World::quiet(Platform::SERVER), loaded),
    ] {
        assert!(!backs_off(&measure(world, knobs, 10)));
    }
}

#[test]
fn rests_are_gaps_and_end_soon_after_the_neighbour() {
    let mut simulator = Simulator::new(Scenario::Neighbour, 1);
    simulator.command(Plan::endless(Knobs::default()).into());
    let events = advance(&mut simulator, 0..20_000, 20);
    let rests = events.iter().filter_map(|event| match *event {
        Event::Gap { from, to, reason: GapReason::Rest, .. } => Some(to - from),
        _ => None,
    });
    assert!((Nanos::secs(14)..Nanos::secs(17)).contains(&rests.sum()));

    let (mut governor, knobs) = (Governor::default(), Knobs::default());
    samples(&events).iter().for_each(|sample| governor.observe(sample, &knobs));
    assert!(governor.backing_off());
    let quiet = samples(&measure(World::quiet(Platform::SERVER), knobs.clone(), 26));
    let later = quiet.iter().filter(|one| one.begins().unwrap().since_start() > Nanos::secs(20));
    later.for_each(|sample| governor.observe(sample, &knobs));
    assert!(!governor.backing_off());
}
