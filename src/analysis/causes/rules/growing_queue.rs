//! Frames come faster than they are served, so each waits longer than the one before.

use crate::analysis::causes::case::Case;
use crate::model::{Measure, Nanos, Subject};
use crate::report::diagnosis::{Explanation, Loss, Symptom};
use crate::report::remedy::Remedy;
use crate::report::{Confidence, Shift};

/// The latency must grow by so many frame intervals, or without times by this factor.
const FRAMES: i64 = 2;
/// Beyond this factor, a steady climb is more than clocks or heat can explain.
const STEEP: i64 = 5;

const QUEUE: &str = "frames come faster than they are served, so a queue grows";
const NO_TIMES: &str = "The log has no times, which would show the frames overlapping";
const SHED_LOAD: &str = "Make the slowest stage faster than the frames come, lower their rate, or \
    drop old frames: give the queue a depth of 1, such as `queue leaky=downstream \
    max-size-buffers=1` in GStreamer";

pub fn check(case: &Case) -> Option<Explanation> {
    let segment = case.segment;
    let shift @ Shift { before, after, .. } =
        segment.shift.filter(|_| case.subject() == Subject::Log)?;
    let is_gradual = shift.step_at.is_none();
    let (confidence, fact) = match (segment.rate_hz, segment.measure) {
        (Some(rate), _) => {
            let interval = Nanos::from_f64(1e9 / rate);
            let overlap = segment.detail.idle < Some(Nanos::ZERO) || after > interval * FRAMES * 2;
            let frames = after.as_f64() / interval.as_f64();
            let fact = format!(
                "A frame comes every {interval}, so about {frames:.0} are under way at once"
            );
            (overlap && after - before > interval * FRAMES).then_some((Confidence::Likely, fact))?
        }
        (None, Measure::Latency) if is_gradual && after > before * FRAMES => {
            (Confidence::Likely, NO_TIMES.to_owned())
        }
        (None, Measure::Work) if is_gradual && after > before * STEEP => {
            (Confidence::Possible, NO_TIMES.to_owned())
        }
        _ => return None,
    };
    let joint = if confidence == Confidence::Likely { ":" } else { ", as when" };
    let symptom = Symptom::Shift {
        summary: format!("The latency climbs from {before} to {after}{joint} {QUEUE}"),
        instead_of_the_shift: format!("{}{joint} {QUEUE}", segment.shift_in_words()?),
    };
    // While a queue grows, each frame looks like a stall that is not yet over.
    let stalls = case.troubles().map(|group| Loss::Stalls(group.side));
    let explanation = Explanation::new(confidence, symptom, Remedy::new(SHED_LOAD));
    Some(explanation.covering(stalls.chain([Loss::Shift])).fact(fact))
}
