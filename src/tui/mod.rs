//! The dashboard: panels and keys. It draws a report and returns actions.
//!
//! `state` turns keys into view state and actions. A `scene` joins that state to a frame's data,
//! `views` lays it out and `panels` draw it. `look` then fits the result to what the terminal
//! can show, and it goes to the `terminal` or into a `snapshot`.

mod draw;
mod keys;
mod look;
mod panels;
mod scene;
mod snapshot;
mod state;
mod terminal;
mod theme;
mod views;
mod words;

pub use look::Look;
pub use snapshot::Snapshot;
pub use state::{Action, Baseline, Dashboard, Transport};
pub use terminal::{Input, Terminal};

#[cfg(test)]
mod tests;
