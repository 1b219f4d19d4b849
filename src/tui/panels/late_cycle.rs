//! A watched program's late cycle against a usual one, on one time axis, with its stack below.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use crate::model::stacks::State;
use crate::model::text::counted;
use crate::model::{Nanos, Phase};
use crate::report::code::{CycleParts, LateCode, Place, doing};
use crate::report::{SegmentReport, Stall};

use crate::tui::draw::{Canvas, round_steps, span};
use crate::tui::theme::{self, FRAME, KEY, MUTED, PLAIN, STALL, STRONG};

/// Two bars for each cycle, the axis, and the figures on one line or two.
const CHART_ROWS: u16 = 7;
const MOST_FRAMES: usize = 6;
const NAMES: u16 = 11;

pub struct LateCycle<'a> {
    late: CycleParts,
    usual: CycleParts,
    code: Option<&'a LateCode>,
}

impl<'a> LateCycle<'a> {
    /// Absent unless the stall's calls were kept.
    pub fn of(segment: &'a SegmentReport, stall: &Stall) -> Option<Self> {
        let (late, usual) = segment.parts_of(stall).zip(segment.usual_parts())?;
        Some(Self { late, usual, code: segment.code_in(stall) })
    }

    /// The same for every stall of the segment, so that the list above stays in place.
    pub fn rows(segment: &SegmentReport) -> u16 {
        CHART_ROWS + if segment.detail.late_code.is_empty() { 0 } else { 1 + MOST_FRAMES as u16 }
    }

    pub fn render(&self, canvas: &mut Canvas) {
        let whole = self.late.end().max(self.usual.end()).max(Nanos(1));
        let track = canvas.width().saturating_sub(NAMES);
        for (y, name, style, parts) in
            [(0, "late", STALL, self.late), (2, "usual", PLAIN, self.usual)]
        {
            canvas.text(0, y, span(name, style.patch(STRONG)));
            canvas.text(6, y, span("host", MUTED));
            canvas.text(6, y + 1, span("GPU", MUTED));
            bars(parts, whole, &mut canvas.part(Rect::new(NAMES, y, track, 2)));
        }
        axis(whole, &mut canvas.part(Rect::new(NAMES, 4, track, 1)));
        let rows = self.figures(canvas);
        let below =
            Rect::new(0, 5 + rows, canvas.width(), canvas.height().saturating_sub(5 + rows));
        let stack = self.code.map(|code| stack(code, below.height.into())).unwrap_or_default();
        // A blank line sets the stack apart where there is room for one.
        let gap = (usize::from(below.height) > stack.len()).then(Line::default);
        canvas.part(below).lines(gap.into_iter().chain(stack));
    }

    /// The legend, with each part's time and its usual one. Returns how many rows that took.
    fn figures(&self, canvas: &mut Canvas) -> u16 {
        let pairs = parts(self.late).into_iter().zip(parts(self.usual));
        let entries = pairs.filter_map(|(late, usual)| {
            let mut line = Line::from(span(format!("{} {} ", late.symbol, late.name), late.style));
            line.push_span(span(late.takes?.with_digits(2), PLAIN));
            line.extend(usual.takes.map(|it| span(format!(" ({})", it.with_digits(2)), MUTED)));
            Some(line)
        });
        let mut rows: Vec<Line> = Vec::new();
        for entry in entries.chain([span("(usual)", MUTED).into()]) {
            match rows.last_mut() {
                Some(row) if row.width() + 2 + entry.width() <= canvas.width().into() => {
                    row.extend([span("  ", PLAIN)].into_iter().chain(entry));
                }
                _ => rows.push(entry),
            }
        }
        (5..).zip(&rows).for_each(|(y, row)| canvas.text(0, y, row.clone()));
        rows.len() as u16
    }
}

struct Part {
    name: &'static str,
    symbol: char,
    style: Style,
    takes: Option<Nanos>,
}

/// Each has its own symbol, for a terminal without colours. The GPU comes last.
fn parts(cycle: CycleParts) -> [Part; 5] {
    let late_start = Some(cycle.begins).filter(|&late| late * 50 > cycle.end());
    let all = [
        ("late start", '╌', STALL, late_start),
        ("own code", '▆', theme::phase(Phase::Wake), Some(cycle.own_code)),
        ("driver", '▒', theme::phase(Phase::Call), Some(cycle.driver)),
        ("waiting", '░', theme::phase(Phase::Notify), Some(cycle.waiting)),
        ("GPU", '▆', theme::phase(Phase::Exec), cycle.gpu.map(|(_, takes)| takes)),
    ];
    all.map(|(name, symbol, style, takes)| Part { name, symbol, style, takes })
}

fn column(time: Nanos, whole: Nanos, width: u16) -> u16 {
    (time.as_f64() / whole.as_f64() * f64::from(width)).round() as u16
}

/// The host's parts alternate many times in a cycle, so each is drawn as its sum.
fn bars(cycle: CycleParts, whole: Nanos, canvas: &mut Canvas) {
    let width = canvas.width();
    let mut draw = |y, begins: Nanos, part: &Part| {
        let takes = part.takes.unwrap_or_default();
        let span = column(begins, whole, width)..column(begins + takes, whole, width);
        span.for_each(|x| canvas.put(x, y, part.symbol, part.style));
        begins + takes
    };
    let [late_start, host @ .., gpu] = parts(cycle);
    draw(0, Nanos::ZERO, &late_start);
    host.iter().fold(cycle.begins, |begins, part| draw(0, begins, part));
    cycle.gpu.map(|(begins, _)| draw(1, begins, &gpu));
    (0..width).for_each(|x| (0..2).for_each(|y| canvas.put_behind(x, y, '·', FRAME)));
}

fn axis(whole: Nanos, canvas: &mut Canvas) {
    let width = canvas.width();
    let least = whole.as_f64() * 12.0 / f64::from(width.max(1));
    let step = round_steps(least).next().map_or(whole, Nanos::from_f64);
    for time in (0..i64::from(width)).map(|count| step * count).take_while(|&time| time < whole) {
        let name = if time == Nanos::ZERO { "0".to_owned() } else { time.chosen() };
        let x = column(time, whole, width);
        if usize::from(x) + name.chars().count() < width.into() {
            canvas.text(x, 0, Line::from(vec![span("└", FRAME), span(name, MUTED)]));
        }
    }
}

fn stack(code @ LateCode { state, looks, .. }: &LateCode, rows: usize) -> Vec<Line<'static>> {
    let (State { thread, activity, .. }, shown) = (&**state, code.stack_to_blame());
    let heading = Line::from(vec![
        span(format!("Thread {} ", thread.name), PLAIN),
        span(doing(activity), STRONG),
        span(format!(", in {}", counted(*looks as u64, "sample", "samples")), MUTED),
    ]);
    let first_own = shown.iter().position(|frame| frame.own);
    // Where rows are few, the libraries' frames make way for the user's own.
    let skipped = (first_own.unwrap_or(0) + 2).saturating_sub(rows.max(2));
    let frames = shown.iter().enumerate().skip(skipped).take(MOST_FRAMES).map(|(index, frame)| {
        let (mark, style) = match frame.own {
            true if Some(index) == first_own => ("▸ ", KEY),
            true => ("  ", PLAIN),
            false => ("  ", MUTED),
        };
        let name = frame.function.as_deref().unwrap_or("?");
        let source = Place::from(frame).source().unwrap_or_default();
        Line::from(vec![span(format!("{mark}{name:<28} "), style), span(source, MUTED)])
    });
    [heading].into_iter().chain(frames).collect()
}
