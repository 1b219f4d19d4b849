//! One thread that is looked at, and what it was doing at the look before.

use std::sync::Arc;

use super::syscall::{Blocked, Line};
use super::task::{Stat, Task};
use crate::model::stacks::{Activity, Counters, Stack};
use crate::model::{Moment, Nanos};
use crate::os::Clock;
use crate::os::perf::{Profile, Snapshot};
use crate::system::activity::thread_files::Schedstat;

/// A snapshot costs the thread about 25 µs, so this period takes a third of a percent of its time.
/// It is no round number, so that it keeps step with no loop.
pub const PROFILE_PERIOD: Nanos = Nanos::micros(7_300);
/// The kernel adds to a running thread's CPU time at each tick, which is usually 4 ms at most.
const TICK: Nanos = Nanos::micros(4_500);
/// A thread that has slept this long, as the main one beside a pool does, is no part of a cycle.
const DORMANT_AFTER: Nanos = Nanos::secs(3);

/// A native stack is unwound and named on another thread.
#[derive(Clone)]
pub enum RawStack {
    Named(Stack),
    Native(Arc<Snapshot>),
}

impl Default for RawStack {
    fn default() -> Self {
        Self::Named(Stack::default())
    }
}

pub struct Followed {
    pub tid: u32,
    pub task: Task,
    pub stat: Stat,
    pub line: Option<Line>,
    schedstat: Option<Schedstat>,
    /// When it was last seen to have run.
    progressed: Moment,
    /// It has been woken, and has not had a core since.
    woken: bool,
    /// What was read while it slept. That holds until it runs again.
    pub asleep: Option<(Activity, RawStack)>,
    /// Its sleep began after this moment, and its timeout cannot end it before the other.
    pub awake_until: Moment,
    pub times_out: Option<Moment>,
    updated: Moment,
    pub profile: Option<Profile>,
    /// The newest of the profile's snapshots.
    latest: Option<(Moment, Arc<Snapshot>)>,
    /// At the look before, it had no Python frame.
    pub was_native: bool,
    pub last_needed: Moment,
}

impl Followed {
    pub fn open(pid: u32, tid: u32, with_calls: bool, now: Moment) -> Option<Self> {
        let task = Task::open(pid, tid, with_calls)?;
        Some(Self {
            tid,
            stat: task.stat()?,
            task,
            line: None,
            schedstat: None,
            progressed: now,
            woken: false,
            asleep: None,
            awake_until: now,
            times_out: None,
            updated: now,
            profile: None,
            latest: None,
            was_native: false,
            last_needed: now,
        })
    }

    /// Reads the thread's state. Returns whether that changed, and nothing once it has ended.
    pub fn update(&mut self, now: Moment) -> Option<bool> {
        let updated = std::mem::replace(&mut self.updated, now);
        // Its line is the dearer to read, and would add only that it waits for a core.
        let is_dormant = self.asleep.is_some() && now - self.awake_until > DORMANT_AFTER;
        if is_dormant && self.schedstat.is_some() && self.task.schedstat() == self.schedstat {
            self.progressed = now;
            return Some(false);
        }
        let (line, schedstat) = (self.task.line(), self.task.schedstat());
        let still = schedstat.is_some() && schedstat == self.schedstat;
        if still && line == self.line && self.blocked().is_some() {
            self.progressed = now;
            return Some(false);
        }
        self.woken = still && (self.woken || self.blocked().is_some());
        if !still {
            self.progressed = now;
        }
        (self.stat, self.line, self.schedstat) = (self.task.stat()?, line, schedstat);
        (self.asleep, self.awake_until) = (None, updated);
        Some(true)
    }

    pub fn blocked(&self) -> Option<Blocked> {
        match self.line? {
            Line::Blocked(blocked) => Some(blocked),
            Line::Running => None,
        }
    }

    pub fn is_runnable(&self) -> bool {
        self.line.map_or(self.stat.runnable, |line| line == Line::Running)
    }

    /// The core, if the thread seems to be waiting for it.
    pub fn awaited_core(&self, now: Moment) -> Option<usize> {
        self.stat
            .core
            .filter(|_| self.is_runnable() && (self.woken || now - self.progressed > TICK))
    }

    pub fn counters(&self, at: Moment) -> Counters {
        let time = |nanos: u64| Nanos(nanos.cast_signed());
        Counters {
            tid: self.tid,
            at,
            ran: self.schedstat.map(|it| time(it.ran_nanos)),
            queued: self.schedstat.map(|it| time(it.waited_nanos)),
            major_faults: self.stat.major_faults,
        }
    }

    /// The profile's snapshots since the last call.
    pub fn snapshots(&mut self, clock: Clock) -> Vec<(Moment, Arc<Snapshot>)> {
        let new = self.profile.as_mut().map(Profile::drain).unwrap_or_default().into_iter();
        let new: Vec<_> = new.map(|(at, it)| (clock.moment_at(at), Arc::new(it))).collect();
        self.latest = new.last().cloned().or(self.latest.take());
        new
    }

    /// Where it runs, if a snapshot is recent enough to say.
    pub fn running_in(&self, now: Moment) -> RawStack {
        let recent = self.latest.as_ref().filter(|(at, _)| now - *at <= PROFILE_PERIOD);
        recent.map(|(_, snapshot)| RawStack::Native(snapshot.clone())).unwrap_or_default()
    }
}
