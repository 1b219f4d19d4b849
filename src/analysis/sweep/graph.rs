//! What does a graph cost to launch, at first and from then on?

use std::fmt;

use serde::Serialize;
use strum::Display;

use super::repeats::{Relation, Repeats};
use super::{Results, Setting, fit, holds_from};
use crate::model::text::counted;
use crate::model::{ColdStep, Metric, Nanos, Size};
use crate::report::sweep::{DotChart, Findings, Fit, Table};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct GraphSetting {
    pub nodes: u32,
    pub shape: Shape,
    /// The number of chains: 1 unless the shape is `Parallel`.
    pub chains: u8,
    pub upload: bool,
    pub size: Size,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    Chain,
    Parallel,
    /// No graph: the same kernels, launched one by one.
    Singly,
}

const SHAPES: [Shape; 3] = [Shape::Chain, Shape::Parallel, Shape::Singly];
/// A line that misses a point by more than this share is not quoted.
const STRAIGHT: f64 = 0.25;

impl GraphSetting {
    /// The node count that the conclusion speaks of: the one that public figures exist for.
    pub fn featured(nodes: &[u32]) -> Option<u32> {
        nodes.iter().copied().max_by_key(|&count| (count == 701, count))
    }
}

impl fmt::Display for GraphSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let upload = if self.upload { ", uploaded" } else { "" };
        write!(f, "{} of {}, {}{upload}", nodes(self.nodes), self.size, self.shape)
    }
}

impl Setting for GraphSetting {
    fn judge(results: &Results<Self>) -> Findings {
        let Some(count) = Self::featured(&results.counts()) else { return Findings::default() };
        let fits: Vec<_> = (SHAPES.into_iter())
            .flat_map(|shape| {
                [Metric::Call, Metric::Total].map(|metric| results.fit(shape, metric))
            })
            .flatten()
            .collect();
        let calls = |count| SHAPES.map(|shape| results.time(count, shape, Metric::Call).mark());
        let lines = results.counts().into_iter().map(|count| (nodes(count), calls(count)));
        let chart = DotChart::new("Launch calls, p50", ["chain", "parallel", "singly"], lines);
        let conclusion = [
            results.against_singly(count),
            results.growth(&fits),
            results.parallel(count),
            results.first_launch(count),
            results.kernel_size(count),
        ];
        Findings { fits, ..Findings::new(results.tables(), chart, conclusion) }
    }
}

impl Results<GraphSetting> {
    fn counts(&self) -> Vec<u32> {
        self.axis(|own| Some(own.nodes))
    }

    fn chains(&self) -> u8 {
        self.rows.iter().map(|row| row.setting.chains).max().unwrap_or(1)
    }

    /// With the matrix of the first row, which all but one row share.
    fn setting(&self, nodes: u32, shape: Shape) -> GraphSetting {
        let chains = if shape == Shape::Parallel { self.chains() } else { 1 };
        GraphSetting { nodes, shape, chains, upload: false, ..self.rows[0].setting }
    }

    fn time(&self, nodes: u32, shape: Shape, metric: Metric) -> Repeats {
        self.median(self.setting(nodes, shape), metric)
    }

    /// Instantiating, the first launch, uploading, and the first launch after that.
    fn first_uses(&self, nodes: u32) -> [Repeats; 4] {
        let plain = self.setting(nodes, Shape::Chain);
        let uploaded = GraphSetting { upload: true, ..plain };
        [
            (plain, ColdStep::GRAPH_INSTANTIATE),
            (plain, ColdStep::GRAPH_LAUNCH),
            (uploaded, ColdStep::GRAPH_UPLOAD),
            (uploaded, ColdStep::GRAPH_LAUNCH),
        ]
        .map(|(setting, step)| self.first(setting, step))
    }

    fn tables(&self) -> Vec<Table> {
        let mut title =
            "Repeated launches, p50: the launch calls, and the time to the result. Singly \
                         is the same kernels without a graph"
                .to_owned();
        if self.chains() > 1 {
            title += &format!(", and parallel is {} chains", self.chains());
        }
        let header =
            ["nodes", "call: chain", "parallel", "singly", "total: chain", "parallel", "singly"];
        let repeats =
            Table::new(title, &header).with_rows(self.counts().into_iter().map(|count| {
                let times = |metric| SHAPES.map(|shape| self.time(count, shape, metric));
                (count, [Metric::Call, Metric::Total].map(times).concat())
            }));
        let header =
            ["nodes", "instantiate", "first launch", "upload", "first after upload", "repeat"];
        let rows = self.counts().into_iter().map(|count| {
            let repeat = self.time(count, Shape::Chain, Metric::Call);
            (count, self.first_uses(count).into_iter().chain([repeat]))
        });
        let first = Table::new("First use of one chain: time inside each call", &header);
        vec![repeats, first.with_rows(rows)]
    }

