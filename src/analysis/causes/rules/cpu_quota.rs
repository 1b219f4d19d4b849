//! A cgroup ran out of CPU time, and stood still until its next period.
//!
//! The usual period, 100 ms, is also a desktop's. So the phase and the counter decide, never it.

use super::{about, host_stall};
use crate::analysis::causes::case::Case;
use crate::analysis::causes::words::how_often;
use crate::model::Nanos;
use crate::model::system::{CpuQuota, Signal};
use crate::model::text::{counted, printable};
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding};

pub fn check(case: &Case) -> Option<Finding> {
    let (trouble, quota) = (host_stall::stalls(case)?, case.machine?.own.quota?);
    let rose = case.evidence.counters.own_throttled.by();
    let with_stalls = case.signal(trouble.side, Signal::Throttled);
    // One throttled period cannot explain a hundred stalls.
    let often_enough = |periods: u64| periods > 0 && periods * 4 >= trouble.tally.count;
    let same_period = trouble.repeats_every(quota.period);
    let confidence = match rose {
        _ if case.was_stopped(trouble.side) => return None,
        _ if with_stalls.is_some() => Confidence::Confirmed,
        Some(periods) if often_enough(periods) => Confidence::Confirmed,
        None if same_period => Confidence::Likely,
        _ => return None,
    };
    let mut finding = about(&trouble, Cause::CpuQuota, confidence, Remedy::lift_quota(quota));
    finding.evidence.push(format!("gpulat's cgroup {}", allowance(quota)));
    if same_period {
        finding.evidence.push("The stalls repeat at the quota's period".to_owned());
    }
    finding.evidence.extend(rose.map(|periods| format!("nr_throttled rose by {periods}")));
    finding
        .evidence
        .extend(with_stalls.map(|sign| format!("It was throttled {}", how_often(sign))));

    let cores = case.spinning_threads();
    if cores > 0 && quota.cores() < cores as f64 + 0.25 {
        finding.evidence.push(format!(
            "gpulat itself caused this: it spins on {} between launches",
            counted(cores as u64, "core", "cores")
        ));
        finding.fix =
            format!("Measure with `--pacing sleep`. If your program spins too: {}", finding.fix);
    }
    Some(finding)
}

/// The probe cannot feel the quota of another cgroup, but its counter tells.
pub fn check_app(case: &Case) -> Option<Finding> {
    let (app, counters) = (case.machine?.app.as_ref()?, &case.evidence.counters);
    let (quota, periods) = (app.quota?, counters.app_throttled.by().filter(|&rise| rise > 0)?);
    let same_cgroup = counters.own_throttled.by() == Some(periods);
    if same_cgroup && check(case).is_some() {
        return None;
    }
    let name = app.name.as_deref().map_or("Your program".to_owned(), printable);
    let summary = format!("{name} ran out of CPU quota {}", counted(periods, "time", "times"));
    let remedy = Remedy::lift_quota(quota);
    let mut finding = Finding::new(Cause::CpuQuota, Confidence::Confirmed, summary, remedy);
    finding.time_lost =
        counters.app_throttled_nanos.by().map(|nanos| Nanos::from_f64(nanos as f64));
    finding.evidence.push(format!("Its cgroup {}", allowance(quota)));
    finding.evidence.push(format!("nr_throttled rose by {periods}"));
    if same_cgroup {
        finding.evidence.push("gpulat shares that cgroup, and uses up quota too".to_owned());
    }
    Some(finding)
}

fn allowance(quota: CpuQuota) -> String {
    format!("may use {} of CPU time every {}", quota.quota, quota.period)
}
