//! `gpulat run`: the dashboard's measurement, with a report instead of a screen.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::flags::{JudgingFlags, KnobFlags, RecordFlags, SourceFlags, positive_time};
use super::output;
use crate::analysis::Analyzer;
use crate::model::text::{counted, printable};
use crate::model::{Failure, Nanos, Plan};
use crate::os::signals::Interrupt;
use crate::report::Recording;
use crate::session::Origin;
use crate::session::recorder::Recorder;
use crate::session::run::Run;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// How long to measure, start-up not counted. Ctrl-C ends it early, with the report
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = positive_time)]
    duration: Nanos,
    #[command(flatten)]
    judging: JudgingFlags,
    #[command(flatten)]
    knobs: KnobFlags,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    record: RecordFlags,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let interrupt = Interrupt::catch();
    let origin = arguments.source.origin()?;
    let simulated = matches!(origin, Origin::Demo { .. });
    let tempo = origin.headless_tempo();
    let mut recorder = arguments.record.recorder(tempo)?;
    let mut analyzer = Analyzer::new(arguments.judging.options());
    let plan =
        Plan { duration: Some(arguments.duration), ..Plan::endless(arguments.knobs.knobs()) };

    let mut progress = Progress::new(arguments.duration, simulated);
    let run =
        Run { source: origin.open(tempo)?, analyzer: &mut analyzer, recorder: recorder.as_mut() };
    let measured = run.measure(plan, &interrupt, |elapsed, analyzer, recorder| {
        progress.show(elapsed, analyzer, recorder);
    });
    progress.bar.finish_and_clear();

    // The recording is closed first, so that it is whole even if nobody reads our output.
    let recorded = recorder.map(Recorder::finish).transpose();
    let mut report = analyzer.report();
    // After a night, the report is all that gets read.
    report.warnings.extend(match &recorded {
        Ok(recording) => recording.as_ref().and_then(Recording::warning),
        Err(failure) => Some(failure.message.clone()),
    });
    if report.segments.is_empty() && measured.is_err() {
        return measured;
    }
    let judged = arguments.judging.conclude(report);
    // The first failure decides the exit status, and none goes untold.
    let mut failures = [measured, recorded.map(drop), judged].into_iter().filter_map(Result::err);
    let first = failures.next();
    failures.for_each(|failure| output::tell(&failure.message));
    first.map_or(Ok(()), Err)
}

/// A bar on a terminal; in a log, a line at the start and then one each minute.
struct Progress {
    bar: ProgressBar,
    duration: Nanos,
    simulated: bool,
    next: Instant,
    told_trouble: Option<String>,
}

impl Progress {
    fn new(duration: Nanos, simulated: bool) -> Self {
        let style = ProgressStyle::with_template("[{bar:20}] {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar =
            ProgressBar::new(duration.0.unsigned_abs()).with_style(style.progress_chars("=> "));
        bar.set_message("Starting");
        Self { bar, duration, simulated, next: Instant::now(), told_trouble: None }
    }

    fn show(&mut self, elapsed: Nanos, analyzer: &Analyzer, recorder: Option<&Recorder>) {
        let trouble = recorder.and_then(|recorder| recorder.status().trouble);
        if let Some(text) = trouble.as_ref().filter(|_| trouble != self.told_trouble) {
            self.bar.suspend(|| output::tell(text));
        }
        self.told_trouble = trouble;
        if Instant::now() < self.next {
            return;
        }
        let mut line = format!(
            "{}{:.0} of {:.0} s",
            if self.simulated { "SIMULATED: " } else { "measuring: " },
            elapsed.min(self.duration).as_secs_f64(),
            self.duration.as_secs_f64(),
        );
        let report = analyzer.report();
        if let Some(segment) = report.segments.last().filter(|_| elapsed > Nanos::secs(1)) {
            let launches = counted(segment.samples, "launch", "launches");
            line += &format!(", {launches}. {}", printable(&segment.diagnosis.verdict));
        }
        if self.bar.is_hidden() {
            output::tell(&line);
            self.next = Instant::now() + Duration::from_secs(60);
        } else {
            self.bar.set_position(elapsed.0.unsigned_abs());
            self.bar.set_message(line);
            self.next = Instant::now() + Duration::from_millis(200 + fastrand::u64(..100));
        }
    }
}
