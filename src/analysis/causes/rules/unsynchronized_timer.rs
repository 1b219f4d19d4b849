//! A timer around calls that only queue work for the GPU. It reads short until the driver's queue
//! is full, and only then shows the GPU's pace.

use strum::VariantArray;

use crate::analysis::causes::case::Case;
use crate::analysis::evidence::Clock;
use crate::model::{Point, Subject};
use crate::report::diagnosis::{Explanation, Loss, Symptom};
use crate::report::remedy::Remedy;
use crate::report::{Confidence, Shift};

/// The driver queues about a thousand launches, and a cycle has at least one.
const MOST_QUEUED_CYCLES: f64 = 1_100.0;
const LEAST_STEP: i64 = 2;

const LIKE_IT: &str = "as when a timer does not wait for the GPU";
const WHY: &str = "Launches return at once until the driver's queue is full. If that is the \
    cause, the first cycles are not really fast, and no cycle's time is its own";
const WAIT: &str = "Wait for the GPU before reading the clock, with `torch.cuda.synchronize()` or \
    `cudaStreamSynchronize`, and log again. Or measure with `gpulat watch -- PROGRAM`";

pub fn check(case: &Case) -> Option<Explanation> {
    let segment = case.segment;
    let Shift { before, after, step_at, .. } =
        segment.shift.filter(|it| it.lasted && it.times == 1)?;
    let is_host_timer = case.subject() == Subject::Log
        && segment.measure.is_work()
        && !case.evidence.points[Point::End as usize];
    // A loop that rests lets the GPU catch up.
    let never_rests = segment.detail.idle.is_some_and(|idle| idle < after / 10);
    let fast_cycles = (step_at? - segment.start).as_f64() / before.as_f64();
    let fits = after >= before * LEAST_STEP && fast_cycles <= MOST_QUEUED_CYCLES;
    // A clock that fell at the same time explains it better.
    let is_explained = case.covered.contains(&Loss::Shift)
        || Clock::VARIANTS.iter().any(|&clock| case.evidence.clocks.link(clock).is_some());
    if !(is_host_timer && never_rests && fits) || is_explained {
        return None;
    }
    let symptom = Symptom::Shift {
        summary: format!("The cycles step once from {before} to {after}, {LIKE_IT}"),
        instead_of_the_shift: format!("{}, {LIKE_IT}", segment.shift_in_words()?),
    };
    let explanation = Explanation::new(Confidence::Possible, symptom, Remedy::new(WAIT));
    Some(explanation.covering([Loss::Shift]).fact(WHY))
}
