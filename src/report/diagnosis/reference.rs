//! "Is this normal?": a median beside the published or measured figure for the same GPU.

use std::fmt::{self, Display, Formatter};

use serde::Deserialize;

use crate::model::text::printable;
use crate::model::{Metric, Nanos};

/// A row of `assets/reference-figures.csv`.
#[derive(Deserialize)]
pub struct ReferenceFigure {
    /// Whole words of the name that CUDA gives the device.
    pub device: String,
    /// The figure holds only for a board with these words in its name, and with pinned clocks.
    pub pinned_board: Option<String>,
    pub graph: u32,
    pub metric: Metric,
    pub low_ns: Nanos,
    pub high_ns: Nanos,
    conditions: String,
    source: String,
}

pub enum Normality {
    NoReference { device: Option<String>, launch: Nanos },
    Compared { median: Nanos, reference: &'static ReferenceFigure, standing: Standing },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Normal,
    /// `--rate auto` held back while another context had the GPU.
    NormalWhileFree,
    /// So many times the reference.
    Above(f64),
    /// So far above that it belongs in the verdict, and no finding accounts for it.
    Unexplained(f64),
    OtherKnobs,
    OtherBoard,
    OtherProgram,
}

impl Normality {
    /// The verdict's clause for a median that nothing explains.
    pub(super) fn alarm(&self) -> Option<String> {
        let Self::Compared { median, reference, standing: Standing::Unexplained(ratio) } = self
        else {
            return None;
        };
        let metric = reference.metric;
        Some(format!(
            "The median {metric} takes {median}, {ratio:.1} times the reference for this GPU"
        ))
    }
}

impl Display for Normality {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::NoReference { device, launch } => {
                write!(f, "The median launch takes {launch}. ")?;
                match device {
                    Some(name) => write!(f, "There is no reference figure for {}", printable(name)),
                    None => f.write_str("The GPU is not named, so there is no reference figure"),
                }
            }
            Self::Compared { median, reference, standing } => {
                let ReferenceFigure { metric, low_ns: low, high_ns: high, .. } = reference;
                let range =
                    if low == high { format!("about {low}") } else { format!("{low} to {high}") };
                write!(f, "The median {metric} takes {median}, {standing}: {range}")?;
                write!(f, " on {} (source: {})", reference.conditions, reference.source)
            }
        }
    }
}

impl Display for Standing {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Above(ratio) | Self::Unexplained(ratio) => {
                return write!(f, "{ratio:.1} times the reference");
            }
            Self::Normal => "which is normal",
            Self::NormalWhileFree => "which is normal, but mostly from when the GPU was free",
            Self::OtherKnobs => "with knobs that the reference does not cover",
            Self::OtherBoard => "on a board or with clocks that the reference does not cover",
            Self::OtherProgram => "in a program that the reference does not cover",
        })
    }
}
