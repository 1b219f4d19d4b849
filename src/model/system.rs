//! What is known about the machine. Every reading is optional: unknown is never zero.

use serde::{Deserialize, Serialize};

use super::Moment;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SystemEvent {
    /// Sent at the start, and again when it changes.
    Machine(Box<Machine>),
    /// About once a second.
    Reading(Box<Reading>),
}

/// What seldom changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    pub board: Option<String>,
    pub l4t: Option<String>,
    pub power_mode: Option<String>,
    pub clocks_pinned: Option<bool>,
    pub driver: Option<String>,
    pub kernel: Option<String>,
    pub clients: Vec<Client>,
}

/// Another process that has the GPU open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Client {
    pub pid: u32,
    pub name: String,
    /// It computes, rather than only draws.
    pub compute: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reading {
    pub at: Moment,
    pub cpu_load_percent: Option<f32>,
    pub memory_used_bytes: Option<u64>,
    pub memory_total_bytes: Option<u64>,
    pub gpu_mhz: Option<u32>,
    pub gpu_load_percent: Option<f32>,
}
