//! The probe: the process that launches and times gpulat's own kernels. It is a child of the same
//! binary for two reasons. The driver reads its number of connections only when a process starts,
//! and a driver that hangs or crashes must not take the terminal or the recording with it.

mod child;
mod clock;
mod collector;
pub mod disturb;
mod gate;
mod gpu_state;
mod load;
mod memory_check;
mod message;
mod parent;
mod respawn;
mod thread_group;
pub mod trial_loop;
pub mod wire;
mod worker;
mod workload;

pub use child::{GRACE, serve};
pub use load::{allocate_apart, bulk_apart};
pub use respawn::{
    ALLOCATOR_COMMAND, BULK_COMMAND, CONNECTIONS_VARIABLE, PROBE_COMMAND, own_command, own_program,
};
