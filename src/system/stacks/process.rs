//! One round of looks at a process's threads.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::Arc;

use super::python::Python;
use super::rivals::Rivals;
use super::syscall::{Blocked, Line, Timeout};
use super::task::line_of;
use super::thread::{Followed, PROFILE_PERIOD, RawStack};
use crate::model::stacks::{Activity, Awaited, Counters, Hidden, Holder, Lock, Stack, Thread};
use crate::model::{Moment, Nanos};
use crate::os::Clock;
use crate::os::memory::Memory;
use crate::os::perf::{Profile, STACK_BYTES, Snapshot};
use crate::system::tree::Tree;

/// Threads that are followed only because they held a lock.
const MOST_HOLDERS: usize = 8;
const HOLDERS_KEPT_FOR: Nanos = Nanos::secs(60);
/// So many threads are asked whether they wait for the GIL.
const MOST_ASKED: usize = 16;

pub struct Round {
    pub at: Moment,
    pub sightings: Vec<Sighting>,
    pub counters: Vec<Counters>,
    pub hidden: BTreeSet<Hidden>,
}

/// A look whose stacks may still lack names.
pub struct Sighting {
    pub at: Moment,
    pub covers: Nanos,
    pub thread: Thread,
    pub activity: Activity,
    pub stack: RawStack,
    pub holders_stack: RawStack,
}

pub struct Process {
    pid: u32,
    clock: Clock,
    /// Absent when it may not be read.
    memory: Option<Memory>,
    python: Option<Python>,
    /// The program is Python itself, so its native stacks would show only the interpreter.
    is_an_interpreter: bool,
    /// The threads to look at in each round.
    pub wanted: Vec<u32>,
    threads: BTreeMap<u32, Followed>,
    hidden: BTreeSet<Hidden>,
    may_profile: bool,
}

impl Process {
    pub fn new(pid: u32, clock: Clock, stacks: bool) -> Self {
        let memory = Some(Memory::of(pid)).filter(|memory| stacks && !memory.is_refused());
        let why_not = if stacks { Hidden::Memory } else { Hidden::ByChoice };
        let program = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
        let is_an_interpreter =
            program.file_name().is_some_and(|name| name.to_string_lossy().starts_with("python"));
        let maps = || Tree::LIVE.text(&format!("/proc/{pid}/maps")).unwrap_or_default();
        let has_python = memory.is_some() && (is_an_interpreter || maps().contains("/libpython3"));
        Self {
            pid,
            clock,
            memory,
            python: has_python.then(|| Python::attach(pid)),
            is_an_interpreter,
            wanted: Vec::new(),
            threads: BTreeMap::new(),
            hidden: memory.is_none().then_some(why_not).into_iter().collect(),
            may_profile: memory.is_some(),
        }
    }

    /// The wanted threads, each with the core on which it last ran.
    pub fn cores(&self) -> impl Iterator<Item = (u32, usize)> {
        self.wanted.iter().filter_map(|&tid| Some((tid, self.threads.get(&tid)?.stat.core?)))
    }

    /// Each look stands for the time `covers`.
    pub fn look(&mut self, covers: Nanos, rivals: &mut Rivals) -> Round {
        let at = self.clock.now();
        if let Some(python) = &mut self.python {
            python.refresh();
            self.hidden.extend(python.hidden.clone().filter(|_| self.is_an_interpreter));
        }
        self.threads.retain(|_, thread| at - thread.last_needed < HOLDERS_KEPT_FOR);
        for holder in self.threads.values_mut().filter(|it| !self.wanted.contains(&it.tid)) {
            holder.snapshots(self.clock);
        }
        let mut round =
            Round { at, sightings: Vec::new(), counters: Vec::new(), hidden: BTreeSet::new() };
        for tid in self.wanted.clone() {
            let Some((mut thread, changed)) = self.take(tid, at) else {
                self.wanted.retain(|&other| other != tid);
                continue;
            };
            round.counters.extend(changed.then(|| thread.counters(at)));
            self.look_at(&mut thread, covers, rivals, &mut round);
            self.threads.insert(tid, thread);
        }
        round.hidden.clone_from(&self.hidden);
        round
    }

