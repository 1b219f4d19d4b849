//! The operating system: clock, signals and scheduling.

mod clock;
pub mod signals;

pub use clock::Clock;
