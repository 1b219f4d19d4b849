//! The timeline: each column's median as a solid bar, shaded up to its longest sample.

use super::chart::{Cell, Chart};
use super::gauges::Gauges;
use crate::tui::draw::{Canvas, Scale};
use crate::tui::theme::{STALL, USUAL, WARN};

/// The bars keep at least this many rows, and at least half of the panel.
const FEWEST_ROWS: u16 = 3;

pub fn render(chart: &Chart, gauges: &Gauges, canvas: &mut Canvas) {
    let detail = match canvas.width() {
        ..76 => "█ p50 ░ max".to_owned(),
        _ => format!("{}: █ median ░ longest", chart.scene.metric),
    };
    let rows = canvas.height().saturating_sub(3);
    let gauge_rows = gauges.rows_within((rows * 11 / 20).min(rows.saturating_sub(FEWEST_ROWS)));
    let below = (gauge_rows, |canvas: &mut Canvas| gauges.draw(chart, canvas));
    chart.frame(canvas, ("Timeline", &detail), |scale, plot| bars(chart, scale, plot), below);
    chart.name_knob_changes(canvas);
}

fn bars(chart: &Chart, scale: Scale, plot: &mut Canvas) {
    let cells = &chart.cells;
    let has_stall = |cell: &Cell| cell.is_stall(cell.longest());
    // A stall is solid up to its length. Many side by side would hide the median behind a wall.
    let solid_up_to = |x: usize| {
        let around = &cells[x.saturating_sub(2)..cells.len().min(x + 3)];
        let stands_out = has_stall(&cells[x]) && !around.iter().all(has_stall);
        if stands_out { cells[x].longest() } else { cells[x].times.quantile(0.5) }
    };
    let deadline = chart.scene.deadline(chart.segment);
    let style = |cell: &Cell, time| match time {
        _ if cell.is_stall(Some(time)) => STALL,
        _ if deadline.is_some_and(|deadline| time > deadline) => WARN,
        _ => USUAL,
    };
    let solid = cells
        .iter()
        .enumerate()
        .map(|(x, cell)| solid_up_to(x).map(|time| (scale.place(time), style(cell, time))));
    plot.bars(solid);
    let row = 1.0 / f64::from(plot.height());
    for (x, cell) in (0..).zip(cells) {
        let Some((solid, longest)) = solid_up_to(x.into()).zip(cell.longest()) else { continue };
        if scale.place(longest) - scale.place(solid) < row {
            continue;
        }
        // A cell is solid or shaded, never both, so the median is rounded to whole rows here.
        let [top, solid_top] = [longest, solid].map(|it| plot.y_at(scale.place(it) - row / 2.0));
        (top..solid_top).for_each(|y| plot.put(x, y, '░', style(cell, longest)));
        plot.put(x, solid_top, '█', style(cell, solid));
    }
    // Only the part of a bar above the deadline is late.
    let below = deadline.map_or(plot.height(), |deadline| plot.y_at(scale.place(deadline)) + 1);
    for y in below..plot.height() {
        for x in 0..plot.width() {
            if let Some(cell) = plot.cell(x, y).filter(|cell| Some(cell.fg) == WARN.fg) {
                cell.set_style(USUAL);
            }
        }
    }
}
