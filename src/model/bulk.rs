//! The bulk work of `sweep sharing`: kernels that fill the GPU, beside the measured one.

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use super::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bulk {
    pub sharing: Sharing,
    /// How long each block runs. The GPU turns to other work only between blocks.
    #[serde(rename = "block_ns")]
    pub block: Nanos,
}

/// Where the measured kernel runs, relative to the bulk work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, VariantArray, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sharing {
    #[strum(to_string = "same stream")]
    SameStream,
    #[strum(to_string = "own stream")]
    OwnStream,
    #[strum(to_string = "high priority")]
    Priority,
    #[strum(to_string = "green contexts")]
    GreenContexts,
    #[strum(to_string = "separate process")]
    Process,
    #[strum(to_string = "process under MPS")]
    Mps,
}

impl Bulk {
    /// About how long one kernel takes, whatever its blocks.
    const KERNEL: Nanos = Nanos::millis(2);

    /// How many times the blocks of one kernel fill the GPU.
    pub fn waves(self) -> u32 {
        (Self::KERNEL.0 / self.block.0.max(1)).clamp(1, 2_000) as u32
    }
}
