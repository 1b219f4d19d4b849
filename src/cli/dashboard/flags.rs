//! The flags that the dashboard and `replay` share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::analysis::Options;
use crate::analysis::charts::ChartBuilder;
use crate::cli::reading::Reading;
use crate::model::trace::TraceFilter;
use crate::model::{Failure, LogOptions};
use crate::session::pipeline;
use crate::tui::Baseline;

const DEFAULT_FPS: f64 = 5.0;

#[derive(clap::Args)]
#[command(next_help_heading = "Dashboard")]
pub struct ScreenFlags {
    /// Where the keys p and f save their files, and watch the program's output
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub snapshot_dir: PathBuf,
    /// Frames a second, 1 to 60 [default: 5, or fewer to stay under 20 KB/s at 120x40]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=60))]
    pub(super) fps: Option<u8>,
    /// Draw the histogram against this file's longest segment
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
}

impl ScreenFlags {
    pub fn frame_interval(&self) -> Duration {
        Duration::from_secs_f64(1.0 / self.fps.map_or(DEFAULT_FPS, f64::from))
    }

    /// `log` says how to read the file, if it is a log.
    pub fn baseline(
        &self,
        options: &Options,
        log: LogOptions,
    ) -> Result<Option<Baseline>, Failure> {
        self.baseline.as_deref().map(|path| read_baseline(path, options, log)).transpose()
    }
}

fn read_baseline(path: &Path, options: &Options, log: LogOptions) -> Result<Baseline, Failure> {
    if path == Path::new("-") {
        return Err(Failure::input("the keys come from standard input. Give --baseline a file"));
    }
    let (_progress, events) = Reading::open(path, &TraceFilter { log, ..TraceFilter::default() })?;
    let mut charts = ChartBuilder::default();
    let report = pipeline::analyze_with(events, options.clone(), &mut charts)?;
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    Baseline::of_file(&name, &report, &charts.charts()).ok_or_else(|| {
        Failure::input(format!("{} has no samples. Give --baseline another file", path.display()))
    })
}