    /// Takes a thread out of `threads`, with its state read anew, and says whether that changed.
    fn take(&mut self, tid: u32, now: Moment) -> Option<(Followed, bool)> {
        let open = || Followed::open(self.pid, tid, self.memory.is_some(), now);
        let mut thread = self.threads.remove(&tid).or_else(open)?;
        let changed = thread.update(now)?;
        thread.last_needed = now;
        // A thread that is ending has no line either, but then its other files are gone too.
        if self.memory.is_some() && thread.line.is_none() && thread.task.stat().is_some() {
            let refused = self.memory.is_some_and(Memory::is_refused);
            self.hidden.insert(if refused { Hidden::Memory } else { Hidden::SystemCalls });
        }
        Some((thread, changed))
    }

    fn look_at(
        &mut self,
        thread: &mut Followed,
        covers: Nanos,
        rivals: &mut Rivals,
        round: &mut Round,
    ) {
        let (at, who) = (self.clock.now(), self.identify(thread));
        let sighting = |at, covers, activity, stack| {
            let (thread, holders_stack) = (who.clone(), RawStack::default());
            Sighting { at, covers, thread, activity, stack, holders_stack }
        };
        let (mut activity, stack) = self.doing(thread);
        if let Activity::Blocked { timed_out, .. } = &mut activity {
            *timed_out = thread.times_out.is_some_and(|timeout| timeout <= at);
        }
        let is_native = !matches!(stack, Some(RawStack::Named(_)));
        let stayed_native = std::mem::replace(&mut thread.was_native, is_native) && is_native;
        // Native code is seen running by the profile, which picks its own instants.
        let profiled = thread.profile.is_some() && is_native;
        for (at, snapshot) in thread.snapshots(self.clock).into_iter().filter(|_| stayed_native) {
            let stack = RawStack::Native(snapshot);
            round.sightings.push(sighting(at, PROFILE_PERIOD, Activity::Running, stack));
        }
        if stayed_native {
            self.profile(thread);
        }
        let rival =
            thread.awaited_core(at).and_then(|core| rivals.on(core, thread.tid, self.clock));
        let mut look = sighting(at, covers, activity, stack.unwrap_or_default());
        match (&look.activity, rival) {
            (Activity::Running, Some(rival)) => look.activity = Activity::Behind(rival),
            (Activity::Running, None) if profiled => return,
            _ => self.find_lock(thread, &mut look),
        }
        round.sightings.push(look);
    }

    fn identify(&self, thread: &Followed) -> Thread {
        let name = self.python.as_ref().and_then(|python| python.name(thread.tid));
        Thread { tid: thread.tid, name: name.unwrap_or_else(|| thread.stat.name.as_str().into()) }
    }

    /// The stack is absent for native code that is running.
    fn doing(&mut self, thread: &mut Followed) -> (Activity, Option<RawStack>) {
        if let Some((activity, stack)) = thread.asleep.clone() {
            return (activity, Some(stack));
        }
        let collecting = self.python.as_ref().is_some_and(|it| it.is_collecting(thread.tid));
        let stack = self.python_stack(thread.tid).map(RawStack::Named);
        let (Some(blocked), Some(memory)) = (thread.blocked(), self.memory) else {
            return match (thread.is_runnable(), collecting) {
                (true, true) => (Activity::Collecting, stack),
                (true, false) => (Activity::Running, stack),
                (false, _) => (Activity::Unknown, stack),
            };
        };
        let stack = stack.unwrap_or_else(|| {
            let Blocked { sp, pc, .. } = blocked;
            let stack = memory.up_to(sp, STACK_BYTES);
            RawStack::Native(Arc::new(Snapshot { pc, sp, stack, ..Snapshot::default() }))
        });
        let activity = blocked.activity(self.pid, memory);
        // If it woke meanwhile, the stack may belong to what it did next.
        if thread.stat.stopped || thread.task.line() != thread.line {
            return (Activity::Unknown, Some(RawStack::default()));
        }
        thread.times_out = blocked.timeout(memory).map(|timeout| match timeout {
            Timeout::After(time) => thread.awake_until + time,
            Timeout::In(time) => self.clock.now() + time,
        });
        if self.python.as_ref().is_none_or(Python::is_attached) {
            thread.asleep = Some((activity.clone(), stack.clone()));
        }
        (activity, Some(stack))
    }

