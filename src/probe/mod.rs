//! The measuring process: a child of the same binary, so that the connections knob is a restart
//! and a driver that hangs or crashes cannot take the terminal or the recording with it.

mod child;
mod clock;
mod collector;
mod crew;
pub mod disturb;
mod gate;
mod launcher;
mod load;
mod message;
mod room;
mod station;
pub mod wire;
mod worker;
mod workload;

pub use child::{GRACE, serve};
pub use launcher::{ALLOCATOR_COMMAND, CONNECTIONS_VARIABLE, PROBE_COMMAND, own_command};
pub use load::allocate_apart;
