//! The threads of a process: takes in their facts, and gives each thread its stages.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::discovery::{self, STEADY_FOR, Unclaimed};
use super::pattern::Pattern;
use super::rhythm::is_near;
use super::stage::{StageId, Stages};
use super::step::Step;
use super::thread::Thread;
use super::turn::Finish;
use super::waits::{self, Launch, Waits};
use crate::model::facts::{Action, DriverCall};
use crate::model::{Moment, Nanos};

/// Calls that no loop has taken are kept this long, which is a dozen turns of the slowest loop.
const MEMORY: Nanos = Nanos::secs(120);
/// A loop without rests may be a long warm-up. So long after it was found, it is taken for real.
const TRIAL: Nanos = Nanos::secs(20);
/// A thread that is inside one call for this long may never come back.
const STUCK_AFTER: Nanos = Nanos::millis(500);
/// A thread may have begun a turn this long ago, and not yet have made the call that shows it.
const SKEW: Nanos = Nanos::millis(1);
/// Of threads without a stage, those that have been silent longest make way beyond this.
const MOST_THREADS: usize = 1_024;

#[derive(Default)]
pub struct Threads {
    all: BTreeMap<u32, Thread>,
    pub waits: Waits,
    /// The launches that the latest call showed to be complete.
    pub finished: Vec<Launch>,
    /// When the latest launch began.
    launched: Moment,
    /// Of the threads that have been forgotten.
    bursts_outside: u64,
    launches_without_a_loop: u64,
}

impl Threads {
    pub fn get(&self, tid: u32) -> Option<&Thread> {
        self.all.get(&tid)
    }

    pub fn thread(&mut self, tid: u32) -> &mut Thread {
        self.all.entry(tid).or_insert_with(|| Thread::new(tid))
    }

