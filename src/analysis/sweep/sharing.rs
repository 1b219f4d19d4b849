//! How can an urgent small kernel get past bulk work that fills the GPU?

use std::fmt;

use serde::Serialize;
use strum::VariantArray;

use super::repeats::{Relation, Repeats};
use super::trial::Repeat;
use super::{Results, Setting, listed};
use crate::model::{Bulk, Metric, Nanos, Sharing};
use crate::report::Figure;
use crate::report::remedy::how_to;
use crate::report::sweep::{DotChart, Findings, Table};

/// Both are absent for the urgent kernel alone.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SharingSetting {
    #[serde(serialize_with = "or_alone")]
    sharing: Option<Sharing>,
    #[serde(rename = "block_ns")]
    block: Option<Nanos>,
}

/// The ways to get past the bulk work, from the least effort to the most.
const REMEDIES: [Sharing; 5] =
    [Sharing::OwnStream, Sharing::Priority, Sharing::GreenContexts, Sharing::Process, Sharing::Mps];

impl SharingSetting {
    pub const ALONE: Self = Self { sharing: None, block: None };

    pub fn new(sharing: Sharing, block: Nanos) -> Self {
        Self { sharing: Some(sharing), block: Some(block) }
    }

    pub fn bulk(self) -> Option<Bulk> {
        Some(Bulk { sharing: self.sharing?, block: self.block? })
    }
}

fn or_alone<S: serde::Serializer>(sharing: &Option<Sharing>, to: S) -> Result<S::Ok, S::Error> {
    match sharing {
        Some(sharing) => sharing.serialize(to),
        None => to.serialize_str("alone"),
    }
}

impl fmt::Display for SharingSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.bulk() {
            Some(Bulk { sharing, block }) => write!(f, "{sharing}, {}", block.chosen()),
            None => f.write_str("alone"),
        }
    }
}

impl Setting for SharingSetting {
    fn judge(results: &Results<Self>) -> Findings {
        let title = "The urgent kernel's total, by where it runs and by how long a block of the bulk \
                     work runs (bulk: its throughput against \"own stream\"; -: not measured, or \
                     under 100 launches a repeat)";
        let totals = |own| [Figure::P50, Figure::P99].map(|figure| results.total(own, figure));
        let rows = results.axis(Some).into_iter().map(|own| {
            let share = results.bulk_share(own).map_or("-".into(), |share| format!("{share:.0}%"));
            (own, totals(own).map(|total| total.to_string()).into_iter().chain([share]))
        });
        let table = Table::new(title, &["", "p50", "p99", "bulk"]).with_rows(rows);
        let lines = results.axis(Some).into_iter();
        let lines = lines.map(|own| (own, totals(own).map(|total| total.mark())));
        let chart = DotChart::new("The urgent kernel's total", ["p50", "p99"], lines);

        let blocks = results.axis(|own| own.block);
        let mut conclusion: Vec<_> = blocks.iter().map(|&block| results.outcome(block)).collect();
        conclusion.push(results.processes(&blocks));
        let unsteady = results.axis(|own| results.bulk_share(own)).iter().any(|&own| own > 110.0);
        let doubt = "The bulk work was faster in some rows than with the whole GPU, so the machine \
                     was busy or unsteady. Sweep again on a quiet one.";
        conclusion.push(unsteady.then(|| doubt.to_owned()));
        for &sharing in Sharing::VARIANTS {
            let best_for = blocks.iter().filter(|&&block| results.best(block) == Some(sharing));
            let best_for = listed(best_for.map(|block| block.chosen()));
            let advice = format!("What to do with blocks of {best_for}: {}", how_to(sharing));
            conclusion.push((!best_for.is_empty()).then_some(advice));
        }
        Findings::new(vec![table], chart, conclusion)
    }
}

impl Results<SharingSetting> {
    fn total(&self, setting: SharingSetting, figure: Figure) -> Repeats {
        self.figure(setting, Metric::Total, figure)
    }

    fn usual(&self, sharing: Sharing, block: Nanos) -> Repeats {
        self.total(SharingSetting::new(sharing, block), Figure::P50)
    }

    /// In per cent.
    fn bulk_share(&self, setting: SharingSetting) -> Option<f64> {
        let rate = |setting| self.each(setting, Repeat::bulk_hz).median();
        let reference = rate(SharingSetting::new(Sharing::OwnStream, setting.block?))?;
        Some(100.0 * rate(setting)? / reference).filter(|share| share.is_finite())
    }

    /// Whether a remedy halves the median that the bulk work's own stream gives.
    fn effect(&self, remedy: Sharing, block: Nanos) -> Relation {
        self.usual(remedy, block).with_floor(2.0).against(&self.usual(Sharing::SameStream, block))
    }

    /// Of the remedies that clearly help, the easiest within twice the median of the fastest.
    fn best(&self, block: Nanos) -> Option<Sharing> {
        let helpful =
            REMEDIES.into_iter().filter(|&own| self.effect(own, block) == Relation::Lower);
        let times = helpful.filter_map(|own| Some((own, self.usual(own, block).time()?)));
        let fastest = times.clone().map(|(_, time)| time).min()?;
        times.into_iter().find(|&(_, time)| time <= fastest * 2).map(|(remedy, _)| remedy)
    }

    fn outcome(&self, block: Nanos) -> Option<String> {
        let alone = self.total(SharingSetting::ALONE, Figure::P50);
        let [same, own] = [Sharing::SameStream, Sharing::OwnStream].map(|it| self.usual(it, block));
        alone.time().and(same.time()).and(own.time())?;
        let mut words = format!(
            "With blocks of {}, the urgent kernel takes {same} in the bulk work's stream and {own} \
             in its own, against {alone} alone.",
            block.chosen()
        );
        for sharing in [Sharing::Priority, Sharing::GreenContexts] {
            let (with, setting) = (self.usual(sharing, block), SharingSetting::new(sharing, block));
            let Some(share) = self.bulk_share(setting) else { continue };
            let effect = with.against(&own).in_words("longer", "shorter");
            words += &format!(
                " With {sharing} it is {effect} ({with}), and the bulk keeps {share:.0}%."
            );
        }
        if self.best(block).is_none() && same.against(&alone) == Relation::Higher {
            let mut ran = REMEDIES.into_iter().filter(|&own| !self.usual(own, block).is_empty());
            words += match ran.any(|own| self.effect(own, block) == Relation::Unclear) {
                true => " The repeats do not show what helps: add --repeats.",
                false => " Nothing here halves the wait: split the bulk work into shorter kernels.",
            };
        }
        Some(words)
    }

    /// A context switch does not wait for a block's end, so one length of block stands for all.
    fn processes(&self, blocks: &[Nanos]) -> Option<String> {
        let block = *blocks.first()?;
        let own = self.usual(Sharing::OwnStream, block);
        let words = |(sharing, how)| {
            let share = self.bulk_share(SharingSetting::new(sharing, block))?;
            let total = self.usual(sharing, block).compared_with(&own);
            Some(format!("{how}, the total is {total}, and the bulk keeps {share:.0}%."))
        };
        let ways = [
            (Sharing::Process, "In a separate process instead of a stream of its own"),
            (Sharing::Mps, "Under MPS"),
        ];
        ways.into_iter().filter_map(words).reduce(|first, second| format!("{first} {second}"))
    }
}
