//! Which kernels and functions account for the change in a usual cycle.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::model::gpu_work::{KernelCost, is_a_graph};
use crate::model::{Metric, Nanos};
use crate::report::SegmentReport;
use crate::report::compare::{PartChange, PartKind};

/// The usual cycle must have changed by this share, and a part must account for this much of that.
const LEAST_CHANGE: f64 = 0.03;
const LEAST_SHARE: f64 = 0.2;
/// A part's own time must have changed by this factor. Kernels are timed, while a function's time
/// is estimated from looks at its thread.
const OF_A_KERNEL: f64 = 1.2;
const OF_A_FUNCTION: f64 = 1.4;
/// A shorter list of functions or kernels has not been cut.
const FULL_LIST: usize = 8;
const MOST_LISTED: usize = 5;

/// What tells a part from all others, its name, and its time in a usual cycle.
type Part = (String, String, Nanos);

/// Those that changed in the same direction as the cycle, the largest change first.
pub fn between(a: &SegmentReport, b: &SegmentReport) -> Vec<PartChange> {
    let median = |run: &SegmentReport| run.metrics.get(&Metric::Total).map(|total| total.p50);
    let Some((before, after)) = median(a).zip(median(b)) else { return Vec::new() };
    let change = (after - before).as_f64();
    if change.abs() < before.as_f64() * LEAST_CHANGE {
        return Vec::new();
    }
    let launches = |run: &SegmentReport| run.usual_cycle.map(|cycle| cycle.launches);
    let has_the_same_launches = launches(a) == launches(b);
    let kinds = [
        (PartKind::Kernel, OF_A_KERNEL, [a, b].map(|run| kernels(run, has_the_same_launches))),
        (PartKind::Function, OF_A_FUNCTION, [a, b].map(functions)),
    ];
    // A run without a list says nothing of its parts.
    let known = kinds.iter().filter(|(.., lists)| lists.iter().all(|list| !list.is_empty()));
    let changes = known.flat_map(|&(kind, factor, ref lists)| {
        lists.iter().flatten().unique_by(|part| &part.0).filter_map(move |(key, name, _)| {
            let time = |list: &Vec<Part>| list.iter().find(|it| it.0 == *key).map(|it| it.2);
            let part =
                PartChange { kind, name: name.clone(), a: time(&lists[0]), b: time(&lists[1]) };
            // A list holds only the costliest, so a part that it lacks may be nearly as long as its last.
            let at_most =
                |list: &Vec<Part>| list.get(FULL_LIST - 1..).and_then(<[_]>::last).map(|it| it.2);
            let [a, b] = [(part.a, &lists[0]), (part.b, &lists[1])]
                .map(|(time, list)| time.or(at_most(list)).unwrap_or_default().as_f64());
            ((b - a) / change >= LEAST_SHARE && a.max(b) >= a.min(b) * factor).then_some(part)
        })
    });
    let size = |it: &PartChange| (it.b.unwrap_or_default() - it.a.unwrap_or_default()).0.abs();
    changes.sorted_by_key(|part| Reverse(size(part))).take(MOST_LISTED).collect()
}

/// Kernels without names are numbered, and one more launch would shift those numbers.
fn kernels(run: &SegmentReport, has_the_same_launches: bool) -> Vec<Part> {
    let is_known = |it: &&KernelCost| it.full_name.is_some() || is_a_graph(&it.name);
    let all = run.kernels.iter().filter(|kernel| has_the_same_launches || is_known(kernel));
    all.map(|it| {
        (it.full_name.as_ref().unwrap_or(&it.name).to_string(), it.name.to_string(), it.time)
    })
    .collect()
}

/// A change moves lines, and may move the whole file, so a function goes by its name alone.
fn functions(run: &SegmentReport) -> Vec<Part> {
    let named =
        run.usual_code.iter().filter_map(|it| Some((it.place.function.as_deref()?, it.time)));
    named.map(|(name, time)| (name.to_owned(), name.to_owned(), time)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Figures;

    fn run(median: i64, kernels: &[(&str, i64)]) -> SegmentReport {
        let cost = |&(name, micros): &(&str, i64)| KernelCost {
            name: name.into(),
            time: Nanos::micros(micros),
            ..KernelCost::default()
        };
        let total = Figures { p50: Nanos::micros(median), ..Figures::default() };
        let (metrics, kernels) =
            ([(Metric::Total, total)].into(), kernels.iter().map(cost).collect());
        SegmentReport { metrics, kernels, ..SegmentReport::default() }
    }

    #[test]
    fn the_kernels_that_account_for_a_slower_cycle_are_named() {
        let before = run(5_000, &[("conv", 4_000), ("nms", 300)]);
        let after = run(7_000, &[("conv", 4_100), ("nms", 1_500), ("blur", 700)]);
        let said = between(&before, &after).iter().map(ToString::to_string).collect_vec();
        assert_eq!(said.len(), 2, "{said:?}");
        assert!(said[0].contains("`nms`") && said[0].contains("slower"), "{said:?}");
        assert!(said[1].contains("`blur`") && said[1].contains("only in B"), "{said:?}");
        assert!(between(&after, &before)[0].to_string().contains("faster"));
        assert_eq!(between(&before, &run(5_050, &[("conv", 4_000), ("nms", 400)])), []);
        assert_eq!(between(&run(5_000, &[]), &after), []);
    }
}
