//! The kernel's files about one thread.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::syscall::{self, Line};
use crate::system::activity::thread_files::{Schedstat, ThreadFiles};
use crate::system::read::stat_fields;

pub struct Task {
    files: ThreadFiles,
    stat: File,
    /// Absent where the kernel lacks it, and with `--no-stacks`.
    syscall: Option<File>,
}

#[derive(Clone, Debug, Default)]
pub struct Stat {
    pub name: String,
    /// On a core, or waiting for one.
    pub runnable: bool,
    pub stopped: bool,
    pub major_faults: u64,
    /// Where it last ran.
    pub core: Option<usize>,
}

impl Task {
    pub fn open(pid: u32, tid: u32, with_calls: bool) -> Option<Self> {
        Some(Self {
            files: ThreadFiles::open(pid, tid, false)?,
            stat: open(pid, tid, "stat")?,
            syscall: with_calls.then(|| open(pid, tid, "syscall")).flatten(),
        })
    }

    pub fn schedstat(&self) -> Option<Schedstat> {
        self.files.schedstat()
    }

    /// Absent once the thread has ended.
    pub fn stat(&self) -> Option<Stat> {
        Stat::read(&self.stat)
    }

    pub fn line(&self) -> Option<Line> {
        read_line(self.syscall.as_ref()?)
    }
}

/// For a thread that is not followed.
pub fn line_of(pid: u32, tid: u32) -> Option<Line> {
    read_line(&open(pid, tid, "syscall")?)
}

fn open(pid: u32, tid: u32, file: &str) -> Option<File> {
    File::open(format!("/proc/{pid}/task/{tid}/{file}")).ok()
}

fn read_line(file: &File) -> Option<Line> {
    let mut bytes = [0; 256];
    let length = file.read_at(&mut bytes, 0).ok()?;
    syscall::parse(&bytes[..length])
}

impl Stat {
    /// For a thread that is not followed.
    pub fn of(pid: u32, tid: u32) -> Option<Self> {
        Self::read(&open(pid, tid, "stat")?)
    }

    fn read(file: &File) -> Option<Self> {
        let mut bytes = [0; 1_024];
        let length = file.read_at(&mut bytes, 0).ok()?;
        let text = String::from_utf8_lossy(&bytes[..length]);
        let fields = stat_fields(&text);
        let state = *fields.first().filter(|state| !matches!(**state, "Z" | "X"))?;
        Some(Self {
            name: text.split_once('(')?.1.rsplit_once(')')?.0.to_owned(),
            runnable: state == "R",
            stopped: matches!(state, "T" | "t"),
            major_faults: fields.get(9)?.parse().ok()?,
            core: fields.get(36).and_then(|core| core.parse().ok()),
        })
    }
}
