//! Sets a stalled cycle beside the usual one, and finds what accounts for most of its excess.

use super::usual::Costs;
use crate::model::program::{Call, CallKind, Cycle};
use crate::model::{Nanos, Phase, Side};
use crate::report::Stall;
use crate::report::cycle::{Difference, DifferenceKind as Kind};

pub fn of(stall: &Stall, cycle: &Cycle, usual: &Costs) -> Difference {
    let is_most = |extra: Nanos| extra * 2 >= stall.excess;
    let late_start = stall.phase == Some(Phase::Wake);
    let on_the_gpu = match Side::of(stall.phase) {
        Side::Unknown => is_most(cycle.waiting - usual.waiting),
        side => side == Side::Gpu,
    };
    let usage = cycle.usage.zip(usual.usage);
    let computed = usage.map(|(own, usual)| is_most(own.cpu - usual.cpu));
    let preempted = usage.is_some_and(|(own, usual)| own.preemptions > usual.preemptions);
    let slept = usage.is_some_and(|(own, usual)| own.sleeps > usual.sleeps);
    let (call, usual_call) = match late_start {
        true => (&cycle.before, usual.call_before),
        false => (&cycle.slowest, usual.slowest_call),
    };
    let slow_call = call.as_ref().filter(|call| is_most(call.took - usual_call));
    let beside = cycle.beside.as_ref().filter(|call| is_most(call.took));
    let in_driver = slow_call.is_some() || (!late_start && is_most(cycle.driver - usual.driver));
    let named = |kind, call: &Call| Difference::with_call(kind, call);
    match (slow_call, beside) {
        // Work that a slow call had not submitted yet was not waiting for the GPU.
        (None, _) if on_the_gpu => Kind::GpuWait.into(),
        (Some(call), _) if matches!(call.kind, CallKind::Allocate | CallKind::Free) => {
            named(Kind::Allocation, call)
        }
        (Some(call), _) if call.kind == CallKind::Load => named(Kind::Load, call),
        // A thread that waits for a lock sleeps, so one that only lost its core did not.
        _ if preempted && computed == Some(false) && !slept => Kind::Preempted.into(),
        (_, Some(call)) if in_driver || computed != Some(true) => named(
            if call.kind == CallKind::Load { Kind::OtherLoad } else { Kind::OtherAllocation },
            call,
        ),
        (Some(call), _) if call.kind == CallKind::Wait => named(Kind::GpuWait, call),
        _ if in_driver => {
            call.as_ref().map_or(Kind::SlowCall.into(), |call| named(Kind::SlowCall, call))
        }
        _ if stall.phase == Some(Phase::Notify) => Kind::LateResult.into(),
        _ => match computed {
            Some(true) => Kind::Computing.into(),
            Some(false) => Kind::Sleeping.into(),
            None => Kind::OwnCode.into(),
        },
    }
}
