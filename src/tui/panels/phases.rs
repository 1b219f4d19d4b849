//! Where a launch spends its time.

use ratatui::layout::Rect;
use ratatui::text::Line;
use strum::VariantArray;

use crate::model::{Nanos, Phase};
use crate::report::SegmentReport;
use crate::tui::draw::{Canvas, span};
use crate::tui::scene::{Scene, threshold};
use crate::tui::theme::{self, FRAME, MUTED, PLAIN, STALL, STRONG};
use crate::tui::words;

const NAME_WIDTH: u16 = 7;
const TIME_WIDTH: u16 = 8;

pub fn render(scene: &Scene, segment: &SegmentReport, canvas: &mut Canvas) {
    // Without room for the worst times too, the frame says which these are.
    let wide = canvas.width() >= 38 && canvas.height() >= 9;
    let note = Line::from(span(if wide { "" } else { "p50" }, MUTED));
    let mut inside = canvas.panel("Where time goes", "", note);
    let figures = |phase: Phase| Some(scene.figures(segment, phase.metric())?.0);
    if Phase::VARIANTS.iter().all(|&phase| figures(phase).is_none()) {
        let empty =
            if segment.samples == 0 { "No launches yet." } else { "The file has no phases." };
        return inside.placeholder(empty);
    }
    let (width, top) = (inside.width(), u16::from(wide));
    let usual = if wide { width - TIME_WIDTH - 1 } else { width };
    let medians = std::array::from_fn(|index| figures(Phase::VARIANTS[index]).map(|f| f.p50));
    waterfall(medians, &mut inside.part(Rect::new(0, top, usual, 5)));
    if wide {
        inside.right(usual, 0, span("p50", MUTED));
        inside.right(width, 0, span("max", MUTED));
        for (y, &phase) in (top..).zip(Phase::VARIANTS) {
            let worst = figures(phase).map(|figures| figures.max);
            let stall = threshold(segment).is_some_and(|threshold| worst > Some(threshold));
            inside.right(width, y, span(words::time(worst), if stall { STALL } else { PLAIN }));
        }
    }
    let room = inside.height().saturating_sub(top + 5);
    let lost = lost_by_phase(segment, wide);
    let first = inside.height() - room + u16::from(room > 1);
    (first..).zip(lost).for_each(|(y, line)| inside.text(0, y, line));
}

/// Where the stalls lose their time, the largest share first.
fn lost_by_phase(segment: &SegmentReport, wide: bool) -> Vec<Line<'static>> {
    let stalls = &segment.stalls;
    let shares = stalls.by_phase.iter().map(|(&phase, share)| (share.time_lost, phase));
    let mut shares: Vec<_> = shares.filter(|&(lost, _)| lost * 20 > stalls.time_lost).collect();
    shares.sort_by(|a, b| b.cmp(a));
    let line = |(lost, phase): (Nanos, Phase)| {
        let percent = 100.0 * lost.as_f64() / stalls.time_lost.as_f64();
        let text = if wide {
            format!("{percent:.0}% of the stalled time is in ")
        } else {
            format!("Stalls: {percent:.0}% in ")
        };
        Line::from(vec![
            span(text, MUTED),
            span(phase.to_string(), theme::phase(phase).patch(STRONG)),
        ])
    };
    shares.into_iter().map(line).collect()
}

/// A row for each phase: its name, its stretch of the launch, and its time.
pub fn waterfall(times: [Option<Nanos>; 5], canvas: &mut Canvas) {
    let whole = times.iter().flatten().copied().sum::<Nanos>().as_f64().max(1.0);
    let track = canvas.width().saturating_sub(NAME_WIDTH + TIME_WIDTH);
    let mut before = 0.0;
    for ((y, &phase), time) in (0..).zip(Phase::VARIANTS).zip(times) {
        canvas.text(0, y, span(phase.to_string(), theme::phase(phase)));
        canvas.right(canvas.width(), y, span(words::time(time), PLAIN));
        let mut row = canvas.part(Rect::new(NAME_WIDTH, y, track, 1));
        (0..track).for_each(|x| row.put(x, 0, '·', FRAME));
        let Some(time) = time.filter(|&time| time > Nanos::ZERO) else { continue };
        let column = |time: f64| (time / whole * f64::from(track)).round() as u16;
        let from = column(before).min(track.saturating_sub(1));
        before += time.as_f64();
        (from..column(before).max(from + 1)).for_each(|x| row.put(x, 0, '▆', theme::phase(phase)));
    }
}
