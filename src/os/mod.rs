//! The operating system: clock, signals and scheduling.

mod clock;
pub mod job;
pub mod signals;

pub use clock::Clock;
