//! A rival that takes the GPU now and then.

use std::cmp::Reverse;

use super::rivals::{self, RIVALS};
use crate::analysis::causes::attribution::Suspect;
use crate::analysis::causes::blame;
use crate::analysis::causes::case::Case;
use crate::analysis::causes::stall_group::StallGroup;
use crate::model::system::{Client, Role, Sighting};
use crate::model::trace::Reason;
use crate::model::{
    BEHIND_A_RIVAL, LONGEST_TURN, Memory, Nanos, Phase, SHORTEST_TIME_SLICE, Side, Subject,
};
use crate::report::diagnosis::{Explanation, Fact, Loss, Processes};
use crate::report::remedy::Remedy;
use crate::report::{Confidence, Process};

/// Threads are sampled every 1 to 4 ms, so one with this period is awake in most windows.
const TOO_FAST_TO_TEST: Nanos = Nanos::millis(11);

pub fn check(case: &Case) -> Option<Explanation> {
    let mut groups: Vec<_> =
        [Side::Gpu, Side::Call].into_iter().filter_map(|side| case.trouble(side)).collect();
    groups.retain(|group| !culprits(case, group).is_empty() || signature(case, group).is_some());
    groups.sort_by_key(|group| Reverse(group.lost));
    let worst = *groups.first()?;

    let sources: Vec<_> = groups.iter().flat_map(|group| culprits(case, group)).collect();
    let mut named_earlier = worst.named_earlier.clone();
    named_earlier.retain(|client| RIVALS.contains(&client.role));
    let busy = rivals::busy(case);
    let candidates = [
        sources.iter().copied().flatten().map(|suspect| &suspect.client).collect(),
        named_earlier.clone(),
        busy.iter().map(|&(client, _)| client).collect(),
        uncleared(case, worst),
    ];
    let suspects = candidates.into_iter().find(|clients| !clients.is_empty()).unwrap_or_default();

    let confidence = signature(case, worst).unwrap_or(Confidence::Possible);
    let mut explanation = worst
        .explained(confidence, rivals::remedy(case, &suspects))
        .losing(groups.iter().map(|group| group.lost).sum())
        .because(where_it_waits(case, worst));
    explanation.covers = groups.iter().map(|group| Loss::Stalls(group.side)).collect();
    if !sources.is_empty() {
        blame::name_sources(&mut explanation, &sources);
    } else if !named_earlier.is_empty() {
        blame::name_again(&mut explanation, &named_earlier);
    } else if !busy.is_empty() {
        rivals::name_busy(&mut explanation, &busy);
    } else if worst.outcome.ranking.app {
        explanation.confidence = Confidence::Possible;
        explanation.facts.push(Fact::OnlyTheAppWakes);
        explanation.remedy = Remedy::watch_instead();
    } else if let Some(app) = rivals::only_the_app(case, &suspects, Some(worst.outcome)) {
        explanation.facts.push(Fact::TurnsOfTheApp(app));
        explanation.remedy = Remedy::watch_instead();
    } else {
        list_suspects(&mut explanation, worst, &suspects);
    }
    blame::assign_periods(&mut explanation, worst, &sources);
    let in_plain_view = |process: &Process| {
        case.clients(RIVALS).any(|c| c.pid == process.pid && c.seen_by != Sighting::Name)
    };
    let certain = explanation.confidence == Confidence::Confirmed
        && explanation.processes.iter().all(in_plain_view);
    let poor_fit = Processes::of(&worst.outcome.ranking.near).map(Fact::PoorFit);
    Some(explanation.because(poor_fit).because(rivals::hidden(case).filter(|_| !certain)))
}

fn culprits<'a>(case: &Case, group: &StallGroup<'a>) -> Vec<&'a [Suspect]> {
    // A Jetson, a pageable copy and a desktop can each make the call itself wait for the GPU.
    let call_waits = case.on_jetson() || case.knobs().is_some_and(|k| k.memory == Memory::Pageable);
    let draws = |source: &[Suspect]| source.iter().any(|s| s.client.role == Role::Desktop);
    let mut sources = group.sources(false);
    sources.retain(|source| group.side == Side::Gpu || call_waits || draws(source));
    sources
}

