//! A sweep's report as Markdown, for pasting into a forum or an issue.

use super::SweepReport;
use super::text::{lists, method, title};
use crate::model::text::printable;

pub fn markdown(report: &SweepReport) -> String {
    let mut text = format!("### {}\n\n{}\n", escaped(&title(report)), escaped(&method(report)));
    for table in &report.findings.tables {
        text += &format!("\n{}\n\n{}", escaped(&table.title), line(&table.header));
        text += &format!("|:--|{}\n", "--:|".repeat(table.header.len().saturating_sub(1)));
        text.extend(table.rows.iter().map(|row| line(row)));
    }
    for chart in &report.findings.charts {
        text += &format!("\n{}\n\n```text\n{}```\n", escaped(&chart.title), chart.draw());
    }
    for (heading, points) in lists(report) {
        text += &format!("\n**{heading}**\n\n");
        text.extend(points.iter().map(|point| format!("- {}\n", escaped(point))));
    }
    text
}

fn line(cells: &[String]) -> String {
    format!("| {} |\n", cells.iter().map(|cell| escaped(cell)).collect::<Vec<_>>().join(" | "))
}

/// Names and reasons come from the driver, and must stay text.
fn escaped(text: &str) -> String {
    let mut safe = String::new();
    for character in printable(text).chars() {
        if "\\`*_[]<>|&~".contains(character) {
            safe.push('\\');
        }
        safe.push(character);
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_a_cell_stays_text() {
        let cells = ["a|b".to_owned(), "<b>[x](y)\n".to_owned()];
        assert_eq!(line(&cells), "| a\\|b | \\<b\\>\\[x\\](y)\\\\n |\n");
    }
}
