//! Long simulated runs. They take minutes, so they run only on request:
//! `cargo test --release --lib endurance -- --ignored --nocapture --test-threads 1`.

use std::time::Duration;

use sysinfo::{ProcessesToUpdate, System};

use super::live::{Request, Session, Setup};
use super::outputs::{IncidentRules, MetricsTargets, Outputs};
use super::pipeline::Sink;
use super::{Measurement, Origin, Tempo};
use crate::analysis::Options;
use crate::formats::testing::{launches, run};
use crate::model::program::WatchedProcess;
use crate::model::{
    Direction, Event, Knob, Knobs, LoopName, Moment, Nanos, Point, SegmentId, SegmentStart, Subject,
};
use crate::report::Live;
use crate::sim::Scenario;

const HOURS: i64 = 24;
const KNOB_CHANGES: i64 = 1_000;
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

const PROCESSES_A_DAY: u32 = 144;
const LIFE_MILLIS: i64 = 600_000;

/// A process that lives for ten minutes, and runs 200 cycles at its start. Each tenth has a stall.
fn life_of(index: u32) -> [Event; 5] {
    let (segment, began) = (SegmentId(index), i64::from(index) * LIFE_MILLIS);
    let (pid, name, at) =
        (1_000 + index, format!("job{index}"), Moment::START + Nanos::millis(began));
    let process = WatchedProcess { index, pid, name: name.clone(), ..WatchedProcess::default() };
    let program = Some(LoopName { pid, name, label: "1 launch".to_owned(), thread: None });
    let start =
        SegmentStart { id: segment, at, subject: Subject::Program, program, ..Default::default() };
    let mut cycles = launches(index, began..began + 200);
    if let (Event::Samples { samples, .. }, 0) = (&mut cycles, index % 10) {
        samples[150].set(Point::Done, at + Nanos::micros(150_900));
    }
    [
        Event::Process(WatchedProcess { running: true, ..process.clone() }),
        Event::SegmentStart(Box::new(start)),
        cycles,
        Event::SegmentEnd { segment, at: at + Nanos::millis(200) },
        Event::Process(process),
    ]
}

#[test]
#[ignore = "takes minutes"]
fn memory_stays_flat_over_a_month_of_processes_with_metrics_and_incidents() {
    let folder = tempfile::tempdir().unwrap();
    let (options, mut outputs) = (Options::default(), Outputs::default());
    let (file, listen) = (Some(folder.path().join("m.prom")), "127.0.0.1:0".parse().ok());
    outputs.add_metrics(MetricsTargets { file, listen }, &options);
    let rules =
        IncidentRules { folder: folder.path().into(), stall_over: None, max_bytes: 400_000 };
    outputs.add_incidents(rules, &options, Tempo::Virtual);
    let mut measurement = Measurement::new(options, outputs);
    measurement.ingest(&run());

    let mut sizes = Vec::new();
    for index in 0..30 * PROCESSES_A_DAY {
        life_of(index).iter().for_each(|event| measurement.ingest(event));
        let now = Moment::START + Nanos::millis(i64::from(index) * LIFE_MILLIS + 10_000);
        measurement.outputs.tick(now, &measurement.analyzer);
        if (index + 1) % PROCESSES_A_DAY == 0 {
            sizes.push(resident_mib());
            println!("after day {}: {:.1} MiB", sizes.len(), resident_mib());
        }
    }
    assert!(measurement.finish(None).report.warnings.concat().contains("4,064 earlier segments"));
    assert!(folder.path().read_dir().unwrap().count() > 10, "no incidents were saved");
    // The first days fill what is kept of ended segments and processes.
    assert!(sizes[29] - sizes[4] < 2.0 && sizes[29] < 50.0);
}
