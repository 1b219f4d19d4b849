//! The one sentence that says what the probe saw.

use super::case::Case;
use super::evidence::Side;
use super::words;
use crate::model::Nanos;
use crate::model::text::{counted, grouped};
use crate::report::{Confidence, Finding};

/// A launch that has been out for this long is the news, whatever came before it.
const BLOCKED: Nanos = Nanos::millis(200);
/// Scattered stalls below this are the jitter of any host.
const JITTER: Nanos = Nanos::millis(1);
/// Fewer launches cannot show that even one in a hundred is late.
const ENOUGH_SAMPLES: u64 = 100;

pub fn sentence(case: &Case, findings: &[Finding]) -> String {
    let segment = case.segment;
    if let Some(blocked) = segment.blocked.filter(|blocked| blocked.so_far >= BLOCKED) {
        let (so_far, place) = (blocked.so_far.with_digits(2), words::place(Some(blocked.phase)));
        return format!("A launch has been blocked for {so_far}{place}");
    }
    let troubles = Side::ALL.into_iter().filter_map(|side| case.trouble(side));
    let trouble = troubles.max_by_key(|trouble| trouble.lost);
    let outweighs = |finding: &&Finding| trouble.is_none_or(|t| finding.time_lost >= Some(t.lost));
    if let Some(finding) = findings.first().filter(outweighs) {
        let partly = trouble.is_some_and(|trouble| case.is_partly_explained(trouble.side));
        return format!("{}{}", finding.summary, culprits(finding, partly));
    }
    if let Some(trouble) = trouble {
        return words::stalls(&trouble);
    }
    if segment.stalls.threshold.is_none() || segment.samples < ENOUGH_SAMPLES {
        return format!("Too few samples to judge: {}", grouped(segment.samples));
    }
    if let Some(period) = segment.periods.iter().find(|period| !period.harmless) {
        return words::periodic(period);
    }
    quiet(case)
}

fn culprits(finding: &Finding, partly: bool) -> String {
    if finding.confidence != Confidence::Confirmed || finding.processes.is_empty() {
        return String::new();
    }
    let names: Vec<_> = finding.processes.iter().map(|p| words::named(&p.name, p.pid)).collect();
    format!(", {}caused by {}", if partly { "partly " } else { "" }, names.join(" and "))
}

fn quiet(case: &Case) -> String {
    let stalls = &case.segment.stalls;
    let (saw, caveat) = match case.knobs() {
        Some(_) => ("The probe saw", "; that does not clear your application"),
        None => ("The file shows", ""),
    };
    let Some(worst) = stalls.worst.first() else { return format!("{saw} no stalls{caveat}") };
    let longest = worst.length.with_digits(2);
    if worst.excess < JITTER {
        return format!("{saw} no stalls beyond jitter of up to {longest}{caveat}");
    }
    let count = counted(stalls.count, "scattered stall", "scattered stalls");
    format!("{saw} {count}, the longest {longest}{}", words::place(worst.phase))
}
