//! A monitoring tool holds a driver lock, or a core, each time that it polls.

use super::{about, accuse, gpu_contention, is_monitor};
use crate::analysis::causes::case::{Case, Trouble};
use crate::analysis::causes::evidence::Side;
use crate::analysis::causes::words;
use crate::model::Nanos;
use crate::model::system::Role;
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding};

/// Monitors poll a few times a second at most, and one poll holds things up for milliseconds.
const FASTEST_POLL: Nanos = Nanos::millis(190);
const LONGEST_POLL: Nanos = Nanos::millis(20);

pub fn check(case: &Case, others: &[Finding]) -> Option<Finding> {
    let troubles = || Side::ALL.into_iter().filter_map(|side| case.trouble(side));
    let caught = troubles().filter_map(|trouble| caught(case, &trouble));
    let caught = caught.max_by_key(|finding| finding.time_lost);
    caught.or_else(|| {
        let (trouble, mut finding) = troubles().find_map(|t| Some((t, suspected(case, &t)?)))?;
        if others.iter().any(|other| is_charged_with(case, other, &trouble)) {
            finding.time_lost = None;
        }
        Some(finding)
    })
}

/// Lost time is counted once, and a mere suspect yields it.
fn is_charged_with(case: &Case, finding: &Finding, trouble: &Trouble) -> bool {
    match finding.cause {
        Cause::HostStall | Cause::CpuQuota | Cause::RtThrottle => {
            trouble.side == Side::Host && finding.time_lost >= Some(trouble.lost)
        }
        Cause::SlowCall => trouble.side == Side::Call,
        Cause::GpuContention => trouble.side == Side::Call && gpu_contention::claims(case, trouble),
        _ => false,
    }
}

fn caught(case: &Case, trouble: &Trouble) -> Option<Finding> {
    let sources = case.outcome(trouble.side).lineup.sources.iter();
    let sources: Vec<_> = sources.filter(|source| is_monitor(source)).collect();
    let share = sources.first()?[0].coincidence.explains();
    let mut finding =
        about(trouble, Cause::MonitorPolling, Confidence::Likely, Remedy::poll_less());
    if !super::monitors_explain(case, trouble) {
        finding.time_lost = Some(trouble.lost.scaled(share));
    }
    accuse(&mut finding, &sources);
    super::tell_periods_apart(&mut finding, case, trouble.side, &sources);
    Some(finding)
}

pub fn suspected(case: &Case, trouble: &Trouble) -> Option<Finding> {
    let outcome = case.outcome(trouble.side);
    let monitors: Vec<_> =
        case.clients(&[Role::Monitor]).filter(|m| !outcome.clears(m.pid)).collect();
    let fits = trouble.side != Side::Gpu
        && trouble.interval()? >= FASTEST_POLL
        && trouble.typical() <= LONGEST_POLL
        && outcome.lineup.sources.is_empty()
        && !case.was_stopped(trouble.side);
    let who = words::listed(monitors.iter().copied()).filter(|_| fits)?;
    let mut finding =
        about(trouble, Cause::MonitorPolling, Confidence::Possible, Remedy::poll_less());
    finding.processes = monitors.into_iter().map(words::process).collect();
    finding.evidence.push(format!("The period would suit a monitor, and these are running: {who}"));
    Some(finding)
}
