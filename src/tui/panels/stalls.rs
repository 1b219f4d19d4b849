//! The stall log, and the time budget of the chosen stall.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span};
use strum::VariantArray;

use super::late_cycle::LateCycle;
use super::parts::with_key;
use super::percentiles::lost;
use super::{phases, waterfall};
use crate::model::text::{counted, grouped};
use crate::model::{Metric, Nanos, Phase, RunInfo, Subject};
use crate::report::{SegmentReport, Stall};
use crate::tui::draw::{Canvas, Column, span, table};
use crate::tui::scene::Scene;
use crate::tui::theme::{self, MUTED, PLAIN, STALL, STRONG};
use crate::tui::words::{self, UNKNOWN};

/// The width of the longest stall's bar.
const BAR: u16 = 24;
/// The log keeps its frame, its heading and two stalls.
const LEAST_LIST: u16 = 5;

/// A column that the source cannot fill is left out.
fn columns(source: &RunInfo, segment: &SegmentReport) -> [Column; 7] {
    let (phased, staged) = (phases::are_known(segment), !segment.stages.is_empty());
    let dated = source.started_unix_ns.is_some() && !segment.untimed;
    let width = if segment.subject == Subject::Program { 30 } else { 22 };
    [
        Column::number("local time", 12, 0).only_if(dated),
        Column::number(
            if segment.untimed { "at" } else { "into the run" },
            13,
            2 * u8::from(dated),
        ),
        Column::number("took", 8, 0),
        Column::number("since last", 10, 3).only_if(!segment.untimed),
        Column::number("phase", 6, 0).only_if(phased),
        Column::text(if staged { "stage" } else { "" }, width, 1).only_if(phased || staged),
        Column::text("", BAR, 4),
    ]
}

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
    let rows = match phases::are_known(segment) {
        _ if !segment.detail.late_cycles.is_empty() => {
            (4 + LateCycle::rows(segment)).min(canvas.height().saturating_sub(LEAST_LIST))
        }
        true => 9,
        false => 3,
    };
    let [list, detail] = Layout::vertical([Fill(1), Length(rows)]).areas(canvas.whole());
    let source = &scene.live.report.source;
    let order =
        with_key(if scene.selection.longest_first { "longest first" } else { "latest first" }, "o");
    let count = segment.stalls.count;
    let summary = format!("{}, {}", counted(count, "stall", "stalls"), lost(segment));
    let mut list = canvas.part(list);
    let chosen = log.iter().position(|listed| listed.at == stall.at);
    let longest = log.iter().map(|stall| stall.length).max().unwrap_or_default();
    table(
        &mut list.panel("Stall log", &summary, order),
        &columns(source, segment),
        (log.len(), chosen),
        |n| row(source, segment, &log[n], longest),
    );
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
        span(segment.when_stalled(stall), MUTED),
        span(stall.length.to_string(), STALL),
        span(words::time(before.map(|before| stall.at - before)), PLAIN),
        span(stall.phase.map_or(UNKNOWN.to_owned(), |phase| phase.to_string()), style),
        span(
            stall.stage.map_or_else(|| place(stall).unwrap_or_default(), |it| it.to_string()),
            MUTED,
        ),
        span("■".repeat((share.min(1.0) * f64::from(BAR)).ceil() as usize), style),
    ]
}

/// Where the stall lost its time, as the end of a sentence.
fn place(stall: &Stall) -> Option<String> {
    let difference = stall.difference.map(|difference| difference.to_string());
    let stage = stall.stage.map(|stage| format!("in {stage}"));
    difference.or(stage).or(stall.phase.map(|phase| phase.in_words().to_owned()))
}

fn budget(source: &RunInfo, segment: &SegmentReport, stall: &Stall, canvas: &mut Canvas) {
    let clock = words::wall_clock(source, stall.at, "%Y-%m-%d %H:%M:%S%.6f %:z");
    let when = clock.unwrap_or_else(|| {
        if segment.untimed {
            segment.when_stalled(stall)
        } else {
            format!("{} into the run", segment.when(stall.at))
        }
    });
    let mut inside = canvas.panel("Time budget", "", span(when, PLAIN).into());
    let place = place(stall).map_or(String::new(), |place| format!(", {place}"));
    let excess = span(format!(": {} more than usual", stall.excess), PLAIN);
    let mut heading = Line::from(vec![span(format!("Took {}", stall.length), STRONG), excess]);
    match span(place, PLAIN) {
        place if heading.width() + place.width() <= inside.width().into() => {
            heading.push_span(place)
        }
        place => inside.text(0, 1, span(place.content.trim_start_matches(", "), PLAIN)),
    }
    inside.text(0, 0, heading);
    if let Some(cycle) = LateCycle::of(segment, stall) {
        let top = if inside.height() > 12 || !inside.is_blank(0, 1) { 2 } else { 1 };
        let below = Rect::new(0, top, inside.width(), inside.height().saturating_sub(top));
        return cycle.render(&mut inside.part(below));
    }

    let notes = if inside.width() >= 100 { 36 } else { 0 };
    let end = inside.width().saturating_sub(notes);
    let width = end.saturating_sub(10);
    inside.right(width, 1, span("this one", MUTED));
    inside.right(end, 1, span("usual", MUTED));
    let mut bars = inside.part(Rect::new(0, 2, width, 5));
    waterfall::render(segment, stall.phases, Some(stall.length), &mut bars);
    // A stall's phases never overlap: GPU work during the calls counts as `call`.
    let median = |metric| segment.metrics.get(&metric).map(|figures| figures.p50);
    let overlap = median(Metric::Call).zip(median(Metric::Launch));
    let overlap = overlap.map_or(Nanos::ZERO, |(call, launch)| (call - launch).max(Nanos::ZERO));
    for (y, phase) in (2..).zip(Phase::VARIANTS) {
        let usual = median(phase.metric());
        let usual = usual
            .map(|it| if *phase == Phase::Exec { (it - overlap).max(Nanos::ZERO) } else { it });
        let meaning = match phase {
            Phase::Exec if overlap > Nanos::ZERO => "the GPU works on after the calls",
            _ => words::meaning(phase.metric(), segment.subject),
        };
        inside.right(end, y, span(words::time(usual), MUTED));
        inside.text(end + 2, y, span(meaning, MUTED));
    }
}
