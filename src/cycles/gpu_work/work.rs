//! Gives each cycle its evidence about the GPU, from what its process and its loop have learnt.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::kernels::FirstOf;
use super::suspects::Suspects;
use super::users::{Burst, UserId};
use super::{Bursts, CycleWork, GpuUsers, Graphs, KernelId, Kernels, Preparations, Profile, Run};
use crate::cycles::frame::Frame;
use crate::cycles::locking_calls::LockingCalls;
use crate::cycles::stamps::Marked;
use crate::cycles::turn::Launched;
use crate::cycles::waits::{Launch, Waits};
use crate::model::facts::{Action, DriverCall, Function};
use crate::model::gpu_work::{KernelCost, Neighbour, UnusualWork};
use crate::model::{Moment, Nanos, push_bounded};

const MOST_FIRST_LAUNCHES: usize = 4_096;
/// A cycle is compared with the usual one if it is longer by this share.
const LONGER_BY: f64 = 0.05;
/// A stretch of kernels must grow by this much to start a search for the one that did.
const LEAST_GROWTH: Nanos = Nanos::micros(300);
/// gpulat asks the shim to time one launch for each millisecond of a cycle, which costs about 1%.
/// The shim allows twice that at most.
const ONE_TIMED_IN: Nanos = Nanos::millis(1);
const FEWEST_TIMED: usize = 3;
/// During this first part of a loop, gpulat asks for the kernels that the shim's random picks have
/// not timed yet.
const FIRST_SURVEY: Nanos = Nanos::secs(20);
const COSTS_EVERY: Nanos = Nanos::secs(1);
/// A stream belongs to the loop if at least one cycle in this many uses it.
const OWN_IF_ONE_IN: u64 = 8;
const MOST_OWN_STREAMS: usize = 256;
const MOST_NEIGHBOURS: usize = 3;

/// What is known of the GPU work of one process.
#[derive(Default)]
pub struct ProcessWork {
    pub kernels: Kernels,
    pub bursts: Bursts,
    first_launches: VecDeque<FirstLaunch>,
}

struct FirstLaunch {
    returned: Moment,
    took: Nanos,
    kernel: KernelId,
    of: FirstOf,
}

impl ProcessWork {
    /// `finished` are the launches that this call shows to be complete.
    pub fn add_call(&mut self, call: &DriverCall, stream: u32, finished: &[Launch]) {
        self.bursts.follow(call, stream, finished);
        let (kernel, first_of) = match call.action {
            _ if call.error != 0 => return,
            Action::Launch => self.kernels.launch(call.object),
            Action::GraphLaunch => (KernelId::GRAPH, None),
            _ => return,
        };
        if let Some(of) = first_of {
            let first = FirstLaunch {
                returned: call.returned,
                took: call.returned - call.began,
                kernel,
                of,
            };
            push_bounded(&mut self.first_launches, first, MOST_FIRST_LAUNCHES);
        }
        let launch = Launch { tid: call.tid, stream, began: call.began };
        self.bursts.launch(launch, call.device, kernel, &self.kernels);
    }

    fn first_launches(&self, from: Moment, to: Moment) -> impl Iterator<Item = &FirstLaunch> {
        let later = self.first_launches.partition_point(|first| first.returned < from);
        self.first_launches.range(later..).take_while(move |first| first.returned <= to)
    }

    /// With `reloads`, every cycle loads its kernels again, so only a new name is news.
    fn preparations(
        &self,
        locking: &LockingCalls,
        (from, to): (Moment, Moment),
        reloads: bool,
    ) -> Preparations {
        let mut found = Preparations::default();
        for first in self.first_launches(from, to).filter(|it| !reloads || it.of == FirstOf::Kernel)
        {
            found.new_kernels.push(first.kernel);
            found.loading += first.took;
        }
        for call in locking.within(from, to) {
            let is_a_module = matches!(
                call.function,
                Function::ModuleLoad
                    | Function::ModuleLoadData
                    | Function::ModuleLoadDataEx
                    | Function::ModuleLoadFatBinary
            );
            found.compiled_modules += u32::from(is_a_module);
            if call.action == Action::Load {
                found.loads += 1;
                found.loading += call.returned - call.began;
            } else {
                found.allocations += 1;
            }
        }
        found
    }
}

/// What is known of the GPU work of one loop.
#[derive(Default)]
pub struct LoopWork {
    profile: Profile,
    suspects: Suspects,
    graphs: Graphs,
    /// The handle with which each kernel was last launched.
    handles: FxHashMap<KernelId, u64>,
    /// How many cycles have used each stream, out of `cycles`.
    streams: BTreeMap<u32, u64>,
    cycles: u64,
    threads: BTreeSet<u32>,
    began: Option<Moment>,
    latest: Moment,
    next_costs: Option<Moment>,
}

