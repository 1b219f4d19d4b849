//! Causes, with their evidence and their fixes.

use super::page::Page;
use crate::report::{Diagnosis, Finding};

pub fn findings(page: &mut Page, diagnosis: &Diagnosis) {
    diagnosis.findings.iter().for_each(|one| finding(page, one));
    page.bullets("Ruled out", &diagnosis.ruled_out);
    page.bullets("Try next", &diagnosis.next_steps);
}

pub fn is_it_normal(page: &mut Page, diagnosis: &Diagnosis) {
    if let Some(baseline) = &diagnosis.baseline {
        page.heading("Is this normal?");
        page.paragraph("  ", baseline);
    }
}

fn finding(page: &mut Page, finding: &Finding) {
    let lost = finding.time_lost.map(|lost| format!(", {lost} lost")).unwrap_or_default();
    page.heading(&format!("Finding: {} ({}{lost})", finding.cause, finding.confidence));
    page.paragraph("  ", &finding.summary);
    let mut field = |label: &str, text: &str| page.paragraph(&format!("  {label:14}"), text);
    let processes = finding.processes.iter().map(|one| format!("{} (PID {})", one.name, one.pid));
    let processes = processes.collect::<Vec<_>>().join(", ");
    if !processes.is_empty() {
        field("Processes", &processes);
    }
    for (index, evidence) in finding.evidence.iter().enumerate() {
        field(if index == 0 { "Evidence    -" } else { "            -" }, evidence);
    }
    field("Fix", &finding.fix);
    finding.side_effects.iter().for_each(|text| field("Side effects", text));
    finding.undo.iter().for_each(|text| field("Undo", text));
}
