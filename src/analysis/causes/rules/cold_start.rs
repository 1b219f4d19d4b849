//! The first use of something costs far more than the later ones.
//!
//! The probe warms up before it measures, so this is a finding only where first uses were the
//! subject, or in a file of someone else's launches.

use crate::analysis::causes::case::Case;
use crate::model::Nanos;
use crate::model::text::printable;
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding};

pub fn check(case: &Case) -> Option<Finding> {
    first_launch(case).or_else(|| first_uses(case))
}

fn first_launch(case: &Case) -> Option<Finding> {
    let stall = case.evidence.cold_launch.filter(|_| !case.is_trace())?;
    let tallies = case.evidence.tallies.iter();
    let next =
        tallies.map(|tally| tally.longest()).max().filter(|&next| next * 3 < stall.excess)?;
    let summary = format!("The first launch took {}", stall.length.with_digits(2));
    let mut finding = Finding::new(Cause::ColdStart, Confidence::Likely, summary, remedy());
    finding.time_lost = Some(stall.excess);
    finding.evidence.push(match next {
        Nanos::ZERO => "No later launch stalled".to_owned(),
        _ => format!("No later launch lost more than {next}"),
    });
    Some(finding)
}

fn first_uses(case: &Case) -> Option<Finding> {
    case.knobs().filter(|knobs| knobs.experiment.cold_steps)?;
    let steps = case.segment.cold_start.iter().filter_map(|step| Some((step, step.tenth?)));
    let slow: Vec<_> =
        steps.filter(|(step, tenth)| step.first > *tenth * 5 + Nanos::micros(100)).collect();
    let lost = slow.iter().map(|(step, tenth)| step.first - *tenth).reduce(|a, b| a + b)?;
    let summary = format!("First uses cost {} more than later ones", lost.with_digits(2));
    let mut finding = Finding::new(Cause::ColdStart, Confidence::Confirmed, summary, remedy());
    finding.time_lost = Some(lost);
    finding.evidence.extend(slow.iter().map(|(step, tenth)| {
        format!("{}: {} the first time, {tenth} the tenth", printable(&step.step), step.first)
    }));
    Some(finding)
}

fn remedy() -> Remedy {
    Remedy::new(
        "Run every kernel, library call and graph once before the loop starts, or set \
         `CUDA_MODULE_LOADING=EAGER`",
    )
    .costs("Start-up takes longer, and eager loading uses more memory")
    .undone_by("`unset CUDA_MODULE_LOADING`")
}
