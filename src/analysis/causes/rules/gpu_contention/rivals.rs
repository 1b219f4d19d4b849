//! Who else uses the GPU, and what can be done about them.

use crate::analysis::causes::attribution::Outcome;
use crate::analysis::causes::case::Case;
use crate::model::system::{Client, Role, Sighting};
use crate::model::{Metric, Nanos, OwnWait, Subject};
use crate::report::diagnosis::{Explanation, Fact, HiddenProcesses, Processes};
use crate::report::remedy::Remedy;
use crate::report::{Confidence, SegmentReport};

pub const RIVALS: &[Role] = &[Role::Desktop, Role::Other];
/// A client with this share of the GPU's time, in per cent, holds others up.
const BUSY: f64 = 20.0;

/// The clients that keep the GPU busy by the driver's account, with their share in per cent.
pub fn busy<'a>(case: &Case<'a>) -> Vec<(&'a Client, f64)> {
    let share = |client: &Client| case.evidence.counters.gpu_shares.get(&client.pid)?.get();
    let shares = case.clients(RIVALS).filter_map(|client| Some((client, share(client)?)));
    shares.filter(|&(_, percent)| percent >= BUSY).collect()
}

pub fn name_busy(explanation: &mut Explanation, busy: &[(&Client, f64)]) {
    for &(client, percent) in busy {
        explanation.confidence = Confidence::Confirmed;
        explanation.processes.push(client.into());
        explanation.facts.push(Fact::GpuShare { process: client.into(), percent });
    }
}

pub fn remedy(case: &Case, suspects: &[&Client]) -> Remedy {
    let is_desktop = |client: &Client| client.role == Role::Desktop;
    let desktop = match suspects {
        [] => case.clients(RIVALS).next().is_some() && case.clients(RIVALS).all(is_desktop),
        _ => suspects.iter().any(|client| is_desktop(client)),
    };
    if desktop {
        return Remedy::stop_desktop();
    }
    let under_mps = case.segment.probe.as_ref().and_then(|probe| probe.mps_client) == Some(true);
    Remedy::against_rivals(case.machine, suspects, under_mps)
}

/// The user's `--app`, when the probe waits and no other client can be the reason.
pub fn only_the_app(
    case: &Case,
    suspects: &[&Client],
    outcome: Option<&Outcome>,
) -> Option<Processes> {
    let awake = |app: &&Client| outcome.is_none_or(|outcome| !outcome.clears(app.pid));
    Processes::of(case.clients(&[Role::App]).filter(awake))
        .filter(|_| suspects.is_empty() && case.subject() == Subject::Probe)
}

pub fn hidden(case: &Case) -> Option<Fact> {
    let count = case.machine?.hidden_processes.filter(|&count| count > 0)?;
    let found_by_name = Processes::of(case.clients(RIVALS).filter(|c| c.seen_by == Sighting::Name));
    Some(Fact::Hidden(HiddenProcesses { count, found_by_name }))
}

/// How long a sample may wait for its subject's own work. Absent when that has no bound, so that
/// no wait points to a rival.
pub fn own_wait(case: &Case) -> Option<Nanos> {
    let Some(knobs) = case.knobs() else {
        // A cycle may wait for one of every other kind in its process.
        let pid = |segment: &SegmentReport| segment.program.as_ref().map(|program| program.pid);
        let own =
            case.on_this_device().filter(|it| pid(it).is_some() && pid(it) == pid(case.segment));
        let others = own.filter_map(|other| Some(other.metrics.get(&Metric::Exec)?.p90)).sum();
        return (!case.has_unmarked_backlog()).then_some(others);
    };
    let exec = case.figures(Metric::Exec)?.p90;
    let own = OwnWait::of(knobs, knobs.streams.saturating_sub(1), exec)?;
    (!case.gpu_may_power_off()).then_some(own.queue)
}
