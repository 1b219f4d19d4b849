//! Long simulated runs behind the dashboard. They take minutes, so they run only on request:
//! `cargo test --release --lib endurance -- --ignored --nocapture --test-threads 1`.

use sysinfo::{ProcessesToUpdate, System};

use super::*;
use crate::analysis::Options;
use crate::model::program::WatchedProcess;
use crate::model::system::SystemEvent;
use crate::model::{
    Command, CycleKind, Direction, Event, Knob, Moment, Nanos, Plan, Rate, RunInfo, SourceKind,
    Subject,
};
use crate::report::Health;
use crate::session::outputs::{IncidentRules, MetricsTargets, Outputs};
use crate::session::{Flow, Origin, Tempo};
use crate::sim::{Scenario, Simulator};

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

const DAYS: i64 = 30;
const STEP: Nanos = Nanos::secs(20);
/// A loop runs this many steps, which is ten minutes, before another process takes over.
const STEPS_OF_A_PROCESS: i64 = 30;

/// A watched loop of 5 Hz beside a rival, whose process is replaced again and again.
struct Month {
    simulator: Simulator,
    steps: i64,
    daily_mib: Sender<f64>,
}

impl Source for Month {
    fn command(&mut self, _command: Command) {}

    fn sample_activity(&mut self, wanted: bool) {
        // Once in each process's life, since simulating the sampling takes most of the time.
        self.simulator.sample_activity(wanted && self.steps % STEPS_OF_A_PROCESS == 20);
    }

    fn poll(&mut self, events: &mut Vec<Event>) -> Result<Flow, Failure> {
        if self.steps == 0 {
            events.push(Event::Run(RunInfo::new(SourceKind::Simulated, None, None)));
        }
        if self.steps % STEPS_OF_A_PROCESS == 0 {
            let knobs = Knobs { rate: Rate::Hertz(5.0), ..Knobs::default() };
            self.simulator.command(Plan::endless(knobs).into());
        }
        self.steps += 1;
        let (mut simulated, mut readings) = (Vec::new(), 0..);
        self.simulator.advance(self.now(), &mut simulated);
        for mut event in simulated {
            let process = |index: u32, running| {
                let (pid, name) = (1_000 + index, format!("job{index}"));
                WatchedProcess { index, pid, name, running, ..WatchedProcess::default() }
            };
            match &mut event {
                Event::SegmentStart(start) => {
                    let WatchedProcess { pid, name, .. } = process(start.id.0, true);
                    start.program = Some(CycleKind { pid, name, label: "1 launch".to_owned() });
                    (start.subject, start.knobs, start.probe) = (Subject::Program, None, None);
                    events.push(Event::Process(process(start.id.0, true)));
                }
                Event::SegmentEnd { segment, .. } => {
                    events.push(Event::Process(process(segment.0, false)));
                }
                Event::System(SystemEvent::Reading(_)) if readings.next() > Some(0) => continue,
                Event::Clock { .. } | Event::Gap { .. } => continue,
                _ => {}
            }
            events.push(event);
        }
        let seconds = self.now().since_start().as_secs_f64() as i64;
        if seconds % 86_400 == 0 {
            self.daily_mib.send(resident_mib()).unwrap();
        }
        Ok(if seconds < DAYS * 86_400 { Flow::Open } else { Flow::Stopped })
    }

    fn now(&self) -> Moment {
        Moment::START + STEP * self.steps
    }
}

#[test]
#[ignore = "takes minutes"]
fn memory_stays_flat_over_a_month_with_metrics_and_incidents() {
    let folder = tempfile::tempdir().unwrap();
    let (options, mut outputs) = (Options::default(), Outputs::default());
    let (file, listen) = (Some(folder.path().join("m.prom")), "127.0.0.1:0".parse().ok());
    outputs.add_metrics(MetricsTargets { file, listen }, &options);
    let rules =
        IncidentRules { folder: folder.path().into(), stall_over: None, max_bytes: 1 << 20 };
    outputs.add_incidents(rules, &options, Tempo::Virtual);
    let (daily_mib, sizes) = unbounded();
    let source = Month { simulator: Simulator::new(Scenario::Rival, 1), steps: 0, daily_mib };
    let measurement = Measurement::new(options, outputs);
    let setup = Setup { knobs: None, measurement, frame_interval: Duration::from_secs(1) };
    let session = Session::start(Ok(Box::new(source)), setup);

    let days = (1..).zip(sizes).inspect(|(day, size)| println!("after day {day}: {size:.1} MiB"));
    let sizes: Vec<f64> = days.map(|(_, size)| size).collect();
    while session.updates().recv().unwrap().live.health != Health::Ended {}
    let report = session.finish(|| {}).report;
    assert!(report.segments.last().unwrap().id.0 > 4_000);
    assert!(folder.path().read_dir().unwrap().count() > 10, "no incidents were saved");
    // The first days fill what is kept of ended segments.
    let (filled, last) = (sizes[4], sizes[DAYS as usize - 1]);
    assert!(last - filled < 2.0 && last < 50.0);
}
