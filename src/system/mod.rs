//! Reads the machine through procfs, sysfs and NVML, and never changes it.

mod activity;
mod clients;
mod monitor;
mod nvml;
mod read;
mod reader;
mod snapshot;
mod tree;

pub use monitor::Monitor;
pub use snapshot::snapshot;
