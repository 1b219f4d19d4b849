//! Where a launch or a cycle spends its time.

use ratatui::layout::Rect;
use ratatui::text::Line;
use strum::VariantArray;

use super::waterfall::{self, TIME_WIDTH};
use crate::model::{Nanos, Phase};
use crate::report::SegmentReport;
use crate::tui::draw::{Canvas, span};
use crate::tui::scene::{Scene, threshold, widest_metric};
use crate::tui::theme::{self, MUTED, PLAIN, STALL, STRONG};
use crate::tui::words;

/// False once it is clear that the source has no phase at all.
pub fn are_known(segment: &SegmentReport) -> bool {
    let has = |phase: &Phase| segment.metrics.contains_key(&phase.metric());
    segment.samples == 0 || Phase::VARIANTS.iter().any(has)
}

pub fn render(scene: &Scene, segment: &SegmentReport, canvas: &mut Canvas) {
    // A narrow panel has only the medians, and says so on its border.
    let wide = canvas.width() >= 38 && canvas.height() >= 9;
    let note = Line::from(span(if wide { "" } else { "p50" }, MUTED));
    let mut inside = canvas.panel("Where time goes", "", note);
    let figures = |phase: Phase| Some(scene.figures(segment, phase.metric())?.0);
    if Phase::VARIANTS.iter().all(|&phase| figures(phase).is_none()) {
        return inside.placeholder(&words::none_yet(segment.subject));
    }
    let (width, top) = (inside.width(), u16::from(wide));
    let usual = if wide { width - TIME_WIDTH - 1 } else { width };
    let medians = std::array::from_fn(|index| figures(Phase::VARIANTS[index]).map(|f| f.p50));
    let whole = match segment.span {
        Some(span) => Some(span.figures.p50),
        None => {
            widest_metric(segment).and_then(|metric| Some(scene.figures(segment, metric)?.0.p50))
        }
    };
    waterfall::render(segment, medians, whole, &mut inside.part(Rect::new(0, top, usual, 5)));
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
