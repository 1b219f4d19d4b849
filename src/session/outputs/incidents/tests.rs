use std::path::Path;

use super::folder::{Name, limit_that_frees, own_files};
use super::*;
use crate::formats::testing::{read_recording, run, samples_of, start};
use crate::model::{Phase, Sample, SegmentId};
use crate::session::Measurement;
use crate::session::outputs::Outputs;

/// A loop at 100 Hz whose cycles take 10 µs, with a flight recorder.
struct Robot {
    measurement: Measurement,
    cycle: i64,
}

impl Robot {
    fn new(folder: &Path, max_bytes: u64, options: Options) -> Self {
        let rules = IncidentRules { folder: folder.to_owned(), stall_over: None, max_bytes };
        let mut outputs = Outputs::default();
        outputs.add_incidents(rules, &options, Tempo::Virtual);
        let mut measurement = Measurement::new(options, outputs);
        [run(), start(0, 0)].iter().for_each(|event| measurement.ingest(event));
        Self { measurement, cycle: 0 }
    }

    /// `stalls` are pairs of a second and the microseconds that its first cycle takes.
    fn run_until(&mut self, second: i64, stalls: &[(i64, i64)]) {
        while self.cycle < second * 100 {
            let stall = stalls.iter().find(|(second, _)| second * 100 == self.cycle);
            let (due, took) = (self.now(), Nanos::micros(stall.map_or(10, |stall| stall.1)));
            let sample = Sample::complete([due, due, due, due + took, due + took, due + took]);
            self.cycle += 1;
            self.take(Event::Samples { segment: SegmentId(0), samples: vec![sample] });
        }
    }

    fn take(&mut self, event: Event) {
        self.measurement.ingest(&event);
        let now = self.now();
        self.measurement.outputs.tick(now, &self.measurement.analyzer);
    }

    fn now(&self) -> Moment {
        Moment::START + Nanos::millis(self.cycle * 10)
    }

    fn finish(self, folder: &Path) -> Vec<Name> {
        assert_eq!(self.measurement.finish(None).report.warnings, [""; 0]);
        own_files(folder).unwrap().into_keys().collect()
    }
}

fn saved(folder: &Path, max_bytes: u64, seconds: i64, stalls: &[(i64, i64)]) -> Vec<Name> {
    let mut robot = Robot::new(folder, max_bytes, Options::default());
    robot.run_until(seconds, stalls);
    robot.finish(folder)
}

fn sizes(names: &[Name]) -> Vec<u64> {
    names.iter().map(|name| name.micros).collect()
}

fn report(folder: &Path, name: &Name) -> String {
    std::fs::read_to_string(folder.join(name.file("txt"))).unwrap()
}

#[test]
fn close_stalls_merge_and_the_file_holds_the_time_around_them() {
    let folder = tempfile::tempdir().unwrap();
    let names = saved(folder.path(), u64::MAX, 120, &[(20, 400), (50, 2_000), (53, 3_000)]);
    assert_eq!(sizes(&names), [3_000]);
    let file = std::fs::read(folder.path().join(names[0].file("gpulat"))).unwrap();
    let samples = samples_of(&read_recording(&file).unwrap());
    let second = |sample: &Sample| sample.begins().unwrap().since_start().as_secs_f64();
    let (first, last) = (second(&samples[0]), second(samples.last().unwrap()));
    assert!((18.5..=20.0).contains(&first) && (57.9..60.0).contains(&last), "{first} to {last}");
    let report = report(folder.path(), &names[0]);
    assert!(report.contains("a stall of 3.00 ms") && report.contains("53.000 s into"), "{report}");
}

#[test]
fn with_a_deadline_only_a_miss_counts_and_one_under_way_is_saved_at_the_end() {
    let folder = tempfile::tempdir().unwrap();
    let options = Options { deadline: Some(Nanos::millis(5)), ..Options::default() };
    let mut robot = Robot::new(folder.path(), u64::MAX, options);
    robot.run_until(41, &[(10, 4_000), (40, 6_000)]);
    let names = robot.finish(folder.path());
    assert_eq!(sizes(&names), [6_000]);
    assert!(report(folder.path(), &names[0]).contains("a missed deadline"));
}

#[test]
fn a_call_that_hangs_for_minutes_is_one_incident() {
    let folder = tempfile::tempdir().unwrap();
    let mut robot = Robot::new(folder.path(), u64::MAX, Options::default());
    robot.run_until(10, &[]);
    let since = robot.now();
    for _ in 0..600 {
        robot.cycle += 30;
        robot.take(Event::Blocked {
            segment: SegmentId(0),
            since,
            at: robot.now(),
            phase: Phase::Call,
        });
    }
    let names = robot.finish(folder.path());
    assert_eq!(sizes(&names), [15_000_000]);
    assert!(report(folder.path(), &names[0]).contains("blocked"));
}

#[test]
fn a_storm_is_limited_but_a_much_worse_incident_gets_through() {
    let folder = tempfile::tempdir().unwrap();
    let storm: Vec<_> = (1..=20).map(|n| (n * 10, if n == 15 { 9_000 } else { 1_000 })).collect();
    let names = saved(folder.path(), u64::MAX, 220, &storm);
    assert_eq!(sizes(&names), [1_000, 1_000, 1_000, 1_000, 1_000, 9_000]);
    assert!(report(folder.path(), &names[5]).contains("saved: 9 incidents"));
}

#[test]
fn the_worst_and_the_newest_survive_restarts_and_no_other_file_is_touched() {
    let folder = tempfile::tempdir().unwrap();
    let others =
        ["notes.txt", "incident-1.gpulat", "incident-000001-20260101T000000Z-1us.gpulat.bak"];
    others.iter().for_each(|name| std::fs::write(folder.path().join(name), [0; 50_000]).unwrap());
    saved(folder.path(), u64::MAX, 50, &[(40, 1_000)]);
    let limit = own_files(folder.path()).unwrap().values().sum::<u64>() * 7 / 2;
    let mut names = Vec::new();
    for micros in [9_000, 2_000, 3_000, 1_100, 1_200] {
        names = saved(folder.path(), limit, 50, &[(40, micros)]);
    }
    assert_eq!(sizes(&names), [9_000, 1_100, 1_200]);
    assert_eq!(folder.path().read_dir().unwrap().count(), others.len() + 3 * 3);

    // A full disk can be given the one between, but never the worst or the newest.
    let files = own_files(folder.path()).unwrap();
    assert!(limit_that_frees(&files, files[&names[1]]).is_some());
    assert!(limit_that_frees(&files, files[&names[1]] + 1).is_none());
}
