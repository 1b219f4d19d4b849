//! From the repeats of a sweep to its rows, tables and conclusion.
//!
//! The unit of evidence is the repeat, never the sample: neighbouring samples are not independent,
//! and two identical runs differ by more than their samples suggest.

mod cold;
mod connections;
mod fit;
mod graph;
mod idle;
mod measurements;
mod memory;
mod repeats;
mod results;
mod sharing;
mod threads;
mod trial;

use std::fmt::Display;

use serde::Serialize;

use crate::model::text::listed;
use crate::report::sweep::Findings;

pub use cold::{ColdSetting, Loading};
pub use connections::ConnectionsSetting;
pub use graph::{GraphSetting, Shape};
pub use idle::IdleSetting;
pub use measurements::Measurements;
pub use memory::MemorySetting;
pub use results::Results;
pub use sharing::SharingSetting;
pub use threads::ThreadsSetting;
pub use trial::Trial;

/// What one kind of sweep varies, and how its results are read.
pub trait Setting: Copy + PartialEq + Serialize + Display {
    /// Any row may be empty, since a sweep can be cut short and a setting refused.
    fn judge(results: &Results<Self>) -> Findings;
}

/// The items without repeats, in the order in which they first come.
fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

/// The first of `values` from which `holds` is true up to the last.
fn holds_from<T: Copy>(values: &[T], holds: impl Fn(T) -> bool) -> Option<T> {
    values.iter().copied().rev().take_while(|&value| holds(value)).last()
}
