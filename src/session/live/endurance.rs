//! A simulated day behind the dashboard. It takes minutes, so it runs only on request:
//! `cargo test --release --lib endurance -- --ignored --nocapture`.

use sysinfo::{ProcessesToUpdate, System};

use super::*;
use crate::model::{Direction, Knob, Moment, Nanos};
use crate::session::{Origin, Tempo};
use crate::sim::Scenario;

const HOURS: i64 = 24;
const KNOB_CHANGES: i64 = 1_000;
/// Each segment that has ended keeps its summary.
const GROWTH_MIB: f64 = 16.0;

fn resident_mib() -> f64 {
    let (mut system, pid) = (System::new(), sysinfo::get_current_pid().unwrap());
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), false);
    system.process(pid).unwrap().memory() as f64 / f64::from(1 << 20)
}

#[test]
#[ignore = "takes minutes"]
fn memory_stays_flat_over_a_day_of_knob_changes() {
    let source = Origin::Demo { scenario: Scenario::Desktop, seed: 1 }.open(Tempo::Virtual);
    let (mut knobs, frame_interval) = (Knobs::default(), Duration::from_millis(50));
    let measurement = Measurement::new(Default::default(), Default::default());
    let setup = Setup { knobs: Some(knobs.clone()), measurement, frame_interval };
    let mut session = Session::start(source, setup);

    let mut sizes = Vec::new();
    for change in 1..=KNOB_CHANGES {
        let due = Moment::START + Nanos::secs(HOURS * 3_600) / KNOB_CHANGES * change;
        let is_due = |live: Live| live.now >= due && live.pending.is_none();
        while !is_due(session.open(session.updates().recv().unwrap())) {}
        knobs = Knob::Memory.step(&knobs, Direction::Forward);
        session.request(Request::Measure(Box::new(knobs.clone())));
        if change % (KNOB_CHANGES / 8) == 0 {
            sizes.push(resident_mib());
            println!("after {change} changes: {:.1} MiB", resident_mib());
        }
    }
    let last = session.finish(|| {}).report.segments.last().unwrap().id;
    assert!(i64::from(last.0) >= KNOB_CHANGES - 1);
    assert!(sizes[7] - sizes[0] < GROWTH_MIB && sizes[7] < 50.0);
}
