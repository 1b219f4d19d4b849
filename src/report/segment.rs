//! The report of a run, segment by segment. Field names are a contract with scripts.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::code::UsualCode;
use super::cycle::{Difference, UsualCycle, WarmUp};
use super::pace::PaceChange;
use super::{AfterPauses, CycleIndex, Detail, Diagnosis, Hole, Mode, Shift, SlowSpell, Stage};
use crate::model::Reason;
use crate::model::gpu_work::KernelCost;
use crate::model::plausibility::Doubt;
use crate::model::program::WatchedProcess;
use crate::model::stop::{FailedCalls, Stop};
use crate::model::system::{Machine, Reading, Tegrastats};
use crate::model::text::counted;
use crate::model::trace::{Overview, Step};
use crate::model::{
    ClockFit, ColdStep, Device, Knobs, LoopName, Measure, Metric, Moment, Nanos, Phase, Point,
    ProbeProcess, RunInfo, SegmentId, Side, StageName, Subject,
};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    pub schema: u32,
    pub source: RunInfo,
    pub machine: Option<Machine>,
    /// The latest.
    pub system: Option<Reading>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tegrastats: Option<Arc<Tegrastats>>,
    /// The processes of a watched program.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub programs: Vec<WatchedProcess>,
    /// In order of their start, but a watched program's come most important first. They are
    /// shared, so that a frame does not copy those that have ended.
    pub segments: Vec<Arc<SegmentReport>>,
    pub warnings: Vec<String>,
    /// What is in no segment, and so puts every budget in doubt.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct SegmentReport {
    pub id: SegmentId,
    pub subject: Subject,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<LoopName>,
    #[serde(rename = "start_ns")]
    pub start: Moment,
    #[serde(rename = "duration_ns")]
    pub duration: Nanos,
    /// The duration, less the time in which measuring was halted or its samples were lost.
    #[serde(rename = "measured_ns")]
    pub measured: Nanos,
    pub device: Option<Device>,
    pub knobs: Option<Knobs>,
    pub probe: Option<ProbeProcess>,
    pub verified: Option<bool>,
    pub notes: Vec<String>,
    pub cold_start: Vec<ColdStep>,
    pub clock: Option<ClockFit>,
    pub samples: u64,
    pub dropped: u64,
    /// Launches a second, over all streams and threads.
    pub rate_hz: Option<f64>,
    /// `--rate auto` is holding back for another context's sake.
    pub backing_off: bool,
    /// For how long it did so. Absent at any other rate.
    #[serde(rename = "backed_off_ns")]
    pub backed_off: Option<Nanos>,
    /// A launch that has not come back.
    pub blocked: Option<Blocked>,
    /// The loop has ceased while its process lived, and has not gone on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Stop>,
    /// Cycles in which a call failed, by the first that did. They are not among the samples.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_cycles: Vec<FailedCalls>,
    /// A metric that the source lacks is absent.
    pub metrics: BTreeMap<Metric, Figures>,
    /// The widest span that the source has, where that is no metric.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<Span>,
    /// The named parts of a log's cycles.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<Stage>,
    /// The log gives only durations. Its cycles are laid end to end, and idle time is unknown.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub untimed: bool,
    /// Tells a log's loop from its others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Measure::is_work")]
    pub measure: Measure,
    /// Present when `untimed`.
    #[serde(skip)]
    pub cycle_index: Option<CycleIndex>,
    /// The flaws that a reader found in the source. [`Self::all_doubts`] adds the other doubts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<Doubt>,
    /// Samples that lack the last instant of the others.
    pub unfinished: u64,
    #[serde(skip)]
    pub detail: Detail,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usual_cycle: Option<UsualCycle>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm_up: Option<WarmUp>,
    /// How a loop kept time: at first, and after each change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paces: Vec<PaceChange>,
    /// Cycles that fell due and never ran. Absent where that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absent: Option<u64>,
    /// The user's functions that fill a usual cycle, the costliest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub usual_code: Vec<UsualCode>,
    /// Where a usual cycle's GPU time goes, the costliest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<KernelCost>,
    pub stalls: Stalls,
    /// The usual launch changed a lot during the segment. A note says so too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shift: Option<Shift>,
    /// The costliest time for which a loop was slower, if neither `shift` nor `modes` tells of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slow_spell: Option<SlowSpell>,
    /// Fastest first. Empty for a loop with one speed, and for what is no loop.
    pub modes: Vec<Mode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_pauses: Option<AfterPauses>,
    /// A file has no launches for a long time. A note says so too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hole: Option<Hole>,
    /// One for each source, worst first.
    pub periods: Vec<Period>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Deadline>,
    /// The first launch over `--stop-on`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_by: Option<Stall>,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trace: Option<Overview>,
    /// The steps that a traced program marked, in order.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub steps: Arc<[Step]>,
    #[serde(skip)]
    pub running: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Figures {
    #[serde(rename = "min_ns")]
    pub min: Nanos,
    #[serde(rename = "p50_ns")]
    pub p50: Nanos,
    #[serde(rename = "p90_ns")]
    pub p90: Nanos,
    #[serde(rename = "p99_ns")]
    pub p99: Nanos,
    #[serde(rename = "p99_9_ns")]
    pub p99_9: Nanos,
    #[serde(rename = "p99_99_ns")]
    pub p99_99: Nanos,
    #[serde(rename = "max_ns")]
    pub max: Nanos,
    #[serde(rename = "mean_ns")]
    pub mean: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Span {
    pub from: Point,
    pub to: Point,
    pub samples: u64,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Blocked {
    #[serde(rename = "since_ns")]
    pub since: Moment,
    #[serde(rename = "for_ns")]
    pub so_far: Nanos,
    pub phase: Phase,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Stalls {
    pub count: u64,
    /// Unknown until there are enough samples for a baseline.
    #[serde(rename = "threshold_ns")]
    pub threshold: Option<Nanos>,
    /// Those that the count stands on. Known when `threshold` is.
    pub thresholds: Option<Thresholds>,
    /// The median that the threshold stands on: of the latest launches, as the baseline moves.
    #[serde(rename = "usual_ns")]
    pub usual: Option<Nanos>,
    #[serde(rename = "time_lost_ns")]
    pub time_lost: Nanos,
    /// The stalls whose phase is known.
    pub by_phase: BTreeMap<Phase, Share>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub by_difference: BTreeMap<Reason, Share>,
    pub pattern: StallPattern,
    /// The longest few, worst first.
    pub worst: Vec<Stall>,
    /// The last few hundred, oldest first, for the dashboard's log.
    #[serde(skip)]
    pub recent: Vec<Stall>,
}

/// The threshold moves with the baseline, so the latest one need not fit every stall.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Thresholds {
    /// Every stall was longer than this, unless it counts by `launch`.
    #[serde(rename = "lowest_ns")]
    pub lowest: Nanos,
    /// Everything longer than this was a stall.
    #[serde(rename = "highest_ns")]
    pub highest: Nanos,
    /// Set when some stalls count only because the launch itself took longer than this.
    #[serde(rename = "launch_ns")]
    pub launch: Option<Nanos>,
    /// The same for the time from the last call's return to the end of the GPU's work.
    #[serde(rename = "after_call_ns", skip_serializing_if = "Option::is_none")]
    pub after_call: Option<Nanos>,
    /// The same for the GPU's work, from its start to its end.
    #[serde(rename = "exec_ns", skip_serializing_if = "Option::is_none")]
    pub exec: Option<Nanos>,
    /// The least excess of any stall.
    #[serde(skip)]
    pub least_excess: Nanos,
}

impl SegmentReport {
    /// Every reason not to trust the figures, each as a clause.
    pub fn all_doubts(&self) -> Vec<String> {
        let dropped = (self.dropped > 0).then(|| {
            format!(
                "{} lost, and in no figure",
                counted(self.dropped, "sample was", "samples were")
            )
        });
        let unfinished = (self.unfinished > 0)
            .then(|| format!("{} never finished", self.subject.counted(self.unfinished)));
        let unverified = (self.verified == Some(false))
            .then(|| "the GPU's results were not confirmed against the CPU's".to_owned());
        let flaws = self.doubts.iter().map(ToString::to_string);
        flaws.chain(dropped).chain(unfinished).chain(unverified).collect()
    }

    /// For a report that gives the verdict, which begins with some of the doubts.
    pub fn doubts_beyond_verdict(&self) -> Vec<String> {
        let mut doubts = self.all_doubts();
        doubts.retain(|doubt| !self.diagnosis.verdict.contains(doubt));
        doubts
    }

    /// A threshold that is true of the count: "54.0 µs", or "2.50 ms, or 62.0 µs in launch". Where
    /// the level moved so that most cycles exceed the lowest, "the level around them".
    pub fn stalls_counted_over(&self) -> Option<String> {
        let Some(all) = self.stalls.thresholds else {
            return self.stalls.threshold.map(|threshold| threshold.to_string());
        };
        let whole = if self.stalls.count == 0 { all.highest } else { all.lowest };
        if self.stalls_are_relative() {
            return Some(format!("the level around them by {} or more", all.least_excess));
        }
        let apart = [
            (all.launch, "in launch"),
            (all.exec, "in exec"),
            (all.after_call, "after the last call"),
        ];
        let apart =
            apart.into_iter().filter_map(|(limit, of)| Some(format!(", or {} {of}", limit?)));
        Some(whole.to_string() + &apart.collect::<String>())
    }

    /// Whether some stalls are shorter than the segment's median, since they stood out from a
    /// lower level. They must then be described by their excess.
    pub fn stalls_are_relative(&self) -> bool {
        let moved = self.stalls.thresholds.filter(|all| all.lowest < all.highest);
        self.stalls.count > 0 && moved.is_some_and(|all| Some(all.lowest) < self.median())
    }

    /// Of the span that stalls are judged by. A trace has none: its backlog is in every metric.
    pub fn median(&self) -> Option<Nanos> {
        let spans = self.metrics.values().chain(self.span.as_ref().map(|span| &span.figures));
        spans.map(|figures| figures.p50).max().filter(|_| self.subject.repeats_one_workload())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Share {
    pub count: u64,
    #[serde(rename = "time_lost_ns")]
    pub time_lost: Nanos,
}

/// How the cycles fared against `--deadline`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Deadline {
    #[serde(rename = "limit_ns")]
    pub limit: Nanos,
    /// Those that ran and those that were skipped.
    pub cycles: u64,
    /// Those that were late, unfinished or skipped.
    pub misses: u64,
    pub skipped: u64,
    /// How many runs of misses there were.
    #[serde(skip)]
    pub streaks: u64,
    /// The most misses in a row.
    pub longest_streak: u64,
    #[serde(rename = "longest_streak_at_ns")]
    pub longest_streak_at: Option<Moment>,
}

impl Deadline {
    pub fn share_missed(&self) -> f64 {
        self.misses as f64 / self.cycles.max(1) as f64
    }
}

/// How the stalls are spread over time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StallPattern {
    None,
    Periodic,
    Irregular,
    #[default]
    TooShort,
    RateTooLow,
    Crowded,
}

/// One delay, however many launches it held up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stall {
    /// The first instant of the launch that was held up.
    #[serde(rename = "at_ns")]
    pub at: Moment,
    /// The whole of that launch.
    #[serde(rename = "length_ns")]
    pub length: Nanos,
    /// How much longer than usual it took.
    #[serde(rename = "excess_ns")]
    pub excess: Nanos,
    /// Unknown when the source lacks the instants that would tell.
    pub phase: Option<Phase>,
    /// The time spent in each phase, indexed by `Phase`.
    #[serde(rename = "phases_ns")]
    pub phases: [Option<Nanos>; 5],
    /// The stage of a log's cycle that holds most of the excess.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<StageName>,
    /// The cycle's number from 1, in a log without times.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycle: Option<u64>,
    /// Only a watched program shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub difference: Option<Difference>,
}

impl Stall {
    /// A smaller excess is the everyday jitter of an ordinary kernel, and makes no finding.
    pub const NOTABLE: Nanos = Nanos::micros(100);
    /// So many of the longest keep their parts and their stack, for the views that draw them.
    pub const WORST_DRAWN: usize = 16;

    pub fn side(&self) -> Side {
        self.difference.map_or(Side::of(self.phase), |difference| difference.kind.side())
    }
}

/// A source of repeating stalls.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Period {
    #[serde(rename = "period_ns")]
    pub period: Nanos,
    /// Set when the stalls follow the count of launches rather than the clock.
    pub every_launches: Option<u64>,
    /// The step of the launches' fixed grid, when a faster source could hide between them.
    #[serde(rename = "may_beat_with_ns")]
    pub may_beat_with: Option<Nanos>,
    /// Set when the main stall comes only this often: whenever the source and a loop on a fixed
    /// schedule line up. In the source's other cycles, the loop pays only for a context switch.
    #[serde(rename = "beat_ns", skip_serializing_if = "Option::is_none")]
    pub beat: Option<Nanos>,
    pub phase: Option<Phase>,
    /// The typical size of its main stall.
    #[serde(rename = "stall_ns")]
    pub stall: Nanos,
    pub count: u64,
    #[serde(rename = "time_lost_ns")]
    pub time_lost: Nanos,
    /// Minus the decimal logarithm of the chance that random stalls line up this well.
    pub significance: f64,
    #[serde(rename = "first_ns")]
    pub first: Moment,
    #[serde(rename = "last_ns")]
    pub last: Moment,
    /// Real, but too small to matter, like the kernel's timer tick.
    pub harmless: bool,
    /// Recent stalls folded on the period: their place in the cycle, from 0 to 1, and their
    /// length. The source's own lie around 0.5, also when it drifts.
    #[serde(skip)]
    pub folded: Vec<(f32, Nanos)>,
}

impl Period {
    /// Whether this may be the same source as one with that period, measured another time.
    pub fn matches(&self, period: Nanos) -> bool {
        (self.period.as_f64() / period.as_f64() - 1.0).abs() < 0.03
    }
}
