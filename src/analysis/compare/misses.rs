//! Compares how often the runs missed `--deadline`.

use super::noise::{HOST_STALLS, OTHER_STALLS};
use super::{Change, direction};
use crate::analysis::statistics::is_more_frequent;
use crate::model::Nanos;
use crate::report::compare::{Reason, Verdict};
use crate::report::{Deadline, SegmentReport, Stall};

/// A loop that misses this many cycles fails, even if it misses them all in one go.
const MANY: u64 = 20;

pub fn judge(a: &SegmentReport, b: &SegmentReport) -> Option<Change> {
    let both @ [in_a, in_b] = [a.deadline?, b.deadline?];
    let b_is_worse = in_b.share_missed() > in_a.share_missed();
    let (more, fewer) = if b_is_worse { (in_b, in_a) } else { (in_a, in_b) };
    let loops = a.subject.is_a_loop() && b.subject.is_a_loop();
    let noise = if loops { OTHER_STALLS } else { HOST_STALLS };
    // The misses of a streak are not independent, so streaks are what is counted.
    let cycles = more.cycles as f64 / fewer.cycles.max(1) as f64;
    let more_often = is_more_frequent(more.streaks, fewer.streaks, noise * cycles);
    let failing =
        loops && more.misses >= MANY && is_more_frequent(more.misses, fewer.misses, cycles);
    // Unlike shares, odds can still grow when most cycles miss.
    let odds =
        |run: Deadline| run.misses as f64 / (run.cycles.saturating_sub(run.misses) as f64 + 1.0);
    // A deadline close to a bare launch only measures the host's speed of the moment.
    let meaningful = loops || in_a.limit > Stall::NOTABLE;
    let verdict = if odds(more) <= noise * odds(fewer) {
        Verdict::Same
    } else if meaningful && (more_often || failing) {
        direction(b_is_worse)
    } else {
        Verdict::Inconclusive
    };
    Some(Change { verdict, reason: Reason::Misses(both), size: Nanos::ZERO })
}
