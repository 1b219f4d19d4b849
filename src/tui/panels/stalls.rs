//! The stall log, and the time budget of the chosen stall.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};
use strum::VariantArray;

use super::parts::with_key;
use super::percentiles::lost;
use super::waterfall;
use crate::model::text::{counted, grouped};
use crate::model::{Nanos, Phase, RunInfo};
use crate::report::{SegmentReport, Stall};
use crate::tui::draw::{Canvas, Column, span, table};
use crate::tui::scene::Scene;
use crate::tui::theme::{self, MUTED, PLAIN, STALL, STRONG};
use crate::tui::words::{self, UNKNOWN};

/// The width of the longest stall's bar.
const BAR: u16 = 24;

const COLUMNS: [Column; 7] = [
    Column::number("local time", 12, 0),
    Column::number("into the run", 12, 1),
    Column::number("took", 8, 0),
    Column::number("since last", 10, 2),
    Column::number("phase", 6, 0),
    Column::text("", 22, 3),
    Column::text("", BAR, 4),
];

pub fn render(scene: &Scene, segment: &SegmentReport, canvas: &mut Canvas) {
    let log = scene.stall_log();
    let Some(stall) = scene.chosen_stall(&log) else {
        let text = match segment.stalls_counted_over() {
            Some(threshold) => format!(
                "No {} of this segment has stalled above {threshold}.",
                segment.subject.noun()
            ),
            None => {
                format!("Too few {} yet to tell a stall from the usual.", segment.subject.plural())
            }
        };
        return canvas.panel("Stall log", "", Line::default()).placeholder(&text);
    };
    let [list, detail] = Layout::vertical([Fill(1), Length(9)]).areas(canvas.whole());
    let source = &scene.live.report.source;
    let order =
        with_key(if scene.selection.longest_first { "longest first" } else { "latest first" }, "o");
    let count = segment.stalls.count;
    let summary = format!("{}, {}", counted(count, "stall", "stalls"), lost(segment));
    let mut list = canvas.part(list);
    let chosen = log.iter().position(|listed| listed.at == stall.at);
    let longest = log.iter().map(|stall| stall.length).max().unwrap_or_default();
    table(&mut list.panel("Stall log", &summary, order), &COLUMNS, (log.len(), chosen), |n| {
        row(source, segment, &log[n], longest)
    });
    if (log.len() as u64) < count {
        let kept = format!("the latest and the longest: {}", grouped(log.len() as u64));
        list.caption(span(kept, MUTED).into());
    }
    budget(source, segment, &stall, &mut canvas.part(detail));
}

fn row(
    source: &RunInfo,
    segment: &SegmentReport,
    stall: &Stall,
    longest: Nanos,
) -> Vec<Span<'static>> {
    let clock = words::wall_clock(source, stall.at, "%H:%M:%S%.3f");
    // The list of the longest stalls has gaps, so only a recent stall has a known predecessor.
    let recent = &segment.stalls.recent;
    let before = recent.windows(2).find(|pair| pair[1].at == stall.at).map(|pair| pair[0].at);
    let style = stall.phase.map_or(MUTED, theme::phase);
    let share = stall.length.as_f64() / longest.as_f64();
    vec![
        span(clock.as_deref().unwrap_or(UNKNOWN), PLAIN),
        span(words::run_time(stall.at), MUTED),
        span(stall.length.to_string(), STALL),
        span(words::time(before.map(|before| stall.at - before)), PLAIN),
        span(stall.phase.map_or(UNKNOWN.to_owned(), |phase| phase.to_string()), style),
        span(stall.phase.map_or("", Phase::in_words), MUTED),
        span("■".repeat((share.min(1.0) * f64::from(BAR)).ceil() as usize), style),
    ]
}

fn budget(source: &RunInfo, segment: &SegmentReport, stall: &Stall, canvas: &mut Canvas) {
    let clock = words::wall_clock(source, stall.at, "%Y-%m-%d %H:%M:%S%.6f %:z");
    let when = clock.unwrap_or_else(|| format!("{} into the run", words::run_time(stall.at)));
    let mut inside = canvas.panel("Time budget", "", span(when, PLAIN).into());
    let place = stall.phase.map_or(String::new(), |phase| format!(", {}", phase.in_words()));
    let excess = span(format!(": {} more than usual{place}", stall.excess), PLAIN);
    inside.text(0, 0, vec![span(format!("Took {}", stall.length), STRONG), excess]);

    let notes = if inside.width() >= 90 { 24 } else { 0 };
    let end = inside.width().saturating_sub(notes);
    let width = end.saturating_sub(10);
    inside.right(width, 1, span("this one", MUTED));
    inside.right(end, 1, span("usual", MUTED));
    let mut bars = inside.part(Rect::new(0, 2, width, 5));
    waterfall::render(segment, stall.phases, Some(stall.length), &mut bars);
    for (y, phase) in (2..).zip(Phase::VARIANTS) {
        let usual = segment.metrics.get(&phase.metric()).map(|figures| figures.p50);
        inside.right(end, y, span(words::time(usual), MUTED));
        inside.text(end + 2, y, span(words::meaning(phase.metric(), segment.subject), MUTED));
    }
}
