//! Who or what causes the lost time, how sure that is, and what to do.

use ratatui::text::Line;

use super::parts::{page, with_key};
use super::verdict;
use crate::model::Subject;
use crate::model::text::counted;
use crate::report::cycle::host_sets_the_pace;
use crate::report::document::Document;
use crate::report::{Confidence, Finding, SegmentReport, kernels, steps, trace};
use crate::tui::draw::{Canvas, Prose, span};
use crate::tui::scene::Scene;
use crate::tui::theme::{GOOD, MUTED, PLAIN, STALL, STRONG, WARN, badge};

pub fn render(scene: &Scene, segment: &SegmentReport, canvas: &mut Canvas) -> u16 {
    page(scene, canvas, "Findings", |prose| {
        let diagnosis = &segment.diagnosis;
        if diagnosis.findings.is_empty() {
            let (mark, style) = verdict::mark(segment);
            prose.labelled(span(format!("{mark} "), style), &diagnosis.verdict, STRONG);
        }
        for finding in &diagnosis.findings {
            prose.gap();
            prose.lines.push(heading(finding));
            prose.add(&finding.summary, PLAIN);
            prose.gap();
            culprits(finding, usize::MAX, prose);
            list("Evidence", &finding.evidence, prose);
            prose.gap();
            remedy(finding, prose);
        }
        prose.gap();
        context(segment, prose);
        prose.gap();
        let mut traced = Document::default();
        steps::write(&mut traced, segment);
        segment.trace.iter().for_each(|overview| trace::write(&mut traced, overview));
        let traced = traced.text_within(prose.width);
        prose.lines.extend(traced.lines().map(|line| span(line, PLAIN).into()));
        prose.gap();
        list("Note", &segment.notes, prose);
        list("Warning", &scene.live.report.warnings, prose);
    })
}

/// The worst finding and its fix, or else whether this is normal.
pub fn brief(segment: &SegmentReport, canvas: &mut Canvas) {
    let findings = &segment.diagnosis.findings;
    let more =
        if findings.len() > 1 { format!("see all {}", findings.len()) } else { "details".into() };
    let is_compared = findings.is_empty() && segment.subject != Subject::Program;
    let title = if is_compared { "Is this normal?" } else { "Cause" };
    let mut inside = canvas.panel(title, "", with_key(&more, "5"));
    let mut prose = Prose::new(inside.width());
    if let Some(finding) = findings.first() {
        prose.lines.push(heading(finding));
        culprits(finding, 1, &mut prose);
        remedy(finding, &mut prose);
        let mut summary = Prose::new(inside.width());
        summary.add(&finding.summary, PLAIN);
        if prose.lines.len() + summary.lines.len() <= inside.height().into() {
            prose.lines.splice(1..1, summary.lines);
        }
    } else {
        prose.add(segment.reference().map_or("", String::as_str), PLAIN);
        prose.gap();
        list("Try next", &segment.diagnosis.next_steps, &mut prose);
        list("Note", &segment.notes, &mut prose);
    }
    let cut = prose.lines.len() > inside.height().into();
    match prose.lines.is_empty() {
        true => inside.placeholder(if segment.running {
            "No cause found so far."
        } else {
            "No cause was found."
        }),
        false => inside.lines(prose.lines),
    }
    if cut {
        canvas.caption(span("…", MUTED).into());
    }
}

fn heading(finding: &Finding) -> Line<'static> {
    let style = match finding.confidence {
        Confidence::Confirmed => STALL,
        Confidence::Likely => WARN,
        Confidence::Possible => MUTED,
    };
    let mut line = Line::from(span(format!(" {} ", finding.confidence), badge(style)));
    line.push_span(span(format!(" {}", finding.cause), STRONG));
    line.extend(finding.time_lost.map(|lost| span(format!("  {lost} lost"), MUTED)));
    line
}

fn remedy(finding: &Finding, prose: &mut Prose) {
    prose.labelled(label("Fix").style(GOOD.patch(STRONG)), &finding.fix, PLAIN);
    list("Side effect", &finding.side_effects, prose);
    list("Undo", &finding.undo, prose);
}

/// `most` limits each kind.
fn culprits(finding: &Finding, most: usize, prose: &mut Prose) {
    for (kind, names) in finding.culprits() {
        for (index, name) in names.iter().take(most).enumerate() {
            prose.labelled(label(if index == 0 { kind } else { "" }), name, STRONG);
        }
    }
}

fn context(segment: &SegmentReport, prose: &mut Prose) {
    let diagnosis = &segment.diagnosis;
    list("Pace", &host_sets_the_pace(segment), prose);
    let functions = segment
        .usual_code
        .iter()
        .map(|code| format!("{} in {}", code.time.with_digits(2), code.place));
    list("Each cycle", &functions.collect::<Vec<_>>(), prose);
    let kernels = segment.kernels.iter().map(|kernel| {
        let launches = counted(kernel.launches.into(), "launch", "launches");
        format!(
            "{} in {launches} of {}",
            kernel.time.with_digits(2),
            kernels::in_words(&kernel.name)
        )
    });
    list("On the GPU", &kernels.collect::<Vec<_>>(), prose);
    list("Warm-up", &segment.warm_up.as_ref().map(ToString::to_string), prose);
    list("Normal?", segment.reference(), prose);
    list("Ruled out", &diagnosis.ruled_out, prose);
    list("Try next", &diagnosis.next_steps, prose);
}

fn label(name: &str) -> ratatui::text::Span<'static> {
    span(format!("{name:<13}"), MUTED)
}

fn list<'a>(name: &str, items: impl IntoIterator<Item = &'a String>, prose: &mut Prose) {
    let items: Vec<_> = items.into_iter().collect();
    for (index, item) in items.iter().enumerate() {
        let name = if index == 0 { name } else { "" };
        let lead =
            if items.len() > 1 { span(format!("{name:<11}• "), MUTED) } else { label(name) };
        prose.labelled(lead, item, PLAIN);
    }
}
