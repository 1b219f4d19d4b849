//! Repeating stalls, and the picture that shows it: every period laid over the others.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;

use super::parts::with_key;
use crate::model::text::{counted, grouped};
use crate::model::{Nanos, Subject};
use crate::report::{Period, SegmentReport, StallPattern};
use crate::tui::draw::{Canvas, Column, Scale, span, table};
use crate::tui::scene::Scene;
use crate::tui::theme::{self, FRAME, MUTED, PLAIN, STALL, STRONG, USUAL, WARN};
use crate::tui::words::UNKNOWN;

const COLUMNS: [Column; 7] = [
    Column::number("every", 12, 0),
    Column::number("stall", 7, 0),
    Column::number("where", 7, 0),
    Column::number("count", 7, 1),
    Column::number("time lost", 9, 0),
    Column::number("coincidence?", 14, 2),
    Column::text("", 17, 1),
];

/// The source's own stalls lie within this share of the period from its middle.
const NEAR: f64 = 0.06;

pub fn render(scene: &Scene, segment: &SegmentReport, canvas: &mut Canvas) {
    let (periods, subject) = (&segment.periods, segment.subject);
    let chosen = scene.selection.period.min(periods.len().saturating_sub(1));
    let Some(period) = periods.get(chosen) else { return brief(segment, canvas) };
    let rows = [Length(periods.len().min(6) as u16 + 3), Fill(1)];
    let [list, picture] = Layout::vertical(rows).areas(canvas.whole());

    let choose = if periods.len() > 1 { with_key("choose", "↑↓") } else { Line::default() };
    let mut list = canvas.part(list);
    let mut inside = list.panel("Repeating stalls", "worst first", choose);
    table(&mut inside, &COLUMNS, (periods.len(), Some(chosen)), |n| row(&periods[n], subject));

    let title = format!("Folded on {}", every(period, subject));
    let mut picture = canvas.part(picture);
    let mut inside =
        picture.panel(&title, "each stall at its place in the period", Line::default());
    let rows = [Fill(2), Length(1), Fill(1)];
    let [dots, _, lower] = Layout::vertical(rows).areas(inside.whole());
    let usual = segment.stalls.usual;
    let lengths = period.folded.iter().map(|&(_, length)| length);
    let Some(scale) = Scale::covering(lengths.chain(usual)).filter(|_| !period.folded.is_empty())
    else {
        return inside.placeholder("None of its stalls is recent enough to draw.");
    };
    let area = scale.draw_upright(8, &mut inside.part(dots));
    scatter(period, usual.map(|usual| (usual, subject)), scale, &mut inside.part(area));
    inside.text(0, lower.y, span("stalls", MUTED));
    counts(period, &mut inside.part(Rect { x: area.x, width: area.width, ..lower }));
    picture.caption(span("what repeats gathers in the middle; chance spreads out", MUTED).into());
}

/// The worst few periods, and the fold of the first.
pub fn brief(segment: &SegmentReport, canvas: &mut Canvas) {
    let Some(period) = segment.periods.first() else {
        return canvas.panel("Repeating stalls", "", Line::default()).placeholder(&none(segment));
    };
    let more = match segment.periods.len() {
        all @ 4.. => with_key(&format!("see all {all}"), "3"),
        _ => with_key("details", "3"),
    };
    let mut inside = canvas.panel("Repeating stalls", "", more);
    let mut lines: Vec<_> =
        segment.periods.iter().take(3).map(|it| sentence(it, segment.subject)).collect();
    if lines.len() == 1 {
        let times = counted(period.count, "time", "times");
        lines.push(span(format!("{times}, {} lost", period.time_lost), MUTED).into());
    }
    let below = Rect::new(0, lines.len() as u16, inside.width(), inside.height());
    inside.lines(lines);
    counts(period, &mut inside.part(below));
}

