use std::io;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::*;
use crate::formats::testing::{launches, read_recording, run, samples_of, start, warnings_of};
use crate::model::{FailureKind, GapReason};

/// It hangs for as long as a test holds `file`.
#[derive(Clone, Default)]
struct FakeDisk {
    file: Arc<Mutex<Vec<u8>>>,
    fails_at: Option<usize>,
    free: Option<u64>,
}

impl Disk for FakeDisk {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.file.lock().unwrap();
        file.extend(bytes);
        self.free = self.free.map(|free| free - bytes.len() as u64);
        match self.fails_at.filter(|&size| file.len() > size) {
            Some(size) => {
                file.truncate(size);
                Err(io::ErrorKind::StorageFull.into())
            }
            None => Ok(()),
        }
    }

    fn free_bytes(&self) -> Option<u64> {
        self.free
    }
}

impl FakeDisk {
    fn recorder(&self, max_bytes: Option<u64>) -> Recorder {
        let target =
            RecordTo { path: "fake".into(), force: false, max_bytes, tempo: Tempo::RealTime };
        // One full block is more than this.
        let capacity = 30_000;
        let mut recorder = Recorder::onto(self.clone(), &target, capacity).unwrap();
        recorder.record(&run());
        recorder.record(&start(0, 0));
        recorder
    }

    fn events(&self) -> Vec<Event> {
        read_recording(&self.file.lock().unwrap()).unwrap()
    }
}

/// Four blocks of about 50 kB.
fn fill(recorder: &mut Recorder) {
    recorder.tempo = Tempo::Virtual;
    for block in 0..4 {
        recorder.record(&launches(0, block * 8_192..(block + 1) * 8_192));
    }
}

fn wait_until(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn to(path: &Path, force: bool) -> RecordTo {
    RecordTo { path: path.to_owned(), force, max_bytes: None, tempo: Tempo::RealTime }
}

#[test]
fn a_few_events_reach_the_disk_with_nothing_to_push_them() {
    let disk = FakeDisk::default();
    let mut recorder = disk.recorder(None);
    recorder.record(&launches(0, 0..3));
    let samples = || read_recording(&disk.file.lock().unwrap()).map(|events| samples_of(&events));
    wait_until(|| samples().is_ok_and(|samples| samples.len() == 3));
}

#[test]
fn a_patient_sender_loses_nothing() {
    let disk = FakeDisk::default();
    let mut recorder = disk.recorder(None);
    fill(&mut recorder);
    let status = recorder.finish().unwrap();
    assert_eq!((status.bytes, status.trouble), (disk.file.lock().unwrap().len() as u64, None));
    assert!(disk.events() == [run(), start(0, 0), launches(0, 0..4 * 8_192)]);
}

#[test]
fn a_hanging_disk_never_holds_up_the_sender_and_the_loss_is_told() {
    let disk = FakeDisk::default();
    let hanging = disk.file.lock().unwrap();
    let mut recorder = disk.recorder(None);
    wait_until(|| recorder.status().trouble.is_some_and(|trouble| trouble.contains("is slow")));
    recorder.record(&launches(0, 0..3 * 8_192));
    assert!(recorder.status().trouble.unwrap().contains("has gaps"));
    recorder.record(&launches(0, 30_000..30_010));
    drop(hanging);
    assert_eq!(recorder.finish().unwrap_err().kind, FailureKind::Output);

    let events = disk.events();
    assert_eq!(samples_of(&events).len(), 8_192 + 10);
    assert!(warnings_of(&events)[0].contains("lacks data"));
    assert!(events.iter().any(|event| matches!(event, Event::Gap { reason: GapReason::Lost, .. })));
}

#[test]
fn a_full_disk_is_told_at_once_and_the_rest_opens() {
    let disk = FakeDisk { fails_at: Some(130_000), ..FakeDisk::default() };
    let mut recorder = disk.recorder(None);
    fill(&mut recorder);
    wait_until(|| recorder.status().trouble.is_some_and(|trouble| trouble.contains("stopped")));
    assert_eq!(recorder.finish().unwrap_err().kind, FailureKind::Output);
    assert_eq!(samples_of(&disk.events()).len(), 2 * 8_192);
}

#[test]
fn recording_stops_before_the_disk_is_full() {
    let disk = FakeDisk { free: Some(130_000), ..FakeDisk::default() };
    let mut recorder = disk.recorder(None);
    fill(&mut recorder);
    assert!(recorder.finish().unwrap_err().message.contains("nearly full"));
    assert!(matches!(warnings_of(&disk.events())[..], [only] if only.contains("nearly full")));
}

#[test]
fn the_size_limit_holds_and_is_no_failure() {
    let disk = FakeDisk::default();
    let mut recorder = disk.recorder(Some(130_000));
    fill(&mut recorder);
    let status = recorder.finish().unwrap();
    assert!((115_000..=130_000).contains(&status.bytes), "{}", status.bytes);
    assert!(status.trouble.unwrap().contains("--max-size"));
    assert!(matches!(warnings_of(&disk.events())[..], [only] if only.contains("--max-size")));
}

#[test]
fn a_run_that_measures_nothing_leaves_the_disk_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let (old, new) = (folder.path().join("old"), folder.path().join("new"));
    std::fs::write(&old, "precious").unwrap();
    for path in [&old, &new] {
        let mut recorder = Recorder::create(&to(path, true)).unwrap();
        recorder.record(&run());
        assert_eq!(recorder.finish().unwrap().bytes, 0);
    }
    assert_eq!(std::fs::read(&old).unwrap(), b"precious");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn only_force_replaces_a_file_and_never_one_that_is_being_recorded() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("old");
    std::fs::write(&path, [7; 9_000]).unwrap();
    let refusal = |force| Recorder::create(&to(&path, force)).err().unwrap().message;
    assert!(refusal(false).contains("--force"));
    let mut recorder = Recorder::create(&to(&path, true)).unwrap();
    assert!(refusal(true).contains("being recorded"));
    let events = [run(), start(0, 0), launches(0, 0..5)];
    events.iter().for_each(|event| recorder.record(event));
    drop(recorder);
    assert_eq!(read_recording(&std::fs::read(&path).unwrap()).unwrap(), events);
}

#[test]
fn of_two_runs_on_a_new_path_the_second_is_refused_before_it_measures() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new");
    let _first = Recorder::create(&to(&path, false)).unwrap();
    for (force, reason) in [(false, "already exists"), (true, "being recorded")] {
        let refusal = Recorder::create(&to(&path, force)).err().unwrap().message;
        assert!(refusal.contains(reason), "{refusal}");
    }
    assert!(path.exists());
}

#[test]
fn a_recording_that_is_deleted_is_told_and_not_called_kept() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new");
    let mut recorder = Recorder::create(&to(&path, false)).unwrap();
    [run(), start(0, 0)].iter().for_each(|event| recorder.record(event));
    wait_until(|| recorder.status().bytes > 0);
    std::fs::remove_file(&path).unwrap();
    let message = recorder.finish().unwrap_err().message;
    assert!(message.contains("was deleted") && !message.contains("kept"), "{message}");
}
