//! The heat map: how the samples of each column are spread.

use super::chart::Chart;
use crate::tui::draw::{Canvas, Scale, span};
use crate::tui::theme::{MUTED, STALL, USUAL};

/// The share of a column's samples that each shade stays under, and its name in the legend.
const SHADES: [(f64, char, &str); 4] =
    [(0.01, '░', "under 1%"), (0.1, '▒', "10%"), (0.4, '▓', "40%"), (f64::INFINITY, '█', "more")];

pub fn render(chart: &Chart, canvas: &mut Canvas) {
    let plural = chart.segment.subject.plural();
    let detail = format!("{}: where the {plural} lie", chart.scene.metric);
    let plot = |scale, plot: &mut Canvas| shade(chart, scale, plot);
    chart.frame(canvas, ("Heat map", &detail), plot, (0, |_: &mut Canvas| {}));
    let legend = SHADES.iter().flat_map(|(_, shade, share)| {
        [span(shade.to_string(), USUAL), span(format!(" {share} "), MUTED)]
    });
    canvas.caption(legend.chain([span(format!("of a column's {plural}"), MUTED)]).collect());
}

fn shade(chart: &Chart, scale: Scale, plot: &mut Canvas) {
    let rows = plot.height();
    for (x, cell) in (0..).zip(&chart.cells) {
        let all = cell.times.count() as f64;
        let usual = cell.times.bins().map(|(from, ..)| from);
        let usual = usual.take_while(|&time| !cell.is_stall(Some(time))).last();
        let highest_usual_row = usual.map_or(rows, |time| plot.y_at(scale.place(time)));
        let stalled = cell.is_stall(cell.longest());
        for (y, count) in (0..rows).rev().zip(scale.spread(&cell.times, rows)) {
            let shade = SHADES.iter().find(|(under, ..)| count / all < *under);
            if let Some((_, shade, _)) = shade.filter(|_| count > 0.25) {
                plot.put(
                    x,
                    y,
                    *shade,
                    if stalled && y < highest_usual_row { STALL } else { USUAL },
                );
            }
        }
    }
}
