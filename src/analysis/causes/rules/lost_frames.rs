//! A log's frames never came, or came at a lower rate, though the loop was ready for them.

use crate::analysis::causes::case::Case;
use crate::model::text::grouped;
use crate::model::{Metric, Subject};
use crate::report::Confidence;
use crate::report::diagnosis::Explanation;
use crate::report::remedy::Remedy;

const UPSTREAM: &str = "Look before the loop: at the camera's exposure time, which lowers its rate \
    in dim light, at its link, and at the queues and the transport on the way. Count the frames \
    at the source, as with `ros2 topic hz`";

pub fn check(case: &Case) -> Option<Explanation> {
    let segment = case.segment;
    // Pauses that the loop is slow after are its way of working.
    if case.subject() != Subject::Log || segment.after_pauses.is_some() {
        return None;
    }
    // A line that could not be read leaves a gap too.
    let unread: u64 = segment.doubts.iter().map(|doubt| doubt.count).sum();
    let absent = segment.absent.filter(|&absent| absent > unread)?;
    let (lost, first) = (segment.detail.never_came, segment.paces.first().map(|it| it.pace));
    let period = first.and_then(|pace| pace.expected.or(pace.period));
    // One long hole is told as that. The program may just as well have been stopped.
    let in_hole = segment
        .hole
        .zip(period)
        .map_or(0.0, |(hole, period)| hole.length.as_f64() / period.as_f64());
    if in_hole >= 0.9 * absent as f64 {
        return None;
    }
    let usual = case.figures(Metric::Total)?.p90;
    let has_time = period.filter(|&period| usual < period);
    let slowed = segment.paces.iter().any(|change| change.pace.expected.is_some());
    if lost == 0 && !(slowed && has_time.is_some()) {
        return None;
    }
    let count = if slowed { absent } else { lost };
    let all = segment.samples.saturating_add(absent);
    let symptom = format!("{} of {} frames never came", grouped(count), grouped(all));
    let fact = has_time
        .map(|period| format!("Nine cycles in ten take {usual} at most, of a period of {period}"));
    let confidence = if has_time.is_some() { Confidence::Likely } else { Confidence::Possible };
    let explanation = Explanation::new(confidence, symptom, Remedy::new(UPSTREAM)).facts(fact);
    Some(match period {
        Some(period) => explanation.losing(period.scaled(count as f64)),
        None => explanation,
    })
}
