//! Finds the stalls of one segment.
//!
//! A *round* is the unit that can stall: one cycle of a loop, or one launch on each of the probe's
//! streams. Samples are gathered into rounds and put in order of time, and each round is judged
//! against the *baseline*, which is learnt from the rounds before it. The stalls go on to the
//! search for periods. All rounds go on to the search for *levels*, the speeds at which a loop runs
//! for a while.

mod baseline;
mod cadence;
mod deadline;
mod detector;
mod gaps;
mod lookahead;
mod pattern;
mod reorder;
mod round;
mod rounds;
mod threshold;
mod totals;

pub use baseline::FEWEST_ROUNDS;
pub use pattern::SPARSE_HERTZ;
pub use threshold::longest_usual_cycle;

use self::baseline::{Baseline, Usual};
use self::deadline::Misses;
use self::detector::{Detected, Detector};
use self::gaps::Gaps;
use self::lookahead::{Lookahead, Release};
use self::reorder::Reorder;
use self::round::Round;
use self::rounds::Rounds;
use self::threshold::Spans;
use self::totals::Totals;
use super::Options;
use super::cycles::Cycles;
use super::levels::{JudgedCycle, Levels};
use super::periods::PeriodFinder;
use super::stages::Stages;
use crate::model::program::Absence;
use crate::model::trace::TraceFacts;
use crate::model::{Knobs, Moment, Sample, SegmentStart};
use crate::report::diagnosis::own_rhythm_note;
use crate::report::{SegmentReport, Stall};

#[derive(Clone)]
pub struct StallFinder {
    /// The calls of a watched program, which tell what was different in a stall.
    pub cycles: Cycles,
    /// The stages of a log, which tell where in its cycle a stall was.
    pub stages: Stages,
    options: Options,
    rounds: Rounds,
    reorder: Reorder,
    gaps: Gaps,
    spans: Spans,
    baseline: Baseline,
    lookahead: Lookahead,
    detector: Detector,
    levels: Option<Levels>,
    totals: Totals,
    periods: PeriodFinder,
    misses: Option<Misses>,
    /// The first round over `Options::stop_on`.
    tripped_by: Option<Round>,
    /// The stalls that have been found, and that the caller has not taken yet.
    pub fresh: Vec<Stall>,
}

impl StallFinder {
    pub fn new(start: &SegmentStart, options: &Options) -> Self {
        Self {
            cycles: Cycles::default(),
            stages: Stages::new(start),
            options: options.clone(),
            rounds: Rounds::new(start.knobs.as_ref().map(Knobs::measured_streams)),
            reorder: Reorder::new(start.subject),
            gaps: Gaps::default(),
            spans: Spans::new(start.subject),
            baseline: Baseline::default(),
            detector: Detector::default(),
            lookahead: Lookahead::default(),
            levels: Levels::new(start.subject),
            totals: Totals::new(start.at),
            periods: PeriodFinder::new(start.subject),
            misses: options.deadline.map(|limit| Misses::new(limit, start)),
            tripped_by: None,
            fresh: Vec::new(),
        }
    }

    /// Closes the open round if `next` begins a new one. A log's round is only known to be complete
    /// when the next one opens, and `--stop-on` must judge it before that next sample is counted.
    pub fn expect(&mut self, next: &Sample) {
        if let Some(round) = self.rounds.ended_by(next) {
            self.enqueue(round);
        }
    }

    /// Adds a sample. Call `expect` with the same sample first.
    pub fn push(&mut self, sample: &Sample) {
        if let Some(round) = self.rounds.push(sample) {
            self.enqueue(round);
        }
    }

    pub fn gap(&mut self, from: Moment, to: Moment) {
        self.gaps.add(from, to);
    }

    /// Notes that some cycles just before the next sample never ran.
    pub fn absent(&mut self, absence: Absence) {
        self.rounds.absent(absence);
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
        let held = self.reorder.drain();
        self.admit(&held);
        let undecided = self.lookahead.drain();
        self.judge(&undecided);
        if let Some(detected) = self.detector.finish() {
            self.record(detected);
        }
        self.periods.flush(&self.totals.recent);
    }

    /// When the first round over `Options::stop_on` began.
    pub fn tripped_at(&self) -> Option<Moment> {
        self.tripped_by.as_ref().map(|round| round.begins)
    }

