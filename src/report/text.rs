//! The report as text.

use super::Report;

pub fn report(report: &Report) -> String {
    format!("{report:#?}\n")
}

/// A few lines, left in the terminal when the dashboard closes.
pub fn summary(report: &Report) -> String {
    format!("{} segments\n", report.segments.len())
}
