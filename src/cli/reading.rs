//! Shows on a terminal how far a long file has been read.

use std::path::Path;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::model::Failure;
use crate::model::trace::TraceFilter;
use crate::session::input::{self, Events, Progress};

/// A file that is read sooner than this gets no bar.
const BAR_AFTER: Duration = Duration::from_millis(400);
const STEPS: u64 = 1000;

/// The bar is on standard error, only when that is a terminal, and goes when this is dropped.
pub struct Reading(ProgressBar);

impl Reading {
    pub fn open(path: &Path, filter: &TraceFilter) -> Result<(Self, Events), Failure> {
        let (reading, progress) = Self::start(path);
        Ok((reading, input::open(path, filter, progress)?))
    }

    /// The bar alone, for a caller that opens the file itself.
    pub fn start(path: &Path) -> (Self, Progress) {
        let style = ProgressStyle::with_template("reading [{bar:30}] {percent}% {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar())
            .progress_chars("=> ");
        let bar = ProgressBar::with_draw_target(Some(STEPS), ProgressDrawTarget::hidden())
            .with_style(style)
            .with_message(input::name(path));
        let (reading, started, shown) = (Self(bar.clone()), Instant::now(), Once::new());
        let progress = Arc::new(move |part: f64| {
            if started.elapsed() > BAR_AFTER {
                shown.call_once(|| bar.set_draw_target(ProgressDrawTarget::stderr()));
                bar.set_position((part * STEPS as f64) as u64);
            }
        });
        (reading, progress)
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
