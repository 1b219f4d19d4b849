//! What does a graph cost to launch, at first and from then on?

use std::fmt;

use serde::Serialize;
use strum::Display;

use super::series::{Contrast, Series};
use super::{Results, Setting, fit};
use crate::model::text::counted;
use crate::model::{ColdStep, Metric, Nanos, Size};
use crate::report::sweep::{Chart, Findings, Fit, Table};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct GraphSetting {
    pub nodes: u32,
    pub shape: Shape,
    /// 1 unless the shape is `Parallel`.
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
        let Some(first) = results.rows.first() else { return Findings::default() };
        let counts = results.axis(|own| Some(own.nodes));
        let chains = results.axis(|own| Some(own.chains)).into_iter().max().unwrap_or(1);
        let study = Study { results, counts, chains, size: first.setting.size };
        let fits: Vec<_> = (SHAPES.into_iter())
            .flat_map(|shape| [Metric::Call, Metric::Total].map(|metric| study.fit(shape, metric)))
            .flatten()
            .collect();
        let mut conclusion = Vec::new();
        if let Some(count) = Self::featured(&study.counts) {
            conclusion.extend(study.against_singly(count));
            conclusion.extend(study.growth(&fits));
            conclusion.extend(study.parallel(count));
            conclusion.extend(study.first_launch(count));
            conclusion.extend(study.kernel_size(count));
        }
        Findings { tables: study.tables(), charts: vec![study.chart()], fits, conclusion }
    }
}

struct Study<'a> {
    results: &'a Results<GraphSetting>,
    counts: Vec<u32>,
    chains: u8,
    /// The usual one. One setting has another.
    size: Size,
}

