//! Finds the stalls of one segment.
//!
//! Samples become rounds, rounds are put in order of time, and each is judged against the
//! baseline of those before it.

mod baseline;
mod deadline;
mod detector;
mod drift;
mod grid;
mod level;
mod limits;
mod log;
mod queue;
mod round;

pub use baseline::{FEWEST_ROUNDS, Usual};
pub use detector::Found;
pub use level::rounding;
pub use round::Round;

use std::collections::VecDeque;

use self::baseline::Baseline;
use self::deadline::{Misses, Schedule};
use self::detector::Detector;
use self::drift::Drift;
use self::limits::Limits;
use self::log::Log;
use self::queue::Queue;
use self::round::Rounds;
use super::Options;
use super::periods::Periods;
use crate::model::{Knobs, Moment, Nanos, SHORTEST_TIME_SLICE, Sample, SegmentStart};
use crate::report::{SegmentReport, Stall, StallPattern, Stalls};

/// The mean wait behind a rival that uses its whole turn.
pub const SLICE_LIKE: Nanos = Nanos(SHORTEST_TIME_SLICE.0 / 2);
const GAPS_KEPT: usize = 64;
/// Fewer stalls than this cannot show a period.
const FEWEST_FOR_A_PATTERN: u64 = 8;
/// Rounds a second.
const LOWEST_RATE: f64 = 30.0;

#[derive(Clone)]
pub struct StallFinder {
    options: Options,
    rounds: Rounds,
    queue: Queue,
    baseline: Baseline,
    detector: Detector,
    drift: Drift,
    /// The samples are a profiler's: a program's launches, which are not alike.
    traced: bool,
    limits: Limits,
    log: Log,
    periods: Periods,
    misses: Option<Misses>,
    /// Stretches in which we measured nothing, until the rounds have passed them.
    gaps: VecDeque<(Moment, Moment)>,
    judged: u64,
    /// Runs of stalls with no launch getting through, and the round that the latest ends on.
    bursts: (u64, Option<u64>),
    /// The first round over `Options::stop_on`.
    tripped_by: Option<Round>,
    /// Found, and not yet taken.
    fresh: Vec<Stall>,
}

impl StallFinder {
    pub fn new(start: &SegmentStart, options: &Options) -> Self {
        let knobs = start.knobs.as_ref();
        Self {
            options: options.clone(),
            rounds: Rounds::new(knobs.map(Knobs::measured_streams)),
            queue: Queue::default(),
            baseline: Baseline::default(),
            detector: Detector::default(),
            drift: Drift::default(),
            traced: false,
            limits: Limits::default(),
            log: Log::new(start.at),
            periods: Periods::new(knobs.is_none()),
            misses: options.deadline.map(|limit| Misses::new(limit, Schedule::of(knobs))),
            gaps: VecDeque::new(),
            judged: 0,
            bursts: (0, None),
            tripped_by: None,
            fresh: Vec::new(),
        }
    }

    /// A log's round is only known to be whole when the next one opens. `--stop-on` must see it
    /// before that one counts.
    pub fn expect(&mut self, next: &Sample) {
        if self.options.stop_on.is_some()
            && let Some(round) = self.rounds.ended_by(next)
        {
            self.enqueue(round);
        }
    }

    pub fn push(&mut self, sample: &Sample) {
        self.traced |= sample.trace.is_some();
        let mut complete = [None; 2];
        let mut slots = complete.iter_mut();
        self.rounds.push(sample, |round| slots.next().into_iter().for_each(|s| *s = Some(round)));
        for round in complete.into_iter().flatten() {
            self.enqueue(round);
        }
    }

    pub fn gap(&mut self, from: Moment, to: Moment) {
        if self.gaps.len() == GAPS_KEPT {
            self.gaps.pop_front();
        }
        self.gaps.push_back((from, to.max(from)));
    }

    pub fn dropped(&mut self, count: u64) {
        if let Some(misses) = &mut self.misses {
            misses.excuse(count);
        }
    }

    /// Judges everything that is held back, because no more is coming for now.
    pub fn flush(&mut self) {
        for round in self.rounds.finish() {
            self.enqueue(round);
        }
        let held = self.queue.drain();
        self.judge(&held);
        if let Some(found) = self.detector.finish() {
            self.record(found);
        }
        self.periods.flush(self.log.recent());
    }

    pub fn take_fresh(&mut self) -> impl Iterator<Item = Stall> {
        self.fresh.drain(..)
    }

    /// When the first round over `Options::stop_on` began.
    pub fn tripped_at(&self) -> Option<Moment> {
        self.tripped_by.as_ref().map(|round| round.begins)
    }

    pub fn fill(&self, report: &mut SegmentReport) {
        let usual = self.baseline.usual();
        report.periods = self.periods.found().to_vec();
        // Nothing can hide between rounds that overlap.
        let grid =
            usual.and_then(|usual| usual.cadence.filter(|c| c.fixed && c.interval > usual.length));
        for period in report.periods.iter_mut().filter(|period| period.every_launches.is_none()) {
            period.may_beat_with =
                grid.map(|grid| grid.interval).filter(|&step| period.stall < step);
        }
        report.deadline = self.misses.as_ref().map(Misses::report);
        report.stopped_by = self.tripped_by.map(|round| detector::describe(&round, usual.as_ref()));
        report.stalls = Stalls {
            threshold: self.usual().map(|usual| usual.threshold),
            thresholds: self.usual().map(|usual| self.limits.around(&usual)),
            launch_margin: self.usual().and_then(|usual| Some(usual.launch?.margin)),
            usual: usual.map(|usual| usual.length),
            ..self.log.stalls()
        };
        if !self.traced {
            self.note_drift(report);
        }
        report.stalls.pattern = self.pattern(report);
    }

