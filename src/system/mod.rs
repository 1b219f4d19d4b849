//! Reads the machine through procfs, sysfs and NVML, and never changes it.

mod activity;
mod clients;
pub mod family;
mod monitor;
mod nvml;
mod read;
mod reader;
mod snapshot;
pub mod stacks;
mod tree;
pub mod vitals;

pub use monitor::{Followed, Monitor};
pub use snapshot::snapshot;
