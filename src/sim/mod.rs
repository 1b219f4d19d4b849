//! A seeded stand-in for the GPU and the machine, behind the same events.
//!
//! A [`Scenario`] names a [`World`]: a platform's costs and whatever disturbs it. Each submitting
//! thread draws its launches from those. The same seed gives the same events, however time is cut
//! into steps.

mod activity;
mod bulk;
mod bursts;
mod cold;
mod costs;
mod launch;
mod looks;
mod machine;
mod monitor;
#[cfg(test)]
mod neighbour_tests;
mod noise;
mod platform;
mod program;
mod scenario;
mod segment;
mod simulator;
#[cfg(test)]
mod tests;
mod thread;
mod watched;
mod world;

pub use platform::Platform;
pub use scenario::Scenario;
pub use simulator::Simulator;
pub use world::World;
