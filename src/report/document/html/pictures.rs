//! Each kind of picture as inline SVG.

use itertools::Itertools;
use maud::{Markup, html};

use super::inline;
use super::plot::{self, MOST_TICKS, percent, point};
use crate::model::Nanos;
use crate::model::text::{grouped, printable};
use crate::report::charts::Scale;
use crate::report::document::DotChart;
use crate::report::document::picture::{
    Column, Frame, Frames, Histogram, Ink, Picture, Readings, Stretch, Timeline,
};

/// With more late columns than this, their dots would run together.
const MOST_DOTS: usize = 60;

pub fn draw(picture: &Picture) -> Markup {
    match picture {
        Picture::Timeline(it) => timeline(it),
        Picture::Histogram(it) => histogram(it),
        Picture::Frames(it) => frames(it),
    }
}

fn timeline(timeline: &Timeline) -> Markup {
    let Timeline { scale, columns, ticks, deadline, readings, steady, legend } = timeline;
    let area = |time: fn(&Column) -> Option<Nanos>| {
        plot::columns(columns.iter().map(|column| Some(scale.place(time(column.as_ref()?)?))), 0.0)
    };
    let late = columns.iter().enumerate().filter_map(|(index, column)| {
        let (column, along) = (column.as_ref()?, (index as f64 + 0.5) / columns.len() as f64);
        Some((percent(along), column, column.late.as_ref()?))
    });
    let y = |time| percent(1.0 - scale.place(time));
    let has_dots = late.clone().count() <= MOST_DOTS;
    html! {
        figure.timeline {
            svg.plot.tall role="img" aria-label="Times over the run" {
                (plot::rows(&scale.ticks(MOST_TICKS + 1)))
                (plot::stretched(html! {
                    path.longest d=(area(|it| it.late.is_none().then_some(it.longest))) {}
                    path.late d=(area(|it| it.late.is_some().then_some(it.longest))) {}
                    path.usual d=(area(|it| Some(it.median))) {}
                }))
                @for (x, column, words) in late {
                    g.spike {
                        title { (words) }
                        line x1=(x) x2=(x) y1=(y(column.median)) y2=(y(column.longest)) {}
                        @if has_dots { circle cx=(x) cy=(y(column.longest)) r="3" {} }
                    }
                }
                @if let Some((time, _)) = deadline.as_ref().filter(|it| !scale.ends_below(it.0)) {
                    line.limit x1="0" x2="100%" y1=(y(*time)) y2=(y(*time)) {}
                }
            }
            (plot::axis(ticks))
            (plot::legend(legend, deadline, *scale))
            @for one in readings { (reading(one)) }
            @if let Some(sentence) = steady { div.reading { (sentence) } }
        }
    }
}

fn reading(Readings { label, lines }: &Readings) -> Markup {
    let line = |points: &Vec<(f64, f64)>| {
        format!("M{}h0", points.iter().map(|&(along, height)| point(along, height)).join(" "))
    };
    html! {
        div.reading { (label) }
        svg.plot.low aria-hidden="true" {
            (plot::stretched(html! { path.gauge d=(lines.iter().map(line).join("")) {} }))
        }
    }
}

/// The counts are logarithmic, so that one stall among millions shows.
fn histogram(Histogram { scale, bars, deadline, legend }: &Histogram) -> Markup {
    let most = bars.iter().map(|&(count, _)| count).fold(10.0, f64::max);
    let height = |count: f64| (3.0 * count).log10() / (3.3 * most).log10();
    let path = |late: bool| {
        let shown = |&(count, is_late): &(f64, bool)| {
            (is_late == late && count >= 0.5).then(|| height(count))
        };
        plot::columns(bars.iter().map(shown), 0.15)
    };
    let decades = most.log10() as u32;
    let counts = (0..=decades).step_by(decades as usize / 5 + 1).map(|power| 10_u64.pow(power));
    let counts: Vec<_> = counts.map(|count| (height(count as f64), grouped(count))).collect();
    html! {
        figure.histogram {
            svg.plot.medium role="img" aria-label="How often each time occurs" {
                (plot::rows(&counts))
                (plot::stretched(html! { path.usual d=(path(false)) {} path.late d=(path(true)) {} }))
                (plot::upright_limit(deadline, *scale))
            }
            (plot::axis(&scale.ticks(MOST_TICKS)))
            (plot::legend(legend, deadline, *scale))
        }
    }
}

fn frames(Frames { scale, frames, deadline, legend }: &Frames) -> Markup {
    const LANE: usize = 14;
    html! {
        figure.frames {
            @for Frame { name, caption, lanes, stack } in frames {
                div.frame {
                    p { strong { (inline(name)) } " " (inline(caption)) }
                    svg.lanes height=(lanes.len() * LANE + 4) aria-hidden="true" {
                        @for (lane, stretches) in lanes.iter().enumerate() {
                            @for Stretch { ink, name, begins, takes } in stretches {
                                @let from = scale.place(*begins);
                                @let width = scale.place(*begins + *takes) - from;
                                rect.(ink) x=(percent(from)) width=(percent(width))
                                    y=(lane * LANE + 3) height=(LANE - 2) {
                                    title { (printable(name)) ": " (takes) }
                                }
                            }
                        }
                        (plot::upright_limit(deadline, *scale))
                    }
                    @if !stack.is_empty() {
                        ol.stack {
                            @for (function, source, own) in stack {
                                li.own[*own] { code { (printable(function)) } " " (printable(source)) }
                            }
                        }
                    }
                }
            }
            (plot::axis(&scale.ticks(MOST_TICKS + 1)))
            (plot::legend(legend, deadline, *scale))
        }
    }
}

pub fn dots(chart: &DotChart) -> Markup {
    const INKS: [Ink; 4] = [Ink::Usual, Ink::Driver, Ink::Gpu, Ink::Queue];
    let marks = chart.lines.iter().flat_map(|(_, marks)| marks.iter().flatten());
    let Some(scale) = Scale::covering(marks.flat_map(|mark| [mark.low, mark.high])) else {
        return html! {};
    };
    let x = |time| percent(scale.place(time));
    let legend = INKS.into_iter().zip(chart.legend.clone()).collect();
    html! {
        figure.dots {
            @for (label, marks) in &chart.lines {
                div.reading { (inline(label)) }
                svg.lanes height="14" aria-hidden="true" {
                    line.grid x1="0" x2="100%" y1="7" y2="7" {}
                    @for (mark, ink) in marks.iter().zip(INKS) {
                        @if let Some(mark) = mark {
                            line.range.(ink) x1=(x(mark.low)) x2=(x(mark.high)) y1="7" y2="7" {}
                            circle.(ink) cx=(x(mark.typical)) cy="7" r="5" { title { (mark.typical) } }
                        }
                    }
                }
            }
            (plot::axis(&scale.ticks(MOST_TICKS)))
            (plot::legend(&legend, &None, scale))
        }
    }
}
