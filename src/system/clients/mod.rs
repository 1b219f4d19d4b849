//! Keeps track of who has the GPU open, without reading every process's files every second.

mod inspect;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use self::inspect::{Inspected, inspect, is_our_probe};
use super::tree::Tree;
use crate::model::system::{Client, FoundBy, Machine, Mps, Role};

/// The longest interval between inspections of a process, in updates. Programs open the GPU soon
/// after they start, so the interval grows with a process's age.
const LONGEST_PAUSE_TICKS: u64 = 32;

#[derive(Default)]
pub struct ProcessTable {
    processes: BTreeMap<u32, Entry>,
    tick: u64,
    /// Clients keep the kernel's names.
    pub anonymous: bool,
    /// What descends from us is a watched program and no probe: one part can hold up another.
    pub family_counts: bool,
}

struct Entry {
    found: Option<Inspected>,
    due: u64,
    pause: u64,
}

impl ProcessTable {
    /// Notes which processes came and went, and inspects those that are due until `budget` is spent.
    pub fn update(&mut self, tree: &Tree, machine: &Machine, budget: Duration) {
        self.tick += 1;
        let pids = tree.ids("/proc");
        self.processes.retain(|pid, _| pids.binary_search(pid).is_ok());
        for pid in pids {
            self.processes.entry(pid).or_insert(Entry { found: None, due: 0, pause: 0 });
        }
        let mut due: Vec<_> =
            self.processes.iter_mut().filter(|(_, entry)| entry.due <= self.tick).collect();
        // New processes come first: they are the likeliest to have opened the GPU.
        due.sort_by_key(|(pid, entry)| (entry.pause, entry.due, std::cmp::Reverse(**pid)));
        let began = Instant::now();
        for (&pid, entry) in due.into_iter().take_while(|_| began.elapsed() < budget) {
            let ours =
                (!self.family_counts || pid == std::process::id()) && is_our_probe(tree, pid);
            entry.found = Some(if ours {
                Inspected::default()
            } else {
                inspect(tree, machine.gpu_stack, pid, entry.found.as_ref())
            });
            entry.pause = (entry.pause + 1 + entry.pause / 2).min(LONGEST_PAUSE_TICKS);
            entry.due = self.tick + entry.pause.div_ceil(2);
        }
    }

    /// Makes every process due. When stalls begin, any of them may have opened the GPU.
    pub fn rescan_all(&mut self) {
        self.processes.values_mut().for_each(|entry| entry.due = entry.due.min(self.tick));
    }

    /// `listed` are the processes that the driver names, and whether each computes.
    pub fn describe(&self, listed: &BTreeMap<u32, bool>, machine: &mut Machine) {
        let app = machine.app.as_ref().and_then(|app| app.pid);
        let found =
            || self.processes.iter().filter_map(|(&pid, entry)| Some((pid, entry.found.as_ref()?)));
        let client = |(pid, found): (u32, &Inspected)| {
            // A visible process without a device file is no client, whatever the driver says.
            let compute = listed.get(&pid).copied().filter(|_| found.hidden);
            let named = || Client { pid, name: found.name.clone(), ..Client::default() };
            let mut client = match (found.client.clone(), compute) {
                (known, Some(compute)) => {
                    Client { compute, seen_by: FoundBy::Driver, ..known.unwrap_or_else(named) }
                }
                (Some(client), None) => client,
                (None, None) if app == Some(pid) && found.hidden => {
                    Client { seen_by: FoundBy::Name, ..named() }
                }
                (None, None) => return None,
            };
            if client.role == Role::Other && !self.anonymous {
                client.name.clone_from(&found.familiar_name);
            }
            client.owner.clone_from(&found.owner);
            if app == Some(pid) {
                client.role = Role::App;
            }
            Some(client)
        };
        machine.clients = found().filter_map(client).collect();

        let any = !self.processes.is_empty();
        machine.hidden_processes =
            any.then(|| found().filter(|(_, found)| found.hidden).count() as u32);
        let is_mps = |found: &Inspected| found.client.as_ref().is_some_and(|c| c.role == Role::Mps);
        machine.mps = any.then(|| Mps {
            daemon: found().any(|(_, found)| is_mps(found) && !found.mps_server),
            server: found().any(|(_, found)| found.mps_server),
            client: None,
        });
    }
}
