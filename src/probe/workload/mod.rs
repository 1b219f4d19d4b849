//! The work that is measured: sgemv on streams, with its memory.

mod first_use;
mod lane;
mod problem;
mod program;
mod rig;
mod vectors;

pub use first_use::FirstUses;
pub use lane::poll;
pub use problem::Problem;
pub use rig::{Bench, Rig};
