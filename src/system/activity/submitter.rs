//! Notes when the threads that launch the measured kernels are kept from running.

use super::Change;
use super::thread_files::{Schedstat, Status, ThreadFiles};
use crate::model::system::Signal;
use crate::system::read::cgroup::Limit;
use crate::system::tree::Tree;

const MOST_THREADS: usize = 4;
/// Every wake-up spends a few microseconds in the run queue.
const NOTABLE_WAIT_MICROS: u64 = 50;

pub struct SubmitterCounters {
    pid: u32,
    threads: Vec<(ThreadFiles, Status, Option<Schedstat>)>,
    limit: Limit,
    throttled: Option<u64>,
}

impl SubmitterCounters {
    pub fn new(ids: Option<&(u32, Vec<u32>)>, limit: Limit) -> Self {
        let (pid, tids) = ids.map_or((0, &[][..]), |(pid, tids)| (*pid, tids));
        let open = |&tid: &u32| {
            let files = ThreadFiles::open(pid, tid, true)?;
            let (status, schedstat) = (files.status()?, files.schedstat());
            Some((files, status, schedstat))
        };
        let threads = tids.iter().take(MOST_THREADS).filter_map(open).collect();
        Self { pid, threads, throttled: throttled_periods(&limit), limit }
    }

    pub fn signals(&self) -> Vec<Signal> {
        let first = self.threads.first();
        let readable = [
            (Signal::Preempted, first.is_some()),
            (Signal::Stopped, first.is_some()),
            (Signal::RunQueueUs, first.is_some_and(|(.., schedstat)| schedstat.is_some())),
            (Signal::Throttled, self.throttled.is_some()),
        ];
        readable.into_iter().filter_map(|(signal, readable)| readable.then_some(signal)).collect()
    }

    pub fn look<'a>(&'a mut self, changes: &mut Vec<Change<'a>>) {
        let pid = self.pid;
        let mut note = |tid, name, signal, amount| {
            changes.extend((amount > 0).then_some(Change { pid, tid, name, signal, amount }));
        };
        for (files, last, last_schedstat) in &mut self.threads {
            let schedstat = files.schedstat();
            let change = std::mem::replace(last_schedstat, schedstat).zip(schedstat);
            // A thread that kept its core was not preempted, so its costlier status file is not
            // read.
            if change.is_some_and(|(before, now)| {
                now.turns == before.turns && now.ran_nanos > before.ran_nanos
            }) {
                continue;
            }
            let Some(status) = files.status() else { continue };
            let (tid, name) = (files.tid, files.name.as_str());
            note(tid, name, Signal::Preempted, status.involuntary.saturating_sub(last.involuntary));
            note(tid, name, Signal::Stopped, status.stopped.into());
            if let Some((before, now)) = change {
                let waited = now.waited_nanos.saturating_sub(before.waited_nanos) / 1_000;
                note(
                    tid,
                    name,
                    Signal::RunQueueUs,
                    if waited >= NOTABLE_WAIT_MICROS { waited } else { 0 },
                );
            }
            *last = status;
        }
        if let Some((before, now)) = self.throttled.zip(throttled_periods(&self.limit)) {
            note(0, "", Signal::Throttled, now.saturating_sub(before));
            self.throttled = Some(now);
        }
    }
}

fn throttled_periods(limit: &Limit) -> Option<u64> {
    limit.throttled(&Tree::LIVE).map(|throttled| throttled.periods)
}
