//! The loop slept in a system call, at a place where it does not rest between cycles.

use crate::analysis::causes::case::Case;
use crate::analysis::causes::culprits::Charge;
use crate::analysis::code::{Culprit, Suspect};
use crate::model::stacks::{Activity, Awaited};
use crate::model::text::printable;
use crate::report::diagnosis::Explanation;
use crate::report::remedy::Remedy;

pub fn check(case: &Case) -> Option<Explanation> {
    case.explain_code(|Culprit { suspect, pool, .. }| {
        let Suspect::Blocking(_) = suspect else { return None };
        let ((call, on, target), _) = pool.heaviest(|state| match &state.activity {
            Activity::Blocked { call, on, target, .. } => Some((call.clone(), *on, target.clone())),
            _ => None,
        })?;
        let mut code = pool.own_code(suspect);
        code.call.take_if(|name| *name == call);
        let of = target.as_deref().map(|target| format!(" on {}", printable(target)));
        let state = match on {
            Awaited::Timer => "asleep".to_owned(),
            _ => format!("blocked in `{}`{}", printable(&call), of.unwrap_or_default()),
        };
        code.target = target;
        let how = format!("{}, {state}", code.within());
        Some(Charge { code, how, remedy: Remedy::new(fix(on)) })
    })
}

fn fix(on: Awaited) -> &'static str {
    match on {
        Awaited::Timer => {
            "Take that sleep out of the cycle. If it waits for something, check for \
            that once in each cycle instead"
        }
        Awaited::Storage => {
            "Leave files to another thread, with a queue between it and the loop. \
            Keep `fsync` out of the loop, and put scratch files in /dev/shm"
        }
        Awaited::Output => {
            "Whatever reads that output does not keep up. Write from another \
            thread, through a queue that drops when it is full, or write less"
        }
        Awaited::Input => {
            "Read in another thread, and let the loop take the latest value. Or make \
            the read non-blocking, and go on without it"
        }
        Awaited::Thread | Awaited::Other => {
            "Make that call from another thread, or before the loop"
        }
    }
}
