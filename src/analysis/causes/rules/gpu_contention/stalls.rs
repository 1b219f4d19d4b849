//! A rival that takes the GPU now and then.

use std::cmp::Reverse;

use super::rivals;
use crate::analysis::causes::blame;
use crate::analysis::causes::case::Case;
use crate::analysis::causes::stall_group::StallGroup;
use crate::analysis::evidence::attribution::Suspect;
use crate::model::Reason;
use crate::model::system::Role;
use crate::model::text::counted;
use crate::model::{
    BEHIND_A_RIVAL, LONGEST_TURN, Memory, Phase, SHORTEST_TIME_SLICE, Side, Subject,
};
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Fact, Loss};
use crate::report::remedy::Remedy;
use crate::report::trace::example;

const CALL_BLOCKS: &str =
    "The launch call blocks, as it can on a Jetson while another context has the GPU";

pub fn check(case: &Case) -> Option<Explanation> {
    let mut groups: Vec<_> =
        [Side::Gpu, Side::Call].into_iter().filter_map(|side| case.trouble(side)).collect();
    let fits = |group: &StallGroup| {
        case.unexplained(group.side).is_some() && signature(case, group).is_some()
    };
    groups.retain(|group| !culprits(case, group).is_empty() || fits(group));
    groups.sort_by_key(|group| Reverse(group.lost));
    let worst = *groups.first()?;

    let sources: Vec<_> = groups.iter().flat_map(|group| culprits(case, group)).collect();
    let confidence = signature(case, worst).unwrap_or(Confidence::Possible);
    let found = worst
        .explained(confidence, Remedy::default())
        .losing(groups.iter().map(|group| group.lost).sum())
        .covering(groups.iter().map(|group| Loss::Stalls(group.side)))
        .facts(where_it_waits(case, worst));
    Some(blame::assign_periods(rivals::name(case, found, Some(worst), &sources), worst, &sources))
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
    let own_wait = case.own_wait()?;
    let own_load =
        case.allocates() || case.knobs().is_some_and(|k| k.experiment.idle_gap.is_some());
    if own_load || !group.is_pattern() || group.is_by_monitors() || group.after_pauses {
        return None;
    }
    let long = group.typical >= BEHIND_A_RIVAL;
    if group.side == Side::Call {
        return (long && call_may_wait_for_a_rival(case, group)).then_some(Confidence::Possible);
    }
    // A trace counts a long `exec` only where the same kernel is otherwise steady.
    // A wait before the first launch, as for an upload, has none of the cycle's work ahead of it.
    let waited = matches!(group.phase(), Some(Phase::Queue | Phase::Wake))
        || case.subject() == Subject::Trace;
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
    case.on_jetson() && !group.has_a_shown_reason() && case.may_have_a_rival(group)
}

fn where_it_waits(case: &Case, group: &StallGroup) -> Vec<String> {
    if group.side == Side::Call {
        return vec![CALL_BLOCKS.to_owned()];
    }
    let mut facts = Vec::new();
    if let Some(late) = case.late(Reason::GpuWait).or(case.late(Reason::RoutineQueue)) {
        facts.push(format!(
            "The call returned and none of the program's own work was ahead, yet {} waited",
            case.subject().counted(late.launches)
        ));
        facts.push(example(late));
    }
    if let Some(overruns) = case.trace().and_then(|facts| facts.overruns) {
        facts.push(format!(
            "{} ran about {} longer than they do elsewhere, as when another process suspends them",
            counted(overruns.launches, "kernel", "kernels"),
            overruns.p50.with_digits(2)
        ));
    }
    if facts.is_empty() { vec![Fact::LostOn(Side::Gpu).to_string()] } else { facts }
}
