//! The one sentence that sums up a segment.

use super::phrases::{Place, at, place_of};
use super::{Assessment, Normality, Symptom};
use crate::model::text::{counted, grouped};
use crate::model::{Nanos, Subject};
use crate::report::{Process, SegmentReport, Stall, Status};

/// A call that has been blocked for this long outranks whatever came before it.
const BLOCKED: Nanos = Nanos::millis(200);
/// Fewer samples cannot show that even one in a hundred is late.
const ENOUGH_SAMPLES: u64 = 100;

pub struct Headline {
    pub symptom: Symptom,
    /// The confirmed ones, or else the only likely one.
    pub culprits: Vec<Process>,
    pub confirmed: bool,
    /// The culprits leave some of the stalls unexplained.
    pub partly: bool,
}

/// Absent when nothing is wrong.
pub fn alarm(segment: &SegmentReport, assessment: &Assessment) -> Option<String> {
    let noun = segment.subject.noun();
    if let Some(blocked) = segment.blocked.filter(|blocked| blocked.so_far >= BLOCKED)
        && segment.stopped.is_none()
    {
        let (so_far, place) =
            (blocked.so_far.with_digits(2), at(Some(Place::Phase(blocked.phase))));
        return Some(format!("A {noun} has been blocked for {so_far}{place}"));
    }
    let stopped = |stall: Stall| {
        format!("Stopped by a {noun} that took {}{}", stall.length, place_of(&stall))
    };
    let is_the_stop = |headline: &&Headline| {
        segment.stopped_by.is_some() && matches!(headline.symptom, Symptom::Stalls { count: 1, .. })
    };
    let headline = assessment.headline.as_ref().filter(|headline| !is_the_stop(headline));
    let symptom = headline.map(|headline| &headline.symptom);
    // A slow speed that holds under two fifths of the cycles is counted as stalls too. One of the
    // two descriptions is enough: the speeds, unless the stalls have a period or a cause.
    let stalls_are_a_speed = segment.stalls_are_a_speed();
    let bare =
        matches!(symptom, Some(Symptom::Stalls { .. })) && assessment.explanations.is_empty();
    let (trouble, shift) = match symptom {
        Some(Symptom::Shift { instead_of_the_shift, .. }) => {
            (Some(instead_of_the_shift.clone()), None)
        }
        _ => (
            headline.filter(|_| !(stalls_are_a_speed && bare)).map(Headline::in_words),
            segment.shift_in_words(),
        ),
    };
    let modes = segment.modes_in_words().filter(|_| !stalls_are_a_speed || trouble.is_none());
    // A loop can fail without a single stall, so each clause is said whatever the others say.
    let clauses = [
        segment.stopped_by.map(stopped),
        segment.pace_in_words(),
        trouble,
        missed_deadline(segment),
        shift,
        modes,
        segment.slow_spell_in_words(),
        segment.hole_in_words(),
        assessment.normality.as_ref().and_then(Normality::alarm),
    ];
    clauses.into_iter().flatten().reduce(|said, more| format!("{said}; {}", continuing(&more)))
}

/// Adds the stage that stalls or the steps of a trace, and puts any doubt about the times first.
pub fn qualified(segment: &SegmentReport, status: Status, verdict: String) -> (Status, String) {
    let stage = segment.stalled_stage().map(|stage| format!("; the stalls are in `{stage}`"));
    let steps = crate::report::steps::in_words(segment).map(|steps| format!(". {steps}"));
    let verdict = verdict + &stage.or(steps).unwrap_or_default();
    if segment.doubts.is_empty() {
        return (status, verdict);
    }
    let doubts: Vec<_> = segment.doubts.iter().map(ToString::to_string).collect();
    let verdict = format!("In doubt: {}. Otherwise, {}", doubts.join("; "), continuing(&verdict));
    (if status == Status::Trouble { status } else { Status::Undecided }, verdict)
}