impl LoopWork {
    /// Learns from a cycle of this `length`, and says how its work differed if it was long.
    /// `is_routine` means that the cycle is an ordinary sample, and was not picked for its length.
    pub fn examine(
        &mut self,
        (frame, marked): (&Frame, &[Marked]),
        length: Nanos,
        is_routine: bool,
        process: &ProcessWork,
        locking: &LockingCalls,
    ) -> Option<Arc<UnusualWork>> {
        self.graphs.learn(frame.launched.iter().filter(|it| it.is_graph).map(|it| it.handle));
        let work = CycleWork {
            runs: runs(frame, marked, &process.kernels, &self.graphs),
            length,
            event_waits: frame.event_waits,
            has_a_first_launch: process.first_launches(frame.first, frame.done).next().is_some(),
        };
        self.latest = frame.done;
        self.began.get_or_insert(frame.first);
        self.suspects.expire(frame.done);
        let excess = self.profile.length().map(|usual| (length - usual, usual.scaled(LONGER_BY)));
        let unusual = excess.filter(|(excess, least)| excess > least).map(|(excess, _)| {
            self.suspect(frame, marked, &work, excess);
            let (profile, kernels) = (&self.profile, &process.kernels);
            // Code that is compiled after a cycle's last call is first launched in the next cycle.
            let next = if frame.tail * 2 > excess { (length - excess) * 2 } else { Nanos::ZERO };
            let from = frame.first - frame.gap.length;
            let preparations =
                process.preparations(locking, (from, frame.done + next), profile.reloads());
            let matters = |time: Nanos| time * 4 >= excess;
            UnusualWork {
                compiled: preparations
                    .compilation(&work, frame.done - from, profile, kernels)
                    .filter(|it| matters(it.worth)),
                more: profile.more_in(&work, kernels).filter(|it| matters(it.worth)),
                grown: profile.grown_in(&work, kernels).filter(|it| matters(it.took - it.usual)),
            }
        });
        self.profile.learn_times(&work);
        if is_routine {
            self.profile.learn_counts(&work);
            self.learn_handles(frame, &work);
            self.learn_streams(frame);
        }
        unusual.filter(|it| *it != UnusualWork::default()).map(Arc::new)
    }

    fn learn_handles(&mut self, frame: &Frame, work: &CycleWork) {
        let kernels = work.runs.iter().map(|run| run.kernel);
        self.handles.extend(kernels.zip(frame.launched.iter().map(|launched| launched.handle)));
    }

    fn learn_streams(&mut self, frame: &Frame) {
        if self.streams.len().max(self.threads.len()) > MOST_OWN_STREAMS {
            (self.streams, self.cycles, self.threads) = Default::default();
        }
        self.threads.extend(frame.launched.iter().map(|launched| launched.tid).dedup());
        self.cycles += 1;
        for stream in frame.launched.iter().map(|launched| launched.stream).dedup().unique() {
            *self.streams.entry(stream).or_default() += 1;
        }
    }

    /// Finds the stretch between two marks in which the GPU lost most of the cycle's `excess`.
    fn suspect(&mut self, frame: &Frame, marked: &[Marked], work: &CycleWork, excess: Nanos) {
        // For each stream: when the GPU can have begun its stretch, and the kernels of that.
        let mut open = BTreeMap::<u32, (Moment, Vec<KernelId>)>::new();
        let mut stretches = Vec::new();
        for ((launched, marks), run) in frame.launched.iter().zip(marked).zip(&work.runs) {
            let (began, kernels) = open.entry(launched.stream).or_default();
            if let Some(start) = marks.start.filter(|_| !kernels.is_empty()) {
                stretches.push((start.at - *began, std::mem::take(kernels)));
            }
            // The GPU may have been idle until a launch, unless the thread has waited for it since.
            if kernels.is_empty() || !launched.follows_a_wait {
                *began = marks.start.map_or(*began, |start| start.at).max(launched.returned);
            }
            kernels.push(run.kernel);
            if let Some(end) = marks.end {
                stretches
                    .push((end.at - std::mem::replace(began, end.at), std::mem::take(kernels)));
            }
        }
        let growth = |(took, kernels): &(Nanos, Vec<KernelId>)| {
            let counts = kernels.iter().counts().into_iter();
            let usual =
                counts.filter_map(|(&id, count)| Some(self.profile.time_of(id)? * count as i64));
            *took - usual.sum::<Nanos>()
        };
        let least = (excess / 2).max(LEAST_GROWTH);
        let is_long = |(took, _): &&(Nanos, _)| *took >= least;
        let worst = stretches.iter().filter(is_long).max_by_key(|stretch| growth(stretch));
        if let Some((_, kernels)) = worst.filter(|it| growth(it) >= least) {
            self.learn_handles(frame, work);
            self.suspects.add(kernels, frame.done);
        }
    }

