//! Notes when the threads of a client go back to sleep, and when they stay awake.
//!
//! Most looks find nothing, so each read is guarded by a cheaper one: the CPU time of the whole
//! process, then that of the thread, and only then its context switches.

use super::Move;
use super::thread_files::{Status, ThreadFiles};
use crate::model::Nanos;
use crate::model::system::{Signal, is_driver_thread};
use crate::os::CpuClock;
use crate::system::tree::Tree;

/// Shorter runs are not noted.
const LONG_RUN_MICROS: u64 = 200;

pub struct WatchedClient {
    pub pid: u32,
    clock: Option<CpuClock>,
    used: Option<Nanos>,
    /// CPU time is counted a moment before the switch is, so a look can fall between the two.
    look_again: bool,
    threads: Vec<WatchedThread>,
    /// All its threads are followed. One that has exited stays as it was.
    pub in_full_view: bool,
}

struct WatchedThread {
    files: ThreadFiles,
    /// The driver's own threads do not.
    tells: bool,
    ran_nanos: Option<u64>,
    look_again: bool,
    switches: u64,
    /// At the last look. The CPU time of a thread that keeps running moves only at timer ticks.
    awake: bool,
    /// Its CPU time when it last went to sleep.
    ran_by_last_sleep: Option<u64>,
}

impl WatchedClient {
    pub fn new(pid: u32) -> Self {
        let (clock, threads) = (CpuClock::of(pid), Vec::new());
        Self { pid, clock, used: None, look_again: false, threads, in_full_view: false }
    }

    /// Follows up to `room` of its present threads, and returns how many that is.
    pub fn enrol(&mut self, room: usize) -> usize {
        let mut tids = Tree::LIVE.ids(&format!("/proc/{}/task", self.pid));
        let present = tids.len();
        tids.truncate(room);
        self.threads.retain(|thread| tids.binary_search(&thread.files.tid).is_ok());
        tids.retain(|&tid| self.threads.iter().all(|thread| thread.files.tid != tid));
        self.threads.extend(tids.into_iter().filter_map(|tid| {
            let files = ThreadFiles::open(self.pid, tid, false)?;
            let Status { voluntary: switches, awake, .. } = files.status()?;
            Some(WatchedThread {
                tells: !is_driver_thread(&files.name),
                files,
                ran_nanos: None,
                ran_by_last_sleep: None,
                look_again: false,
                switches,
                awake,
            })
        }));
        if present > 0 {
            self.in_full_view = present <= room && !self.threads.is_empty();
        }
        self.threads.len()
    }

    pub fn look<'a>(&'a mut self, moves: &mut Vec<Move<'a>>) {
        let used = self.clock.and_then(CpuClock::used);
        let ran = used.is_none() || used != self.used;
        self.used = used;
        if !ran && !self.look_again {
            return;
        }
        let before = moves.len();
        let mut unsettled = false;
        for thread in self.threads.iter_mut().filter(|thread| thread.tells) {
            let was_awake = thread.awake;
            let amount = thread.new_switches();
            unsettled |= thread.look_again || thread.awake;
            let (pid, tid, name) = (self.pid, thread.files.tid, thread.files.name.as_str());
            if amount == 0 && was_awake && thread.awake {
                moves.push(Move { pid, tid, name, signal: Signal::Awake, amount: 1 });
            }
            if amount > 0 {
                let earlier = std::mem::replace(&mut thread.ran_by_last_sleep, thread.ran_nanos);
                let ran = thread
                    .ran_nanos
                    .zip(earlier)
                    .map(|(now, then)| now.saturating_sub(then) / 1_000);
                moves.push(Move { pid, tid, name, signal: Signal::Woke, amount });
                let long = ran.filter(|&micros| micros >= LONG_RUN_MICROS);
                moves.extend(long.map(|amount| Move {
                    pid,
                    tid,
                    name,
                    signal: Signal::RanUs,
                    amount,
                }));
            }
        }
        self.look_again = unsettled || (ran && moves.len() == before);
    }
}

impl WatchedThread {
    fn new_switches(&mut self) -> u64 {
        let ran_nanos = self.files.schedstat().map(|counters| counters.ran_nanos);
        let ran = std::mem::replace(&mut self.ran_nanos, ran_nanos) != ran_nanos;
        if !ran && !self.look_again && !self.awake && ran_nanos.is_some() {
            return 0;
        }
        let status = self.files.status();
        self.awake = status.is_some_and(|status| status.awake);
        let switches = status.map_or(self.switches, |status| status.voluntary);
        let new = switches.saturating_sub(std::mem::replace(&mut self.switches, switches));
        self.look_again = ran && new == 0;
        new
    }
}
