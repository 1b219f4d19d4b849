//! For stalls that no rule is sure of: what was ruled out, and what to try next.

use strum::VariantArray;

use super::case::{Case, Trouble};
use super::evidence::Side;
use super::{baseline, words};
use crate::model::system::{Role, Signal};
use crate::model::text::counted;
use crate::model::{Memory, Nanos, Phase, Point};
use crate::report::remedy::PINNED_RUN;
use crate::report::{Cause, Confidence, Finding};

const MAY_STALL_US: &[Role] = &[Role::Desktop, Role::Other, Role::Monitor];
const DOCTOR: &str = "Check the machine's settings: `gpulat doctor`";

/// Returns what was ruled out, and the next steps.
pub fn advice(case: &Case, findings: &[Finding]) -> (Vec<String>, Vec<String>) {
    // One launch makes no finding, but whoever stopped at it wants to know what to do about it.
    let stopped = case.segment.stopped_by.map(|stall| case.stalls_on(Side::of(stall.phase)));
    let open = Side::ALL.into_iter().filter_map(|side| case.trouble(side)).chain(stopped);
    let open = open.filter(|trouble| !findings.iter().any(|f| settles(f, trouble.side)));
    match open.max_by_key(|trouble| trouble.lost) {
        Some(trouble) => (ruled_out(case, &trouble), next_steps(case, &trouble)),
        None => (Vec::new(), without_stalls(case, findings)),
    }
}

fn without_stalls(case: &Case, findings: &[Finding]) -> Vec<String> {
    if baseline::far_above(case, findings).is_some() {
        let compare = "Probe another GPU or machine of this model, and compare the runs with \
                       `gpulat compare`: the phase that differs shows where to look";
        return vec![DOCTOR.to_owned(), compare.to_owned()];
    }
    let faster = "Launch often enough to meet the stalls: `gpulat run --rate 1000`";
    case.sparse_rate()
        .filter(|_| findings.is_empty())
        .map(|_| faster.to_owned())
        .into_iter()
        .collect()
}

/// Whether the finding leaves nothing to look for on that side.
fn settles(finding: &Finding, side: Side) -> bool {
    let confirmed = finding.confidence == Confidence::Confirmed;
    let likely = finding.confidence >= Confidence::Likely;
    match finding.cause {
        Cause::GpuContention => confirmed && matches!(side, Side::Gpu | Side::Call),
        Cause::TooFewConnections | Cause::Backlog => likely && side == Side::Gpu,
        Cause::SlowCall => likely && side == Side::Call,
        Cause::HostStall => confirmed && side == Side::Host,
        Cause::CpuQuota | Cause::RtThrottle => likely && side == Side::Host,
        Cause::MonitorPolling => confirmed,
        _ => false,
    }
}

fn ruled_out(case: &Case, trouble: &Trouble) -> Vec<String> {
    let mut lines = Vec::new();
    let outcome = case.outcome(trouble.side);
    match trouble.side {
        Side::Host if case.trouble(Side::Gpu).is_none() => {
            lines
                .push("The GPU: the time is lost before the launch or after the kernel".to_owned());
        }
        Side::Gpu => lines.push("The host: the time is lost after the call returned".to_owned()),
        Side::Unknown => lines.extend(Phase::VARIANTS.iter().filter_map(|&p| steady(case, p))),
        _ => {}
    }
    let cleared = case.clients(MAY_STALL_US).filter(|client| outcome.clears(client.pid));
    lines
        .extend(words::listed(cleared).map(|who| {
            format!("{who}: no thread wakes with the stalls more often than by chance")
        }));
    if trouble.side != Side::Gpu {
        if case.machine.is_some_and(|machine| machine.own.limited == Some(false)) {
            lines.push("A CPU quota: none applies".to_owned());
        } else if case.evidence.counters.own_throttled.by() == Some(0) {
            lines.push("The CPU quota: nr_throttled did not rise".to_owned());
        }
        // A thread that sleeps is not preempted: it wakes, and finds its core taken.
        let kept_its_core = [Signal::Preempted, Signal::RunQueueUs].map(|it| outcome.is_still(it));
        if kept_its_core == [true; 2] && case.knobs().is_some_and(|knobs| knobs.threads == 1) {
            lines.push(
                "Another thread on the probe's core: it was neither preempted nor kept waiting"
                    .to_owned(),
            );
        }
    }
    let counters = &case.evidence.counters;
    if counters.free.count > 0 && counters.held_down.count == 0 {
        lines.push("Throttling: nothing held the clocks down".to_owned());
    }
    lines
}