impl Study<'_> {
    fn setting(&self, nodes: u32, shape: Shape) -> GraphSetting {
        let chains = if shape == Shape::Parallel { self.chains } else { 1 };
        GraphSetting { nodes, shape, chains, upload: false, size: self.size }
    }

    fn median(&self, nodes: u32, shape: Shape, metric: Metric) -> Series {
        self.results.median(self.setting(nodes, shape), metric)
    }

    /// Instantiating, the first launch, uploading, and the first launch after that.
    fn first_uses(&self, nodes: u32) -> [Series; 4] {
        let plain = self.setting(nodes, Shape::Chain);
        let uploaded = GraphSetting { upload: true, ..plain };
        [
            (plain, ColdStep::GRAPH_INSTANTIATE),
            (plain, ColdStep::GRAPH_LAUNCH),
            (uploaded, ColdStep::GRAPH_UPLOAD),
            (uploaded, ColdStep::GRAPH_LAUNCH),
        ]
        .map(|(setting, step)| self.results.first(setting, step))
    }

    fn tables(&self) -> Vec<Table> {
        let mut title =
            "Repeated launches, p50: the launch calls, and the time to the result. Singly \
                         is the same kernels without a graph"
                .to_owned();
        if self.chains > 1 {
            title += &format!(", and parallel is {} chains", self.chains);
        }
        let header =
            ["nodes", "call: chain", "parallel", "singly", "total: chain", "parallel", "singly"];
        let mut repeats = Table::new(title, &header);
        let header =
            ["nodes", "instantiate", "first launch", "upload", "first after upload", "repeat"];
        let mut first = Table::new("First use of one chain: time inside each call", &header);
        for &count in &self.counts {
            let cells = [Metric::Call, Metric::Total]
                .map(|metric| SHAPES.map(|shape| self.median(count, shape, metric).to_string()));
            repeats.push(count, cells.concat());
            let repeat = self.median(count, Shape::Chain, Metric::Call);
            first
                .push(count, self.first_uses(count).iter().chain([&repeat]).map(Series::to_string));
        }
        vec![repeats, first]
    }

    fn chart(&self) -> Chart {
        let mut chart = Chart::new("Launch calls, p50", &["chain", "parallel", "singly"]);
        for &count in &self.counts {
            let marks = SHAPES.map(|shape| self.median(count, shape, Metric::Call).mark());
            chart.push(nodes(count), marks);
        }
        chart
    }

    fn fit(&self, shape: Shape, metric: Metric) -> Option<Fit> {
        let point = |&count| Some((f64::from(count), self.median(count, shape, metric).median()?));
        let line = fit::line(&self.counts.iter().filter_map(point).collect::<Vec<_>>())?;
        Some(Fit {
            device: self.results.device,
            shape: shape.to_string(),
            metric,
            fixed: Nanos::from_f64(line.intercept),
            per_node_ns: line.slope,
            worst_error: line.worst_error,
        })
    }

    fn versus(&self, own: GraphSetting, other: GraphSetting) -> Option<String> {
        let words = |metric| {
            let [own, other] = [own, other].map(|setting| self.results.median(setting, metric));
            (!own.is_empty() && !other.is_empty()).then(|| own.compared_with(&other))
        };
        let (call, total) = (words(Metric::Call)?, words(Metric::Total)?);
        Some(format!("the launch call is {call}, and the time to the result is {total}."))
    }

    fn against_singly(&self, count: u32) -> Option<String> {
        let [chain, singly] = [Shape::Chain, Shape::Singly].map(|shape| self.setting(count, shape));
        let versus = self.versus(chain, singly)?;
        let pays = |&&count: &&u32| {
            let total = |shape| self.median(count, shape, Metric::Total);
            total(Shape::Singly).exceeds(&total(Shape::Chain))
        };
        let from = self.counts.iter().rev().take_while(pays).last();
        let from = from.filter(|_| self.counts.len() > 1);
        let from = from.map(|&count| format!(" The graph is faster from {} on.", nodes(count)));
        Some(format!(
            "With {} in one graph instead of single launches, {versus}{}",
            nodes(count),
            from.unwrap_or_default()
        ))
    }

    fn growth(&self, fits: &[Fit]) -> Option<String> {
        let (&least, &most) = (self.counts.first()?, self.counts.last()?);
        let words = |metric| {
            let chain = Shape::Chain.to_string();
            let fit = fits.iter().find(|fit| fit.metric == metric && fit.shape == chain)?;
            let [small, large] =
                [least, most].map(|count| self.median(count, Shape::Chain, metric));
            let ends = format!("{small} at {}, {large} at {most}", nodes(least));
            Some(match large.against(&small) {
                Contrast::Higher if fit.worst_error <= STRAIGHT && fit.fixed > Nanos::ZERO => {
                    format!("is {} plus {} a node", fit.fixed, per_node(fit.per_node_ns))
                }
                Contrast::Higher => format!("grows, but not along a straight line ({ends})"),
                Contrast::Same | Contrast::Lower => {
                    format!("does not grow with its nodes ({ends})")
                }
                Contrast::Unclear => format!("is too noisy to fit ({ends})"),
            })
        };
        let (call, total) = (words(Metric::Call)?, words(Metric::Total)?);
        Some(format!("A chain's launch call {call}. The time to its result {total}."))
    }

    fn parallel(&self, count: u32) -> Option<String> {
        let versus =
            self.versus(self.setting(count, Shape::Parallel), self.setting(count, Shape::Chain))?;
        Some(format!("With {} in {} chains instead of one, {versus}", nodes(count), self.chains))
    }

    fn first_launch(&self, count: u32) -> Option<String> {
        let [instantiate, first, upload, after_upload] = self.first_uses(count);
        let repeat = self.median(count, Shape::Chain, Metric::Call);
        first.time()?;
        let advice = match after_upload.against(&first) {
            _ if !first.exceeds(&repeat) || after_upload.is_empty() => String::new(),
            Contrast::Lower => format!(
                " Uploading it beforehand (cudaGraphUpload, {upload}) cuts that to {after_upload}."
            ),
            Contrast::Unclear => format!(" What an upload changes is unclear ({after_upload})."),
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
        let other = self.results.axis(|own| (own.size != self.size).then_some(own)).pop()?;
        let versus = self.versus(other, self.setting(count, Shape::Chain))?;
        Some(format!("With {} kernels instead of {}, {versus}", other.size, self.size))
    }
}

fn nodes(count: u32) -> String {
    counted(count.into(), "node", "nodes")
}

fn per_node(nanos: f64) -> String {
    if nanos < 10.0 { format!("{nanos:.1} ns") } else { Nanos::from_f64(nanos).to_string() }
}
