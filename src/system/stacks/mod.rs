//! Looks at what a watched program's threads are doing, without stopping or signalling them.
//!
//! ```text
//! looker: /proc, Python's frames, perf ─▶ namer: unwinding, symbols ─▶ batches ─▶ events
//! ```

mod looker;
mod namer;
mod native;
mod process;
mod python;
mod rivals;
mod syscall;
mod task;
mod thread;

use std::collections::BTreeMap;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use self::namer::NamedRound;
use crate::model::stacks::LooksBuilder;
use crate::model::{Event, Moment, Nanos};
use crate::os::Clock;

/// Rounds that may wait for each of the two steps. One that holds a native stack takes 16 KiB.
const BACKLOG: usize = 1_024;
const MOST_THREADS: usize = 8;
/// Each batch repeats the names that it uses, so longer ones make smaller recordings.
const BATCH: Nanos = Nanos::millis(400);

/// A pid can come again, as after `exec`. The index does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Watched {
    pub index: u32,
    pub pid: u32,
}

enum Order {
    Follow(Watched, Vec<u32>),
    Forget(Watched),
    Urgent(bool),
}

/// Looks until it is dropped. None of its methods blocks.
pub struct Sampler {
    orders: Sender<Order>,
    rounds: Receiver<(Watched, NamedRound)>,
    followed: BTreeMap<Watched, Followed>,
    urgent: bool,
}

#[derive(Default)]
struct Followed {
    threads: Vec<u32>,
    batch: LooksBuilder,
    sent_until: Moment,
}

impl Sampler {
    /// Without `stacks`, it reads only the kernel's counters and nothing of the program's memory.
    pub fn start(clock: Clock, stacks: bool) -> Self {
        let (orders, ordered) = unbounded();
        let ((seen, to_name), (named, rounds)) = (bounded(BACKLOG), bounded(BACKLOG));
        // If a thread cannot start, watching goes on without stacks.
        let thread = |name: &str| std::thread::Builder::new().name(name.to_owned());
        let _ = thread("looker").spawn(move || looker::run(clock, stacks, &ordered, &seen));
        let _ = thread("namer").spawn(move || namer::run(&to_name, &named));
        Self { orders, rounds, followed: BTreeMap::new(), urgent: false }
    }

    /// `threads` come most important first. Only a change costs anything.
    pub fn follow(&mut self, process: Watched, mut threads: Vec<u32>) {
        threads.truncate(MOST_THREADS);
        let followed = self.followed.entry(process).or_default();
        if followed.threads != threads {
            followed.threads.clone_from(&threads);
            let _ = self.orders.send(Order::Follow(process, threads));
        }
    }

    /// Appends the last looks at the process.
    pub fn forget(&mut self, process: Watched, events: &mut Vec<Event>) {
        self.drain(events);
        events.extend(self.followed.remove(&process).and_then(|mut it| it.batch.take(process.pid)));
        let _ = self.orders.send(Order::Forget(process));
    }

    /// Looks more often while there are stalls to explain.
    pub fn set_urgent(&mut self, urgent: bool) {
        if std::mem::replace(&mut self.urgent, urgent) != urgent {
            let _ = self.orders.send(Order::Urgent(urgent));
        }
    }

    /// Appends the batches that are complete.
    pub fn drain(&mut self, events: &mut Vec<Event>) {
        for (process, round) in self.rounds.try_iter() {
            let Some(Followed { batch, sent_until, .. }) = self.followed.get_mut(&process) else {
                continue;
            };
            round.states.into_iter().for_each(|(at, covers, state)| batch.add(at, covers, state));
            let looks = &mut batch.looks;
            looks.counters.extend(round.counters);
            (looks.until, looks.hidden) = (round.at, round.hidden);
            looks.memory = round.memory.or(looks.memory);
            if round.at - *sent_until >= BATCH {
                *sent_until = round.at;
                events.extend(batch.take(process.pid));
            }
        }
    }
}
