//! What is known about the machine. Every reading is optional: unknown is never zero.
//!
//! Recordings keep these types as JSON. So names never change, and a new field has a default.

mod activity;
mod machine;
mod reading;
mod tegrastats;

use serde::{Deserialize, Serialize};

#[cfg(test)]
pub use activity::Track;
pub use activity::{Activity, Signal, Window, is_driver_thread};
pub use machine::{
    Client, CpuQuota, FoundBy, GpuStack, IdleState, Machine, Mps, Owner, Program, RealTimeLimit,
    Role, Tool,
};
pub use reading::{GpuShare, Reading, Temperature, Throttled};
pub use tegrastats::{HOT_CELSIUS, Pairing, Sensor, SensorRange, SensorValues, Tegrastats};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SystemEvent {
    /// Sent at the start, and again when it changes.
    Machine(Box<Machine>),
    /// About once a second.
    Reading(Box<Reading>),
    /// A few times a second, and only while activity is sampled.
    Activity(Box<Activity>),
}
