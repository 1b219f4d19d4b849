//! One look at a machine, for `doctor`.

use std::path::Path;
use std::thread;
use std::time::Duration;

use crossbeam_channel::unbounded;

use super::reader::MachineReader;
use super::tree::Tree;
use crate::model::Moment;
use crate::model::system::{Machine, Reading};

/// NVML takes a few seconds to wake a GPU that nothing holds open.
const STEP_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub machine: Machine,
    pub reading: Reading,
    /// What was being read when the machine stopped answering.
    pub stuck_at: Option<&'static str>,
}

type Step = (&'static str, fn(&mut MachineReader, &mut Reading));

/// The steps that may hang come last, so that a hang loses the fewest readings.
const STEPS: [Step; 4] = [
    ("the settings", |reader, _| reader.read_settings()),
    ("the processes", |reader, _| reader.read_clients(true)),
    ("the sensors", |reader, reading| *reading = reader.reading(Moment::START)),
    ("NVML", |reader, reading| {
        reader.open_driver();
        reader.ask_driver(reading);
    }),
];

/// `root` is `/`, or a copy of a system's files.
pub fn snapshot(root: &Path, app: Option<u32>) -> Snapshot {
    take(MachineReader::new(Tree::at(root), app).anonymous(), &STEPS, STEP_TIMEOUT)
}

fn take(mut reader: MachineReader, steps: &'static [Step], timeout: Duration) -> Snapshot {
    let (sender, progress) = unbounded();
    // A read that hangs cannot be interrupted, so the thread is left behind.
    let _ = thread::Builder::new().name("reader".to_owned()).spawn(move || {
        let mut reading = Reading::default();
        for (_, step) in steps {
            step(&mut reader, &mut reading);
            let _ = sender.send((reader.machine.clone(), reading.clone()));
        }
    });
    let mut snapshot = Snapshot::default();
    for (name, _) in steps {
        match progress.recv_timeout(timeout) {
            Ok(read) => (snapshot.machine, snapshot.reading) = read,
            Err(_) => return Snapshot { stuck_at: Some(name), ..snapshot },
        }
    }
    snapshot
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_that_hangs_keeps_what_came_before() {
        const HANGING: [Step; 2] = [
            ("the first", |_, reading| reading.gpu_mhz = Some(306)),
            ("the second", |_, _| {
                loop {
                    thread::park()
                }
            }),
        ];
        let snapshot =
            take(MachineReader::new(Tree::LIVE, None), &HANGING, Duration::from_millis(700));
        assert_eq!((snapshot.reading.gpu_mhz, snapshot.stuck_at), (Some(306), Some("the second")));
    }
}