/// How far the timings alone point to a rival.
fn signature(case: &Case, group: &StallGroup) -> Option<Confidence> {
    let own_wait = rivals::own_wait(case)?;
    let own_load =
        case.allocates() || case.knobs().is_some_and(|k| k.experiment.idle_gap.is_some());
    if own_load || !group.is_pattern() || group.is_by_monitors() {
        return None;
    }
    let long = group.typical >= BEHIND_A_RIVAL;
    if group.side == Side::Call {
        return (long && call_may_wait_for_a_rival(case, group)).then_some(Confidence::Possible);
    }
    // A trace counts a long `exec` only where the same kernel is otherwise steady.
    let waited = group.phase() == Some(Phase::Queue) || case.subject() == Subject::Trace;
    if group.interval().is_some() {
        // In a log, a long `exec` may just be a cycle with more to do.
        let possible = (case.subject() != Subject::Log).then_some(Confidence::Possible);
        return if waited { Some(Confidence::Likely) } else { possible };
    }
    let managed = case.knobs().is_some_and(|knobs| knobs.memory == Memory::Managed);
    let own_doing = managed || group.period().is_some() || group.typical <= own_wait;
    if own_doing || !waited || case.lacks_streams() {
        return None;
    }
    // Irregular waits say less where the samples do different work.
    match (long, case.subject().repeats_one_workload()) {
        (true, true) => Some(Confidence::Likely),
        (false, true) => Some(Confidence::Possible),
        (long, false) => (long && looks_like_turns(case, group)).then_some(Confidence::Possible),
    }
}

/// Whether irregular stalls in a trace have the sizes of a rival's turns. A suspended kernel loses a
/// whole time slice each time, and a waiting one up to a few turns, with none far above the rest.
fn looks_like_turns(case: &Case, group: &StallGroup) -> bool {
    if group.phase() != Some(Phase::Exec) {
        let is_even = group.typical * group.totals.count as i64 * 4 >= group.lost;
        return is_even && group.totals.longest <= LONGEST_TURN * 4;
    }
    let overruns = || case.segment.stalls.recent.iter().filter(|it| it.phase == Some(Phase::Exec));
    let slice = group.typical.scaled(0.85)..group.typical.scaled(1.15);
    let alike = overruns().filter(|stall| slice.contains(&stall.excess)).count();
    slice.end >= SHORTEST_TIME_SLICE && alike * 2 > overruns().count()
}

/// On a Jetson, the call blocks in an `ioctl` while another context has the GPU.
fn call_may_wait_for_a_rival(case: &Case, group: &StallGroup) -> bool {
    if case.subject() == Subject::Trace {
        let in_ioctl = group.reason == Some(Reason::Ioctl) && group.period().is_some();
        return in_ioctl && case.integrated() != Some(false);
    }
    let blind = case.machine.is_none_or(|machine| machine.hidden_processes != Some(0));
    case.on_jetson() && !group.has_a_shown_reason() && (blind || !uncleared(case, group).is_empty())
}

fn where_it_waits(case: &Case, group: &StallGroup) -> Vec<Fact> {
    let mut facts = Vec::new();
    if group.side == Side::Call {
        return vec![Fact::CallBlocks];
    }
    if let Some(clue) = case.clue(Reason::Queue).or(case.clue(Reason::RoutineQueue)) {
        facts.extend([
            Fact::IdleGpu(case.samples(clue.launches)),
            Fact::Example(clue.clone().into()),
        ]);
    }
    let overruns = case.trace().and_then(|facts| facts.overruns);
    facts.extend(overruns.map(|it| Fact::Overruns { count: it.launches, typical: it.p50 }));
    if facts.is_empty() { vec![Fact::LostOn(Side::Gpu)] } else { facts }
}

fn uncleared<'a>(case: &Case<'a>, group: &StallGroup) -> Vec<&'a Client> {
    case.clients(RIVALS).filter(|client| !group.outcome.clears(client.pid)).collect()
}

fn list_suspects(explanation: &mut Explanation, group: &StallGroup, suspects: &[&Client]) {
    let suspects = || suspects.iter().copied();
    let restless = suspects().filter(|client| group.outcome.is_restless(client.pid));
    // So fast a source must be awake too often to test, so the only such client fits it.
    let fast = group.interval().is_some_and(|period| period <= TOO_FAST_TO_TEST);
    let by_elimination = fast && suspects().count() == 1 && restless.clone().count() == 1;
    if by_elimination || explanation.confidence == Confidence::Possible {
        explanation.processes = suspects().map(Process::from).collect();
    }
    explanation.facts.extend(Processes::of(suspects()).map(Fact::Suspects));
    explanation.facts.extend(Processes::of(restless).map(Fact::Restless));
}
