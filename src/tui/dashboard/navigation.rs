//! The keys that only change what is looked at.

use crate::model::Direction;
use crate::report::charts::COLUMN_WIDTHS;
use crate::tui::keys::Intent;
use crate::tui::scene::Scene;
use crate::tui::selection::{Baseline, Selection, View};
use crate::tui::views::Drawn;

pub fn apply(intent: Intent, scene: &Scene, drawn: Drawn) -> Selection {
    let mut next = scene.selection.clone();
    match intent {
        Intent::Help => (next.help, next.scroll) = (!next.help, 0),
        Intent::Back if next.help => (next.help, next.scroll) = (false, 0),
        Intent::Back => next.follow_latest(),
        Intent::Show(view) if scene.views().contains(&view) => show(&mut next, view),
        Intent::StepView(direction) => {
            let view = cycled(&scene.views(), next.view, direction).unwrap_or_default();
            show(&mut next, view);
        }
        Intent::StepMetric(direction) => {
            next.metric = cycled(&scene.metrics(), scene.metric, direction);
        }
        Intent::ToggleWindow => next.recent = Some(!scene.shows_recent()),
        Intent::ToggleOrder => (next.longest_first, next.stall) = (!next.longest_first, None),
        Intent::Zoom(direction) => {
            let step = if direction == Direction::Forward { -1 } else { 1 };
            let level = next.zoom.or(drawn.zoom);
            next.zoom = level.map(|level| moved(level, step, COLUMN_WIDTHS.len()));
        }
        Intent::AutoZoom => next.zoom = None,
        Intent::Move(rows) => move_by(rows, &mut next, scene, drawn),
        Intent::Pin => next.baseline = pinned(scene),
        Intent::NextSeries => {
            let all: Vec<_> =
                scene.current().iter().map(|segment| segment.timeline_key()).collect();
            let shown = scene.segment.map(|segment| segment.timeline_key());
            next.timeline = shown.and_then(|shown| cycled(&all, shown, Direction::Forward));
            next.follow_latest();
        }
        _ => {}
    }
    next
}

fn show(selection: &mut Selection, view: View) {
    (selection.view, selection.help, selection.scroll) = (view, false, 0);
}

fn move_by(rows: i32, next: &mut Selection, scene: &Scene, drawn: Drawn) {
    match (next.help, next.view, scene.segment) {
        (false, View::Stalls, _) => {
            let log = scene.stall_log();
            let chosen = scene.chosen_stall(&log).map(|stall| stall.at);
            let now = log.iter().position(|stall| Some(stall.at) == chosen);
            next.stall = log.get(moved(now.unwrap_or(0), rows, log.len())).copied();
        }
        (false, View::Periods, Some(segment)) => {
            next.period = moved(next.period, rows, segment.periods.len());
        }
        (false, View::Segments, Some(segment)) => {
            let all = scene.segments();
            let now = all.iter().position(|other| other.id == segment.id).unwrap_or(0);
            let chosen = &all[moved(now, rows, all.len())];
            let latest = all.iter().rfind(|other| other.timeline_key() == chosen.timeline_key());
            next.follow_latest();
            next.timeline = Some(chosen.timeline_key());
            next.segment = latest.filter(|latest| latest.id != chosen.id).map(|_| chosen.id);
        }
        (help, view, _) => {
            // The output is scrolled from its end.
            let rows = if view == View::Output && !help { -rows } else { rows };
            let now = next.scroll.min(drawn.most_scroll).into();
            next.scroll = moved(now, rows, usize::from(drawn.most_scroll) + 1) as u16;
        }
    }
}

/// The segment on show, or none if that is the baseline already.
fn pinned(scene: &Scene) -> Option<Baseline> {
    let segment = scene.segment?;
    let already = scene.baseline.as_ref().is_some_and(|baseline| baseline.is(segment));
    let charts = scene.live.charts.segments.get(&segment.id).cloned();
    (!already).then(|| Baseline { file: None, segment: segment.clone(), charts })
}

fn moved(place: usize, by: i32, length: usize) -> usize {
    place.saturating_add_signed(by as isize).min(length.saturating_sub(1))
}

fn cycled<T: Copy + PartialEq>(all: &[T], now: T, direction: Direction) -> Option<T> {
    let place = all.iter().position(|&item| item == now)?;
    let step = if direction == Direction::Forward { 1 } else { all.len() - 1 };
    Some(all[(place + step) % all.len()])
}
