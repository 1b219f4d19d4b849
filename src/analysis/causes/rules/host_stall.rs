//! The submitting thread did not run.

use std::collections::BTreeSet;

use super::{about, monitors_explain};
use crate::analysis::causes::case::{Case, Trouble};
use crate::analysis::causes::evidence::Side;
use crate::analysis::causes::words::how_often;
use crate::model::system::Signal;
use crate::model::text::counted;
use crate::model::{Load, Memory, Nanos, Phase};
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding};

const OWN_LOAD: Nanos = Nanos::millis(1);
const SIGNS: [(Signal, &str); 3] = [
    (Signal::Stopped, "The probe was stopped by a signal or a debugger"),
    (Signal::Preempted, "The submitting thread was preempted"),
    (Signal::RunQueueUs, "The submitting thread waited in the run queue"),
];

pub fn check(case: &Case) -> Option<Finding> {
    let trouble = stalls(case).filter(|trouble| !monitors_explain(case, trouble))?;
    // Short stalls in step with our own load are a cost of that knob.
    if case.knobs().is_some_and(|k| k.load == Load::Streams) && trouble.typical() < OWN_LOAD {
        return None;
    }
    let signs = SIGNS.map(|(signal, words)| Some((case.signal(trouble.side, signal)?, words)));
    let stopped = case.was_stopped(trouble.side);
    let confirmed = stopped || signs.iter().flatten().any(|(sign, _)| sign.explains() >= 0.4);
    // A copy or a migration on the way back is work for the GPU, though it counts as `notify`.
    let copies = case.knobs().is_some_and(|k| !matches!(k.memory, Memory::Device | Memory::Mapped));
    let phase = trouble.phase();
    let confidence = match (confirmed, copies && phase == Some(Phase::Notify)) {
        (true, _) => Confidence::Confirmed,
        (false, false) => Confidence::Likely,
        (false, true) if case.trouble(Side::Gpu).is_some() => return None,
        (false, true) => Confidence::Possible,
    };
    let crowding = crowding(case).filter(|_| !stopped);
    let remedy = match (stopped, &crowding) {
        (true, _) => let_it_run(),
        (_, Some(_)) => Remedy::new("Measure with fewer --threads, or with `--pacing sleep`"),
        _ => Remedy::pin_and_raise(case.machine),
    };
    let mut finding = about(&trouble, Cause::HostStall, confidence, remedy);
    finding.evidence.push("The time is lost on the host, not on the GPU".to_owned());
    finding.evidence.extend(crowding);
    if stopped && signs[0].is_none() {
        let stalls = counted(case.evidence.stopped.count, "stall", "stalls");
        finding.evidence.push(format!("{} during {stalls}", SIGNS[0].1));
    }
    let signs = signs.into_iter().flatten();
    finding.evidence.extend(signs.map(|(sign, words)| format!("{words} {}", how_often(sign))));
    if case.machine.is_none() && trouble.repeats_every(Nanos::millis(100)) {
        let hint = "A CPU quota has this period too: `gpulat doctor` on that machine shows one";
        finding.evidence.push(hint.to_owned());
    }
    Some(finding)
}

/// The stalls of the host, which include those in the call when it struck there.
pub fn stalls<'a>(case: &Case<'a>) -> Option<Trouble<'a>> {
    let host = case.trouble(Side::Host);
    let call = case.host_stalls_hit_calls().then(|| case.stalls_on(Side::Call));
    let call = call.filter(|call| host.is_some() || case.matters(call));
    let lost = host.iter().chain(&call).map(|trouble| trouble.lost).sum();
    let worst = host.into_iter().chain(call).max_by_key(|t| (t.period.is_some(), t.lost))?;
    Some(Trouble { lost, ..worst })
}

/// Says so if the probe's own threads have to take turns.
fn crowding(case: &Case) -> Option<String> {
    let pinned: BTreeSet<_> = case.knobs()?.cpus.iter().collect();
    let cores = match pinned.len() {
        0 => case.segment.probe.as_ref()?.cores?.into(),
        pinned => pinned as u64,
    };
    let threads = case.spinning_threads() as u64;
    let place = counted(cores, "core", "cores");
    (threads > cores)
        .then(|| format!("gpulat itself caused this: {threads} threads spin on {place}"))
}

fn let_it_run() -> Remedy {
    Remedy::new("Find what sends SIGSTOP (job control, a debugger, cpulimit), and end it")
}
