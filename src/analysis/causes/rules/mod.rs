//! One rule for each cause. `confirmed` needs evidence that is independent of the timings,
//! `likely` a clear signature, and a suspect that merely exists is `possible` at most.

mod backlog;
mod cold_start;
mod cpu_quota;
mod gpu_contention;
mod host_stall;
mod idle_wakeup;
mod late_gpu;
mod monitor_polling;
mod rt_throttle;
mod saturation;
mod slow_call;
mod throttling;
mod too_few_connections;

use super::attribution::Suspect;
use super::case::{Case, Trouble};
use super::evidence::Side;
use super::words;
use crate::model::system::Role;
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding};

pub fn apply(case: &Case) -> Vec<Finding> {
    // A rule that explains the stalls exactly replaces the general one for their phase.
    let limit = cpu_quota::check(case).or_else(|| rt_throttle::check(case));
    let host = limit.or_else(|| host_stall::check(case));
    let contention = saturation::check(case).or_else(|| gpu_contention::check(case));
    let rest = [
        slow_call::check,
        too_few_connections::check,
        cpu_quota::check_app,
        idle_wakeup::check,
        throttling::check,
        cold_start::check,
        backlog::check,
        late_gpu::check,
    ];
    let findings = [contention, host].into_iter().chain(rest.iter().map(|rule| rule(case)));
    let mut findings: Vec<Finding> = findings.flatten().collect();
    findings.extend(monitor_polling::check(case, &findings));
    findings
}

/// A finding that explains the stalls of one side.
fn about(trouble: &Trouble, cause: Cause, confidence: Confidence, remedy: Remedy) -> Finding {
    let finding = Finding::new(cause, confidence, words::stalls(trouble), remedy);
    Finding { time_lost: Some(trouble.lost), ..finding }
}

/// Whether a source of stalls is a monitor and nothing else.
fn is_monitor(source: &[Suspect]) -> bool {
    source.iter().all(|suspect| suspect.client.role == Role::Monitor)
}

/// Whether monitors account for the stalls of a side, so that no other cause need be sought.
fn monitors_explain(case: &Case, trouble: &Trouble) -> bool {
    let sources = &case.outcome(trouble.side).lineup.sources;
    !sources.is_empty()
        && sources.iter().all(|source| is_monitor(source))
        && sources[0][0].coincidence.explains() >= 0.5
}

/// Names the processes of `sources`. One that cannot be told from another is only `likely`.
fn accuse(finding: &mut Finding, sources: &[&Vec<Suspect>]) {
    let certain = sources.iter().any(|source| source.len() == 1);
    finding.confidence = if certain { Confidence::Confirmed } else { Confidence::Likely };
    for source in sources {
        let known =
            |suspect: &Suspect| finding.processes.iter().any(|p| p.pid == suspect.client.pid);
        if source.iter().any(known) {
            continue;
        }
        let clients = || source.iter().map(|suspect| &suspect.client);
        finding.evidence.extend(source.iter().map(words::woke));
        if source.len() == 1 || !certain {
            finding.processes.extend(clients().map(words::process));
        }
        if let Some(who) = words::listed(clients()).filter(|_| source.len() > 1) {
            finding.evidence.push(format!(
                "{who} wake too close together to tell apart: stop one, and measure again"
            ));
        }
    }
}

/// Where a side has several periods, no process may seem to be blamed for another's.
fn tell_periods_apart(finding: &mut Finding, case: &Case, side: Side, accused: &[&Vec<Suspect>]) {
    let owners = |period| {
        let everyone = case.outcome(side).lineup.sources.iter().flatten();
        let owns = move |suspect: &&Suspect| case.period_of(suspect, side) == Some(period);
        everyone.filter(owns).map(|suspect| &suspect.client)
    };
    let is_accused = |pid| accused.iter().copied().flatten().any(|one| one.client.pid == pid);
    let ours = |&period: &_| owners(period).all(|client| is_accused(client.pid));
    let periods: Vec<_> = case.periods_on(side).filter(ours).collect();
    if periods.is_empty() || case.periods_on(side).count() < 2 {
        return;
    }
    finding.summary = words::periodic_together(&periods);
    finding.processes.sort_by_key(|process| {
        let place = periods.iter().position(|period| owners(period).any(|c| c.pid == process.pid));
        place.unwrap_or(usize::MAX)
    });
    for period in periods.iter().filter(|_| !accused.is_empty()) {
        let who = words::listed(owners(period)).unwrap_or("no process that was watched".to_owned());
        finding.evidence.push(format!("The stalls {} go with {who}", words::rhythm(period)));
    }
}
