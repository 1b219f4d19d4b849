//! The work that is measured: sgemv on streams, with its memory.

mod first_use;
mod measured_stream;
mod problem;
mod round;
mod sequence;
mod vectors;

pub use first_use::FirstUses;
pub use measured_stream::poll;
pub use problem::Problem;
pub use round::{Resources, Workload};
pub use vectors::Vectors;
