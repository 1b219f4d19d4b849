//! Reads the machine through procfs, sysfs and NVML, and never changes it.

mod clients;
mod monitor;
mod nvml;
mod read;
mod snapshot;
mod survey;
mod tree;
mod watch;

pub use monitor::Monitor;
pub use snapshot::snapshot;
