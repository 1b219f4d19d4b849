//! Lays the panels out for each view and each size of terminal.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};

use super::draw::Canvas;
use super::panels::timeline::{Fit, Strip};
use super::panels::{
    devices, findings, footer, header, help, histogram, percentiles, periods, phases, segments,
    splash, stalls, system, timeline,
};
use super::scene::Scene;
use super::state::{Extent, View};
use crate::report::SegmentReport;

pub const SMALLEST: (u16, u16) = (60, 20);

pub fn render(scene: &Scene, buffer: &mut Buffer) -> Extent {
    let mut screen = Canvas::new(buffer);
    let mut extent = Extent::default();
    if let Some(failure) = scene.failed_to_start() {
        splash::failure(scene, failure, &mut screen);
        return extent;
    }
    if screen.width() < SMALLEST.0 || screen.height() < SMALLEST.1 {
        splash::too_small(scene, &mut screen);
        return extent;
    }
    let top = header::render(scene, &mut screen);
    let bottom = footer::render(scene, &mut screen);
    let height = screen.height().saturating_sub(top + bottom);
    let body = &mut screen.part(Rect::new(0, top, screen.width(), height));
    match (scene.viewing.view, scene.segment) {
        _ if scene.viewing.help => extent.most_scroll = help::render(scene, body),
        (View::System, _) => extent.most_scroll = system::render(scene, body),
        (_, None) => splash::starting(scene, body),
        (View::Overview, Some(segment)) => extent.zoom = Some(overview(scene, segment, body)),
        (View::Timeline, Some(segment)) => {
            let [upper, lower] = Layout::vertical([Fill(1); 2]).areas(body.whole());
            let strip = Strip::new(scene, segment, Fit::Run, body.width());
            timeline::worst(&strip, &mut body.part(upper));
            timeline::heat_map(&strip, &mut body.part(lower));
            extent.zoom = Some(strip.level);
        }
        (View::Periods, Some(segment)) => {
            let height = if body.height() >= 28 { body.height() / 3 } else { 0 };
            let [upper, lower] = Layout::vertical([Fill(1), Length(height)]).areas(body.whole());
            periods::render(scene, segment, &mut body.part(upper));
            let strip = Strip::new(scene, segment, Fit::Period, lower.width);
            timeline::worst(&strip, &mut body.part(lower));
            extent.zoom = Some(strip.level);
        }
        (View::Stalls, Some(segment)) => stalls::render(scene, segment, body),
        (View::Findings, Some(segment)) => {
            extent.most_scroll = findings::render(scene, segment, body);
        }
        (View::Segments, Some(segment)) => {
            let rows = scene.segments().len().min(usize::from(body.height() / 2) - 3) as u16;
            let [table, charts] = Layout::vertical([Length(rows + 3), Fill(1)]).areas(body.whole());
            segments::render(scene, &mut body.part(table));
            distribution(scene, segment, &mut body.part(charts));
        }
    }
    extent
}

/// Each panel that a taller terminal has room for is added below the others. Gives the zoom.
fn overview(scene: &Scene, segment: &SegmentReport, body: &mut Canvas) -> usize {
    let height = body.height();
    let heat = if height >= 44 { height / 5 } else { 0 };
    let causes = if height >= 26 { (height * 3 / 10).clamp(8, 11) } else { 0 };
    let first = ((height - heat - causes) * 6 / 11).max(9);
    let rows = [Length(first), Fill(1), Length(heat), Length(causes)];
    let [first, second, heat, causes] = Layout::vertical(rows).areas(body.whole());

    if scene.devices().len() > 1 && scene.viewing.segment.is_none() {
        devices::render(scene, &mut body.part(first));
    } else {
        distribution(scene, segment, &mut body.part(first));
    }
    // Five phases need five rows: some of them would mislead.
    let [left, right] = if second.height >= 7 { beside(second) } else { [second, Rect::ZERO] };
    let strip = Strip::new(scene, segment, Fit::Period, left.width);
    timeline::worst(&strip, &mut body.part(left));
    phases::render(scene, segment, &mut body.part(right));
    if !heat.is_empty() {
        let run = Strip::new(scene, segment, Fit::Run, heat.width);
        timeline::heat_map(&run, &mut body.part(heat));
    }
    if !causes.is_empty() {
        let [left, right] = beside(causes);
        let table = match scene.segments().len() > scene.devices().len() {
            true if left.width >= 130 => left.width / 2,
            true => left.width,
            false => 0,
        };
        let [cause, table] = Layout::horizontal([Fill(1), Length(table)]).areas(left);
        findings::brief(segment, &mut body.part(cause));
        segments::render(scene, &mut body.part(table));
        periods::brief(segment, &mut body.part(right));
    }
    strip.level
}

fn distribution(scene: &Scene, segment: &SegmentReport, canvas: &mut Canvas) {
    let [left, right] = beside(canvas.whole());
    histogram::render(scene, segment, &mut canvas.part(left));
    let spare = if scene.viewing.view == View::Segments && right.height >= 20 {
        right.height - 11
    } else {
        0
    };
    let [upper, lower] = Layout::vertical([Fill(1), Length(spare)]).areas(right);
    percentiles::render(scene, segment, &mut canvas.part(upper));
    if spare > 0 {
        phases::render(scene, segment, &mut canvas.part(lower));
    }
}

/// A picture, and a narrower column for figures.
fn beside(area: Rect) -> [Rect; 2] {
    Layout::horizontal([Fill(1), Length((area.width * 3 / 8).clamp(29, 58))]).areas(area)
}
