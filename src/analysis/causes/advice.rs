//! For trouble that no rule is sure of: what can be ruled out, and what to try next.

use strum::VariantArray;

use super::case::Case;
use super::stall_group::StallGroup;
use crate::model::system::{HOT_CELSIUS, Role, Sensor, Signal};
use crate::model::{Memory, Nanos, Phase, Point, Side, Subject};
use crate::report::diagnosis::{
    Cleared, Explanation, Loss, NextStep, Normality, Processes, Standing,
};
use crate::report::remedy::{pinned_run, trace_host, with_sudo};
use crate::report::{Cause, Confidence};

const MAY_STALL_US: &[Role] = &[Role::Desktop, Role::Other, Role::Monitor];

pub fn advise(
    case: &Case,
    explanations: &[(Cause, Explanation)],
    normality: Option<&Normality>,
) -> (Vec<Cleared>, Vec<NextStep>) {
    // One stall makes no finding, but a user who stopped at it wants to know what to do next.
    let stopped_on = case.segment.stopped_by.map(|stall| stall.side());
    let has_rest = !explain_nearly_all(explanations, case.segment.stalls.time_lost);
    let open = case.groups.iter();
    let open = open.filter(|group| group.matters && has_rest || stopped_on == Some(group.side));
    let open = open.filter(|group| !explanations.iter().any(|(_, one)| one.settles(group.side)));
    if let Some(group) = open.max_by_key(|group| group.lost) {
        return (ruled_out(case, group), next_steps(case, group));
    }
    let steps = match normality {
        Some(Normality::Compared { standing: Standing::Unexplained(_), .. }) => {
            vec![NextStep::Doctor, NextStep::CompareMachines]
        }
        _ if case.sparse_rate().is_some() && explanations.is_empty() => vec![NextStep::RaiseRate],
        _ => Vec::new(),
    };
    (Vec::new(), steps)
}

/// Advice on the last tenth of the lost time would only distract from the fix of a confirmed cause.
fn explain_nearly_all(explanations: &[(Cause, Explanation)], lost: Nanos) -> bool {
    let is_of_stalls = |loss: &Loss| matches!(loss, Loss::Stalls(_) | Loss::OwnWork);
    let confirmed = explanations.iter().map(|(_, one)| one).filter(|one| {
        one.confidence == Confidence::Confirmed && one.covers.iter().any(is_of_stalls)
    });
    // Two causes can claim the same time, so their losses are not added.
    let explained = confirmed.filter_map(|one| one.time_lost).max();
    explained.is_some_and(|time| time >= lost.scaled(0.9))
}

pub fn cleared_by_tegrastats(case: &Case, explanations: &[(Cause, Explanation)]) -> Vec<Cleared> {
    let Some(board) = case.tegrastats() else { return Vec::new() };
    let is_open = |name: &str| explanations.iter().all(|(cause, _)| cause.0 != name);
    let is_steady = board.has_steady_clocks() || case.evidence.clocks.stood_still();
    let clocks = Sensor::CLOCKS.map(|clock| board.range(clock).map(|range| range.p50));
    let steady = match clocks {
        [Some(gpu), Some(cpu), Some(memory)]
            if is_steady && is_open("clock-scaling") && is_open("throttling") =>
        {
            Some(Cleared::Clocks { gpu, cpu, memory })
        }
        _ => None,
    };
    let hottest = board.range(Sensor::Celsius).map(|range| range.max);
    let cool = hottest.filter(|&celsius| celsius < HOT_CELSIUS).map(Cleared::Heat);
    steady.into_iter().chain(cool).collect()
}

fn ruled_out(case: &Case, group: &StallGroup) -> Vec<Cleared> {
    let mut cleared = match group.side {
        Side::Host if case.trouble(Side::Gpu).is_none() => vec![Cleared::Gpu],
        Side::Gpu if case.troubles().all(|other| other.side == Side::Gpu) => vec![Cleared::Host],
        Side::Unknown => Phase::VARIANTS.iter().filter_map(|&phase| steady(case, phase)).collect(),
        _ => Vec::new(),
    };
    let asleep = case.clients(MAY_STALL_US).filter(|client| group.clears(client));
    cleared.extend(Processes::of(asleep).map(Cleared::Clients));
    let counters = &case.evidence.counters;
    if group.side != Side::Gpu {
        if case.machine.is_some_and(|machine| machine.own.limited == Some(false)) {
            cleared.push(Cleared::NoQuota);
        } else if counters.own_throttled.by() == Some(0) {
            cleared.push(Cleared::QuotaNotUsedUp);
        }
        // A sleeping thread is never preempted, so its wait in the run queue must be nil too.
        let signals = [Signal::Preempted, Signal::RunQueueUs];
        let kept_its_core = signals.into_iter().all(|signal| group.is_still(signal));
        if kept_its_core && case.knobs().is_none_or(|knobs| knobs.threads == 1) {
            cleared.push(Cleared::Preemption);
        }
    }
    // tegrastats shows only heat, and not the other reasons.
    let is_live = case.segment.detail.tegrastats.is_none();
    if is_live && counters.free.count > 0 && counters.held_down.count == 0 {
        cleared.push(Cleared::Throttling);
    }
    cleared
}

