//! Finds a thread that is runnable on the core for which one of the loop's threads waits.

use std::collections::VecDeque;
use std::fs::File;

use super::task::Stat;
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
    /// A thread that took the core once is likely to do so again, and is cheap to check.
    remembered: VecDeque<(Rival, File)>,
    unsearched: Vec<u32>,
    next_search: Moment,
}

impl Rivals {
    pub fn on(&mut self, core: usize, waiting: u32, clock: Clock) -> Option<Rival> {
        let competes = |tid: u32, stat: &Stat| {
            stat.runnable
                && stat.core == Some(core)
                && tid != waiting
                && tid != scheduling::thread_id()
        };
        let known = self.remembered.iter().find(|(rival, file)| {
            Stat::read(file).is_some_and(|stat| competes(rival.thread.tid, &stat))
        });
        let began = clock.now();
        if known.is_some() || began < self.next_search {
            return known.map(|(rival, _)| rival.clone());
        }
        if self.unsearched.is_empty() {
            self.unsearched = Tree::LIVE.ids("/proc");
            self.unsearched.sort_unstable();
        }
        let mut found = None;
        while found.is_none()
            && clock.now() - began < LONGEST_SEARCH
            && let Some(pid) = self.unsearched.pop()
        {
            found = thread_of(pid, competes);
        }
        let ended = clock.now();
        self.next_search = ended + (ended - began).min(LONGEST_SEARCH * 4) * PAUSE_FACTOR;
        let (rival, file) = found?;
        self.remembered.truncate(MOST_REMEMBERED - 1);
        self.remembered.push_front((rival.clone(), file));
        Some(rival)
    }
}

fn thread_of(pid: u32, competes: impl Fn(u32, &Stat) -> bool) -> Option<(Rival, File)> {
    Tree::LIVE.ids(&format!("/proc/{pid}/task")).into_iter().find_map(|tid| {
        let file = File::open(format!("/proc/{pid}/task/{tid}/stat")).ok()?;
        let stat = Stat::read(&file).filter(|stat| competes(tid, stat))?;
        let process = Tree::LIVE.line(&format!("/proc/{pid}/comm"))?.into();
        Some((Rival { pid, process, thread: Thread { tid, name: stat.name.into() } }, file))
    })
}
