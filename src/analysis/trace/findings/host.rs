//! Findings about time that passes inside the launch call.

use super::{Case, example, launches, periodic};
use crate::model::Phase;
use crate::model::trace::{Clue, Culprit};
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding};

pub fn cold_start(case: &Case) -> Option<Finding> {
    let clue = case.evident(Culprit::FirstUse)?;
    let summary =
        format!("First uses cost {}, in {}", clue.time_lost.with_digits(2), launches(clue));
    // A record of the loading is evidence beyond the timing.
    let confidence = if clue.beside.is_some() {
        Confidence::Confirmed
    } else {
        case.as_far_as_seen(Confidence::Likely)
    };
    let remedy = Remedy::new(
        "Warm up: run each kernel and graph once, on each thread and stream, before time matters. \
         `CUDA_MODULE_LOADING=EAGER` moves the loading to start-up",
    )
    .costs("A longer start-up and, with eager loading, more memory")
    .undone_by("Start the program without the variable");
    let mut finding = Finding::new(Cause::ColdStart, confidence, summary, remedy);
    finding.time_lost = Some(clue.time_lost);
    finding.evidence.push(example(clue));
    Some(finding)
}

pub fn slow_call(case: &Case) -> Option<Finding> {
    let period = case.period(&[Phase::Call]);
    let unexplained = case.costly(Culprit::Call).or_else(|| {
        case.clue(Culprit::Call)
            .filter(|clue| period.is_some_and(|period| clue.launches * 2 > period.count))
    });
    let clues = [
        case.evident(Culprit::Allocation),
        case.evident(Culprit::Ioctl),
        unexplained,
        case.costly(Culprit::RoutineCall),
    ];
    let mut clues: Vec<_> = clues.into_iter().flatten().collect();
    clues.sort_by_key(|clue| std::cmp::Reverse(clue.time_lost));
    let worst = clues.first()?;
    let (confidence, remedy) = match worst.culprit {
        Culprit::Allocation => (
            if worst.launches >= 3 { Confidence::Confirmed } else { Confidence::Likely },
            Remedy::new("Allocate before the loop and reuse the buffers, or use a memory pool (`cudaMallocAsync`)")
                .costs("The memory stays taken while the program runs"),
        ),
        Culprit::Ioctl => (
            Confidence::Likely,
            Remedy::new(
                "The kernel's driver keeps the call waiting. Stop the GPU's other clients, such as a \
                 desktop or a monitor: `gpulat run` on that machine names them",
            ),
        ),
        _ => (
            Confidence::Possible,
            Remedy::new(
                "Look for threads that allocate or launch at the same time, and for a busy CPU. \
                 `nsys profile --trace=cuda,osrt` shows where a call blocks",
            ),
        ),
    };
    let summary = period
        .filter(|period| worst.launches * 2 > period.count)
        .map_or_else(|| in_words(worst), periodic);
    let mut finding = Finding::new(Cause::SlowCall, confidence, summary, remedy);
    finding.time_lost = Some(clues.iter().map(|clue| clue.time_lost).sum());
    finding.evidence = clues.iter().flat_map(|clue| [in_words(clue), example(clue)]).collect();
    finding.evidence.retain(|line| *line != finding.summary);
    Some(finding)
}

pub fn profiler(case: &Case) -> Option<Finding> {
    let clues = [Culprit::Profiler, Culprit::NodeTracing]
        .into_iter()
        .filter_map(|culprit| case.evident(culprit));
    let clues: Vec<_> = clues.collect();
    let worst = clues.iter().max_by_key(|clue| clue.time_lost)?;
    let (confidence, fix) = match worst.culprit {
        Culprit::Profiler => (
            Confidence::Confirmed,
            "Discount these launches, or trace less. `gpulat run` measures without a profiler",
        ),
        _ => (
            Confidence::Likely,
            "Trace graphs as a whole, with `nsys profile --cuda-graph-trace=graph`. `gpulat sweep \
             graph` measures them without a profiler",
        ),
    };
    let mut finding = Finding::new(Cause::Profiler, confidence, in_words(worst), Remedy::new(fix));
    finding.time_lost = Some(clues.iter().map(|clue| clue.time_lost).sum());
    finding.evidence = clues.iter().flat_map(|clue| [in_words(clue), example(clue)]).collect();
    finding.evidence.retain(|line| *line != finding.summary);
    Some(finding)
}

fn in_words(clue: &Clue) -> String {
    let how = match clue.culprit {
        Culprit::Allocation => "while another thread allocated or freed memory",
        Culprit::Ioctl => "in an ioctl of the launching thread",
        Culprit::Profiler => "while the profiler did its own work",
        Culprit::NodeTracing => "in the call of a graph that the profiler follows node by node",
        Culprit::RoutineCall => "in the call, always at the same places in the program",
        _ => "in the call, with nothing in the trace to say why",
    };
    format!("{} waited about {} {how}", launches(clue), clue.typical.with_digits(2))
}
