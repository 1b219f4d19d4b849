//! Findings about time that passes after the launch call.

use super::{Case, example, launches, periodic};
use crate::analysis::stalls::SLICE_LIKE;
use crate::model::text::{counted, grouped};
use crate::model::trace::Culprit;
use crate::model::{Nanos, Phase};
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding};

/// GPUs on different sockets differ by a few microseconds.
const LEAST_LAG: Nanos = Nanos::micros(25);

/// It has no `time_lost`: the GPU was working all along.
pub fn backlog(case: &Case) -> Option<Finding> {
    let overview = &case.facts.overview;
    let (backlog, idle) = (overview.backlog?, overview.idle_wait?);
    // A few long stalls with launches piled up behind them are not what this is about.
    let common = backlog.launches * 10 >= overview.launches;
    if !common || backlog.p50 < idle.p50 * 2 || backlog.p50 < Nanos::micros(20) {
        return None;
    }
    let percent = backlog.launches * 100 / overview.launches;
    let summary = format!(
        "{percent}% of the launches wait behind the program's own earlier work, typically {}. \
         That is no stall",
        backlog.p50.with_digits(2)
    );
    let shown = overview.backlog_inferred * 2 < backlog.launches;
    let confidence = if shown { Confidence::Confirmed } else { Confidence::Likely };
    let remedy = Remedy::new(
        "None is needed for throughput: the GPU is being kept busy. For latency, keep fewer \
         launches in flight, or give urgent kernels a stream of their own with a high priority",
    );
    let mut finding = Finding::new(Cause::Backlog, confidence, summary, remedy);
    finding.evidence.push(format!("Without that wait, the median launch takes {}", idle.p50));
    if case.lacks_streams() {
        finding
            .evidence
            .push("The file has no streams: every earlier kernel is taken to be ahead".to_owned());
    } else if overview.backlog_inferred > 0 {
        let inferred = counted(overview.backlog_inferred, "launch", "launches");
        finding
            .evidence
            .push(format!("For {inferred}, timing suggests it but the trace shows no dependency"));
    }
    if case.facts.queue_full > 0 {
        let calls = counted(case.facts.queue_full, "call", "calls");
        finding.evidence.push(format!(
            "The driver's queue was full during {calls}, which had to wait for room"
        ));
    }
    Some(finding)
}

pub fn contention(case: &Case) -> Option<Finding> {
    let signs =
        [periodic_rival(case), busy_rival(case), rival_in_ioctl(case), scattered_rival(case)];
    // Of equal losses, the clearer sign comes first.
    let mut finding =
        signs.into_iter().flatten().rev().max_by_key(|sign| (sign.confidence, sign.time_lost))?;
    finding.confidence = case.as_far_as_seen(finding.confidence);
    finding.evidence.push(
        "A trace cannot show which process it was: `gpulat run` on that machine can".to_owned(),
    );
    Some(finding)
}

fn rival(confidence: Confidence, summary: String, lost: Nanos, evidence: Vec<String>) -> Finding {
    let finding =
        Finding::new(Cause::GpuContention, confidence, summary, Remedy::share_gpu(None, false));
    Finding { time_lost: Some(lost), evidence, ..finding }
}

fn periodic_rival(case: &Case) -> Option<Finding> {
    let period = case
        .period(&[Phase::Queue, Phase::Exec])
        .filter(|period| period.every_launches.is_none())?;
    let mut evidence = Vec::new();
    let idle = case.clue(Culprit::Queue);
    if let Some(clue) = idle {
        let launches = launches(clue);
        evidence.push(format!(
            "The call returned and none of the program's own work was ahead, yet {launches} waited"
        ));
        evidence.push(example(clue));
    }
    let overruns = case.facts.interruptions;
    evidence.extend(overruns.map(|found| {
        format!(
            "{} kernels ran about {} longer than they do elsewhere, by the clock and not by the \
             program's steps, as when another process suspends them",
            grouped(found.count),
            found.typical.with_digits(2)
        )
    }));
    let seen_idle =
        overruns.is_none_or(|found| idle.is_some_and(|clue| clue.launches * 2 >= found.count));
    let confidence = if seen_idle { Confidence::Likely } else { Confidence::Possible };
    let in_phase =
        case.segment.periods.iter().filter(|other| other.phase == period.phase && !other.harmless);
    Some(rival(confidence, periodic(period), in_phase.map(|other| other.time_lost).sum(), evidence))
}

