//! Turns a burst's record into the evidence about its cycle.

use std::collections::VecDeque;

use crate::model::Nanos;
use crate::model::program::{Call, CallKind, Cycle, ThreadUsage};
use crate::os::Clock;
use crate::os::shim::wire::{self, Chore};

/// `chores` are the process's recent ones, in the order of their ends.
pub fn of(clock: Clock, chores: &VecDeque<Chore>, record: &wire::Burst) -> Cycle {
    let submit = clock.moment_at(record.submit);
    let length = clock.moment_at(record.done.max(record.returned)) - submit;
    let timed = |timed: wire::Timed| timed.get().map(|(which, took)| call(which, Nanos(took)));
    // The times of a burst that its thread did not finish reach on to the next one.
    let driver = Nanos(record.driver).min(length);
    let usage = record.usage;
    Cycle {
        submit,
        length,
        tid: record.tid,
        launches: record.launches,
        graph_launches: record.graph_launches,
        driver,
        waiting: Nanos(record.waiting).min(length - driver),
        slowest: timed(record.slowest),
        before: timed(record.before),
        beside: chore_beside(chores, record),
        usage: (usage.over > 0).then_some(ThreadUsage {
            over: Nanos(usage.over),
            cpu: Nanos(usage.cpu),
            preemptions: usage.preemptions,
            sleeps: usage.sleeps,
        }),
        ..Cycle::default()
    }
}

fn chore_beside(chores: &VecDeque<Chore>, record: &wire::Burst) -> Option<Call> {
    /// Chores come in the order of their ends, so a long one can follow later ones' starts.
    const LOOK_ON: usize = 8;
    let (from, to) = (record.submit, record.done.max(record.returned));
    let ended_by = |time| chores.partition_point(|chore| chore.returned < time);
    let near = chores.iter().take(ended_by(to) + LOOK_ON).skip(ended_by(from));
    let overlap = |chore: &Chore| Nanos(chore.returned.min(to)) - Nanos(chore.began.max(from));
    let longest = near.filter(|chore| chore.tid != record.tid).max_by_key(|it| overlap(it))?;
    let took = Some(overlap(longest)).filter(|&took| took > Nanos::ZERO)?;
    Some(call(wire::Call::from_number(longest.call)?, took))
}

fn call(call: wire::Call, took: Nanos) -> Call {
    let kind = match call.kind() {
        wire::CallKind::Launch => CallKind::Launch,
        wire::CallKind::Copy => CallKind::Copy,
        wire::CallKind::Wait => CallKind::Wait,
        wire::CallKind::Allocate => CallKind::Allocate,
        wire::CallKind::Free => CallKind::Free,
        wire::CallKind::Load => CallKind::Load,
    };
    Call { name: call.name().into(), kind, took }
}
