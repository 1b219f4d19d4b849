//! Latency over time: each column's worst launch, and a heat map of all of them.

mod strip;

use ratatui::layout::Rect;

use self::strip::Placed;
pub use self::strip::{Fit, Strip};
use super::hint;
use crate::tui::draw::{Canvas, LogScale, span};
use crate::tui::theme::{FRAME, MUTED, STALL, USUAL};
use crate::tui::words::round_time;

/// From a rare launch to the bulk of a column.
const SHADES: [(f64, char); 4] = [(0.01, '░'), (0.1, '▒'), (0.4, '▓'), (f64::INFINITY, '█')];

pub fn worst(strip: &Strip, canvas: &mut Canvas) {
    let detail = format!("worst {} of each", strip.metric);
    framed(strip, canvas, "Timeline", &detail, |scale, plot| {
        let metric = strip.metric as usize;
        let stalled = |column: &Placed| {
            column.threshold.is_some_and(|limit| column.data.worst[metric] > Some(limit))
        };
        let columns: Vec<_> = strip.columns().collect();
        for (index, column) in columns.iter().enumerate() {
            let Some(worst) = column.data.worst[metric] else { continue };
            plot.bar(column.x, scale.place(worst), if stalled(column) { STALL } else { USUAL });
            let around = columns.get(index.saturating_sub(2)..columns.len().min(index + 3));
            if around.is_some_and(|run| run.len() > 2 && run.iter().all(stalled)) {
                hollow(column, metric, scale, plot);
            }
        }
    });
}

/// Where every column has a stall, solid bars would be a wall that hides the usual launches.
fn hollow(column: &Placed, metric: usize, scale: LogScale, plot: &mut Canvas) {
    let times = column.data.heat[metric].bins().map(|(time, _)| time);
    let Some(usual) = times.filter(|&time| Some(time) <= column.threshold).last() else { return };
    let top = (0..plot.height()).find(|&y| !plot.is_blank(column.x, y)).unwrap_or(0);
    let usual_from = plot.y_at(scale.place(usual) - 0.5 / f64::from(plot.height()));
    for y in top + 1..plot.height() {
        let (symbol, style) = if y < usual_from { ('░', STALL) } else { ('█', USUAL) };
        plot.put(column.x, y, symbol, style);
    }
}

pub fn heat_map(strip: &Strip, canvas: &mut Canvas) {
    let detail = format!("every {}", strip.metric);
    framed(strip, canvas, "Heat map", &detail, |scale, plot| {
        for column in strip.columns() {
            let heat = &column.data.heat[strip.metric as usize];
            let mut rows = vec![(0, false); plot.height().into()];
            for (time, count) in heat.bins() {
                if let Some(row) = rows.get_mut(usize::from(plot.y_at(scale.place(time)))) {
                    // The lowest bin of a row says whether all of it is stalls.
                    let stall = column.threshold.is_some_and(|threshold| time > threshold);
                    *row = (row.0 + count, if row.0 == 0 { stall } else { row.1 });
                }
            }
            let all = heat.count() as f64;
            for (y, (count, stall)) in (0..).zip(rows).filter(|(_, row)| row.0 > 0) {
                let shade = SHADES.iter().find(|(below, _)| count as f64 / all < *below);
                let style = if stall { STALL } else { USUAL };
                plot.put(column.x, y, shade.map_or('█', |shade| shade.1), style);
            }
        }
    });
    let legend = SHADES.iter().zip(["under 1%", "10%", "40%", "more"]);
    let legend = legend.flat_map(|((_, shade), share)| {
        [span(shade.to_string(), USUAL), span(format!(" {share} "), MUTED)]
    });
    canvas.caption(legend.chain([span("of a column", MUTED)]).collect());
}

/// What both pictures have: the frame, the axes, and a mark at each knob change.
fn framed(
    strip: &Strip,
    canvas: &mut Canvas,
    title: &str,
    detail: &str,
    draw: impl FnOnce(LogScale, &mut Canvas),
) {
    let zoom = hint("+-", &format!("{} a column", round_time(strip.column_width())));
    let mut inside = canvas.panel(title, detail, zoom);
    let Some(scale) = strip.scale() else {
        return inside.placeholder("No launches in this stretch of time.");
    };
    let rows = inside.height().saturating_sub(1);
    let area = scale.upright(&mut inside.part(Rect::new(0, 0, inside.width(), rows)));
    let mut plot = inside.part(area);
    draw(scale, &mut plot);
    let changes = strip.knob_changes();
    for (x, _) in &changes {
        (0..rows).for_each(|y| plot.put_behind(*x, y, '╎', FRAME));
    }
    strip.time_axis(changes, &mut inside.part(Rect::new(area.x, rows, area.width, 1)));
}
