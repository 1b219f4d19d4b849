//! The settings that a segment is measured with.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray, VariantNames};

use super::{Bulk, Nanos};

/// A knob with a few named values, the first being the default.
macro_rules! choice {
    ($(#[$about:meta])* $name:ident { $($values:tt)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[derive(Display, EnumString, VariantArray, VariantNames)]
        #[strum(serialize_all = "lowercase")]
        #[serde(rename_all = "lowercase")]
        pub enum $name { #[default] $($values)* }
    };
}

choice! {
    /// Where the vectors live. `Pinned` and `Pageable` copy in and out at every launch.
    Memory { Device, Pinned, Pageable, Mapped, Managed }
}
choice! { Kernel { Builtin, Cublas } }
choice! {
    /// How the host learns that the result is ready.
    Wait { Poll, Sync, Block }
}
choice! {
    /// How the host passes the time between launches.
    Pacing { Spin, Sleep }
}
choice! {
    /// Work that the probe does beside the measured launches.
    Load { None, Streams, Alloc }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Knobs {
    pub memory: Memory,
    pub streams: u16,
    /// `CUDA_DEVICE_MAX_CONNECTIONS`. In a request `None` inherits it; in a segment, it was unset.
    pub connections: Option<u8>,
    pub kernel: Kernel,
    pub size: Size,
    /// The nodes of a graph, or 0 for plain launches.
    pub graph: u32,
    pub wait: Wait,
    pub rate: Rate,
    pub pacing: Pacing,
    pub load: Load,
    /// Submitting threads for each device. They share the rate between them.
    pub threads: u16,
    /// The GPUs that are probed together. In a request, an empty list means all.
    pub devices: Vec<u32>,
    /// Submitting threads are pinned to these cores in turn; an empty list pins nothing.
    pub cpus: Vec<usize>,
    /// The SCHED_FIFO priority of submitting threads.
    pub priority: Option<u8>,
    #[serde(skip_serializing_if = "Experiment::is_plain")]
    pub experiment: Experiment,
}

impl Knobs {
    pub const STREAMS: RangeInclusive<u16> = 1..=64;
    pub const CONNECTIONS: RangeInclusive<u8> = 1..=32;
    pub const GRAPH: RangeInclusive<u32> = 0..=10_000;
    pub const THREADS: RangeInclusive<u16> = 1..=256;
    pub const PRIORITY: RangeInclusive<u8> = 1..=99;

    /// Launches in one round: under the streams load, only one stream is measured.
    pub fn measured_streams(&self) -> u16 {
        if self.load == Load::Streams { 1 } else { self.streams }
    }

    /// The mean time that they leave the GPU alone between rounds.
    pub fn idle_gap(&self) -> Nanos {
        self.experiment.idle_gap.unwrap_or(match self.rate {
            Rate::Max => Nanos::ZERO,
            Rate::Auto => Nanos::from_f64(1e9 / Rate::AUTO_HERTZ),
            Rate::Hertz(hertz) => Nanos::from_f64(1e9 / hertz),
        })
    }
}

impl Default for Knobs {
    fn default() -> Self {
        Self {
            memory: Memory::default(),
            streams: 1,
            connections: None,
            kernel: Kernel::default(),
            size: Size { rows: 4, columns: 2 },
            graph: 0,
            wait: Wait::default(),
            rate: Rate::Auto,
            pacing: Pacing::default(),
            load: Load::default(),
            threads: 1,
            devices: vec![0],
            cpus: Vec::new(),
            priority: None,
            experiment: Experiment::default(),
        }
    }
}

/// Settings that only sweeps turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Experiment {
    /// Splits the graph's nodes over this many parallel chains.
    pub graph_chains: Option<u8>,
    /// Uploads the graph before its first launch.
    pub graph_upload: bool,
    /// Launches the graph's kernels one by one instead; they still make one sample.
    pub graph_singly: bool,
    /// Stays off the GPU for exactly this long before each launch. It replaces the rate.
    pub idle_gap: Option<Nanos>,
    /// Launches an unmeasured kernel this often during the idle gap.
    pub keep_alive: Option<Nanos>,
    /// Threads that allocate and free without a pause.
    pub alloc_threads: u16,
    /// The device that they allocate on, when it is not the measured one.
    pub alloc_device: Option<u32>,
    /// Runs them in a process of their own.
    pub alloc_apart: bool,
    /// Sets `CUDA_MODULE_LOADING` to `EAGER` or `LAZY`.
    pub eager_loading: Option<bool>,
    /// Times each first use against the tenth, cuBLAS included, before measuring.
    pub cold_steps: bool,
    /// Work that fills the GPU beside the measured launches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bulk: Option<Bulk>,
}

impl Experiment {
    fn is_plain(&self) -> bool {
        *self == Self::default()
    }
}

/// The matrix of the sgemv.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Size {
    pub rows: u32,
    pub columns: u32,
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}x{}", self.rows, self.columns))
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // cuBLAS takes each side as a C int.
        let side = |side: &str| side.trim().parse::<i32>().ok().filter(|&length| length > 0);
        text.split_once(['x', 'X', '×'])
            .and_then(|(rows, columns)| Some((side(rows)?, side(columns)?)))
            .map(|(rows, columns)| Self { rows: rows as u32, columns: columns as u32 })
            .ok_or_else(|| "give ROWSxCOLUMNS, each 1 or more, such as 4x2 or 1024x1024".to_owned())
    }
}

impl From<Size> for String {
    fn from(size: Size) -> Self {
        size.to_string()
    }
}

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// Rounds a second. In JSON: `"auto"`, `"max"` or a number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rate {
    Auto,
    Max,
    #[serde(untagged)]
    Hertz(f64),
}

impl Rate {
    /// What `Auto` ramps up to.
    pub const AUTO_HERTZ: f64 = 2_000.0;
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.pad("auto"),
            Self::Max => f.pad("max"),
            Self::Hertz(hertz) => f.pad(&format!("{hertz} Hz")),
        }
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_ascii_lowercase();
        let number = text.strip_suffix("hz").unwrap_or(&text);
        let (number, scale) = number.strip_suffix('k').map_or((number, 1.0), |rest| (rest, 1e3));
        match (text.as_str(), number.trim().parse::<f64>().map(|number| number * scale)) {
            ("auto", _) => Ok(Self::Auto),
            ("max", _) => Ok(Self::Max),
            (_, Ok(hertz)) if (0.01..=1e6).contains(&hertz) => Ok(Self::Hertz(hertz)),
            _ => Err("give auto, max, or a rate from 0.01 to 1000000 Hz".to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knobs_keep_their_json_names() {
        let knobs = Knobs { rate: Rate::Hertz(200.0), ..Knobs::default() };
        let json = serde_json::to_value(&knobs).unwrap();
        assert_eq!(json["memory"], "device");
        assert_eq!(json["size"], "4x2");
        assert_eq!(json["rate"], 200.0);
        assert!(json["connections"].is_null());
        assert_eq!(serde_json::from_value::<Knobs>(json).unwrap(), knobs);
    }

    #[test]
    fn rates_and_sizes_parse() {
        assert_eq!("2kHz".parse(), Ok(Rate::Hertz(2_000.0)));
        assert_eq!("max".parse(), Ok(Rate::Max));
        assert_eq!("3X5".parse(), Ok(Size { rows: 3, columns: 5 }));
        for bad in ["0", "-5", "nan", "fast"] {
            assert!(bad.parse::<Rate>().is_err(), "{bad}");
        }
        for bad in ["0x4", "4", "4x", "3000000000x1"] {
            assert!(bad.parse::<Size>().is_err(), "{bad}");
        }
    }
}