    pub fn bursts_outside(&self) -> u64 {
        self.bursts_outside + self.all.values().map(|thread| thread.bursts_outside).sum::<u64>()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Thread> {
        self.all.values()
    }

    pub fn launches_without_a_loop(&self) -> u64 {
        let loopless = self.all.values().filter(|thread| thread.stages.is_empty());
        self.launches_without_a_loop
            + loopless.map(|thread| thread.launches_beside_loops).sum::<u64>()
    }

    pub fn any_works_for(&self, id: StageId) -> bool {
        self.all.values().any(|thread| thread.stages.contains(&id))
    }

    /// How many calls wait for a loop to be found.
    pub fn backlog(&self) -> usize {
        self.all
            .values()
            .map(|thread| thread.steps.len() + thread.on_trial.as_ref().map_or(0, Vec::len))
            .sum()
    }

    pub fn is_any_full(&self) -> bool {
        self.all.values().any(Thread::is_full)
    }

    /// `beside_a_loop` says that the process is past its start-up.
    pub fn add_call(&mut self, call: &DriverCall, beside_a_loop: bool) {
        let stream = waits::stream_of(call);
        self.finished.clear();
        let thread = self.all.entry(call.tid).or_insert_with(|| Thread::new(call.tid));
        let mut step = Step::new(call, stream);
        step.settled = thread.outstanding.is_none();
        // A third thread may learn by chance that the work is done, which then takes more proof.
        let (carried, share) = match thread.outstanding {
            Some((_, stream)) => (Some(stream), 0.5),
            None => (thread.unawaited, 0.8),
        };
        step.helped = carried.is_some_and(|stream| {
            let by_others = self.waits.carried_on_for(stream, call.tid, thread.latest);
            by_others > (call.began - thread.latest).scaled(share)
        });
        self.waits.follow(call, stream, &mut self.finished);
        // Libraries poll their old events all the time, and so learn nothing of when the work ended.
        if call.function.is_poll()
            && call.error == 0
            && (self.finished.is_empty() || thread.first_launched.is_none())
            && step.took < SKEW / 10
        {
            return self.note_finished(None);
        }
        // PyTorch waits after each upload. That is for the copy, and not for earlier results.
        let is_for_a_copy = thread.steps.last().is_some_and(|last| last.action == Action::Upload);
        thread.timeline.push(step, &mut thread.steps);
        (thread.latest, thread.inside) = (call.returned, None);
        if call.action.is_launch() || call.action == Action::BeginRange {
            thread.launched = call.began;
            thread.first_launched.get_or_insert(call.began);
        }
        thread.unawaited.take_if(|_| call.action.is_wait() || call.action == Action::HostFunction);
        if call.action.is_launch() {
            thread.unawaited = Some(stream);
            thread.outstanding = Some((call.began, stream));
            self.launched = call.began;
            thread.launches_beside_loops += u64::from(beside_a_loop);
        }
        self.note_finished(Some(call.returned).filter(|_| !is_for_a_copy));
    }

    /// Tells the threads of their launches that are complete, and when they ended if that is known.
    fn note_finished(&mut self, at: Option<Moment>) {
        for launch in &self.finished {
            let Some(owner) = self.all.get_mut(&launch.tid) else { continue };
            owner.outstanding.take_if(|(began, _)| *began <= launch.began);
            at.inspect(|&at| owner.add_finish(Finish { asked: launch.began, at }));
        }
    }

    pub fn add_host_function(&mut self, tid: u32, finish: Finish) {
        let thread = self.thread(tid);
        thread.outstanding.take_if(|(began, _)| *began <= finish.asked);
        thread.add_finish(finish);
    }

    /// Cuts every thread's calls into turns, and releases those of which all is known.
    pub fn cut(&mut self, stages: &mut Stages, now: Moment, is_last: bool) {
        self.all.values_mut().for_each(|thread| thread.cut(stages, now));
        let undecided = self.admit_to_pools(stages, now, is_last);
        if is_last {
            self.all.values_mut().for_each(|thread| thread.end_loop(stages, true));
        }
        for id in stages.ids() {
            let open = self.all.values().filter_map(Thread::open_turn).chain(undecided.clone());
            let open = open.filter(|&(stage, _)| stage == id).map(|(_, began)| began);
            let until = open.chain([now - SKEW]).min().filter(|_| !is_last);
            let finishes_of = |tid| self.all.get(&tid).map(|thread| &thread.finishes);
            stages[id].settle(until.unwrap_or(Moment(i64::MAX)), until.and(Some(now)), finishes_of);
        }
        for thread in self.all.values_mut() {
            let stages = thread.stages.iter().map(|&id| stages[id].complete_until);
            let kept = thread.on_trial.iter().flatten().chain(&thread.steps).next();
            let needed = stages.chain(kept.map(|step| step.began)).min();
            let stale = thread.finishes.partition_point(|it| it.asked < needed.unwrap_or(now));
            thread.finishes.drain(..stale);
        }
    }

    /// Lets a thread work for a stage when it makes a turn that the stage's own threads left out.
    /// Returns the turns for which that is not known yet.
    fn admit_to_pools(
        &mut self,
        stages: &mut Stages,
        now: Moment,
        is_last: bool,
    ) -> Vec<(StageId, Moment)> {
        let open = self.all.values().filter_map(Thread::open_turn).collect_vec();
        let (ids, mut undecided) = (stages.ids(), Vec::new());
        for thread in self.all.values_mut().filter(|thread| thread.stages.is_empty()) {
            while let Some(step) = thread.steps.get(thread.cursor) {
                let is_its_mark = |id: &&StageId| {
                    step.is(stages[**id].pattern.mark) && !thread.twin_of.contains(id)
                };
                let Some(&id) = ids.iter().find(is_its_mark) else {
                    thread.cursor += 1;
                    continue;
                };
                let (stage, at) = (&stages[id], step.began);
                let reach = stage.pattern.interval.max(SKEW);
                let others = open.iter().filter(|(stage, _)| *stage == id).map(|&(_, began)| began);
                let is_taken = others
                    .chain(stage.recent.iter().map(|turn| turn.first))
                    .any(|it| (it - at).0.abs() * 5 < reach.0 * 3);
                // A thread that only launches the same kernel does not stand in for one that hangs.
                let lacks_the_wait = || {
                    !stage.is_pooled()
                        && stage.pattern.waits()
                        && !thread.steps[thread.cursor..].iter().any(|step| step.action.is_wait())
                };
                if at < stage.found - reach {
                    thread.cursor += 1;
                } else if !is_last && now - at < reach * 2 {
                    undecided.push((id, at - reach / 2));
                    break;
                } else if is_taken || !stage.pattern.is_found_in(&thread.steps) {
                    thread.twin_of.push(id);
                } else if lacks_the_wait() {
                    thread.cursor += 1;
                } else {
                    thread.discard(thread.cursor.saturating_sub(stage.pattern.calls));
                    (thread.stages, thread.cursor) = (siblings(id, &ids, stages), 0);
                    thread.cut(stages, now);
                    break;
                }
            }
        }
        undecided
    }

    /// Each thread that makes the user's ranges has a stage. One that takes turns shares it.
    pub fn follow_range(&mut self, tid: u32, at: Moment, stages: &mut Stages) {
        if !self.thread(tid).stages.is_empty() {
            return;
        }
        let is_idle = |id: &StageId| {
            let mut members = self.all.values().filter(|thread| thread.stages.contains(id));
            members.all(|thread| !thread.is_in_a_range())
        };
        let id = stages.ids().into_iter().find(is_idle);
        let id = id.unwrap_or_else(|| stages.add(Pattern::of_ranges(), at));
        self.thread(tid).stages = vec![id];
    }

    /// Looks again at the loops on trial. Returns the stages that have proved to be a warm-up, and
    /// gives their threads the loop that followed.
    pub fn retry(
        &mut self,
        stages: &mut Stages,
        now: Moment,
        is_last: bool,
        period: Option<Nanos>,
    ) -> Vec<StageId> {
        let mut mistaken = Vec::new();
        for tid in self.all.keys().copied().collect_vec() {
            let process_launched = self.launched;
            let thread = self.thread(tid);
            let (Some(kept), &[id]) = (&thread.on_trial, &thread.stages[..]) else {
                thread.on_trial = None;
                continue;
            };
            let steps = &[&kept[..], &thread.steps].concat();
            let all = Unclaimed { tid, steps, is_all: is_last, process_launched };
            let found = discovery::discover(&[all], now, period);
            if found.first().is_some_and(|later| stages[id].pattern.gives_way_to(&later.pattern)) {
                thread.begin_again();
                thread.stages.clear();
                found.into_iter().for_each(|found| self.assign(&[tid], found.pattern, stages, now));
                mistaken.push(id);
            } else if now - stages[id].found > TRIAL {
                thread.on_trial = None;
            }
        }
        mistaken
    }

    /// Looks for loops where there are none, and where one has given way to other calls.
    pub fn search(
        &mut self,
        stages: &mut Stages,
        now: Moment,
        is_last: bool,
        period: Option<Nanos>,
    ) {
        let is_cut =
            |thread: &&Thread| thread.stages.is_empty() || thread.cursor == thread.steps.len();
        let unclaimed = self.all.values().filter(is_cut).filter_map(|thread| {
            let steps = thread.unclaimed(stages);
            let slowest = thread.stages.iter().map(|&id| stages[id].pattern.interval).max();
            let lasted = steps.last()?.began - steps.first()?.began;
            let is_stuck = thread.inside.is_some_and(|(_, since)| now - since > STUCK_AFTER);
            // Whatever is brief after a loop is its shut-down.
            let is_all = thread.is_full() || (is_last || is_stuck) && slowest.is_none();
            let is_open = slowest.is_none_or(|slowest| is_all || lasted > STEADY_FOR + slowest * 4);
            is_open.then_some(Unclaimed {
                tid: thread.tid,
                steps,
                is_all,
                process_launched: self.launched,
            })
        });
        for found in discovery::discover(&unclaimed.collect_vec(), now, period) {
            self.assign(&found.threads, found.pattern, stages, now);
        }
    }

    fn assign(&mut self, tids: &[u32], pattern: Pattern, stages: &mut Stages, now: Moment) {
        let earlier =
            tids.iter().filter_map(|tid| self.all.get(tid)).flat_map(|it| it.stages.clone());
        let earlier = earlier.filter(|&id| stages[id].found < now).collect_vec();
        // A very long turn repeats the loop's own calls. That is a stall, and no new loop.
        if earlier
            .iter()
            .any(|&id| stages[id].pattern.is_usual(pattern.mark) && !pattern.mark.is_one_graph())
        {
            return;
        }
        for tid in tids {
            self.thread(*tid).end_loop(stages, false);
        }
        // The same thread at the same rate is the same loop, with other kernels.
        let same =
            earlier.iter().find(|&&id| is_near(pattern.interval, stages[id].pattern.interval));
        let is_on_trial = pattern.rest == Nanos::ZERO && earlier.is_empty() && tids.len() == 1;
        let id = match same.filter(|_| pattern.rest > Nanos::ZERO) {
            Some(&id) => (stages[id].pattern = pattern, id).1,
            None => stages.add(pattern, now),
        };
        for &tid in tids {
            let thread = self.thread(tid);
            thread.stages.retain(|&other| other != id);
            thread.stages.push(id);
            (thread.cursor, thread.on_trial) = (0, is_on_trial.then(Vec::new));
        }
    }

    pub fn remove_stage(&mut self, id: StageId, stages: &mut Stages) {
        for thread in self.all.values_mut().filter(|thread| thread.stages.contains(&id)) {
            if thread.open_turn().is_some_and(|(stage, _)| stage == id) {
                thread.end_loop(stages, false);
            }
            thread.stages.retain(|&other| other != id);
        }
        stages.remove(id);
    }

    /// Makes room. A thread that fills up without a loop keeps its latest calls.
    pub fn forget_the_old(&mut self, now: Moment, is_last: bool) {
        for thread in self.all.values_mut() {
            let old = thread.steps.partition_point(|step| is_last || now - step.began > MEMORY);
            thread.discard(if thread.is_full() { old.max(thread.steps.len() / 2) } else { old });
        }
        let silent =
            self.all.values().map(|thread| thread.latest).sorted().rev().nth(MOST_THREADS / 2);
        let crowded = silent.filter(|_| self.all.len() > MOST_THREADS);
        self.all.retain(|_, thread| {
            let is_gone = now - thread.latest > MEMORY || Some(thread.latest) < crowded;
            let stays = !is_gone || thread.open_turn().is_some() || thread.inside.is_some();
            if !stays {
                thread.discard(thread.steps.len());
                self.bursts_outside += thread.bursts_outside;
                self.launches_without_a_loop +=
                    thread.launches_beside_loops * u64::from(thread.stages.is_empty());
            }
            stays
        });
    }
}

/// A pool's thread may take any of the jobs that were found together with this one.
fn siblings(id: StageId, ids: &[StageId], stages: &Stages) -> Vec<StageId> {
    let is_pooled = |id: StageId| stages[id].is_pooled();
    let is_sibling = |&other: &StageId| {
        other == id || is_pooled(id) && is_pooled(other) && stages[other].found == stages[id].found
    };
    ids.iter().copied().filter(is_sibling).collect()
}
