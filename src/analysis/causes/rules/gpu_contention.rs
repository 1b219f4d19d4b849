//! Another process has the GPU when we launch.

use super::{about, accuse, is_monitor, monitors_explain, tell_periods_apart};
use crate::analysis::causes::attribution::Suspect;
use crate::analysis::causes::case::{Case, Trouble};
use crate::analysis::causes::evidence::Side;
use crate::analysis::causes::words;
use crate::analysis::stalls::SLICE_LIKE;
use crate::model::system::{Client, Role, Sighting};
use crate::model::text::counted;
use crate::model::{Load, Memory, Phase};
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding, Process};

pub const RIVALS: &[Role] = &[Role::Desktop, Role::Other];

pub fn check(case: &Case) -> Option<Finding> {
    let sides = [Side::Gpu, Side::Call].map(|side| case.trouble(side));
    let mut troubles: Vec<Trouble> = sides.into_iter().flatten().collect();
    troubles.retain(|trouble| claims(case, trouble));
    troubles.sort_by_key(|trouble| std::cmp::Reverse(trouble.lost));
    let worst = troubles.first()?;

    let sources: Vec<_> = troubles.iter().flat_map(|trouble| culprits(case, trouble)).collect();
    let blamed: Vec<&Client> = sources.iter().copied().flatten().map(|s| &s.client).collect();
    let busy = busy_clients(case);
    let busiest = busy.iter().map(|&(client, _)| client).collect();
    let known = [blamed, busiest].into_iter().find(|clients| !clients.is_empty());
    let suspects = known.unwrap_or_else(|| suspects(case, worst));
    let confidence = signature(case, worst).unwrap_or(Confidence::Possible);
    let mut finding = about(worst, Cause::GpuContention, confidence, remedy(case, &suspects));
    finding.time_lost = Some(troubles.iter().map(|trouble| trouble.lost).sum());
    finding.evidence.push(
        match worst.side {
            Side::Call => "The launch call blocks, as it can while another context has the GPU",
            _ => "The launch call returns in time, and then the kernel waits for the GPU",
        }
        .to_owned(),
    );

    let lineup = &case.outcome(worst.side).lineup;
    if !sources.is_empty() {
        accuse(&mut finding, &sources);
    } else if !busy.is_empty() {
        accuse_busy(&mut finding, &busy);
    } else if lineup.app {
        finding.confidence = Confidence::Possible;
        finding.evidence.push(
            "Only your own program wakes with the stalls: the probe may just be waiting for its work"
                .to_owned(),
        );
    } else {
        if confidence == Confidence::Possible {
            finding.processes = suspects.iter().copied().map(words::process).collect();
        }
        let restless = |client: &&Client| case.outcome(worst.side).is_restless(client.pid);
        let untestable = words::listed(suspects.iter().copied().filter(restless));
        finding.evidence.extend(words::listed(suspects).map(|who| format!("Suspects: {who}")));
        finding.evidence.extend(
            untestable.map(|who| format!("Awake too often for timing to name or clear: {who}")),
        );
    }
    tell_periods_apart(&mut finding, case, worst.side, &sources);
    let near = words::listed(&lineup.near);
    finding
        .evidence
        .extend(near.map(|who| format!("In step with the stalls, but a poor fit: {who}")));
    let in_plain_view = |process: &Process| {
        case.clients(RIVALS).any(|c| c.pid == process.pid && c.seen_by != Sighting::Name)
    };
    if finding.confidence != Confidence::Confirmed || !finding.processes.iter().all(in_plain_view) {
        finding.evidence.extend(hidden(case));
    }
    Some(finding)
}

/// Whether this rule answers for the stalls. Those in the call are then no `slow-call`.
pub fn claims(case: &Case, trouble: &Trouble) -> bool {
    !culprits(case, trouble).is_empty() || signature(case, trouble).is_some()
}

