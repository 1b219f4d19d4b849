//! The chart of a loop's cycles over time, in which a climb or two speeds show at a glance.

use super::tegrastats;
use crate::report::document::Document;
use crate::report::{Cell, CycleChart, SegmentReport};

const LABEL_WIDTH: usize = 9;

pub fn cycles(document: &mut Document, segment: &SegmentReport) {
    let Some(chart) = &segment.detail.chart else { return };
    let top = CycleChart::ROWS - 1;
    let limit = segment.deadline.map(|deadline| deadline.limit);
    let limit = limit.filter(|limit| (chart.low..=chart.high).contains(limit));
    let mut legend = "Cycles over time (█ many, ▒ some, · a few".to_owned();
    if chart.columns.iter().any(|column| column[top] == Cell::Above) {
        legend += ", ^ longer still";
    }
    document.heading(&(legend + if limit.is_some() { ", - the deadline)" } else { ")" }));
    for row in (0..=top).rev() {
        let deadline = limit.filter(|&limit| chart.row(limit) == row);
        let length = chart.low + (chart.high - chart.low).scaled(row as f64 / top as f64);
        let label = deadline.or((row % 2 == 0).then_some(length)).map(|length| length.to_string());
        let cells = chart.columns.iter().map(|column| match column[row] {
            Cell::Empty if deadline.is_some() => '-',
            Cell::Empty => ' ',
            Cell::Few => '·',
            Cell::Some => '▒',
            Cell::Above => '^',
            Cell::Many => '█',
        });
        let (label, cells) = (label.unwrap_or_default(), cells.collect::<String>());
        document.draw(&format!("{label:>LABEL_WIDTH$} │{cells}"));
    }
    if let Some(board) = segment.detail.tegrastats.as_ref().filter(|it| it.is_on_the_runs_clock()) {
        tegrastats::lines(document, board, (chart.from, chart.to), chart.columns.len());
    }
    let (from, to) = (segment.about(chart.from), segment.about(chart.to));
    let room = chart.columns.len().saturating_sub(from.len());
    document.draw(&format!("{:LABEL_WIDTH$}  {from}{to:>room$}", ""));
}
