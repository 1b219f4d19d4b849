//! The dashboard: panels and keys. It draws a report and returns actions.
//!
//! `dashboard` turns `keys` into a `selection` and `action`s. A `scene` joins the selection to the
//! latest data, `views` lays it out and `panels` draw it. `look` then fits the result to what the
//! terminal can show, and it goes to the `terminal` or into a `snapshot`.

mod action;
mod dashboard;
mod draw;
mod keys;
mod look;
mod panels;
mod scene;
mod selection;
mod snapshot;
mod terminal;
mod theme;
mod views;
mod words;

pub use action::{Action, PlaybackControl};
pub use dashboard::Dashboard;
pub use look::Look;
pub use selection::Baseline;
pub use snapshot::Snapshot;
pub use terminal::{Input, Terminal};

#[cfg(test)]
mod tests;