/// Clears a phase that the source does have, when it takes no part in the stalls of unknown phase.
fn steady(case: &Case, phase: Phase) -> Option<Cleared> {
    let usual = case.figures(phase.metric())?.p50;
    let (mut own, mut all) = (Nanos::ZERO, Nanos::ZERO);
    for stall in case.segment.stalls.recent.iter().filter(|stall| stall.phase.is_none()) {
        own += (stall.phases[phase as usize]? - usual).max(Nanos::ZERO);
        all += stall.excess;
    }
    (own * 10 < all).then_some(Cleared::Phase { phase, usual })
}

/// Asks for the instants that a log lacks: first for those that need only the host's clock.
fn log_more(case: &Case) -> Option<NextStep> {
    if case.segment.untimed {
        return Some(NextStep::LogStages);
    }
    let pairs = [[Point::Submit, Point::Return], [Point::Start, Point::End]];
    pairs.into_iter().find_map(|points| {
        let missing: Vec<_> =
            points.into_iter().filter(|&one| !case.evidence.points[one as usize]).collect();
        (!missing.is_empty()).then_some(NextStep::LogInstants(missing))
    })
}

fn next_steps(case: &Case, group: &StallGroup) -> Vec<NextStep> {
    if matches!(case.subject(), Subject::Log | Subject::Trace) {
        let columns = log_more(case)
            .filter(|_| group.side == Side::Unknown && case.segment.stages.is_empty());
        return columns.into_iter().chain([NextStep::MeasureLive]).collect();
    }
    if group.within_own_wait {
        return vec![NextStep::OneStream];
    }
    let mut steps = Vec::new();
    if case.segment.stopped_by.is_some() && !group.is_pattern() {
        let clients = case.clients(MAY_STALL_US).filter(|_| group.side != Side::Host);
        steps.push(NextStep::DropStopOn(Processes::of(clients)));
    } else if case.subject() == Subject::Probe
        && (!group.is_pattern() || case.segment.duration < Nanos::secs(10))
    {
        steps.push(NextStep::MeasureLonger);
    }
    if group.side == Side::Host {
        if case.subject() == Subject::Probe {
            steps.push(NextStep::PinTheProbe { command: pinned_run(case.machine) });
        }
        steps.extend(trace_host(case.machine).map(|command| NextStep::TraceInterrupts { command }));
    } else {
        let as_user = case.machine.filter(|machine| machine.as_root != Some(true));
        let hidden =
            as_user.and_then(|machine| machine.hidden_processes).filter(|&count| count > 0);
        steps.extend(
            hidden.map(|hidden| NextStep::RunAsRoot { hidden, gpulat: with_sudo(case.machine) }),
        );
        steps.push(NextStep::StopClients);
    }
    if case.knobs().is_some_and(|knobs| knobs.memory == Memory::Managed) {
        steps.push(NextStep::AvoidManagedMemory);
    }
    steps.push(NextStep::Doctor);
    steps
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::remedy::Remedy;

    #[test]
    fn only_a_confirmed_cause_of_nearly_all_stalled_time_ends_the_search() {
        let ends_it = |confidence, millis, loss| {
            let one = Explanation::new(confidence, "It stalls".to_owned(), Remedy::new("Mend it"));
            let one = one.losing(Nanos::millis(millis)).covering([loss]);
            explain_nearly_all(&[(Cause("slow-code"), one)], Nanos::millis(100))
        };
        let stalls = Loss::Stalls(Side::Host);
        assert!(ends_it(Confidence::Confirmed, 95, stalls));
        assert!(!ends_it(Confidence::Confirmed, 70, stalls));
        assert!(!ends_it(Confidence::Likely, 95, stalls));
        assert!(!ends_it(Confidence::Confirmed, 95, Loss::UsualWait));
    }
}
