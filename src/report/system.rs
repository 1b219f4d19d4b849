//! The machine in words, for the system view and for comparisons.

use crate::model::system::{Machine, Reading};

/// One line about the machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Fact {
    pub label: &'static str,
    pub value: Option<String>,
    /// It hurts latency.
    pub warn: bool,
}

pub fn facts(machine: &Machine, _reading: Option<&Reading>) -> Vec<Fact> {
    vec![Fact { label: "Board", value: machine.board.clone(), warn: false }]
}
