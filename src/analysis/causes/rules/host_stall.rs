//! The submitting thread was late: it did not run, or it was busy with the program's own code.

use std::collections::BTreeSet;

use crate::analysis::causes::case::Case;
use crate::analysis::causes::stall_group::StallGroup;
use crate::model::system::Signal;
use crate::model::{Load, Memory, Nanos, Phase, Side};
use crate::report::Confidence;
use crate::report::cycle::DifferenceKind;
use crate::report::diagnosis::{Explanation, Fact};
use crate::report::remedy::Remedy;

/// Under `--load streams`, shorter stalls are the cost of keeping the streams busy.
const OWN_LOAD: Nanos = Nanos::millis(1);

pub fn check(case: &Case) -> Option<Explanation> {
    let stalls = case.unexplained(Side::Host)?;
    if case.knobs().is_some_and(|k| k.load == Load::Streams) && stalls.typical < OWN_LOAD {
        return None;
    }
    let signals = [Signal::Stopped, Signal::Preempted, Signal::RunQueueUs].into_iter();
    let signs = signals.filter_map(|signal| Some((signal, stalls.signal(signal)?)));
    let lost_its_core = stalls.stopped || signs.clone().any(|(_, sign)| sign.explains() >= 0.4);
    match stalls.kind() {
        Some(DifferenceKind::Computing) => return Some(own_code(stalls)),
        Some(kind) if kind.is_own_code() && !lost_its_core => return Some(own_code(stalls)),
        _ => {}
    }
    let preempted =
        stalls.what_was_different().filter(|_| stalls.kind() == Some(DifferenceKind::Preempted));
    let confirmed = lost_its_core || preempted.is_some();
    // A copy or a migration on the way back is work for the GPU, though it counts as `notify`.
    let copies = case.knobs().is_some_and(|k| !matches!(k.memory, Memory::Device | Memory::Mapped));
    let confidence = match (confirmed, copies && stalls.phase() == Some(Phase::Notify)) {
        (true, _) => Confidence::Confirmed,
        (false, false) => Confidence::Likely,
        (false, true) if case.trouble(Side::Gpu).is_some() => return None,
        (false, true) => Confidence::Possible,
    };
    let crowding = crowding(case).filter(|_| !stalls.stopped);
    let remedy = match crowding {
        _ if stalls.stopped => Remedy::stop_the_signals(),
        Some(_) => Remedy::fewer_probe_threads(),
        None => Remedy::pin_and_raise(case.machine),
    };
    let seen_stopped = stalls.stopped && stalls.signal(Signal::Stopped).is_none();
    let quota_unknown = case.machine.is_none() && stalls.repeats_every(Nanos::millis(100));
    let explanation = stalls
        .explained_as_off_its_core(confidence, remedy)
        .because([Fact::LostOn(Side::Host)])
        .because(preempted)
        .because(crowding)
        .because(
            seen_stopped.then_some(Fact::StoppedDuring { stalls: case.evidence.stopped.count }),
        )
        .because(signs.map(|(signal, sign)| Fact::Coincides(signal, sign.into())))
        .because(quota_unknown.then_some(Fact::MayBeQuota));
    Some(Explanation { needs_culprit: true, ..explanation })
}

fn own_code(stalls: &StallGroup) -> Explanation {
    let (confidence, remedy) = match stalls.kind() {
        Some(DifferenceKind::Computing) => {
            (Confidence::Confirmed, Remedy::move_work_out_of_the_loop())
        }
        // A sleep that ends late for want of a core looks the same, until the run queue is seen empty.
        _ if stalls.phase() == Some(Phase::Wake)
            && !stalls.outcome.is_still(Signal::RunQueueUs) =>
        {
            (Confidence::Possible, Remedy::find_what_the_thread_waits_for())
        }
        _ => (Confidence::Likely, Remedy::find_what_the_thread_waits_for()),
    };
    stalls.explained(confidence, remedy).because(stalls.what_was_different())
}

/// Present when the probe has more spinning threads than cores.
fn crowding(case: &Case) -> Option<Fact> {
    let pinned: BTreeSet<_> = case.knobs()?.cpus.iter().collect();
    let cores = match pinned.len() {
        0 => case.segment.probe.as_ref()?.cores?.into(),
        pinned => pinned as u64,
    };
    let threads = case.spinning_threads();
    (threads > cores).then_some(Fact::OwnCrowding { threads, cores })
}
