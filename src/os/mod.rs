//! The operating system: clock, signals, scheduling and this process's own files.

mod clock;
mod cpu_clock;
pub mod helper;
pub mod job;
pub mod loan;
pub mod memory;
pub mod perf;
pub mod priority;
mod process;
pub mod relay;
pub mod scheduling;
pub mod shim;
pub mod signals;

pub use clock::Clock;
pub use cpu_clock::CpuClock;
pub use process::{
    available_memory, exit_at_once, is_denied, memory_for_data, name_process, reap_orphans,
    take_stdout,
};
