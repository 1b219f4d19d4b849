//! Notes when the threads of a client go back to sleep, and when they stay awake.
//!
//! Most looks find nothing, so each read is guarded by a cheaper one: the CPU time of the whole
//! process, then that of the thread, and only then its context switches.

use super::Change;
use super::thread_files::{Status, ThreadFiles};
use crate::model::Nanos;
use crate::model::system::{Signal, is_driver_thread};
use crate::os::CpuClock;
use crate::system::tree::Tree;

/// A thread's run time is reported only from this length, to keep recordings small.
const LONG_RUN_MICROS: u64 = 200;

pub struct ClientCounters {
    pub pid: u32,
    clock: Option<CpuClock>,
    used: Option<Nanos>,
    /// Read the threads again next time: the kernel counts CPU time just before the context switch,
    /// and a read can fall between the two.
    reread: bool,
    threads: Vec<ThreadCounters>,
    /// Every thread of the process is tracked. It keeps its last value once the process has exited.
    pub fully_tracked: bool,
}

struct ThreadCounters {
    files: ThreadFiles,
    /// False for the CUDA driver's threads, whose wake-ups say nothing about their process.
    is_own_thread: bool,
    ran_nanos: Option<u64>,
    reread: bool,
    switches: u64,
    /// The thread was running at the last read. Its CPU time alone would not show that, since it
    /// advances only at timer ticks.
    awake: bool,
    /// Its CPU time when it last went to sleep.
    ran_by_last_sleep: Option<u64>,
}

impl ClientCounters {
    pub fn new(pid: u32) -> Self {
        let (clock, threads) = (CpuClock::of(pid), Vec::new());
        Self { pid, clock, used: None, reread: false, threads, fully_tracked: false }
    }

    /// Tracks up to `limit` of the process's present threads, and returns how many it tracks.
    pub fn track_threads(&mut self, limit: usize) -> usize {
        let mut tids = Tree::LIVE.ids(&format!("/proc/{}/task", self.pid));
        let present = tids.len();
        tids.truncate(limit);
        self.threads.retain(|thread| tids.binary_search(&thread.files.tid).is_ok());
        tids.retain(|&tid| self.threads.iter().all(|thread| thread.files.tid != tid));
        self.threads.extend(tids.into_iter().filter_map(|tid| {
            let files = ThreadFiles::open(self.pid, tid, false)?;
            let Status { voluntary: switches, awake, .. } = files.status()?;
            Some(ThreadCounters {
                is_own_thread: !is_driver_thread(&files.name),
                files,
                ran_nanos: None,
                ran_by_last_sleep: None,
                reread: false,
                switches,
                awake,
            })
        }));
        if present > 0 {
            self.fully_tracked = present <= limit && !self.threads.is_empty();
        }
        self.threads.len()
    }

    pub fn look<'a>(&'a mut self, changes: &mut Vec<Change<'a>>) {
        let used = self.clock.and_then(CpuClock::used);
        let ran = used.is_none() || used != self.used;
        self.used = used;
        if !ran && !self.reread {
            return;
        }
        let before = changes.len();
        let mut unsettled = false;
        for thread in self.threads.iter_mut().filter(|thread| thread.is_own_thread) {
            let was_awake = thread.awake;
            let amount = thread.new_switches();
            unsettled |= thread.reread || thread.awake;
            let (pid, tid, name) = (self.pid, thread.files.tid, thread.files.name.as_str());
            if amount == 0 && was_awake && thread.awake {
                changes.push(Change { pid, tid, name, signal: Signal::Awake, amount: 1 });
            }
            if amount > 0 {
                let earlier = std::mem::replace(&mut thread.ran_by_last_sleep, thread.ran_nanos);
                let ran = thread
                    .ran_nanos
                    .zip(earlier)
                    .map(|(now, then)| now.saturating_sub(then) / 1_000);
                changes.push(Change { pid, tid, name, signal: Signal::Woke, amount });
                let long = ran.filter(|&micros| micros >= LONG_RUN_MICROS);
                changes.extend(long.map(|amount| Change {
                    pid,
                    tid,
                    name,
                    signal: Signal::RanUs,
                    amount,
                }));
            }
        }
        self.reread = unsettled || (ran && changes.len() == before);
    }
}

impl ThreadCounters {
    fn new_switches(&mut self) -> u64 {
        let ran_nanos = self.files.schedstat().map(|counters| counters.ran_nanos);
        let ran = std::mem::replace(&mut self.ran_nanos, ran_nanos) != ran_nanos;
        if !ran && !self.reread && !self.awake && ran_nanos.is_some() {
            return 0;
        }
        let status = self.files.status();
        self.awake = status.is_some_and(|status| status.awake);
        let switches = status.map_or(self.switches, |status| status.voluntary);
        let new = switches.saturating_sub(std::mem::replace(&mut self.switches, switches));
        self.reread = ran && new == 0;
        new
    }
}
