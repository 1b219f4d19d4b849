//! Lays the panels out for each view and each size of terminal.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::draw::Canvas;
use super::panels::splash::SMALLEST;
use super::panels::timeline::{Chart, Fit, Gauges};
use super::panels::{
    breakdown, cards, findings, footer, header, help, histogram, output, percentiles, periods,
    segments, splash, stalls, system, timeline,
};
use super::scene::Scene;
use super::selection::View;
use crate::model::Nanos;
use crate::report::SegmentReport;

/// What only drawing finds out, and the keys that zoom and scroll go on from.
#[derive(Clone, Copy, Default)]
pub struct Drawn {
    pub zoom: Option<usize>,
    pub most_scroll: u16,
}

pub fn render(scene: &Scene, buffer: &mut Buffer) -> Drawn {
    let mut screen = Canvas::new(buffer);
    let mut drawn = Drawn::default();
    if let Some(failure) = scene.failed_to_start() {
        splash::failure(scene, failure, &mut screen);
        return drawn;
    }
    if screen.width() < SMALLEST.0 || screen.height() < SMALLEST.1 {
        splash::too_small(scene, &mut screen);
        return drawn;
    }
    let top = header::render(scene, &mut screen);
    let bottom = footer::render(scene, &mut screen);
    let height = screen.height().saturating_sub(top + bottom);
    let body = &mut screen.part(Rect::new(0, top, screen.width(), height));
    match (scene.selection.view, scene.segment) {
        _ if scene.selection.help => drawn.most_scroll = help::render(scene, body),
        (View::System, _) => drawn = system(scene, body),
        (View::Output, _) => {
            drawn.most_scroll = program_output(scene, scene.selection.scroll, body)
        }
        (_, None) => {
            // A program that is slow to start, or never does, may be saying why.
            let rows = if scene.live.child.is_some() { body.height() / 2 } else { 0 };
            let [upper, lower] = Layout::vertical([Fill(1), Length(rows)]).areas(body.whole());
            splash::starting(scene, &mut body.part(upper));
            program_output(scene, 0, &mut body.part(lower));
        }
        (View::Overview, Some(segment)) => drawn.zoom = Some(overview(scene, segment, body)),
        (View::Timeline, Some(segment)) => drawn.zoom = Some(timeline(scene, segment, body)),
        (View::Periods, Some(segment)) => drawn.zoom = Some(periods(scene, segment, body)),
        (View::Stalls, Some(segment)) => stalls::render(scene, segment, body),
        (View::Findings, Some(segment)) => {
            drawn.most_scroll = findings::render(scene, segment, body);
        }
        (View::Segments, Some(segment)) => {
            let rows = scene.segments().len().min((body.height() / 2).saturating_sub(3).into());
            let rows = [Length(rows as u16 + 3), Fill(1)];
            let [table, charts] = Layout::vertical(rows).areas(body.whole());
            segments::render(scene, &mut body.part(table));
            distribution(scene, segment, &mut body.part(charts));
        }
    }
    drawn
}

/// Each panel that a taller terminal has room for is added below the others. Gives the zoom.
fn overview(scene: &Scene, segment: &SegmentReport, body: &mut Canvas) -> usize {
    let (height, gauges) = (body.height(), Gauges::explaining(scene));
    let heat = if height >= 44 { height / 5 } else { 0 };
    let causes = if height >= 26 { (height * 3 / 10).clamp(8, 11) } else { 0 };
    let charts = height - heat - causes;
    let first = ((charts - gauges.rows_within(charts / 5)) * 6 / 11).max(9);
    let rows = [Length(first), Fill(1), Length(heat), Length(causes)];
    let [first, second, heat, causes] = Layout::vertical(rows).areas(body.whole());

    let several = scene.current().len();
    let with_cards = several > 1;
    if with_cards && scene.selection.segment.is_none() {
        cards::render(scene, &mut body.part(first));
    } else {
        distribution(scene, segment, &mut body.part(first));
    }
    // Five phases need five rows: showing only some of them would mislead.
    let with_phases = second.height >= 7 && breakdown::is_known(segment);
    let [left, right] = if with_phases { beside(second) } else { [second, Rect::ZERO] };
    // A change of level is the news, so it must not scroll away.
    let widest = if segment.shift.is_some() { Nanos(i64::MAX) } else { Nanos::secs(1) };
    let chart = Chart::new(scene, segment, Fit::Run(widest), (left.width, gauges.any()));
    timeline::bars(&chart, &gauges, &mut body.part(left));
    breakdown::render(scene, segment, &mut body.part(right));
    if !heat.is_empty() {
        let run = Chart::new(scene, segment, Fit::Everything, (heat.width, false));
        timeline::heat_map(&run, &mut body.part(heat));
    }
    if !causes.is_empty() {
        let [left, right] = beside(causes);
        // Segments that have no card need the table, which then matters more than the period.
        if scene.segments().len() > several.min(cards::room(body.width())) {
            segments::render(scene, &mut body.part(left));
            findings::brief(segment, &mut body.part(right));
        } else {
            findings::brief(segment, &mut body.part(left));
            periods::brief(segment, &mut body.part(right));
        }
    }
    chart.axis.zoom()
}