    pub fn fill(&self, report: &mut SegmentReport, trace: Option<&TraceFacts>) {
        let learnt = self.baseline.usual;
        report.periods = self.periods.found().to_vec();
        let own = report.periods.extract_if(.., |period| {
            trace.is_some_and(|facts| facts.is_own_rhythm(period.period, period.phase))
        });
        report.notes.extend(own.filter(|own| !own.harmless).map(|own| own_rhythm_note(&own)));
        report.deadline = self.misses.as_ref().map(Misses::report);
        report.stopped_by =
            self.tripped_by.map(|round| detector::describe(&round, learnt.as_ref()));
        if let Some(stall) = &mut report.stopped_by {
            self.stages.place(stall);
        }
        self.totals.fill(report, self.usual());
        report.stalls.usual = learnt.map(|usual| usual.length);
        report.detail.resolution = self.spans.resolution;
        self.levels.iter().for_each(|levels| levels.fill(report));
        pattern::mark_beats(report, learnt);
        report.stalls.pattern = pattern::of(report, &self.totals);
        self.cycles.fill(report);
        self.stages.fill(report);
    }

    fn enqueue(&mut self, round: Round) {
        if let (Some(limit), None) = (self.options.stop_on, self.tripped_by) {
            self.tripped_by = Some(self.gaps.cut_from(round)).filter(|own| own.length() > limit);
        }
        self.spans.observe(round.length());
        let ready = self.reorder.push(round);
        self.admit(&ready);
    }

    /// Takes rounds in order of time and judges them. A loop's rounds are held back while they may
    /// be the start of a new level.
    fn admit(&mut self, rounds: &[Round]) {
        let Some(last) = rounds.last() else { return };
        if self.baseline.usual.is_none() {
            self.baseline.restart(rounds, self.spans);
        }
        for &round in rounds {
            let usual = self.baseline.usual.as_ref().filter(|_| self.spans.subject.is_a_loop());
            match usual.map_or(Release::Now, |usual| self.lookahead.push(round, usual)) {
                Release::Now => self.judge(&[round]),
                Release::Later => {}
                Release::SameLevel(held) => self.judge(&held),
                Release::NewLevel(held) => {
                    let before = self.baseline.usual.map(|usual| usual.length);
                    self.baseline.restart(&held, self.spans);
                    if let (Some(levels), Some(before), Some(now)) =
                        (&mut self.levels, before, self.baseline.usual)
                    {
                        levels.new_level(held[0].begins, before, now.length);
                    }
                    self.judge(&held);
                }
            }
        }
        if let Some(usual) = self.baseline.usual {
            self.totals.note_usual(last.begins, usual.length);
        }
    }

    fn judge(&mut self, rounds: &[Round]) {
        for &whole in rounds {
            let round = self.gaps.cut_from(whole);
            let gap = self.gaps.pass(whole.begins);
            let (usual, number) = (self.usual(), self.totals.rounds);
            if let Some(misses) = &mut self.misses {
                misses.judge(&round, usual.and_then(|usual| usual.cadence), gap);
            }
            if let Some(usual) = &usual {
                if let Some(detected) = self.detector.judge(round.since_idle(), number, usual) {
                    self.record(detected);
                }
                self.periods.launched(round.begins, number, gap.is_some(), &self.totals.recent);
            }
            self.totals.add_round(&round, usual.as_ref());
            if let Some(levels) = &mut self.levels {
                let (begins, length) = (round.begins, round.length());
                let idle = round.idle.filter(|_| gap.is_none());
                let slow = usual.is_some_and(|usual| length > usual.threshold);
                levels.add(JudgedCycle {
                    begins,
                    length,
                    idle,
                    usual: usual.map(|it| it.length),
                    slow,
                });
            }
            self.baseline.learn(round, self.spans);
        }
    }

    /// The baseline, with `--stall-threshold` and `--stop-on` applied.
    fn usual(&self) -> Option<Usual> {
        let Options { stall_threshold, stop_on, .. } = self.options;
        let learnt = self.baseline.usual;
        let threshold = match stall_threshold.or(learnt.map(|usual| usual.threshold)) {
            Some(threshold) => threshold.min(stop_on.unwrap_or(threshold)),
            // The launch that stopped the run is a stall, even before there is a baseline.
            None => stop_on.filter(|_| self.tripped_by.is_some())?,
        };
        let mut usual = Usual { threshold, ..learnt.unwrap_or_default() };
        if stall_threshold.is_some() {
            usual.span_threshold = Default::default();
        }
        Some(usual)
    }

    fn record(&mut self, mut detected: Detected) {
        detected.stall.difference = self.cycles.difference(&detected.stall);
        self.stages.place_and_count(&mut detected.stall);
        self.totals.add_stall(detected);
        self.periods.stalled(&detected.stall, detected.rounds);
        self.fresh.push(detected.stall);
    }
}
