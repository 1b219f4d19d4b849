//! The metrics themselves: their names, labels and values.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicU64;
use std::time::SystemTime;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use strum::VariantArray;

use super::recent::Found;
use super::series::{Labels, SeriesTable, with};
use crate::model::{
    Event, Metric, Moment, Nanos, Phase, Sample, SegmentId, SegmentStart, SourceKind,
};
use crate::report::{Confidence, Report, SegmentReport};
use crate::session::pipeline::Sink;

/// The upper bounds of the buckets, in seconds.
const BUCKETS: [f64; 22] = [
    1e-6, 2e-6, 5e-6, 1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 1e-3, 2e-3, 5e-3, 0.01, 0.02, 0.05, 0.1,
    0.2, 0.5, 1.0, 2.0, 5.0, 10.0,
];
/// A stop is told twice a second while it lasts, and no longer once the program does other work.
const STOP_IS_OVER_AFTER: Nanos = Nanos::secs(10);
/// The label of a stall whose phase the source cannot tell.
const UNKNOWN: &str = "unknown";

pub struct Families {
    registry: Registry,
    latency: Family<Labels, Histogram>,
    cycles: Family<Labels, Counter>,
    stalls: Family<Labels, Counter>,
    misses: Family<Labels, Counter>,
    dropped: Family<Labels, Counter>,
    findings: Family<Labels, Gauge>,
    last_sample: Family<Labels, Gauge<f64, AtomicU64>>,
    /// It exists from the start, so that an alert can tell when nothing was ever measured.
    loops: Family<Labels, Gauge>,
    running: Family<Labels, Gauge>,
    stopped: Family<Labels, Gauge>,
    failed: Family<Labels, Counter>,
    series: SeriesTable,
    segments: BTreeMap<SegmentId, Counted>,
}

/// How much of a segment's totals the counters already hold.
#[derive(Default)]
struct Counted {
    series: usize,
    /// Indexed by `Phase`, and last those whose phase is unknown.
    stalls: [u64; Phase::VARIANTS.len() + 1],
    cycles: u64,
    failed: u64,
    misses: u64,
    dropped: u64,
}

impl Families {
    pub fn new() -> Self {
        let mut this = Self {
            registry: Registry::with_prefix("gpulat"),
            latency: Family::new_with_constructor(|| Histogram::new(BUCKETS)),
            cycles: Family::default(),
            stalls: Family::default(),
            misses: Family::default(),
            dropped: Family::default(),
            findings: Family::default(),
            last_sample: Family::default(),
            loops: Family::default(),
            running: Family::default(),
            stopped: Family::default(),
            failed: Family::default(),
            series: SeriesTable::default(),
            segments: BTreeMap::new(),
        };
        let registry = &mut this.registry;
        let help = "How long launches or cycles took, in all and by phase";
        registry.register("latency_seconds", help, this.latency.clone());
        let help = "Cycles of a loop, or launches of the probe, that were measured";
        registry.register("cycles", help, this.cycles.clone());
        let help = "Stalls, by the phase that lost the time";
        registry.register("stalls", help, this.stalls.clone());
        let help = "Cycles that were later than --deadline, or skipped";
        registry.register("deadline_misses", help, this.misses.clone());
        let help = "Samples that gpulat was too slow to take";
        registry.register("dropped_samples", help, this.dropped.clone());
        let help = "1 for each cause that was found in the last two to four minutes";
        registry.register("finding", help, this.findings.clone());
        let help = "When the latest sample ended";
        registry.register("last_sample_timestamp_seconds", help, this.last_sample.clone());
        let help = "Loops of live processes, or GPUs under the probe, that are being measured";
        registry.register("loops", help, this.loops.clone());
        let help = "1 while this loop's process or this probe is being measured, and else 0";
        registry.register("running", help, this.running.clone());
        let help = "1 while this loop has ceased and its process lives on, and else 0";
        registry.register("loop_stopped", help, this.stopped.clone());
        let help = "Cycles in which a launch, a copy or a wait failed";
        registry.register("failed_cycles", help, this.failed.clone());
        this
    }

    /// Adds what the report has gained since the last time.
    pub fn count(&mut self, now: Moment, report: &Report) {
        let reported: BTreeSet<_> = report.segments.iter().map(|segment| segment.id).collect();
        self.segments.retain(|id, _| reported.contains(id));
        report.segments.iter().for_each(|segment| self.count_segment(now, segment));
        self.set_states(now, report);
        // The wall clock is read anew each time, because a robot's may be set long after boot.
        let unix_now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        for series in &mut self.series.all {
            if let Some(at) = series.fresh.take() {
                let unix_time = unix_now.saturating_sub((now - at).to_duration());
                self.last_sample.get_or_create(&series.labels).set(unix_time.as_secs_f64());
            }
        }
    }

    /// Each cause of a series appears once, with its highest confidence.
    pub fn set_findings(&mut self, found: Vec<Found>) {
        let mut surest: BTreeMap<Labels, Confidence> = BTreeMap::new();
        for (segment, cause, confidence) in found {
            let Some(counted) = self.segments.get(&segment) else { continue };
            let labels = with(&self.series.all[counted.series].labels, "cause", cause);
            let kept = surest.entry(labels).or_insert(confidence);
            *kept = confidence.max(*kept);
        }
        self.findings.clear();
        for (labels, confidence) in surest {
            self.findings.get_or_create(&with(&labels, "confidence", confidence)).set(1);
        }
    }

