//! Sets a stalled cycle beside the usual one, and finds what accounts for most of its excess.

use super::usual::Costs;
use crate::analysis::parts;
use crate::model::program::{Call, CallKind, Cycle};
use crate::model::{Nanos, Phase, Reason, Side};
use crate::report::Stall;
use crate::report::cycle::Difference;

/// Where the launching thread spends a cycle.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    OwnCode,
    Driver,
    Waiting,
}

pub fn of(stall: &Stall, cycle: &Cycle, usual: &Costs) -> Difference {
    if let Some(reason) = parts::addition_behind(cycle.additions(), stall.excess) {
        return reason.into();
    }
    let is_most = |extra: Nanos| parts::accounts_for(extra, stall.excess);
    let own = Costs::of(cycle);
    let growth = [
        (own.own_code - usual.own_code, Part::OwnCode),
        (own.driver - usual.driver, Part::Driver),
        (own.waiting - usual.waiting, Part::Waiting),
    ];
    let part = parts::grown(growth, stall.excess);
    let usage = cycle.usage.zip(usual.usage);
    let computed = usage.map(|(own, usual)| is_most(own.cpu - usual.cpu));
    let preempted = usage.is_some_and(|(own, usual)| own.preemptions > usual.preemptions);
    let slept = usage.is_some_and(|(own, usual)| own.sleeps > usual.sleeps);
    // A thread that waits for a lock sleeps, so one that only lost its core did not.
    let lost_its_core = preempted && computed == Some(false) && !slept;
    let late_result = stall.phase == Some(Phase::Notify) && part != Some(Part::OwnCode);
    let on_the_gpu = match Side::of(stall.phase) {
        Side::Gpu => true,
        // A wait can lie anywhere in a cycle. One that spins also takes long when it is preempted.
        _ => part == Some(Part::Waiting) && !late_result && !(lost_its_core && usual.spins()),
    };
    let (call, usual_call) = match stall.phase {
        Some(Phase::Wake) => (&cycle.before, usual.call_before),
        _ => (&cycle.slowest, usual.slowest_call),
    };
    let slow_call = call.as_ref().filter(|call| is_most(call.took - usual_call));
    let beside = cycle.beside.as_ref().filter(|call| is_most(call.took));
    let in_driver = slow_call.is_some() || part == Some(Part::Driver);
    let named = |kind, call: &Call| Difference::with_call(kind, call);
    match (slow_call, beside) {
        // Work that a slow call had not submitted yet was not waiting for the GPU.
        (None, _) if on_the_gpu => Reason::GpuWait.into(),
        (Some(call), _) if matches!(call.kind, CallKind::Allocate | CallKind::Free) => {
            named(Reason::Allocation, call)
        }
        (Some(call), _) if call.kind == CallKind::Load => named(Reason::Load, call),
        _ if lost_its_core && !on_the_gpu => Reason::Preempted.into(),
        (_, Some(call)) if in_driver || computed != Some(true) => named(
            if call.kind == CallKind::Load { Reason::OtherLoad } else { Reason::OtherAllocation },
            call,
        ),
        (Some(call), _) if call.kind == CallKind::Wait => named(Reason::GpuWait, call),
        _ if in_driver => {
            call.as_ref().map_or(Reason::SlowCall.into(), |call| named(Reason::SlowCall, call))
        }
        _ if late_result => Reason::LateResult.into(),
        _ => match computed {
            Some(true) => Reason::Computing.into(),
            Some(false) => Reason::Sleeping.into(),
            None => Reason::OwnCode.into(),
        },
    }
}