    /// The handles of the kernels that the shim should time in every cycle.
    pub fn to_time(&self) -> Vec<u64> {
        let Some(length) = self.profile.length() else { return Vec::new() };
        let affordable = ((length.0 / ONE_TIMED_IN.0) as usize).max(FEWEST_TIMED);
        let is_new = self.began.is_some_and(|began| self.latest - began < FIRST_SURVEY);
        let untimed = self.profile.untimed().filter(|_| is_new);
        let mut launches = 0;
        let profile = &self.profile;
        let suspects = self.suspects.to_time(
            affordable - 1,
            |it| profile.launches(it),
            |it| profile.time_of(it),
        );
        let wanted = suspects.into_iter().chain(untimed).take_while(|&kernel| {
            let has_room = launches < affordable;
            launches += self.profile.launches(kernel) as usize;
            has_room
        });
        wanted.filter_map(|kernel| self.handles.get(&kernel).copied()).collect()
    }

    /// The kernels that take a usual cycle's GPU time. It returns them once in `COSTS_EVERY`, and
    /// at the end.
    pub fn costs(&mut self, is_last: bool, kernels: &mut Kernels) -> Option<Vec<KernelCost>> {
        if !is_last && self.next_costs.is_some_and(|next| self.latest < next) {
            return None;
        }
        self.next_costs = Some(self.latest + COSTS_EVERY);
        // Two loops give the same ids to different graphs.
        let times = self.profile.times().filter(|(kernel, _)| !kernel.is_a_graph());
        times.for_each(|(kernel, takes)| kernels.set_time(kernel, takes));
        Some(self.profile.costs(kernels)).filter(|costs| !costs.is_empty())
    }

    /// The other threads and streams that had unfinished work when this cycle needed the GPU. Only
    /// those that were active within the cycle's usual length count, since a late cycle would
    /// otherwise meet more of them just for being long.
    pub fn neighbours(
        &self,
        frame: &Frame,
        pid: u32,
        users: &GpuUsers,
        waits: &Waits,
    ) -> Vec<Neighbour> {
        let Some((own, usual)) = frame.launched.first().zip(self.profile.length()) else {
            return Vec::new();
        };
        let gpu = users.get(UserId { pid, tid: own.tid, stream: own.stream }).map(|it| &it.gpu);
        let is_own = |id: UserId| {
            let uses = self.streams.get(&id.stream).copied().unwrap_or(0);
            let is_in_this_cycle = |it: &Launched| (it.tid, it.stream) == (id.tid, id.stream);
            id.pid == pid
                && (uses * OWN_IF_ONE_IN >= self.cycles && self.threads.contains(&id.tid)
                    || frame.launched.iter().any(is_in_this_cycle))
        };
        // Work that came after this cycle's and took far longer than usual was waiting for it.
        let launched = frame.last_launch().map_or(frame.done, |launch| launch.began);
        let is_no_victim = |burst: &&Burst| !burst.is_stretched || burst.from < launched;
        let neighbours = users.iter().filter_map(|(id, user)| {
            let bursts = || user.between(frame.first, frame.done).filter(is_no_victim);
            let first = bursts().next().filter(|burst| burst.from < frame.first + usual)?;
            if Some(&user.gpu) != gpu || is_own(id) {
                return None;
            }
            let own_streams = frame.launched.iter().map(|launched| launched.stream).dedup();
            let streams = own_streams.map(|own| waits.relation(own, id.stream)).min();
            Some(Neighbour {
                user: user.about.clone(),
                overlap: bursts().map(|burst| burst.overlap(frame.first, frame.done)).sum(),
                kernel: first.kernel.clone(),
                is_timed: first.is_timed,
                is_stretched: first.is_stretched,
                streams: streams.filter(|_| id.pid == pid).unwrap_or_default(),
            })
        });
        neighbours.sorted_by_key(|it| Reverse(it.overlap)).take(MOST_NEIGHBOURS).collect()
    }
}

fn runs(frame: &Frame, marked: &[Marked], kernels: &Kernels, graphs: &Graphs) -> Vec<Run> {
    let run = |(index, launched): (usize, &Launched)| {
        let next = frame.launched.get(index + 1).filter(|next| next.tid == launched.tid);
        Run {
            kernel: match launched.is_graph {
                true => graphs.with_handle(launched.handle),
                false => kernels.with_handle(launched.handle),
            },
            tid: launched.tid,
            on_host: next.map_or(launched.returned, |next| next.began) - launched.began,
            on_gpu: marked.get(index).and_then(|marks| marks.kernel_time(launched.returned)),
        }
    };
    frame.launched.iter().enumerate().map(run).collect()
}