    /// In Prometheus's own text format, the only one that node_exporter reads. The crate writes
    /// OpenMetrics, which differs in leaving `_total` out of a counter's HELP and TYPE lines.
    pub fn text(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode_registry(&mut text, &self.registry);
        let mut lines: Vec<String> = text.lines().map(|line| format!("{line}\n")).collect();
        for place in 1..lines.len() {
            let kind = lines[place].strip_prefix("# TYPE ");
            if let Some(name) = kind.and_then(|rest| rest.strip_suffix(" counter\n")) {
                let (short, full) = (name.to_owned(), format!("{name}_total"));
                for line in &mut lines[place - 1..=place] {
                    *line = line.replacen(&short, &full, 1);
                }
            }
        }
        lines.concat()
    }

    fn set_states(&self, now: Moment, report: &Report) {
        let running: Vec<_> = report.segments.iter().filter(|segment| segment.running).collect();
        // The id keeps the files of several gpulats from clashing in one node_exporter.
        let own = with(&self.series.base(), "pid", std::process::id());
        self.loops.get_or_create(&own).set(running.len() as i64);
        for (place, series) in self.series.all.iter().enumerate() {
            let is_here = |id| self.segments.get(id).is_some_and(|counted| counted.series == place);
            let own: Vec<_> = running.iter().filter(|segment| is_here(&segment.id)).collect();
            let mut stops = own.iter().filter_map(|segment| segment.stopped.as_ref());
            let has_stopped =
                stops.any(|stop| now - (stop.since + stop.so_far) < STOP_IS_OVER_AFTER);
            self.running.get_or_create(&series.labels).set((!own.is_empty()).into());
            self.stopped.get_or_create(&series.labels).set(has_stopped.into());
        }
    }

    fn count_segment(&mut self, now: Moment, segment: &SegmentReport) {
        let Some(counted) = self.segments.get_mut(&segment.id) else { return };
        let series = &mut self.series.all[counted.series];
        if segment.running {
            series.last_running = now;
        }
        let labels = &series.labels;
        // Raising by zero creates the counter, so that Prometheus sees its first increase.
        let raise = |family: &Family<Labels, Counter>, labels: &Labels, held: &mut u64, to: u64| {
            family.get_or_create(labels).inc_by(to.saturating_sub(*held));
            *held = to.max(*held);
        };
        let mut unknown = segment.stalls.count;
        for (phase, held) in Phase::VARIANTS.iter().zip(&mut counted.stalls) {
            let count = segment.stalls.by_phase.get(phase).map_or(0, |share| share.count);
            unknown = unknown.saturating_sub(count);
            raise(&self.stalls, &with(labels, "phase", phase), held, count);
        }
        let held = &mut counted.stalls[Phase::VARIANTS.len()];
        raise(&self.stalls, &with(labels, "phase", UNKNOWN), held, unknown);
        raise(&self.cycles, labels, &mut counted.cycles, segment.samples);
        if segment.program.is_some() {
            let failed = segment.failed_cycles.iter().map(|cycles| cycles.count).sum();
            raise(&self.failed, labels, &mut counted.failed, failed);
        }
        raise(&self.dropped, labels, &mut counted.dropped, segment.dropped);
        if let Some(deadline) = &segment.deadline {
            raise(&self.misses, labels, &mut counted.misses, deadline.misses);
        }
    }

    fn start(&mut self, start: &SegmentStart) {
        let (series, retired) = self.series.place(start);
        if let Some(labels) = retired {
            self.segments.retain(|_, counted| counted.series != series);
            self.remove(&labels);
        }
        self.segments.entry(start.id).or_insert(Counted { series, ..Counted::default() });
    }

    fn remove(&self, labels: &Labels) {
        for metric in Metric::VARIANTS {
            self.latency.remove(&with(labels, "metric", metric));
        }
        for phase in Phase::VARIANTS.iter().map(Phase::to_string).chain([UNKNOWN.to_owned()]) {
            self.stalls.remove(&with(labels, "phase", phase));
        }
        self.cycles.remove(labels);
        self.misses.remove(labels);
        self.dropped.remove(labels);
        self.last_sample.remove(labels);
        self.running.remove(labels);
        self.stopped.remove(labels);
        self.failed.remove(labels);
    }

    fn observe(&mut self, segment: SegmentId, samples: &[Sample]) {
        let Some(counted) = self.segments.get(&segment) else { return };
        let series = &mut self.series.all[counted.series];
        series.fresh = series.fresh.max(samples.last().and_then(Sample::ends));
        for (&metric, histogram) in Metric::VARIANTS.iter().zip(&mut series.histograms) {
            let create =
                || self.latency.get_or_create_owned(&with(&series.labels, "metric", metric));
            for time in samples.iter().filter_map(|sample| sample.metric(metric)) {
                histogram.get_or_insert_with(create).observe(time.as_secs_f64());
            }
        }
    }
}

impl Sink for Families {
    fn ingest(&mut self, event: &Event) {
        match event {
            Event::Run(run) => self.series.simulated = run.kind == SourceKind::Simulated,
            Event::SegmentStart(start) => self.start(start),
            Event::Samples { segment, samples } => self.observe(*segment, samples),
            _ => {}
        }
    }
}
