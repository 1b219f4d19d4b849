//! The report of a sweep. Field names are a contract with scripts.

mod document;

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::Figures;
use crate::model::{ColdStep, Device, Knobs, Metric, Nanos, RunInfo};

pub use self::document::document;
pub use super::document::{DotChart, Mark};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SweepReport {
    pub schema: u32,
    pub name: String,
    pub source: RunInfo,
    pub devices: Vec<Device>,
    pub board: Option<String>,
    /// What every row shares, unless its setting says otherwise.
    pub knobs: Knobs,
    /// How often each setting was to be measured.
    pub repeats: u32,
    /// False when the sweep was cut short.
    pub complete: bool,
    pub rows: Vec<SweepRow>,
    #[serde(flatten)]
    pub findings: Findings,
    pub notes: Vec<String>,
}

/// One setting on one device.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SweepRow {
    pub setting: serde_json::Value,
    pub device: u32,
    /// Why the setting cannot run here.
    pub unavailable: Option<String>,
    pub samples: u64,
    pub dropped: u64,
    pub rate_hz: Option<f64>,
    pub gpu_mhz: Option<f64>,
    /// The kernels a second that the bulk work finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bulk_rate_hz: Option<f64>,
    /// Over the samples of all repeats.
    pub metrics: BTreeMap<Metric, Figures>,
    /// Medians over the repeats.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<ColdStep>,
    pub repeats: Vec<RepeatRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RepeatRow {
    pub samples: u64,
    pub p50_ns: BTreeMap<Metric, Nanos>,
}

/// What the rows mean.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Findings {
    #[serde(skip)]
    pub tables: Vec<Table>,
    #[serde(skip)]
    pub charts: Vec<DotChart>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fits: Vec<Fit>,
    /// The sentences of the conclusion, a point each. In JSON they are one string.
    #[serde(serialize_with = "joined")]
    pub conclusion: Vec<String>,
}

/// A cost as a straight line over the nodes of a graph.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fit {
    pub device: u32,
    pub shape: String,
    pub metric: Metric,
    #[serde(rename = "fixed_ns")]
    pub fixed: Nanos,
    pub per_node_ns: f64,
    /// How far the line misses the worst point, as a share of that point.
    pub worst_error: f64,
}

/// The first column is text, and the others are figures.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Findings {
    /// Points that are absent are left out.
    pub fn new(
        tables: Vec<Table>,
        chart: DotChart,
        points: impl IntoIterator<Item = Option<String>>,
    ) -> Self {
        let conclusion = points.into_iter().flatten().collect();
        Self { tables, charts: vec![chart], fits: Vec::new(), conclusion }
    }
}

impl Table {
    pub fn new(title: impl Into<String>, header: &[&str]) -> Self {
        let header = header.iter().map(|&name| name.to_owned()).collect();
        Self { title: title.into(), header, rows: Vec::new() }
    }

    pub fn with_rows<Cells: IntoIterator<Item: ToString>>(
        mut self,
        rows: impl IntoIterator<Item = (impl ToString, Cells)>,
    ) -> Self {
        for (label, cells) in rows {
            let cells = cells.into_iter().map(|cell| cell.to_string());
            self.rows.push(std::iter::once(label.to_string()).chain(cells).collect());
        }
        self
    }
}

fn joined<S: Serializer>(points: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&points.join(" "))
}
