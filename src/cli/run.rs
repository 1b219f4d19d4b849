//! `gpulat run`: the dashboard's measurement, with a report instead of a screen.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::flags::{JudgingFlags, KnobFlags, OutputFlags, SourceFlags, positive_time};
use super::output;
use crate::model::text::printable;
use crate::model::{Failure, Nanos, Plan};
use crate::os::signals::Interrupt;
use crate::session::{Ending, Measurement, Origin, Tempo, destination, headless};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// How long to measure, start-up not counted, or forever. Ctrl-C ends it, with the report
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = run_length)]
    duration: RunLength,
    #[command(flatten)]
    judging: JudgingFlags,
    #[command(flatten)]
    knobs: KnobFlags,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    outputs: OutputFlags,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let origin = arguments.source.origin()?;
    let simulated = matches!(origin, Origin::Demo { .. });
    let RunLength(duration) = arguments.duration;
    let real_time = duration.is_none() || arguments.outputs.needs_real_time();
    let tempo = if real_time { Tempo::RealTime } else { origin.headless_tempo() };
    let options = arguments.judging.options();
    destination::check_apart(arguments.outputs.paths().chain(arguments.judging.format.path()), [])?;
    let page = arguments.judging.format.open_page()?;
    // Opening a FIFO waits for its reader, and Ctrl-C must still end that wait.
    let mut outputs = arguments.outputs.open(tempo, &options)?;
    outputs.check()?;
    let interrupt = Interrupt::catch();
    let plan = Plan { duration, ..Plan::endless(arguments.knobs.knobs()) };

    let mut source = origin.open(tempo)?;
    let mut progress = Progress::new(duration, simulated);
    let bar = progress.bar.clone();
    outputs.log_with(Some(Box::new(move |text| bar.suspend(|| output::tell(text)))));
    let measurement = Measurement::new(options, outputs).charting(page.is_some());
    let show = |elapsed, measurement: &Measurement| progress.show(elapsed, measurement);
    let ending = headless::run(source.as_mut(), Some(plan), measurement, &interrupt, show);
    drop(source);
    progress.bar.finish_and_clear();

    let Ending { report, charts, failure, cut_short, recording } = ending;
    if report.segments.is_empty()
        && let Some(failure) = failure
    {
        return Err(failure);
    }
    output::give_up_when_interrupted(interrupt);
    let judged = arguments.judging.judge(&report, cut_short, page.zip(charts))?;
    let printed = output::print_as_is(&judged.text).and(judged.outcome);
    output::first_failure([failure, recording.and_then(Result::err), printed.err()])
}

/// `None` is for ever. To clap, a bare `Option` would be a flag that may be left out.
#[derive(Clone, Copy)]
struct RunLength(Option<Nanos>);

fn run_length(text: &str) -> Result<RunLength, String> {
    match text {
        "forever" => Ok(RunLength(None)),
        _ => positive_time(text).map(|time| RunLength(Some(time))),
    }
}

/// A bar on a terminal; in a log, a line at the start and then one each minute, or each hour
/// in a run without an end.
struct Progress {
    bar: ProgressBar,
    duration: Option<Nanos>,
    simulated: bool,
    next: Instant,
}

impl Progress {
    fn new(duration: Option<Nanos>, simulated: bool) -> Self {
        let template = if duration.is_some() { "[{bar:20}] {wide_msg}" } else { "{wide_msg}" };
        let length = duration.unwrap_or_default().0.unsigned_abs();
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(length).with_style(style.progress_chars("=> "));
        bar.set_message("Starting");
        Self { bar, duration, simulated, next: Instant::now() }
    }

    fn show(&mut self, elapsed: Nanos, measurement: &Measurement) {
        if Instant::now() < self.next {
            return;
        }
        let mut line = format!(
            "{}{:.0}{} s",
            if self.simulated { "SIMULATED: " } else { "measuring: " },
            elapsed.min(self.duration.unwrap_or(elapsed)).as_secs_f64(),
            self.duration.map(|time| format!(" of {:.0}", time.as_secs_f64())).unwrap_or_default(),
        );
        let report = measurement.analyzer.report();
        if let Some(segment) = report.segments.last().filter(|_| elapsed > Nanos::secs(1)) {
            let launches = segment.subject.counted(segment.samples);
            line += &format!(", {launches}. {}", printable(&segment.diagnosis.verdict));
        }
        if self.bar.is_hidden() {
            output::tell(&line);
            let minutes = if self.duration.is_some() { 1 } else { 60 };
            self.next = Instant::now() + Duration::from_secs(60 * minutes);
        } else {
            self.bar.set_position(elapsed.0.unsigned_abs());
            self.bar.set_message(line);
            self.next = Instant::now() + Duration::from_millis(200 + fastrand::u64(..100));
        }
    }
}