fn timeline(scene: &Scene, segment: &SegmentReport, body: &mut Canvas) -> usize {
    let gauges = Gauges::all(scene);
    let chart = Chart::new(scene, segment, Fit::Run(Nanos(i64::MAX)), (body.width(), gauges.any()));
    let heat = (body.height() - gauges.rows_within(body.height() / 3)) / 2;
    let [upper, lower] = Layout::vertical([Fill(1), Length(heat)]).areas(body.whole());
    timeline::bars(&chart, &gauges, &mut body.part(upper));
    timeline::heat_map(&chart, &mut body.part(lower));
    chart.axis.zoom()
}

fn periods(scene: &Scene, segment: &SegmentReport, body: &mut Canvas) -> usize {
    let height = if body.height() >= 28 { body.height() / 3 } else { 0 };
    let [upper, lower] = Layout::vertical([Fill(1), Length(height)]).areas(body.whole());
    periods::render(scene, segment, &mut body.part(upper));
    let gauges = Gauges::explaining(scene);
    let chart = Chart::new(scene, segment, Fit::Period, (lower.width, gauges.any()));
    timeline::bars(&chart, &gauges, &mut body.part(lower));
    chart.axis.zoom()
}

fn system(scene: &Scene, body: &mut Canvas) -> Drawn {
    let gauges = Gauges::all(scene);
    let segment = scene.segment.filter(|_| gauges.any());
    let chart = segment.map(|it| Chart::new(scene, it, Fit::Everything, (body.width(), true)));
    let rows = chart.as_ref().map_or(0, |_| gauges.rows_within(body.height() / 3) + 3);
    let [upper, lower] = Layout::vertical([Length(rows), Fill(1)]).areas(body.whole());
    chart.iter().for_each(|chart| timeline::gauges(chart, &gauges, &mut body.part(upper)));
    let most_scroll = system::render(scene, &mut body.part(lower));
    Drawn { zoom: chart.map(|chart| chart.axis.zoom()), most_scroll }
}

fn program_output(scene: &Scene, back: u16, canvas: &mut Canvas) -> u16 {
    scene.live.child.as_ref().map_or(0, |child| output::render(child, back, canvas))
}

fn distribution(scene: &Scene, segment: &SegmentReport, canvas: &mut Canvas) {
    let [left, right] = beside(canvas.whole());
    histogram::render(scene, segment, &mut canvas.part(left));
    let with_phases = scene.selection.view == View::Segments && breakdown::is_known(segment);
    let spare = if with_phases && right.height >= 20 { right.height - 11 } else { 0 };
    let [upper, lower] = Layout::vertical([Fill(1), Length(spare)]).areas(right);
    percentiles::render(scene, segment, &mut canvas.part(upper));
    if spare > 0 {
        breakdown::render(scene, segment, &mut canvas.part(lower));
    }
}

/// A picture, and a narrower column for figures.
fn beside(area: Rect) -> [Rect; 2] {
    Layout::horizontal([Fill(1), Length((area.width * 3 / 8).clamp(29, 58))]).areas(area)
}
