//! Shows how far a sweep is, on standard error, and records it.

use std::io::{self, IsTerminal};

use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::output;
use crate::model::{Event, Failure};
use crate::os::signals::Interrupt;
use crate::session::pipeline::Sink;
use crate::session::recorder::Recorder;
use crate::session::sweep::Observer;

/// A log gets this many lines instead of a bar.
const LINES: usize = 5;

pub struct Progress {
    bar: Option<ProgressBar>,
    lines_told: usize,
    setting: String,
    interrupt: Interrupt,
    recorder: Option<Recorder>,
}

impl Progress {
    pub fn new(interrupt: Interrupt, recorder: Option<Recorder>) -> Self {
        let bar = io::stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed} {wide_msg}");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
            ProgressBar::new(1).with_style(style).with_message("starting")
        });
        Self { bar, lines_told: 0, setting: String::new(), interrupt, recorder }
    }

    /// An error when the recording is incomplete.
    pub fn finish(self) -> Result<(), Failure> {
        if let Some(bar) = self.bar {
            bar.finish_and_clear();
        }
        if let Some(recorder) = self.recorder {
            let recording = recorder.finish()?;
            if recording.bytes > 0 {
                output::tell(&format!("recorded to {}", recording.path.display()));
            }
            recording.trouble.iter().for_each(|trouble| output::tell(trouble));
        }
        Ok(())
    }
}

impl Observer for Progress {
    fn begins(&mut self, done: usize, total: usize, setting: &str) {
        setting.clone_into(&mut self.setting);
        if let Some(bar) = &self.bar {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
            bar.set_message(self.setting.clone());
        } else if done * LINES >= self.lines_told * total {
            self.lines_told += 1;
            output::tell(&format!("trial {} of {total}: {setting}", done + 1));
        }
    }

    fn interrupted(&self) -> bool {
        self.interrupt.raised()
    }
}

impl Sink for Progress {
    fn ingest(&mut self, event: &Event) {
        if let Some(recorder) = &mut self.recorder {
            recorder.record(event);
        }
        if let (Some(bar), Event::Blocked { since, at, phase, .. }) = (&self.bar, event) {
            bar.set_message(format!("{}: {} {}", self.setting, *at - *since, phase.in_words()));
        }
    }
}