impl Headline {
    fn in_words(&self) -> String {
        let symptom = self.symptom.to_string();
        if self.culprits.is_empty() {
            return symptom;
        }
        let names: Vec<_> = self.culprits.iter().map(ToString::to_string).collect();
        let cause = match (self.confirmed, self.partly) {
            (false, _) => "probably from",
            (true, true) => "partly caused by",
            (true, false) => "caused by",
        };
        format!("{symptom}, {cause} {}", names.join(" and "))
    }
}

fn missed_deadline(segment: &SegmentReport) -> Option<String> {
    let deadline = segment.deadline.filter(|deadline| deadline.misses > 0)?;
    let (misses, cycles) = (grouped(deadline.misses), counted(deadline.cycles, "cycle", "cycles"));
    Some(format!("{misses} of {cycles} missed the deadline of {}", deadline.limit))
}

/// A sentence as a later clause of another. An abbreviation such as "GPU" keeps its capitals.
fn continuing(sentence: &str) -> String {
    let mut letters = sentence.chars();
    match (letters.next(), letters.clone().next()) {
        (Some(first), Some(second)) if !second.is_uppercase() => {
            first.to_lowercase().chain(letters).collect()
        }
        _ => sentence.to_owned(),
    }
}

pub fn quiet(segment: &SegmentReport, sparse_rate: Option<f64>) -> (Status, String) {
    if segment.stalls.threshold.is_none() || segment.samples < ENOUGH_SAMPLES {
        return (
            Status::Undecided,
            format!("Too few samples to judge: {}", grouped(segment.samples)),
        );
    }
    let seen = stalls_without_a_finding(segment);
    let caveat = "that does not clear your application";
    if let Some(rate) = sparse_rate {
        let met = format!("at {rate:.1} Hz, the probe met {seen}");
        return (Status::Undecided, format!("The rate is too low to judge: {met}; {caveat}"));
    }
    let sentence = match segment.subject {
        Subject::Probe => format!("The probe saw {seen}; {caveat}"),
        Subject::Program => format!("The program had {seen}"),
        Subject::Log => format!("The file shows {seen}"),
        Subject::Trace => {
            format!("In {}, the trace shows {seen}", Subject::Trace.counted(segment.samples))
        }
    };
    (if segment.stalls.count == 0 { Status::Fine } else { Status::Stalls }, sentence)
}

/// The count is the report's own, so the verdict and the table cannot disagree.
fn stalls_without_a_finding(segment: &SegmentReport) -> String {
    let stalls = &segment.stalls;
    let Some(worst) = stalls.worst.first() else { return "no stalls".to_owned() };
    let (count, longest) = (grouped(stalls.count), worst.length.with_digits(2));
    let place = place_of(worst);
    match segment.stalls_counted_over() {
        _ if segment.stalls_are_relative() || Some(worst.length) <= segment.median() => {
            let count = counted(stalls.count, "stall", "stalls");
            format!("{count}, which lost {}", stalls.time_lost)
        }
        _ if stalls.count == 1 => format!("one stall of {longest}{place}"),
        _ if stalls.worst.len() == 2 && segment.subject == Subject::Log => {
            let other = &stalls.worst[1];
            let (first, last) = if worst.at < other.at { (worst, other) } else { (other, worst) };
            let apart = (last.at - first.at).with_digits(2);
            let apart = match first.cycle.zip(last.cycle) {
                Some((first, last)) => {
                    format!("{} ({apart} of work)", Subject::Log.counted(last - first))
                }
                None => apart,
            };
            format!("two stalls, {apart} apart, the longer {longest}{place}")
        }
        Some(threshold) if stalls.count > segment.samples / 100 => {
            format!("{count} stalls over {threshold}, the longest {longest}{place}")
        }
        _ if worst.excess < Stall::NOTABLE => format!("{count} brief stalls of up to {longest}"),
        _ => format!("{count} scattered stalls, the longest {longest}{place}"),
    }
}
