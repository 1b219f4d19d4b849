//! The parts that all pictures share.
//!
//! A plot has no size of its own. Its labels are placed in percent and keep their size on any
//! screen, while its marks lie in an inner SVG that stretches.

use maud::{Markup, html};

use crate::report::charts::Scale;
use crate::report::document::picture::{Legend, Limit};

/// The inner SVG is this many units wide and high.
const UNITS: f64 = 1_000.0;
/// As many labels as fit side by side on a phone.
pub const MOST_TICKS: u16 = 5;

pub fn percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share.clamp(0.0, 1.0))
}

/// A point of a path, from its place along the plot and its height, both from 0 to 1.
pub fn point(along: f64, height: f64) -> String {
    format!("{:.1} {:.0}", UNITS * along, UNITS * (1.0 - height))
}

pub fn stretched(marks: Markup) -> Markup {
    html! {
        svg viewBox=(format!("0 0 {UNITS} {UNITS}")) preserveAspectRatio="none" { (marks) }
    }
}

/// A path that fills equal columns up to their heights. `gap` is the share of each that stays free.
pub fn columns(heights: impl ExactSizeIterator<Item = Option<f64>>, gap: f64) -> String {
    let count = heights.len() as f64;
    let column = |(index, height): (usize, Option<f64>)| {
        let [left, right] = [gap / 2.0, 1.0 - gap / 2.0].map(|edge| (index as f64 + edge) / count);
        let corners = [(left, 0.0), (left, height?), (right, height?), (right, 0.0)];
        Some(format!("M{}Z", corners.map(|(along, height)| point(along, height)).join(" ")))
    };
    heights.enumerate().filter_map(column).collect()
}

/// Zero needs no unit, and one that no other label has would only puzzle.
fn plain_zero(name: &str) -> &str {
    if name == "0 ns" { "0" } else { name }
}

/// Lines across the plot, named at its left.
pub fn rows(ticks: &[(f64, String)]) -> Markup {
    html! {
        @for (height, name) in ticks {
            @let y = percent(1.0 - height);
            line.grid x1="0" x2="100%" y1=(y) y2=(y) {}
            text.left x="-6" y=(y) dy="4" { (plain_zero(name)) }
        }
    }
}

/// The axis below a plot.
pub fn axis(ticks: &[(f64, String)]) -> Markup {
    html! {
        svg.axis aria-hidden="true" {
            line x1="0" x2="100%" y1="0" y2="0" {}
            @for (along, name) in ticks {
                @let x = percent(*along);
                line x1=(x) x2=(x) y1="0" y2="4" {}
                text x=(x) y="17" { (plain_zero(name)) }
            }
        }
    }
}

/// The deadline as an upright line, if the scale reaches it.
pub fn upright_limit(limit: &Limit, scale: Scale) -> Markup {
    html! {
        @if let Some((time, _)) = limit.as_ref().filter(|(time, _)| !scale.ends_below(*time)) {
            @let x = percent(scale.place(*time));
            line.limit x1=(x) x2=(x) y1="0" y2="100%" {}
        }
    }
}

/// `limit` is listed last. The scale may end below it, and the legend then says so.
pub fn legend(entries: &Legend, limit: &Limit, scale: Scale) -> Markup {
    html! {
        figcaption {
            @for (ink, name) in entries { span { i.(ink) {} (name) } " " }
            @match limit {
                Some((time, name)) if scale.ends_below(*time) => span { (name) ", beyond the axis" },
                Some((_, name)) => span { i.deadline {} (name) },
                None => {},
            }
        }
    }
}