/// Behind a process that never rests, no launch is an outlier.
fn busy_rival(case: &Case) -> Option<Finding> {
    let wait = case.facts.idle_queue.filter(|&wait| wait >= SLICE_LIKE)?;
    // A GPU that is seldom used may be asleep instead.
    let often = case.segment.rate_hz.is_some_and(|rate| rate >= 20.0);
    let confidence = if often { Confidence::Likely } else { Confidence::Possible };
    let summary = format!(
        "Launches wait {} for a GPU with none of their own work on it",
        wait.with_digits(2)
    );
    let evidence = vec!["The wait is the rule, as behind a process that hardly rests".to_owned()];
    Some(rival(confidence, summary, case.for_each_idle_launch(wait), evidence))
}

/// On a Jetson, the call itself may wait for the GPU.
fn rival_in_ioctl(case: &Case) -> Option<Finding> {
    let clue = case.evident(Culprit::Ioctl).filter(|clue| clue.typical >= SLICE_LIKE)?;
    let period = case.period(&[Phase::Call]).filter(|_| case.integrated() != Some(false))?;
    let evidence = vec!["On a Jetson, the call can block in an ioctl while a desktop or another process has the GPU".to_owned()];
    Some(rival(Confidence::Possible, periodic(period), clue.time_lost, evidence))
}

fn scattered_rival(case: &Case) -> Option<Finding> {
    let clues = [Culprit::Queue, Culprit::RoutineQueue]
        .into_iter()
        .filter_map(|culprit| case.costly(culprit));
    let clue = clues.filter(|clue| clue.typical >= SLICE_LIKE).max_by_key(|clue| clue.time_lost)?;
    let summary =
        format!("{} waited about {} for an idle GPU", launches(clue), clue.typical.with_digits(2));
    // Without copies in the file, these could be any program's transfers.
    (!case.lacks_streams())
        .then(|| rival(Confidence::Possible, summary, clue.time_lost, vec![example(clue)]))
}

pub fn late_gpu(case: &Case) -> Option<Finding> {
    let mut fellows = case.facts.fellows.clone();
    fellows.sort_by_key(|fellow| fellow.idle_queue);
    let usual = fellows.get(fellows.len().saturating_sub(1) / 2)?.idle_queue;
    let ours = case.facts.idle_queue.filter(|&ours| ours >= usual * 3 + LEAST_LAG)?;
    let device = case.segment.device.as_ref()?.index;
    let summary =
        format!("GPU {device} starts kernels {ours} after the call returns, the others {usual}");
    let remedy = Remedy::new(format!(
        "Compare it with the others: `nvidia-smi -q` shows its clients and clocks, and `nvidia-smi \
         topo -m` its link. `gpulat run --device {device}` measures it without your program"
    ));
    let mut finding =
        Finding::new(Cause::LateGpu, case.as_far_as_seen(Confidence::Likely), summary, remedy);
    finding.time_lost = Some(case.for_each_idle_launch(ours - usual));
    finding
        .evidence
        .push("Only launches with none of their own work ahead of them count".to_owned());
    let each =
        fellows.iter().take(8).map(|fellow| format!("GPU {} {}", fellow.device, fellow.idle_queue));
    finding
        .evidence
        .push(format!("Medians of the others: {}", each.collect::<Vec<_>>().join(", ")));
    Some(finding)
}

pub fn idle_wakeup(case: &Case) -> Option<Finding> {
    // Any machine is somewhat slow after the odd pause.
    let clue = case.evident(Culprit::AfterPause).filter(|clue| {
        clue.launches * 50 >= case.facts.overview.launches || clue.typical >= Nanos::micros(200)
    })?;
    let summary =
        format!("After the program pauses, its next launch takes {}", clue.typical.with_digits(2));
    let remedy = Remedy::stay_awake(case.integrated() == Some(true));
    let mut finding = Finding::new(Cause::IdleWakeup, Confidence::Possible, summary, remedy);
    finding.time_lost = Some(clue.time_lost);
    let launches = launches(clue);
    finding.evidence = vec![
        format!(
            "It happens nearly every time ({launches}), so it follows the program and is no stall"
        ),
        example(clue),
    ];
    Some(finding)
}
