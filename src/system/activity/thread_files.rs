//! The scheduler's counters for one thread, read with as little work as possible.

use std::fs::File;
use std::os::unix::fs::FileExt;

use memchr::memmem;

/// `status` grows with the number of groups, cores and memory nodes.
const STATUS_BYTES: usize = 8_192;

pub struct ThreadFiles {
    pub tid: u32,
    pub name: String,
    status_path: String,
    /// Not every kernel has `schedstat`.
    schedstat: Option<File>,
    /// Held open only for a thread whose status is read every time.
    status: Option<File>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Status {
    /// On a core, or waiting for one.
    pub awake: bool,
    pub stopped: bool,
    pub voluntary: u64,
    pub involuntary: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Schedstat {
    pub ran_nanos: u64,
    pub waited_nanos: u64,
    /// How often it was given a core.
    pub turns: u64,
}

impl ThreadFiles {
    pub fn open(pid: u32, tid: u32, hold_status: bool) -> Option<Self> {
        let path = |file| format!("/proc/{pid}/task/{tid}/{file}");
        let name =
            String::from_utf8_lossy(&std::fs::read(path("comm")).ok()?).trim_end().to_owned();
        let schedstat = File::open(path("schedstat")).ok();
        let mut files = Self { tid, name, status_path: path("status"), schedstat, status: None };
        // A kernel with scheduler statistics turned off fills the file with zeros.
        if files.schedstat().is_none_or(|counters| counters.ran_nanos == 0) {
            files.schedstat = None;
        }
        if hold_status || files.schedstat.is_none() {
            files.status = Some(File::open(&files.status_path).ok()?);
        }
        Some(files)
    }

    /// Several times cheaper to read than [`Self::status`].
    pub fn schedstat(&self) -> Option<Schedstat> {
        let mut bytes = [0; 80];
        let length = self.schedstat.as_ref()?.read_at(&mut bytes, 0).ok()?;
        let mut numbers = bytes[..length].trim_ascii_end().split(|&byte| byte == b' ').map(number);
        let mut next = || numbers.next()?;
        Some(Schedstat { ran_nanos: next()?, waited_nanos: next()?, turns: next()? })
    }

    pub fn status(&self) -> Option<Status> {
        let mut bytes = [0; STATUS_BYTES];
        let length = match &self.status {
            Some(file) => file.read_at(&mut bytes, 0),
            None => File::open(&self.status_path).and_then(|file| file.read_at(&mut bytes, 0)),
        };
        parse_status(&bytes[..length.ok()?])
    }
}

fn parse_status(text: &[u8]) -> Option<Status> {
    let value = |key: &[u8]| {
        let rest = &text[memmem::find(text, key)? + key.len()..];
        Some(&rest[..memchr::memchr(b'\n', rest)?])
    };
    let state = value(b"\nState:\t")?.first();
    Some(Status {
        awake: state == Some(&b'R'),
        stopped: matches!(state, Some(b'T' | b't')),
        voluntary: number(value(b"\nvoluntary_ctxt_switches:\t")?)?,
        involuntary: number(value(b"\nnonvoluntary_ctxt_switches:\t")?)?,
    })
}

fn number(digits: &[u8]) -> Option<u64> {
    std::str::from_utf8(digits).ok()?.parse().ok()
}