fn sentence(period: &Period, subject: Subject) -> Line<'static> {
    let style = if period.harmless { PLAIN } else { STALL };
    let mut line = Line::from(span(period.stall.with_digits(2), style.patch(STRONG)));
    let long_ones = period.beat.map(|beat| beat.to_string());
    line.extend([
        span(" every ", MUTED),
        span(long_ones.unwrap_or_else(|| every(period, subject)), STRONG),
    ]);
    match period.phase {
        _ if period.harmless => line.push_span(span(", harmless", MUTED)),
        Some(phase) => {
            line.extend([span(" in ", MUTED), span(phase.to_string(), theme::phase(phase))])
        }
        None => {}
    }
    line.extend(period.beat.map(|_| span(format!(", short ones every {}", period.period), MUTED)));
    line.extend(period.may_beat_with.map(|_| span(", or more often", MUTED)));
    line
}

pub fn every(period: &Period, subject: Subject) -> String {
    match period.every_launches {
        Some(launches) => subject.counted(launches),
        None => period.period.with_digits(4),
    }
}

fn none(segment: &SegmentReport) -> String {
    let crowded =
        format!("Too many {} stall to tell whether stalls repeat.", segment.subject.plural());
    let text = match segment.stalls.pattern {
        StallPattern::None => "No stalls, so nothing repeats.",
        StallPattern::Irregular | StallPattern::Periodic => "The stalls keep to no period.",
        StallPattern::TooShort => "Too few stalls or seconds to tell whether they repeat.",
        StallPattern::Crowded => &crowded,
        StallPattern::RateTooLow => "The rate is too low to tell whether stalls repeat.",
    };
    text.to_owned()
}

fn row(period: &Period, subject: Subject) -> Vec<ratatui::text::Span<'static>> {
    let place = period
        .phase
        .map_or(span(UNKNOWN, MUTED), |phase| span(phase.to_string(), theme::phase(phase)));
    let remark = match period.may_beat_with {
        _ if period.harmless => "harmless".to_owned(),
        Some(_) => "or more often".to_owned(),
        None => period.beat.map(|beat| format!("long every {beat}")).unwrap_or_default(),
    };
    vec![
        span(every(period, subject), PLAIN),
        span(period.stall.to_string(), if period.harmless { PLAIN } else { STALL }),
        place,
        span(grouped(period.count), PLAIN),
        span(period.time_lost.to_string(), PLAIN),
        span(period.odds(), MUTED),
        span(remark, MUTED),
    ]
}

fn style_at(period: &Period, place: f64) -> ratatui::style::Style {
    if !period.harmless && (place - 0.5).abs() <= NEAR { STALL } else { WARN }
}

/// Each stall by its place in the period and its length, above a line for the usual sample.
fn scatter(period: &Period, usual: Option<(Nanos, Subject)>, scale: Scale, canvas: &mut Canvas) {
    if let Some((usual, subject)) = usual {
        let y = canvas.y_at(scale.place(usual));
        (0..canvas.width()).for_each(|x| canvas.put(x, y, '─', USUAL));
        canvas.text(2, y, span(format!(" usual {}: {usual} ", subject.noun()), USUAL));
    }
    for &(place, length) in &period.folded {
        let (x, y) = (canvas.x_at(place.into()), canvas.y_at(scale.place(length)));
        let symbol = if canvas.is_blank(x, y) { '•' } else { '●' };
        canvas.put(x, y, symbol, style_at(period, place.into()));
    }
}

/// How many stalls fall on each part of the period, over an axis.
fn counts(period: &Period, canvas: &mut Canvas) {
    let (width, rows) = (canvas.width(), canvas.height().saturating_sub(1));
    let mut stalls = vec![0.0; width.into()];
    for &(place, _) in &period.folded {
        stalls.get_mut(usize::from(canvas.x_at(place.into()))).into_iter().for_each(|n| *n += 1.0);
    }
    let tallest = stalls.iter().copied().fold(1.0, f64::max);
    canvas.part(Rect::new(0, 0, width, rows)).bars((0u16..).zip(stalls).map(|(x, count)| {
        let style = style_at(period, (f64::from(x) + 0.5) / f64::from(width));
        Some((count / tallest, if count > 0.0 { style } else { FRAME }))
    }));
    let half = match period.every_launches {
        Some(launches) => grouped(launches / 2),
        None => (period.period / 2).to_string(),
    };
    for (place, name) in [(0.0, format!("-{half}")), (1.0, format!("+{half}")), (0.5, "0".into())] {
        canvas.label(canvas.x_at(place), rows, span(name, MUTED));
    }
}