    fn fit(&self, shape: Shape, metric: Metric) -> Option<Fit> {
        let point = |&count| Some((f64::from(count), self.time(count, shape, metric).median()?));
        let line = fit::line(&self.counts().iter().filter_map(point).collect::<Vec<_>>())?;
        Some(Fit {
            device: self.device,
            shape: shape.to_string(),
            metric,
            fixed: Nanos::from_f64(line.intercept),
            per_node_ns: line.slope,
            worst_error: line.worst_error,
        })
    }

    fn versus(&self, own: GraphSetting, other: GraphSetting) -> Option<String> {
        let words = |metric| {
            let [own, other] = [own, other].map(|setting| self.median(setting, metric));
            (!own.is_empty() && !other.is_empty()).then(|| own.compared_with(&other))
        };
        let (call, total) = (words(Metric::Call)?, words(Metric::Total)?);
        Some(format!("the launch call is {call}, and the time to the result is {total}."))
    }

    fn against_singly(&self, count: u32) -> Option<String> {
        let [chain, singly] = [Shape::Chain, Shape::Singly].map(|shape| self.setting(count, shape));
        let versus = self.versus(chain, singly)?;
        let pays = |count| {
            let total = |shape| self.time(count, shape, Metric::Total);
            total(Shape::Singly).exceeds(&total(Shape::Chain))
        };
        let from = holds_from(&self.counts(), pays).filter(|_| self.counts().len() > 1);
        let from = from.map(|count| format!(" The graph is faster from {} on.", nodes(count)));
        Some(format!(
            "With {} in one graph instead of single launches, {versus}{}",
            nodes(count),
            from.unwrap_or_default()
        ))
    }

    fn growth(&self, fits: &[Fit]) -> Option<String> {
        let (least, most) = (*self.counts().first()?, *self.counts().last()?);
        let words = |metric| {
            let chain = Shape::Chain.to_string();
            let fit = fits.iter().find(|fit| fit.metric == metric && fit.shape == chain)?;
            let [small, large] = [least, most].map(|count| self.time(count, Shape::Chain, metric));
            let ends = format!("{small} at {}, {large} at {most}", nodes(least));
            Some(match large.against(&small) {
                Relation::Higher if fit.worst_error <= STRAIGHT && fit.fixed > Nanos::ZERO => {
                    format!("is {} plus {} a node", fit.fixed, per_node(fit.per_node_ns))
                }
                Relation::Higher => format!("grows, but not along a straight line ({ends})"),
                Relation::Same | Relation::Lower => {
                    format!("does not grow with its nodes ({ends})")
                }
                Relation::Unclear => format!("is too noisy to fit ({ends})"),
            })
        };
        let (call, total) = (words(Metric::Call)?, words(Metric::Total)?);
        Some(format!("A chain's launch call {call}. The time to its result {total}."))
    }

    fn parallel(&self, count: u32) -> Option<String> {
        let versus =
            self.versus(self.setting(count, Shape::Parallel), self.setting(count, Shape::Chain))?;
        Some(format!("With {} in {} chains instead of one, {versus}", nodes(count), self.chains()))
    }

    fn first_launch(&self, count: u32) -> Option<String> {
        let [instantiate, first, upload, after_upload] = self.first_uses(count);
        let repeat = self.time(count, Shape::Chain, Metric::Call);
        first.time()?;
        let advice = match after_upload.against(&first) {
            _ if !first.exceeds(&repeat) || after_upload.is_empty() => String::new(),
            Relation::Lower => format!(
                " Uploading it beforehand (cudaGraphUpload, {upload}) cuts that to {after_upload}."
            ),
            Relation::Unclear => format!(" What an upload changes is unclear ({after_upload})."),
            _ => format!(" An upload does not help ({after_upload}): launch it once to warm up."),
        };
        Some(format!(
            "Instantiating {} takes {instantiate}. Beside later ones, the first launch call is \
             {}.{advice}",
            nodes(count),
            first.compared_with(&repeat),
        ))
    }

    fn kernel_size(&self, count: u32) -> Option<String> {
        let usual = self.setting(count, Shape::Chain);
        let other = self.settings(|own| own.size != usual.size).pop()?;
        let versus = self.versus(other, usual)?;
        Some(format!("With {} kernels instead of {}, {versus}", other.size, usual.size))
    }
}

fn nodes(count: u32) -> String {
    counted(count.into(), "node", "nodes")
}

fn per_node(nanos: f64) -> String {
    if nanos < 10.0 { format!("{nanos:.1} ns") } else { Nanos::from_f64(nanos).to_string() }
}
