//! A logarithmic axis of time.

use ratatui::layout::Rect;

use super::{Canvas, span};
use crate::model::Nanos;
use crate::report::charts::Bin;
use crate::tui::theme::{FRAME, MUTED};
use crate::tui::words::round_time;

/// Room for "100 µs", a space and the axis.
const GUTTER: u16 = 8;

/// Its ends are decimal logarithms of nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogScale {
    low: f64,
    high: f64,
}

impl LogScale {
    /// Its ends move in half decades, so that the picture does not twitch with each new extreme.
    pub fn covering(times: impl IntoIterator<Item = Nanos>) -> Option<Self> {
        let ends = times.into_iter().map(|time| (logarithm(time), logarithm(time)));
        let (least, most) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        let low = (((least - 0.1) * 2.0).floor() / 2.0).max(logarithm(Bin::FLOOR));
        let high = ((most + 0.05) * 2.0).ceil() / 2.0;
        Some(Self { low, high: high.max(low + 1.5) })
    }

    /// From 0 to 1.
    pub fn place(self, time: Nanos) -> f64 {
        ((logarithm(time) - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    pub fn decades(self) -> f64 {
        self.high - self.low
    }

    /// The powers of ten, with their places and names.
    pub fn ticks(self) -> impl DoubleEndedIterator<Item = (f64, String)> {
        (self.low.ceil() as i32..=self.high.floor() as i32).map(move |power| {
            let time = Nanos::from_f64(10f64.powi(power));
            (self.place(time), round_time(time))
        })
    }

    /// Draws itself down the left edge, and gives the room beside it.
    pub fn upright(self, canvas: &mut Canvas) -> Rect {
        (0..canvas.height()).for_each(|y| canvas.put(GUTTER - 1, y, '│', FRAME));
        for (place, name) in self.ticks().rev() {
            let y = canvas.y_at(place);
            if canvas.is_blank(GUTTER - 3, y) {
                canvas.right(GUTTER - 2, y, span(name, MUTED));
                canvas.put(GUTTER - 1, y, '┤', FRAME);
            }
        }
        Rect::new(GUTTER, 0, canvas.width().saturating_sub(GUTTER), canvas.height())
    }
}

fn logarithm(time: Nanos) -> f64 {
    time.max(Bin::FLOOR).as_f64().log10()
}
