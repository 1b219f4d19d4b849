//! The sinks that every live measurement has, with a screen or without: analysis and the outputs.

use super::Source;
use super::outputs::Outputs;
use super::pipeline::Sink;
use crate::analysis::charts::ChartBuilder;
use crate::analysis::{Analyzer, Options};
use crate::model::{Event, Failure};
use crate::report::charts::Charts;
use crate::report::{Recording, Report};

pub struct Measurement {
    pub analyzer: Analyzer,
    pub outputs: Outputs,
    /// Only for a page.
    charts: Option<ChartBuilder>,
}

/// What is left when the source has stopped.
pub struct Ending {
    pub report: Report,
    pub charts: Option<Charts>,
    /// Why the source stopped, if it failed.
    pub failure: Option<Failure>,
    /// It ended sooner than planned, so it meets no budget.
    pub cut_short: bool,
    pub recording: Option<Result<Recording, Failure>>,
}

impl Measurement {
    pub fn new(options: Options, outputs: Outputs) -> Self {
        Self {
            analyzer: Analyzer::new(Options { forgets: true, ..options }),
            outputs,
            charts: None,
        }
    }

    /// Keeps the charts of the whole run, if they are `wanted`.
    pub fn charting(self, wanted: bool) -> Self {
        Self { charts: wanted.then(ChartBuilder::for_file), ..self }
    }

    /// Call it after each batch of events.
    pub fn tick(&mut self, source: &mut dyn Source) {
        self.outputs.tick(source.now(), &self.analyzer);
        source.sample_activity(
            self.analyzer.wants_activity_sampling() || self.outputs.wants_activity(),
        );
    }

    /// The source has stopped: ends the open segments, and saves an incident that is under way.
    pub fn close(&mut self) {
        self.analyzer.finish();
        self.outputs.close(&self.analyzer.report());
    }

    /// Closes the outputs before anything is printed, so that they are whole even if printing
    /// blocks.
    pub fn finish(mut self, failure: Option<Failure>) -> Ending {
        self.close();
        let mut report = self.analyzer.report();
        let (recording, troubles) = self.outputs.finish();
        // The report repeats the troubles, because after a long run nothing else gets read.
        report.warnings.extend(troubles);
        let charts = self.charts.map(|charts| charts.charts());
        Ending { report, charts, cut_short: failure.is_some(), failure, recording }
    }
}

impl Sink for Measurement {
    fn ingest(&mut self, event: &Event) {
        self.analyzer.ingest(event);
        self.outputs.ingest(event);
        self.charts.ingest(event);
    }
}
