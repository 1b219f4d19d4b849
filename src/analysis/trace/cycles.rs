//! Has a trace's steps made into cycles, as the ranges of a watched program are.

use super::pairing::TracedProcess;
use crate::cycles::{Finder, Segments};
use crate::model::facts::{Action, DriverCall, Fact, Function, Hints, Observed};
use crate::model::trace::{Role, StepRange, Trace};
use crate::model::{Event, Moment};

/// The events of one segment, or none without steps.
pub fn events(
    trace: &Trace,
    process: &TracedProcess,
    ranges: &[StepRange],
    is_warm: bool,
) -> Vec<Event> {
    let hints = Hints { cycle: Some("step".to_owned()), period: None, is_warm };
    let mut finder = Finder::new(Observed { pid: process.pid, hints, ..Observed::default() });
    let (mut segments, mut events) = (Segments::default(), Vec::new());
    let mut add = |fact| finder.add(&fact, &mut segments, &mut events);
    // A step belongs to the whole process, so its threads count as one.
    let fact = |(function, action), began: Moment, returned: Moment| {
        let (began, returned) = (trace.on_timeline(began), trace.on_timeline(returned));
        let (tid, device, stream, object, error) = Default::default();
        Fact::Call(DriverCall {
            began,
            returned,
            tid,
            function,
            action,
            device,
            stream,
            object,
            error,
        })
    };
    let mut calls: Vec<_> = process.calls.iter().filter(|_| !ranges.is_empty()).collect();
    calls.sort_by_key(|call| call.span.start);
    for StepRange { span, .. } in ranges {
        add(fact((Function::Range, Action::BeginRange), span.start, span.start));
        let mut free = span.start;
        let later = &calls[calls.partition_point(|call| call.span.start < span.start)..];
        for call in later.iter().take_while(|call| call.span.start < span.end) {
            let began = call.span.start.max(free);
            free = call.span.end.clamp(began, span.end);
            add(fact(as_driver_call(call.role), began, free));
        }
        add(fact((Function::Range, Action::EndRange), span.end, span.end));
        add(Fact::Now(trace.on_timeline(span.end)));
    }
    add(Fact::End);
    events
}

fn as_driver_call(role: Role) -> (Function, Action) {
    match role {
        Role::Launch => (Function::LaunchKernel, Action::Launch),
        Role::GraphLaunch => (Function::GraphLaunch, Action::GraphLaunch),
        Role::Transfer => (Function::MemcpyAsync, Action::Copy),
        Role::Allocation => (Function::MemAlloc, Action::Allocate),
        Role::Load => (Function::ModuleLoad, Action::Load),
        Role::EventWait | Role::Hold => (Function::StreamWaitEvent, Action::JoinEvent),
        Role::DeviceSync | Role::StreamSync | Role::EventSync => {
            (Function::CtxSynchronize, Action::WaitForDevice)
        }
    }
}
