//! A cgroup ran out of CPU time, and stood still until its next period.
//!
//! The usual period, 100 ms, is also a desktop's. So the phase and the counter decide, and the
//! period only supports them.

use crate::analysis::causes::case::Case;
use crate::model::system::{CpuQuota, Signal};
use crate::model::text::{counted, printable};
use crate::model::{Nanos, Side, Subject};
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Fact};
use crate::report::remedy::Remedy;

pub fn check(case: &Case) -> Option<Explanation> {
    let counters = &case.evidence.counters;
    let same_cgroup = counters.own_throttled.by() == counters.app_throttled.by();
    match (own_quota(case), quota_of_the_app(case)) {
        (Some(own), Some(app)) if !same_cgroup => Some(own.fact(app.symptom).facts(app.facts)),
        (own, app) => own.or(app),
    }
}

fn own_quota(case: &Case) -> Option<Explanation> {
    let stalls = case.unexplained(Side::Host).filter(|stalls| stalls.may_be_throttled())?;
    let quota = case.machine?.own.quota?;
    let rose = case.evidence.counters.own_throttled.by();
    let with_stalls = stalls.signal(Signal::Throttled);
    let same_period = stalls.repeats_every(quota.period);
    let confidence = match rose {
        _ if with_stalls.is_some() => Confidence::Confirmed,
        // One throttled period cannot explain a hundred stalls.
        Some(periods @ 1..) if periods * 4 >= stalls.totals.count => Confidence::Confirmed,
        None if same_period => Confidence::Likely,
        _ => return None,
    };
    let cores = case.spinning_threads();
    let by_the_probe = cores > 0 && quota.cores() < cores as f64 + 0.25;
    let remedy = Remedy::lift_quota(quota, case.machine?.own.quota_set_by.as_ref());
    let remedy = if by_the_probe { remedy.after_letting_the_probe_sleep() } else { remedy };
    let spins = format!(
        "gpulat itself caused this: it spins on {} between launches",
        counted(cores, "core", "cores")
    );
    let explanation = stalls
        .explained_as_off_its_core(confidence, remedy)
        .fact(in_words(quota, case.subject()))
        .facts(same_period.then_some("The stalls repeat at the quota's period"))
        .facts(rose.map(throttled))
        .facts(with_stalls.map(|sign| Fact::Coincides(Signal::Throttled, sign.into())))
        .facts(by_the_probe.then_some(spins));
    Some(explanation)
}

/// The probe cannot feel the quota of the `--app` program's cgroup, but the counter shows it.
fn quota_of_the_app(case: &Case) -> Option<Explanation> {
    let (app, counters) = (case.machine?.app.as_ref()?, &case.evidence.counters);
    let (quota, times) = (app.quota?, counters.app_throttled.by().filter(|&rise| rise > 0)?);
    let name = app.name.as_deref().map_or("Your program".to_owned(), printable);
    let symptom = format!("{name} ran out of CPU quota {}", counted(times, "time", "times"));
    let shared = counters.own_throttled.by() == Some(times);
    let remedy = Remedy::lift_quota(quota, app.quota_set_by.as_ref());
    let explanation = Explanation::new(Confidence::Confirmed, symptom, remedy)
        .fact(in_words(quota, Subject::Program))
        .fact(throttled(times))
        .facts(shared.then_some("gpulat shares that cgroup, and uses up quota too"));
    let time_lost = counters.app_throttled_nanos.by().map(|nanos| Nanos::from_f64(nanos as f64));
    Some(Explanation { time_lost, ..explanation })
}

fn throttled(by: u64) -> Fact {
    Fact::Rose { counter: "nr_throttled", by }
}

fn in_words(CpuQuota { quota, period, .. }: CpuQuota, of: Subject) -> String {
    let whose = if of == Subject::Probe { "gpulat's" } else { "The program's" };
    format!("{whose} cgroup may use {quota} of CPU time every {period}")
}