    fn python_stack(&mut self, tid: u32) -> Option<Stack> {
        match &mut self.python {
            Some(python) if python.is_attached() => python.stack(tid),
            _ => self.is_an_interpreter.then(Stack::default),
        }
    }

    fn profile(&mut self, thread: &mut Followed) {
        if thread.profile.is_some() || !self.may_profile {
            return;
        }
        match Profile::open(thread.tid, PROFILE_PERIOD) {
            Ok(profile) => thread.profile = Some(profile),
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
            Err(_) => {
                self.may_profile = false;
                let paranoid = Tree::LIVE.number("/proc/sys/kernel/perf_event_paranoid");
                self.hidden.insert(Hidden::Perf { paranoid });
            }
        }
    }

    /// Turns a wait into one for a lock, if it is one.
    fn find_lock(&mut self, thread: &Followed, look: &mut Sighting) {
        let (Activity::Blocked { on, .. }, Some(blocked)) = (&look.activity, thread.blocked())
        else {
            return;
        };
        let python = self.python.as_ref();
        let gil_holder = python.and_then(Python::gil_holder).filter(|&tid| tid != thread.tid);
        let owner = self.memory.and_then(|memory| blocked.mutex_owner(memory));
        let is_ours = |tid: &u32| {
            *tid != thread.tid && Tree::LIVE.exists(&format!("/proc/{}/task/{tid}", self.pid))
        };
        let awaits_a_thread = *on == Awaited::Thread;
        let (lock, holder) = match owner.filter(is_ours) {
            _ if self.waits_for_gil(blocked) => (Lock::Gil, gil_holder),
            Some(owner) => (Lock::Mutex, Some(owner)),
            None if awaits_a_thread && gil_holder.is_some() && self.gil_starves_a_thread() => {
                (Lock::Gil, gil_holder)
            }
            None => return,
        };
        let holder = holder.and_then(|tid| self.holder(tid, look.at));
        let (holder, stack) = holder.unzip();
        (look.activity, look.holders_stack) =
            (Activity::Locked { lock, holder }, stack.unwrap_or_default());
    }

    fn waits_for_gil(&self, blocked: Blocked) -> bool {
        self.python.as_ref().zip(blocked.futex()).is_some_and(|(python, at)| python.is_gil(at))
    }

    /// A loop that waits for its input never asks for the GIL. The thread that should bring the
    /// input does, and a holder that keeps the GIL from it holds up the loop just the same.
    fn gil_starves_a_thread(&self) -> bool {
        let Some(python) = self.python.as_ref().filter(|it| it.gil_is_kept()) else { return false };
        let mut lines = python.tids().take(MOST_ASKED).filter_map(|tid| line_of(self.pid, tid));
        lines.any(|line| matches!(line, Line::Blocked(blocked) if self.waits_for_gil(blocked)))
    }

    fn holder(&mut self, tid: u32, now: Moment) -> Option<(Holder, RawStack)> {
        if self.threads.len() >= self.wanted.len() + MOST_HOLDERS
            && !self.threads.contains_key(&tid)
        {
            let oldest = self.threads.values().min_by_key(|thread| thread.last_needed)?.tid;
            self.threads.remove(&oldest);
        }
        let (mut thread, _) = self.take(tid, now)?;
        let (activity, stack) = self.doing(&mut thread);
        let stack = stack.unwrap_or_else(|| {
            self.profile(&mut thread);
            thread.running_in(now)
        });
        let collecting = activity == Activity::Collecting;
        let holder = Holder { thread: self.identify(&thread), collecting, stack: Stack::default() };
        self.threads.insert(tid, thread);
        Some((holder, stack))
    }
}
