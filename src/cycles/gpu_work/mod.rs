//! Follows what each cycle gives the GPU to do, so that a late cycle can be compared with a usual
//! one.
//!
//! `Kernels` names each launch. A loop's `Profile` learns how often a usual cycle launches each
//! kernel, and how long that takes. `Suspects` narrows down a kernel that grows, and `compilation`
//! reads the signs of a compiler. `GpuUsers` knows who had work on the GPU at any time, over all the
//! watched processes.

mod bursts;
mod compilation;
mod graphs;
mod kernels;
mod profile;
mod suspects;
mod users;
mod work;

pub use self::bursts::Bursts;
pub use self::compilation::Preparations;
pub use self::graphs::Graphs;
pub use self::kernels::{KernelId, Kernels};
pub use self::profile::{CycleWork, Profile, Run};
pub use self::users::{GpuUsers, UserId};
pub use self::work::{LoopWork, ProcessWork};
