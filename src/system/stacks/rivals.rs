//! Finds the thread that has the core for which one of the loop's threads waits.

use std::collections::VecDeque;

use super::task::{Stat, Task};
use crate::model::stacks::{Rival, Thread};
use crate::model::{Moment, Nanos};
use crate::os::{Clock, scheduling};
use crate::system::tree::Tree;

const MOST_REMEMBERED: usize = 8;
/// A search ends after this time, and the next one goes on from there.
const LONGEST_SEARCH: Nanos = Nanos::millis(3);
/// After a search, the next one waits so many times as long as it took.
const PAUSE_FACTOR: i64 = 100;

#[derive(Default)]
pub struct Rivals {
    /// A thread that wanted the core once is likely to do so again, and is cheap to check.
    remembered: VecDeque<Candidate>,
    unsearched: Vec<u32>,
    next_search: Moment,
}

struct Candidate {
    rival: Rival,
    task: Task,
    /// Its CPU time when it was last checked.
    checked: Option<(Moment, Nanos)>,
}

impl Rivals {
    pub fn on(&mut self, core: usize, waiting: u32, clock: Clock) -> Option<Rival> {
        let began = clock.now();
        let is_there = |stat: &Stat| stat.runnable && stat.core == Some(core);
        let running = self.remembered.iter_mut().filter_map(|candidate| {
            let has_it = candidate.has_been_running(began)
                && candidate.rival.thread.tid != waiting
                && candidate.task.stat().is_some_and(|stat| is_there(&stat));
            has_it.then(|| candidate.rival.clone())
        });
        // All are checked, so that each has a recent reading the next time.
        let rival = running.reduce(|first, _| first);
        if rival.is_none() && began >= self.next_search {
            self.search(is_there, waiting, clock);
        }
        rival
    }

    fn search(&mut self, is_there: impl Fn(&Stat) -> bool, waiting: u32, clock: Clock) {
        let began = clock.now();
        if self.unsearched.is_empty() {
            self.unsearched = Tree::LIVE.ids("/proc");
            self.unsearched.sort_unstable();
        }
        while clock.now() - began < LONGEST_SEARCH
            && let Some(pid) = self.unsearched.pop()
        {
            for tid in Tree::LIVE.ids(&format!("/proc/{pid}/task")) {
                let is_known = self.remembered.iter().any(|it| it.rival.thread.tid == tid);
                if !is_known
                    && ![waiting, scheduling::thread_id()].contains(&tid)
                    && let Some(candidate) = Candidate::open(pid, tid, &is_there)
                {
                    self.remembered.truncate(MOST_REMEMBERED - 1);
                    self.remembered.push_front(candidate);
                }
            }
        }
        let ended = clock.now();
        self.next_search = ended + (ended - began).min(LONGEST_SEARCH * 4) * PAUSE_FACTOR;
    }
}

impl Candidate {
    fn open(pid: u32, tid: u32, is_there: impl Fn(&Stat) -> bool) -> Option<Self> {
        let stat = Stat::of(pid, tid).filter(is_there)?;
        let process = Tree::LIVE.line(&format!("/proc/{pid}/comm"))?.into();
        let rival = Rival { pid, process, thread: Thread { tid, name: stat.name.into() } };
        Some(Self { rival, task: Task::open(pid, tid, false)?, checked: None })
    }

    /// For most of the time since the last check. A thread that is merely runnable may be waiting
    /// for the same core.
    fn has_been_running(&mut self, now: Moment) -> bool {
        let reading = self.task.schedstat().map(|it| (now, Nanos(it.ran_nanos.cast_signed())));
        let both = std::mem::replace(&mut self.checked, reading).zip(reading);
        both.is_some_and(|((then, before), (_, ran))| (ran - before) * 2 > now - then)
    }
}