    fn note_drift(&self, report: &mut SegmentReport) {
        report.shift = self.drift.shift();
        report.hole = self.drift.hole().filter(|_| report.knobs.is_none());
        if let Some(shift) = report.shift {
            let mut note = format!("{shift} The percentiles mix these levels.");
            if self.options.stall_threshold.is_none() {
                note +=
                    " The stall threshold follows the usual launch: --stall-threshold fixes it.";
            }
            report.notes.push(note);
        }
        report.notes.extend(report.hole.map(|hole| {
            format!("{hole} That is no stall, but the rate and the share of time lost include it.")
        }));
    }

    fn enqueue(&mut self, round: Round) {
        if let (Some(limit), None) = (self.options.stop_on, self.tripped_by) {
            self.tripped_by = Some(self.outside_gaps(round)).filter(|own| own.length() > limit);
        }
        let ready = self.queue.push(round);
        self.judge(&ready);
    }

    fn judge(&mut self, rounds: &[Round]) {
        if rounds.is_empty() {
            return;
        }
        self.baseline.prime(rounds, !self.traced);
        for &whole in rounds {
            let round = self.outside_gaps(whole);
            let resumed = self.leave_gaps(&whole);
            let usual = self.usual();
            if let Some(misses) = &mut self.misses {
                misses.judge(&round, usual.and_then(|usual| usual.cadence), resumed);
            }
            if let Some(usual) = &usual {
                self.limits.judged(&round, usual);
                if let Some(found) = self.detector.judge(round, self.judged, usual) {
                    self.record(found);
                }
                let recent = self.log.recent();
                self.periods.launched(round.begins, self.judged, resumed.is_some(), recent);
            }
            self.drift.learn(&round);
            self.baseline.learn(round, !self.traced);
            self.judged += 1;
        }
        if let (Some(last), Some(usual)) = (rounds.last(), self.baseline.usual()) {
            self.log.note_usual(last.begins, usual.length);
        }
    }

    /// The baseline, with the user's word on the threshold.
    fn usual(&self) -> Option<Usual> {
        let Options { stall_threshold, stop_on, .. } = self.options;
        let learnt = self.baseline.usual();
        let threshold = match stall_threshold.or(learnt.map(|usual| usual.threshold)) {
            Some(threshold) => threshold.min(stop_on.unwrap_or(threshold)),
            // The launch that stopped the run is a stall, even before there is a baseline.
            None => stop_on.filter(|_| self.tripped_by.is_some())?,
        };
        let launch = learnt.and_then(|usual| usual.launch).filter(|_| stall_threshold.is_none());
        Some(Usual { threshold, launch, ..learnt.unwrap_or_default() })
    }

    fn outside_gaps(&self, round: Round) -> Round {
        self.gaps.iter().rev().fold(round, |round, &(from, to)| round.without(from, to))
    }

    /// The length of the gaps that this round is the first to follow.
    fn leave_gaps(&mut self, round: &Round) -> Option<Nanos> {
        let mut passed = None;
        while let Some(&(from, to)) = self.gaps.front().filter(|gap| gap.1 <= round.begins) {
            passed = Some(passed.unwrap_or_default() + (to - from));
            self.gaps.pop_front();
        }
        passed
    }

    fn record(&mut self, found: Found) {
        let (count, last) = self.bursts;
        let apart = last.is_none_or(|last| found.rounds.0 > last + 1);
        self.bursts = (count + u64::from(apart), Some(found.rounds.1));
        self.log.add(found.stall);
        self.periods.stalled(&found);
        self.fresh.push(found.stall);
    }

    fn pattern(&self, report: &SegmentReport) -> StallPattern {
        let stalls = &report.stalls;
        // A period shows only where enough launches pass between its stalls.
        let crowded = stalls.count > self.judged / 4;
        let rate = self.judged as f64 / report.measured.as_secs_f64();
        let sparse = rate.round() < LOWEST_RATE;
        match stalls.count {
            _ if report.periods.iter().any(|period| !period.harmless) => StallPattern::Periodic,
            _ if stalls.threshold.is_none() => StallPattern::TooShort,
            // A probe this slow misses most stalls. A file's loop has only those that it met.
            _ if sparse && report.knobs.is_some() => StallPattern::RateTooLow,
            0 => StallPattern::None,
            1..FEWEST_FOR_A_PATTERN => StallPattern::TooShort,
            _ if crowded && sparse => StallPattern::RateTooLow,
            _ if crowded => StallPattern::Crowded,
            // However many launches a step makes late, it happened once.
            _ if report.shift.is_some() && self.bursts.0 < FEWEST_FOR_A_PATTERN => {
                StallPattern::TooShort
            }
            _ => StallPattern::Irregular,
        }
    }
}
