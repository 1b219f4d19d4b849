//! The thread that gives native stacks their names. Loading symbols can take seconds, and only
//! this thread waits for that.

use std::collections::BTreeMap;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, TryRecvError};

use super::Watched;
use super::native::Native;
use super::process::{Round, Sighting};
use super::thread::RawStack;
use crate::model::stacks::{Activity, Counters, Hidden, MemoryState, State};
use crate::model::{Moment, Nanos};
use crate::system::tree::{Tree, field};

const PAUSE: Duration = Duration::from_millis(100);
/// A process that is no longer looked at has ended.
const FORGOTTEN_AFTER: Nanos = Nanos::secs(10);
const BETWEEN_MEMORY_READINGS: Nanos = Nanos::secs(1);

pub struct NamedRound {
    pub at: Moment,
    /// Each with its moment, and the time that it stands for.
    pub states: Vec<(Moment, Nanos, State)>,
    pub counters: Vec<Counters>,
    pub memory: Option<MemoryState>,
    pub hidden: Vec<Hidden>,
}

struct Namer {
    pid: u32,
    native: Native,
    latest: Moment,
    major_faults: BTreeMap<u32, u64>,
    next_memory_reading: Moment,
}

pub fn run(rounds: &Receiver<(Watched, Round)>, named: &Sender<(Watched, NamedRound)>) {
    let mut namers = BTreeMap::<Watched, Namer>::new();
    loop {
        match rounds.try_recv() {
            Ok((watched, round)) => {
                namers.retain(|_, namer| round.at - namer.latest < FORGOTTEN_AFTER);
                let namer = namers.entry(watched).or_insert_with(|| Namer::new(watched.pid));
                let _ = named.try_send((watched, namer.name(round)));
            }
            // Waking for each round would double the cost of looking.
            Err(TryRecvError::Empty) => std::thread::sleep(PAUSE.mul_f64(0.5 + fastrand::f64())),
            Err(TryRecvError::Disconnected) => return,
        }
    }
}

impl Namer {
    fn new(pid: u32) -> Self {
        Self {
            pid,
            native: Native::new(pid),
            latest: Moment::START,
            major_faults: BTreeMap::new(),
            next_memory_reading: Moment::START,
        }
    }

    fn name(&mut self, Round { at, sightings, counters, hidden }: Round) -> NamedRound {
        self.latest = at;
        let states = sightings.into_iter().map(|it| (it.at, it.covers, self.state(it))).collect();
        let hidden = hidden.into_iter().chain(self.native.hidden().cloned()).collect();
        NamedRound { at, states, memory: self.memory_after(&counters), counters, hidden }
    }

    fn state(
        &mut self,
        Sighting { thread, mut activity, stack, holders_stack, at, .. }: Sighting,
    ) -> State {
        let mut named = |stack| match stack {
            RawStack::Named(stack) => stack,
            RawStack::Native(snapshot) => self.native.stack(&snapshot, at),
        };
        if let Activity::Locked { holder: Some(holder), .. } = &mut activity {
            holder.stack = named(holders_stack);
        }
        State { thread, activity, stack: named(stack) }
    }

    /// Swap and memory pressure say why there were major faults, so they are read only after one.
    fn memory_after(&mut self, counters: &[Counters]) -> Option<MemoryState> {
        let mut faulted = false;
        for now in counters {
            let before = self.major_faults.insert(now.tid, now.major_faults);
            faulted |= before.is_some_and(|before| before < now.major_faults);
        }
        if !faulted || self.latest < self.next_memory_reading {
            return None;
        }
        self.next_memory_reading = self.latest + BETWEEN_MEMORY_READINGS;
        let status = Tree::LIVE.text(&format!("/proc/{}/status", self.pid)).unwrap_or_default();
        let swap = field(&status, "VmSwap:").and_then(|text| text.split_whitespace().next());
        let pressure = Tree::LIVE.text("/proc/pressure/memory").unwrap_or_default();
        let recent = pressure.split_whitespace().find_map(|word| word.strip_prefix("avg10="));
        Some(MemoryState {
            swapped_bytes: swap.and_then(|kib| kib.parse::<u64>().ok()?.checked_mul(1_024)),
            pressure_percent: recent.and_then(|percent| percent.parse().ok()),
        })
    }
}
