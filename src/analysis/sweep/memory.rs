//! Which memory and wait mode is best, for the median and for the tail?

use std::fmt;

use serde::Serialize;

use super::repeats::Relation;
use super::{Results, Setting, listed};
use crate::model::{Memory, Metric, Wait};
use crate::report::Figure;
use crate::report::sweep::{DotChart, Findings, Table};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct MemorySetting {
    pub memory: Memory,
    pub wait: Wait,
}

impl fmt::Display for MemorySetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.memory, self.wait)
    }
}

impl Setting for MemorySetting {
    fn judge(results: &Results<Self>) -> Findings {
        let header = ["memory/wait", "launch p50", "total p50", "total p99", "p99.9", "max"];
        let all = results.axis(Some);
        let total = |setting, figure| results.figure(setting, Metric::Total, figure);
        let cells = |setting| {
            [
                results.median(setting, Metric::Launch),
                total(setting, Figure::P50),
                total(setting, Figure::P99),
                results.pooled(setting, Metric::Total, 1_000, |figures| figures.p99_9),
                results.pooled(setting, Metric::Total, 1, |figures| figures.max),
            ]
        };
        let title = "Time to the kernel's start, and to its result (p99.9 and max are over all \
                     repeats)";
        let table = Table::new(title, &header).with_rows(all.iter().map(|&own| (own, cells(own))));
        let marks = |own| (own, [Figure::P50, Figure::P99].map(|at| total(own, at).mark()));
        let chart = DotChart::new(
            "Time to the result (total)",
            ["p50", "p99"],
            results.axis(Some).into_iter().map(marks),
        );

        let mut conclusion = vec![
            ranking(results, &all, Figure::P50, "In the median"),
            ranking(results, &all, Figure::P99, "In the tail (p99)"),
        ];
        let mut exchanging = results.settings(|own| own.memory != Memory::Device);
        if exchanging.len() < all.len() {
            let tail = |setting| total(setting, Figure::P99);
            let tails = exchanging.iter().map(|&own| tail(own)).filter(|tail| !tail.is_empty());
            let best = tails.min_by_key(|tail| tail.time());
            exchanging.retain(|&own| best.as_ref().is_none_or(|best| !tail(own).exceeds(best)));
            let among = "Device memory exchanges no data with the CPU. Of the modes that do, and \
                         leaving out any with a worse tail, in the median";
            conclusion.push(ranking(results, &exchanging, Figure::P50, among));
        }
        Findings::new(vec![table], chart, conclusion)
    }
}

fn ranking(
    results: &Results<MemorySetting>,
    settings: &[MemorySetting],
    figure: Figure,
    opening: &str,
) -> Option<String> {
    let totals = settings.iter().map(|&own| (own, results.figure(own, Metric::Total, figure)));
    let mut ranked: Vec<_> = totals.filter(|(_, total)| !total.is_empty()).collect();
    ranked.sort_by_key(|(_, total)| total.time());
    let ((best, least), others) = ranked.split_first()?;
    let (_, most) = others.last()?;

    let (slower, equals): (Vec<_>, Vec<_>) = others.iter().partition(|(_, own)| own.exceeds(least));
    let Some((worst, longest)) = slower.last() else {
        let verdict = match others.iter().all(|(_, own)| own.against(least) == Relation::Same) {
            true => "there is no difference",
            false => "the repeats do not show which is best",
        };
        return Some(format!("{opening}, {verdict}: total runs from {least} to {most}."));
    };
    // Which of several equals comes first is chance, so none is called the winner.
    let level =
        |own: &&MemorySetting| *own == best || equals.iter().any(|(other, _)| other == *own);
    let names = listed(settings.iter().filter(level));
    let top = match equals.last() {
        None => format!("{best} is best, at {least}"),
        Some((_, last)) => format!("the best cannot be told apart: {names}, at {least} to {last}"),
    };
    Some(format!("{opening}, {top}. {worst} is clearly slower, at {longest}."))
}
