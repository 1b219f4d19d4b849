//! The knobs with their keys or the watched program, and how far the measurement can be trusted.

use ratatui::style::Modifier;
use ratatui::text::Line;
use strum::VariantArray;

use super::program;
use crate::model::system::Reading;
use crate::model::{Knob, Knobs, Subject};
use crate::report::SegmentReport;
use crate::tui::draw::{joined, span};
use crate::tui::scene::Scene;
use crate::tui::theme::{GOOD, KEY, MUTED, PLAIN, STALL, STRONG, WARN, badge};

/// The knobs take as many rows as they need. The facts follow on their second row, or below them.
pub fn lines(scene: &Scene, width: u16) -> Vec<Line<'static>> {
    let gap = span(if width >= 110 { "   " } else { "  " }, PLAIN);
    let pending = scene.latest.pending.as_ref();
    let shown = scene.segment.and_then(|segment| segment.knobs.as_ref()).or(pending);
    let mut rows: Vec<Line> = Vec::new();
    for knob in shown.iter().flat_map(|now| Knob::VARIANTS.iter().map(|&k| setting(scene, k, now)))
    {
        match rows.last_mut() {
            Some(row) if row.width() + gap.width() + knob.width() <= usize::from(width) => {
                row.extend([gap.clone()].into_iter().chain(knob.spans));
            }
            _ => rows.push(knob),
        }
    }
    let lead = if rows.len() > 1 { rows.pop() } else { None };
    rows.extend(program::line(scene, width));
    let trust = scene.segment.map(|segment| trust(segment)).unwrap_or_default();
    let host = scene.live.report.system.as_ref().map(host).unwrap_or_default();
    let more = scene
        .segment
        .filter(|it| it.subject == Subject::Probe)
        .map(|it| details(it))
        .unwrap_or_default();
    let facts = joined(lead.into_iter().chain(trust).chain(host).chain(more), &gap, width);
    if shown.is_some() || facts.width() > 0 {
        rows.push(facts);
    }
    rows
}

fn setting(scene: &Scene, knob: Knob, now: &Knobs) -> Line<'static> {
    let (name, value) = (knob.to_string(), knob.value(now));
    let turnable = scene.latest.has_knobs;
    let key = if turnable { KEY.add_modifier(Modifier::UNDERLINED) } else { MUTED };
    let wanted = scene.latest.pending.as_ref().map(|knobs| knob.value(knobs));
    let value = match wanted.filter(|wanted| *wanted != value) {
        Some(wanted) => span(format!("→{wanted}"), WARN.patch(STRONG)),
        None if value == knob.value(&Knobs::default()) => span(format!(" {value}"), PLAIN),
        None => span(format!(" {value}"), STRONG),
    };
    Line::from(vec![span(&name[..1], key), span(&name[1..], MUTED), value])
}

fn fact(name: &str, value: String) -> Line<'static> {
    Line::from(vec![span(format!("{name} "), MUTED), span(value, PLAIN)])
}

fn trust(segment: &SegmentReport) -> Vec<Line<'static>> {
    let backing_off =
        segment.backing_off.then(|| span("sparing a neighbour", WARN.patch(STRONG)).into());
    let verified = segment.verified.map(|right| match right {
        true => Line::from(vec![span("✓ ", GOOD), span("verified", MUTED)]),
        false => span("✗ wrong results", badge(STALL)).into(),
    });
    let clock =
        segment.clock.map(|fit| fact("clock", format!("±{}", fit.error_bound.with_digits(2))));
    let hint = segment.backing_off.then(|| span("try gpulat watch", WARN).into());
    // A row that is too narrow loses its end, and wrong results must not be what it loses.
    let facts = match segment.verified {
        Some(false) => [backing_off, verified, hint, clock],
        _ => [backing_off, hint, verified, clock],
    };
    facts.into_iter().flatten().collect()
}

fn host(reading: &Reading) -> Vec<Line<'static>> {
    let cpu = reading.cpu_load_percent.map(|load| fact("CPU", format!("{load:.0}%")));
    let memory = reading.memory_used_bytes.zip(reading.memory_total_bytes.filter(|&all| all > 0));
    let memory =
        memory.map(|(used, all)| fact("RAM", format!("{:.0}%", 100.0 * used as f64 / all as f64)));
    [cpu, memory].into_iter().flatten().collect()
}

fn details(segment: &SegmentReport) -> Vec<Line<'static>> {
    let (clock, knobs) = (segment.clock, segment.knobs.as_ref());
    let threads = knobs.map(|knobs| knobs.threads).filter(|&threads| threads > 1);
    let details = [
        clock.map(|fit| fact("tick", fit.tick.to_string())),
        clock.and_then(|fit| Some(fact("drift", format!("{:.1} ppm", fit.drift_ppm?)))),
        knobs.map(|knobs| fact("size", knobs.size.to_string())),
        threads.map(|threads| fact("threads", threads.to_string())),
        knobs.map(|knobs| fact("pacing", knobs.pacing.to_string())),
    ];
    details.into_iter().flatten().collect()
}
