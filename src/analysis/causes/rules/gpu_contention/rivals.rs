//! Names the rival as well as the evidence allows, and says what can be done about it.

use crate::analysis::causes::attribution::Suspect;
use crate::analysis::causes::blame;
use crate::analysis::causes::case::Case;
use crate::analysis::causes::stall_group::StallGroup;
use crate::model::system::{Client, FoundBy, Role};
use crate::model::{Nanos, Subject};
use crate::report::diagnosis::{Explanation, Fact, HiddenProcesses, Processes};
use crate::report::remedy::Remedy;
use crate::report::{Confidence, Process};

const RIVALS: &[Role] = &[Role::Desktop, Role::Other];
/// A client with this share of the GPU's time, in per cent, holds others up.
const BUSY: f64 = 20.0;
/// Threads are sampled every 1 to 4 ms, so one with this period is awake in most windows.
const TOO_FAST_TO_TEST: Nanos = Nanos::millis(11);

/// Tries each kind of evidence, from the strongest to the weakest. `sources` woke with the
/// `stalls`, and a rival that never rests has neither.
pub fn name(
    case: &Case,
    found: &mut Explanation,
    stalls: Option<&StallGroup>,
    sources: &[&[Suspect]],
) {
    let earlier = stalls.iter().flat_map(|stalls| stalls.named_earlier.iter().copied());
    let earlier: Vec<_> = earlier.filter(|client| RIVALS.contains(&client.role)).collect();
    let (busy, others) = (busy(case), uncleared(case, RIVALS, stalls));
    let app = Processes::of(uncleared(case, &[Role::App], stalls));
    found.remedy = if !sources.is_empty() {
        blame::name_sources(found, sources);
        remedy(case, &sources.iter().copied().flatten().map(|one| &one.client).collect::<Vec<_>>())
    } else if let Some(who) = Processes::of(earlier.iter().copied()) {
        found.facts.push(Fact::NamedEarlier(who));
        confirm(case, found, &earlier)
    } else if !busy.is_empty() {
        let shares =
            busy.iter().map(|&(one, percent)| Fact::GpuShare { process: one.into(), percent });
        found.facts.extend(shares);
        confirm(case, found, &busy.iter().map(|&(client, _)| client).collect::<Vec<_>>())
    } else if stalls.is_some_and(|stalls| stalls.outcome.ranking.app) {
        found.confidence = Confidence::Possible;
        found.facts.push(Fact::OnlyTheAppWakes);
        Remedy::watch_instead()
    } else if let Some(app) = app.filter(|_| others.is_empty() && case.subject() == Subject::Probe)
    {
        found.facts.push(Fact::TurnsOfTheApp(app));
        Remedy::watch_instead()
    } else {
        list_suspects(found, stalls, &others);
        remedy(case, &others)
    };
    let poor_fit = stalls.and_then(|stalls| Processes::of(&stalls.outcome.ranking.near));
    found.facts.extend(poor_fit.map(Fact::PoorFit));
    let in_plain_view = |process: &Process| {
        case.clients(RIVALS).any(|one| one.pid == process.pid && one.seen_by != FoundBy::Name)
    };
    if found.confidence != Confidence::Confirmed || !found.processes.iter().all(in_plain_view) {
        found.facts.extend(hidden(case));
    }
}

fn confirm(case: &Case, found: &mut Explanation, culprits: &[&Client]) -> Remedy {
    found.confidence = Confidence::Confirmed;
    found.processes = culprits.iter().copied().map(Process::from).collect();
    remedy(case, culprits)
}

/// The clients that keep the GPU busy by the driver's account, with their share in per cent.
fn busy<'a>(case: &Case<'a>) -> Vec<(&'a Client, f64)> {
    let share = |client: &Client| case.evidence.counters.gpu_shares.get(&client.pid)?.get();
    let shares = case.clients(RIVALS).filter_map(|client| Some((client, share(client)?)));
    shares.filter(|&(_, percent)| percent >= BUSY).collect()
}

fn uncleared<'a>(
    case: &Case<'a>,
    roles: &'a [Role],
    stalls: Option<&StallGroup>,
) -> Vec<&'a Client> {
    let is_cleared = |client: &Client| stalls.is_some_and(|it| it.outcome.clears(client.pid));
    case.clients(roles).filter(|client| !is_cleared(client)).collect()
}

/// Whether some process, seen or hidden, could be behind the stalls.
pub fn may_exist(case: &Case, stalls: &StallGroup) -> bool {
    case.machine.is_none_or(|machine| machine.hidden_processes != Some(0))
        || !uncleared(case, RIVALS, Some(stalls)).is_empty()
}

fn list_suspects(found: &mut Explanation, stalls: Option<&StallGroup>, suspects: &[&Client]) {
    let suspects = || suspects.iter().copied();
    found.facts.extend(Processes::of(suspects()).map(Fact::Suspects));
    let Some(stalls) = stalls else { return };
    let restless = suspects().filter(|client| stalls.outcome.is_restless(client.pid));
    // So fast a source must be awake too often to test, so the only such client fits it.
    let fast = stalls.interval().is_some_and(|period| period <= TOO_FAST_TO_TEST);
    let by_elimination = fast && suspects().count() == 1 && restless.clone().count() == 1;
    // A watched program takes seconds to clear bystanders, and lists none of them meanwhile.
    let possible = found.confidence == Confidence::Possible && stalls.subject == Subject::Probe;
    if by_elimination || possible {
        found.processes = suspects().map(Process::from).collect();
    }
    found.facts.extend(Processes::of(restless).map(Fact::Restless));
}

fn remedy(case: &Case, suspects: &[&Client]) -> Remedy {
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

fn hidden(case: &Case) -> Option<Fact> {
    let count = case.machine?.hidden_processes.filter(|&count| count > 0)?;
    let found_by_name = Processes::of(case.clients(RIVALS).filter(|c| c.seen_by == FoundBy::Name));
    Some(Fact::Hidden(HiddenProcesses { count, found_by_name }))
}
