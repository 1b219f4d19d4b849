//! The phases of a launch, as bars that follow one another.

use std::ops::Range;

use ratatui::layout::Rect;
use strum::VariantArray;

use crate::model::{Metric, Nanos, Phase};
use crate::report::SegmentReport;
use crate::tui::draw::{Canvas, span};
use crate::tui::scene::widest_metric;
use crate::tui::theme::{self, FRAME, MUTED, PLAIN};
use crate::tui::words;

const NAME_WIDTH: u16 = 7;
pub const TIME_WIDTH: u16 = 8;

type Times = [Option<Nanos>; 5];

/// A row for each phase: its name, its bar, and its time. Phases that the source
/// cannot tell apart share a shaded bar for the time that the others leave of `whole`.
pub fn render(segment: &SegmentReport, times: Times, whole: Option<Nanos>, canvas: &mut Canvas) {
    let known: Nanos = times.iter().flatten().copied().sum();
    let unknown = unknown_runs(segment, times);
    let rest = whole.filter(|&whole| whole > known && !unknown.is_empty()).map(|all| all - known);
    // With two separate runs of unknown phases, the time cannot be divided between them.
    let shared = unknown.first().filter(|_| unknown.len() == 1).zip(rest);
    let scale = (known + rest.unwrap_or_default()).as_f64().max(1.0);
    let track = canvas.width().saturating_sub(NAME_WIDTH + TIME_WIDTH);
    let column = |time: Nanos| (time.as_f64() / scale * f64::from(track)).round() as u16;
    let mut before = Nanos::ZERO;
    for ((y, &phase), time) in (0..).zip(Phase::VARIANTS).zip(times) {
        canvas.text(0, y, span(phase.to_string(), theme::phase(phase)));
        canvas.right(canvas.width(), y, span(words::time(time), PLAIN));
        let mut row = canvas.part(Rect::new(NAME_WIDTH, y, track, 1));
        (0..track).for_each(|x| row.put(x, 0, '·', FRAME));
        let run = shared.filter(|(run, _)| run.contains(&(phase as usize)));
        let (length, symbol, style) = match (time, run) {
            (Some(time), _) if time > Nanos::ZERO => (time, '▆', theme::phase(phase)),
            (_, Some((_, rest))) => (rest, '░', MUTED),
            _ => continue,
        };
        let from = column(before).min(track.saturating_sub(1));
        let to = column(before + length).max(from + 1);
        (from..to).for_each(|x| row.put(x, 0, symbol, style));
        if run.is_some_and(|(run, _)| run.start == phase as usize) {
            let labels = [format!(" {length} together "), format!(" {length} ")];
            let fits = |label: &String| label.chars().count() + 2 <= usize::from(to - from);
            row.text(from + 1, 0, span(labels.into_iter().find(fits).unwrap_or_default(), PLAIN));
        }
        if run.is_none_or(|(run, _)| run.end == phase as usize + 1) {
            before += length;
        }
    }
}

/// The runs of phases that lie between the source's first and last instants, but have no time.
fn unknown_runs(segment: &SegmentReport, times: Times) -> Vec<Range<usize>> {
    let span = segment.span.map(|span| (span.from, span.to));
    let Some((from, to)) = span.or(widest_metric(segment).map(Metric::bounds)) else {
        return Vec::new();
    };
    let mut runs: Vec<Range<usize>> = Vec::new();
    for phase in (from as usize..to as usize).filter(|&phase| times[phase].is_none()) {
        match runs.last_mut() {
            Some(run) if run.end == phase => run.end += 1,
            _ => runs.push(phase..phase + 1),
        }
    }
    runs
}
