//! The fake driver of `tests/fake_driver`, and the probe processes that use it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

/// The folder for `LD_LIBRARY_PATH`.
pub fn driver() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fake-driver");
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fake_driver/build");
        assert!(Command::new("sh").arg(script).arg(&folder).status().unwrap().success());
        folder
    })
}

/// gpulat on the fake driver. `settings` are as in `fake.h`, without the prefix: "TICK=1000".
pub fn gpulat(line: &str, settings: &[&str]) -> Command {
    let mut command = super::gpulat(&line.split_whitespace().collect::<Vec<_>>());
    command.env("LD_LIBRARY_PATH", driver()).env_remove("CUDA_DEVICE_MAX_CONNECTIONS");
    for (name, value) in settings.iter().map(|setting| setting.split_once('=').unwrap()) {
        command.env(format!("FAKE_{name}"), value);
    }
    command
}

pub fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The state and the parent of a process that has not ended.
fn status(pid: u32) -> Option<(char, u32)> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    let state = fields.next()?.chars().next().filter(|&state| state != 'Z')?;
    Some((state, fields.next()?.parse().ok()?))
}

pub fn is_stopped(pid: u32) -> bool {
    status(pid).is_some_and(|(state, _)| state == 'T')
}

pub fn probe_of(parent: u32) -> u32 {
    until("a probe process", || {
        let entries = std::fs::read_dir("/proc").ok()?.flatten();
        let mut pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        pids.find(|&pid| status(pid).is_some_and(|(_, of)| of == parent))
    })
}

pub fn await_end(pid: u32) {
    until("the process to end", || status(pid).is_none().then_some(()));
}

pub fn send(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}
