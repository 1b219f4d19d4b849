//! Turns a profiler trace into events. `docs/traces.md` gives the method.
//!
//! It sets aside impossible times, pairs calls with kernels, and finds out why each launch waited.
//! The launches become samples, and the reasons become `TraceFacts`: evidence for the same rules
//! that judge every other source.

mod backlog;
mod busy_time;
mod clock;
mod cycles;
mod events;
mod examine;
mod facts;
mod filter;
mod first_use;
mod host_events;
mod impossible;
mod launch;
mod overruns;
mod pairing;
mod reasons;
mod routine;
mod steps;
mod work;

pub use events::events;
