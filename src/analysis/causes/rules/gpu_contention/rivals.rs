//! Names the rival as well as the evidence allows, and says what can be done about it.

use crate::analysis::causes::blame;
use crate::analysis::causes::case::{Case, RIVALS};
use crate::analysis::causes::stall_group::StallGroup;
use crate::analysis::evidence::attribution::Suspect;
use crate::model::system::{Client, FoundBy, Role};
use crate::model::text::counted;
use crate::model::{Nanos, Subject};
use crate::report::diagnosis::{Explanation, Processes};
use crate::report::remedy::Remedy;
use crate::report::{Confidence, Process};

/// A client with this share of the GPU's time, in per cent, holds others up.
const BUSY: f64 = 20.0;
/// Threads are sampled every 1 to 4 ms, so one with this period is awake in most windows.
const TOO_FAST_TO_TEST: Nanos = Nanos::millis(11);

const ONLY_THE_APP: &str =
    "Only your own program wakes with the stalls: the probe may just be waiting for its work";
const WATCH_INSTEAD: &str = "Your program needs none: it is the probe that slows it, by a context \
    switch in each cycle that follows a launch. Measure the program itself: `gpulat watch -- PROGRAM`";

/// Tries each kind of evidence, from the strongest to the weakest. `sources` woke with the
/// `stalls`, and a rival that never rests has neither.
pub fn name(
    case: &Case,
    found: Explanation,
    stalls: Option<&StallGroup>,
    sources: &[&[Suspect]],
) -> Explanation {
    let earlier = stalls.iter().flat_map(|stalls| stalls.named_earlier.iter().copied());
    let earlier: Vec<_> = earlier.filter(|client| RIVALS.contains(&client.role)).collect();
    let (busy, others) = (busy(case), uncleared(case, RIVALS, stalls));
    let app = Processes::of(uncleared(case, &[Role::App], stalls));
    let found = Explanation { needs_culprit: true, ..found };
    let found = if !sources.is_empty() {
        let named: Vec<_> = sources.iter().copied().flatten().map(|one| &one.client).collect();
        Explanation { remedy: remedy(case, &named), ..blame::name_sources(found, sources) }
    } else if let Some(who) = Processes::of(earlier.iter().copied()) {
        confirm(case, found, &earlier)
            .fact(format!("The same stalls went with {who} in the segment before"))
    } else if !busy.is_empty() {
        let shares = busy.iter().map(|&(client, percent)| {
            format!("The driver gives {} {percent:.0}% of the GPU's time", Process::from(client))
        });
        confirm(case, found, &Vec::from_iter(busy.iter().map(|one| one.0))).facts(shares)
    } else if stalls.is_some_and(|stalls| stalls.outcome.ranking.app) {
        let remedy = Remedy::new(WATCH_INSTEAD);
        Explanation { confidence: Confidence::Possible, remedy, ..found }.fact(ONLY_THE_APP)
    } else if let Some(app) = app.filter(|_| others.is_empty() && case.subject() == Subject::Probe)
    {
        Explanation { remedy: Remedy::new(WATCH_INSTEAD), needs_culprit: false, ..found }.fact(
            format!(
                "The waits are the turns of your own program, {app}: no other client in view can \
             explain them"
            ),
        )
    } else {
        list_suspects(Explanation { remedy: remedy(case, &others), ..found }, stalls, &others)
    };
    let poor_fit = stalls.and_then(|it| Processes::of(it.outcome.ranking.near.values()));
    // A program's stall spans its whole cycle. That is too wide to be sure which of two processes
    // that are in step with it has woken at its ends.
    let is_a_close_call =
        case.subject() == Subject::Program && poor_fit.is_some() && !sources.is_empty();
    let most = if is_a_close_call { Confidence::Likely } else { Confidence::Confirmed };
    let found = Explanation { confidence: found.confidence.min(most), ..found };
    let in_plain_view = |process: &Process| {
        case.clients(RIVALS).any(|one| one.pid == process.pid && one.seen_by != FoundBy::Name)
    };
    let sure =
        found.confidence == Confidence::Confirmed && found.processes.iter().all(in_plain_view);
    found
        .facts(poor_fit.map(|who| format!("In step with the stalls, but a poor fit: {who}")))
        .facts(hidden(case).filter(|_| !sure))
}

fn confirm(case: &Case, found: Explanation, culprits: &[&Client]) -> Explanation {
    let processes = culprits.iter().copied().map(Process::from).collect();
    Explanation {
        confidence: Confidence::Confirmed,
        processes,
        remedy: remedy(case, culprits),
        ..found
    }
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
    case.clients(roles).filter(|client| stalls.is_none_or(|it| !it.clears(client))).collect()
}

fn list_suspects(
    found: Explanation,
    stalls: Option<&StallGroup>,
    suspects: &[&Client],
) -> Explanation {
    let suspects = || suspects.iter().copied();
    let mut found = found.facts(Processes::of(suspects()).map(|who| format!("Suspects: {who}")));
    let Some(stalls) = stalls else { return found };
    let restless = suspects().filter(|it| stalls.outcome.exclusions.restless.contains(&it.pid));
    // So fast a source must be awake too often to test, so the only such client fits it.
    let fast = stalls.interval().is_some_and(|period| period <= TOO_FAST_TO_TEST);
    let by_elimination = fast && suspects().count() == 1 && restless.clone().count() == 1;
    // A watched program takes seconds to clear bystanders, and lists none of them meanwhile.
    let possible = found.confidence == Confidence::Possible && stalls.subject == Subject::Probe;
    if by_elimination || possible {
        found.processes = suspects().map(Process::from).collect();
    }
    let restless = Processes::of(restless);
    found.facts(restless.map(|who| format!("Awake too often for timing to name or clear: {who}")))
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

fn hidden(case: &Case) -> Option<String> {
    let count = case.machine?.hidden_processes.filter(|&count| count > 0)?;
    let processes = counted(count.into(), "process", "processes");
    let by_name = Processes::of(case.clients(RIVALS).filter(|it| it.seen_by == FoundBy::Name));
    let by_name = by_name.map(|who| format!("; found by name alone: {who}")).unwrap_or_default();
    Some(format!("The open files of {processes} are hidden from this user{by_name}"))
}