fn culprits<'a>(case: &Case<'a>, trouble: &Trouble) -> Vec<&'a Vec<Suspect>> {
    // These wait for the GPU inside the call, on any machine.
    let call_waits = case.on_jetson() || case.knobs().is_some_and(|k| k.memory == Memory::Pageable);
    let sources = case.outcome(trouble.side).lineup.sources.iter();
    let sources = sources.filter(|source| !is_monitor(source));
    let draws = |source: &[Suspect]| source.iter().any(|s| s.client.role == Role::Desktop);
    sources.filter(|source| trouble.side == Side::Gpu || call_waits || draws(source)).collect()
}

/// How far the timings alone point to a rival.
fn signature(case: &Case, trouble: &Trouble) -> Option<Confidence> {
    let own_load = case.allocates()
        || case.gpu_may_power_off()
        || case.knobs().is_some_and(|k| k.load == Load::Streams || k.experiment.idle_gap.is_some());
    if own_load || !trouble.is_pattern() || monitors_explain(case, trouble) {
        return None;
    }
    if trouble.side == Side::Call {
        let blind = case.machine.is_none_or(|machine| machine.hidden_processes != Some(0));
        let somebody = blind || !suspects(case, trouble).is_empty();
        let fits = case.on_jetson() && somebody && trouble.typical() >= SLICE_LIKE;
        return (fits && !case.is_trace()).then_some(Confidence::Possible);
    }
    // A program that keeps the GPU busy itself waits for its own streams.
    if case.knobs().is_none() && case.own_gpu_share().is_some_and(|share| share >= 0.3) {
        return None;
    }
    let phase = trouble.phase();
    let managed = case.knobs().is_some_and(|knobs| knobs.memory == Memory::Managed);
    match (trouble.interval(), phase) {
        (Some(_), Some(Phase::Queue)) => Some(Confidence::Likely),
        (Some(_), _) => case.knobs().map(|_| Confidence::Possible),
        (None, _) if managed || case.is_trace() || trouble.period.is_some() => None,
        (None, Some(Phase::Queue)) if trouble.typical() >= SLICE_LIKE => Some(Confidence::Likely),
        (None, Some(Phase::Queue)) => Some(Confidence::Possible),
        (None, _) => None,
    }
}

/// The clients that the watch has not cleared.
fn suspects<'a>(case: &Case<'a>, trouble: &Trouble) -> Vec<&'a Client> {
    let outcome = case.outcome(trouble.side);
    case.clients(RIVALS).filter(|client| !outcome.clears(client.pid)).collect()
}

/// The clients that the driver says keep the GPU busy, with their share in per cent.
pub fn busy_clients<'a>(case: &Case<'a>) -> Vec<(&'a Client, f64)> {
    let share = |client: &Client| case.evidence.counters.gpu_shares.get(&client.pid)?.get();
    let shares = case.clients(RIVALS).filter_map(|client| Some((client, share(client)?)));
    shares.filter(|&(_, percent)| percent >= 20.0).collect()
}

pub fn accuse_busy(finding: &mut Finding, busy: &[(&Client, f64)]) {
    for (client, percent) in busy {
        finding.confidence = Confidence::Confirmed;
        finding.processes.push(words::process(client));
        let who = words::named(&client.name, client.pid);
        finding.evidence.push(format!("The driver gives {who} {percent:.0}% of the GPU's time"));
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
    Remedy::share_gpu(case.machine, under_mps)
}

pub fn hidden(case: &Case) -> Option<String> {
    let count = case.machine?.hidden_processes.filter(|&count| count > 0)?;
    let by_name = words::listed(case.clients(RIVALS).filter(|c| c.seen_by == Sighting::Name));
    Some(format!(
        "The open files of {} are hidden from this user{}",
        counted(count.into(), "process", "processes"),
        by_name.map(|who| format!("; found by name alone: {who}")).unwrap_or_default()
    ))
}
