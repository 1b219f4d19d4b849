//! Explains a profiler trace of the user's own program. `docs/traces.md` gives the rules.
//!
//! [`events`] pairs calls with kernels, finds out why each launch waited, and yields the usual
//! events. When the rest of analysis has judged those, [`annotate`] adds what only a trace shows.

mod annotate;
mod backlog;
mod culprits;
mod examine;
mod facts;
mod filter;
mod findings;
mod first_use;
mod habits;
mod interruptions;
mod launch;
mod pairing;
mod stream;
mod timeline;

pub use annotate::annotate;
pub use stream::events;