/// Clears a phase that the file does have, when it takes no part in the stalls of unknown phase.
fn steady(case: &Case, phase: Phase) -> Option<String> {
    let usual = case.figures(phase.metric())?.p50;
    let (mut own, mut all) = (Nanos::ZERO, Nanos::ZERO);
    for stall in case.segment.stalls.recent.iter().filter(|stall| stall.phase.is_none()) {
        own += (stall.phases[phase as usize]? - usual).max(Nanos::ZERO);
        all += stall.excess;
    }
    let place = phase.in_words();
    (own * 10 < all).then(|| format!("`{phase}` ({place}): it stays near {usual} in these stalls"))
}

/// Asks for the columns that the file lacks: first for those that need only the host's clock.
fn log_more(case: &Case) -> Option<String> {
    let host = [(Point::Submit, "submit_ns"), (Point::Return, "return_ns")];
    let gpu = [(Point::Start, "start_ns"), (Point::End, "end_ns")];
    [host, gpu].into_iter().find_map(|columns| {
        let missing = columns.into_iter().filter(|&(point, _)| !case.evidence.has(point));
        let names: Vec<_> = missing.map(|(_, name)| name).collect();
        (!names.is_empty())
            .then(|| format!("Log {} too, to see where the time goes", names.join(" and ")))
    })
}

fn next_steps(case: &Case, trouble: &Trouble) -> Vec<String> {
    let mut steps = Vec::new();
    let Some(knobs) = case.knobs() else {
        if trouble.side == Side::Unknown {
            steps.extend(log_more(case));
        }
        steps.push(
            "Run `gpulat run --app PID` on that machine beside the program: a file cannot show \
             who else was running"
                .to_owned(),
        );
        return steps;
    };
    if case.segment.stopped_by.is_some() && !trouble.is_pattern() {
        let clients = case.clients(MAY_STALL_US).filter(|_| trouble.side != Side::Host);
        let others = words::listed(clients).map(|who| format!(". The GPU is also open in {who}"));
        steps.push(format!(
            "Measure without --stop-on, since naming a process takes several stalls{}",
            others.unwrap_or_default()
        ));
    } else if !trouble.is_pattern() || case.segment.duration < Nanos::secs(10) {
        steps.push("Measure for longer: `gpulat run --duration 60s`".to_owned());
    }
    if trouble.side == Side::Host {
        steps.push(format!("Rule out the scheduler: {PINNED_RUN}"));
        steps.push("Trace interrupts and firmware: `sudo rtla timerlat top`".to_owned());
    } else {
        let hidden = case.machine.and_then(|machine| machine.hidden_processes).unwrap_or(0);
        if hidden > 0 && case.machine.is_some_and(|machine| machine.as_root != Some(true)) {
            let processes = counted(hidden.into(), "process hides its", "processes hide their");
            steps.push(format!("Run gpulat with sudo: {processes} open files from this user"));
        }
        steps.push(
            "Stop the GPU's other clients one by one, also those in other containers, and \
             compare the runs with `gpulat compare`"
                .to_owned(),
        );
    }
    if knobs.memory == Memory::Managed {
        steps.push("Try `--memory mapped`: managed memory has a long tail of its own".to_owned());
    }
    steps.push(DOCTOR.to_owned());
    steps
}
