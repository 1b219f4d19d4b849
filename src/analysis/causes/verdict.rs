//! The one sentence that says what the probe saw.

use crate::model::text::{counted, grouped};
use crate::model::{Nanos, Phase};
use crate::report::{Period, SegmentReport};

/// A launch that has been out for this long is the news, whatever came before it.
const BLOCKED: Nanos = Nanos::millis(200);

pub fn sentence(segment: &SegmentReport) -> String {
    if let Some(blocked) = segment.blocked.filter(|blocked| blocked.so_far >= BLOCKED) {
        let so_far = blocked.so_far.with_digits(2);
        return format!("A launch has been blocked for {so_far}{}", place(Some(blocked.phase)));
    }
    if segment.stalls.threshold.is_none() {
        return format!("Too few samples to judge: {}", grouped(segment.samples));
    }
    if let Some(period) = segment.periods.iter().find(|period| !period.harmless) {
        return periodic(period);
    }
    match segment.stalls.worst.first() {
        Some(worst) => format!(
            "{} with no period, the longest {}{}",
            counted(segment.stalls.count, "stall", "stalls"),
            worst.length.with_digits(2),
            place(worst.phase)
        ),
        None => "The probe saw no stalls, which does not clear your application".to_owned(),
    }
}

pub fn periodic(period: &Period) -> String {
    let every = match period.every_launches {
        Some(launches) => counted(launches, "launch", "launches"),
        None => period.period.with_digits(4),
    };
    format!("Stalls of {} every {every}{}", period.stall.with_digits(2), place(period.phase))
}

fn place(phase: Option<Phase>) -> String {
    phase.map(|phase| format!(", {}", phase.in_words())).unwrap_or_default()
}
