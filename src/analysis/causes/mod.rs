//! Turns stalls into findings, in the same steps for every source.
//!
//! 1. `classify` sorts the stalls into one `StallGroup` for each side.
//! 2. Each of the `rules` looks for its cause in the resulting `Case`.
//! 3. `headline` picks the worst trouble, and `advice` covers what no rule is sure of.

mod advice;
mod blame;
mod case;
mod classify;
mod culprits;
mod headline;
mod reference;
mod rules;
mod stall_group;
#[cfg(test)]
mod tests;
mod work;

use self::case::Case;
use super::evidence::Evidence;
use crate::model::system::Machine;
use crate::report::SegmentReport;
use crate::report::diagnosis::Assessment;

/// `others` are the earlier segments and those that run beside this one, oldest first.
pub fn assess(
    segment: &SegmentReport,
    evidence: &Evidence,
    others: Vec<&SegmentReport>,
    machine: Option<&Machine>,
) -> Assessment {
    let mut case =
        Case { segment, evidence, others, machine, groups: Vec::new(), covered: Vec::new() };
    case.groups = classify::stall_groups(&case);
    let mut explanations = rules::apply(&mut case);
    headline::rank(&case, &mut explanations);
    let normality = reference::normality(&case, &explanations);
    let (mut cleared, steps) = advice::advise(&case, &explanations, normality.as_ref());
    cleared.extend(advice::cleared_by_tegrastats(&case, &explanations));
    Assessment {
        headline: headline::choose(&case, &explanations),
        explanations,
        normality,
        cleared,
        steps,
        sparse_rate: case.sparse_rate(),
    }
}
