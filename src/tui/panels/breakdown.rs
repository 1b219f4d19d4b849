//! Where a usual cycle goes: a watched program's parts, a log's stages, or else the phases.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::phases;
use super::waterfall::TIME_WIDTH;
use crate::model::{Metric, Nanos, Phase};
use crate::report::cycle::{UsualCycle, host_sets_the_pace};
use crate::report::{Figure, SegmentReport};
use crate::tui::draw::{Canvas, Prose, span};
use crate::tui::scene::Scene;
use crate::tui::theme::{self, FRAME, MUTED, PLAIN, STRONG, USUAL};
use crate::tui::words;

/// A part of the cycle, as a bar that begins so long after the cycle does.
struct Part {
    name: String,
    begins: Nanos,
    takes: Option<Nanos>,
    style: Style,
}

pub fn is_known(segment: &SegmentReport) -> bool {
    segment.usual_cycle.is_some() || !segment.stages.is_empty() || phases::are_known(segment)
}

pub fn render(scene: &Scene, segment: &SegmentReport, canvas: &mut Canvas) {
    match segment.usual_cycle {
        Some(cycle) => program(segment, cycle, canvas),
        None if !segment.stages.is_empty() => stages(segment, canvas),
        None => phases::render(scene, segment, canvas),
    }
}

fn program(segment: &SegmentReport, cycle: UsualCycle, canvas: &mut Canvas) {
    let launch = segment.figure(Metric::Launch, Figure::P50).unwrap_or_default();
    let parts = [
        ("own code", Nanos::ZERO, Some(cycle.own_code), Phase::Wake),
        ("driver", cycle.own_code, Some(cycle.driver), Phase::Call),
        ("waiting", cycle.own_code + cycle.driver, cycle.waiting, Phase::Notify),
        ("GPU", launch, cycle.gpu, Phase::Exec),
    ];
    let parts = parts.map(|(name, begins, takes, phase)| Part {
        name: name.to_owned(),
        begins,
        takes,
        style: theme::phase(phase),
    });
    draw(&parts, canvas, |prose, rows| {
        if let Some(sentence) = host_sets_the_pace(segment) {
            prose.add(&sentence, PLAIN);
            if prose.lines.len() > rows {
                prose.lines = vec![span("The host sets the pace", STRONG).into()];
            }
        }
        prose.gap();
        let kinds = segment.stalls.by_difference.iter();
        if let Some((kind, share)) = kinds.max_by_key(|(_, share)| share.time_lost) {
            let percent = 100.0 * share.time_lost.as_f64() / segment.stalls.time_lost.as_f64();
            prose.add(&format!("Stalls: {percent:.0}% {}", kind.in_words()), MUTED);
        }
    });
}

fn stages(segment: &SegmentReport, canvas: &mut Canvas) {
    let mut begins = Nanos::ZERO;
    let parts = segment.stages.iter().map(|stage| {
        let takes = stage.figure(Figure::P50);
        let part = Part { name: stage.name.to_string(), begins, takes, style: USUAL };
        begins += takes.unwrap_or_default();
        part
    });
    draw(&parts.collect::<Vec<_>>(), canvas, |prose, _| {
        if let Some(stage) = segment.stalled_stage() {
            prose.add(&format!("Stalls: mostly in {stage}"), MUTED);
        }
    });
}

/// `remarks` writes below the bars, and is told how many rows there are.
fn draw(parts: &[Part], canvas: &mut Canvas, remarks: impl FnOnce(&mut Prose, usize)) {
    let mut inside = canvas.panel("A usual cycle", "", span("p50", MUTED).into());
    let (width, height) = (inside.width(), inside.height());
    let longest_name = parts.iter().map(|part| span(&part.name, PLAIN).width()).max().unwrap_or(0);
    let names = longest_name.min(usize::from(width / 2)) as u16 + 1;
    let track = width.saturating_sub(names + TIME_WIDTH);
    let whole = parts.iter().map(|part| part.begins + part.takes.unwrap_or_default()).max();
    let whole = whole.unwrap_or_default().as_f64().max(1.0);
    let column = |time: Nanos| (time.as_f64() / whole * f64::from(track)).round() as u16;
    for (y, part) in (0..height).zip(parts) {
        inside.part(Rect::new(0, y, names - 1, 1)).text(0, 0, span(&part.name, part.style));
        inside.right(width, y, span(words::time(part.takes), PLAIN));
        let mut row = inside.part(Rect::new(names, y, track, 1));
        (0..track).for_each(|x| row.put(x, 0, '·', FRAME));
        if let Some(takes) = part.takes.filter(|&takes| takes > Nanos::ZERO) {
            let from = column(part.begins).min(track.saturating_sub(1));
            (from..column(part.begins + takes).max(from + 1))
                .for_each(|x| row.put(x, 0, '▆', part.style));
        }
    }
    let spare = usize::from(height).saturating_sub(parts.len());
    let rows = if spare > 2 { spare - 1 } else { spare } as u16;
    let mut prose = Prose::new(width);
    remarks(&mut prose, rows.into());
    inside.part(Rect::new(0, height - rows, width, rows)).lines(prose.lines);
    if let Some(hidden @ 1..) = parts.len().checked_sub(height.into()) {
        canvas.caption(Line::from(span(format!("and {hidden} more"), MUTED)));
    }
}
