//! What a round usually takes, learnt from the latest ones.

use std::collections::VecDeque;

use super::cadence::Cadence;
use super::round::{GpuSpan, Round};
use super::threshold::{Spans, Threshold};
use crate::analysis::statistics::{median, push_bounded, quantile};
use crate::model::{BEHIND_A_RIVAL, HOST_JITTER, Nanos, Phase};

const WINDOW: usize = 1_024;
/// The baseline is recomputed when half of its rounds are new, and at least this many.
const FEWEST_NEW: usize = 32;
pub const FEWEST_ROUNDS: usize = 5;
/// Once slow cycles make up this share of a loop, they count as its usual speed and not as stalls.
const SHARE_OF_A_SPEED: f64 = 0.4;

/// The medians of the usual rounds, and the thresholds beyond which a round is a stall.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usual {
    pub length: Nanos,
    pub parts: [Nanos; 5],
    pub head_start: Nanos,
    pub threshold: Nanos,
    /// A threshold for each `GpuSpan` that is judged by itself, because the noise of the whole
    /// round would hide a delay in it.
    pub span_threshold: [Option<Threshold>; GpuSpan::COUNT],
    pub cadence: Option<Cadence>,
}

impl Usual {
    fn of(rounds: &[Round], spans: Spans) -> Option<Self> {
        if rounds.len() < FEWEST_ROUNDS {
            return None;
        }
        let limit = wait_behind_a_rival(rounds);
        let unhindered = |round: &&Round| limit.is_none() || round.part(Phase::Queue) <= limit;
        let mut usual: Vec<&Round> = rounds.iter().filter(unhindered).collect();
        // A cycle that has to wait for the one before it is a part of that one's stall.
        let is_rare =
            rounds.iter().filter(|round| round.overlaps_the_last()).count() * 3 < rounds.len();
        usual.retain(|round| !(spans.subject.is_a_loop() && is_rare && round.overlaps_the_last()));
        let mut judged = rounds.len();
        while spans.subject.is_a_loop()
            && keep_the_slower_speed(&mut usual, judged, spans).is_some()
        {
            judged = usual.len();
        }
        let whole = spans.threshold(usual.iter().map(|round| round.length()))?;
        let usual = || usual.iter().copied();
        let same_workload = spans.subject.repeats_one_workload();
        // A fast loop under `watch` has the GPU's instants for only some of its cycles.
        let finest = usual().map(|round| round.known).max()?;
        let parts: [Nanos; 5] = std::array::from_fn(|phase| {
            // In a trace only the kernels that overran have an `exec`, so the most detailed rounds
            // are not typical there.
            let detailed = usual().filter(|round| round.known == finest || !same_workload);
            median(detailed.map(|round| round.parts[phase])).unwrap_or_default()
        });
        let [_, call, queue, exec, _] = parts;
        let head_start = median(usual().filter(|one| one.has_launch).map(|one| one.head_start))
            .unwrap_or_default();
        let long_work = same_workload && exec + head_start > HOST_JITTER;
        let span_threshold = |span: GpuSpan| {
            let own = usual().filter(|_| long_work).filter_map(|round| round.gpu_span(span));
            let (own, hidden_from) = match span {
                GpuSpan::Launch => (spans.threshold(own)?.at_least(HOST_JITTER), whole.margin),
                // If the host's calls take longer than the GPU's work, the GPU should be done soon
                // after the last call.
                GpuSpan::AfterCall if call > queue + exec => {
                    (spans.threshold(own)?.at_least(BEHIND_A_RIVAL), whole.margin)
                }
                // If the GPU's work is a large part of the round, it gets its own threshold, since
                // it varies far less than the host's.
                GpuSpan::Exec if spans.subject.is_a_loop() && (queue + exec) * 3 > head_start => {
                    (spans.threshold_on_the_gpu(own)?, whole.margin / 2)
                }
                _ => return None,
            };
            (own.margin < hidden_from).then_some(own)
        };
        let (length, threshold) = (whole.median, whole.limit());
        Some(Self {
            length,
            parts,
            head_start,
            threshold,
            span_threshold: GpuSpan::ALL.map(span_threshold),
            cadence: Cadence::of(rounds),
        })
    }

    pub fn is_slow(&self, round: &Round) -> bool {
        round.length() > self.threshold || self.late_spans(round).next().is_some()
    }

    /// The spans that are over their own thresholds, each with its excess.
    pub fn late_spans(&self, round: &Round) -> impl Iterator<Item = (Nanos, GpuSpan)> {
        GpuSpan::ALL.into_iter().filter_map(|span| {
            let usual = self.span_threshold[span as usize]?;
            let excess = round.gpu_span(span)? - usual.median;
            (excess > usual.margin).then_some((excess, span))
        })
    }

    pub fn excess_in(&self, round: &Round, phase: Phase) -> Option<Nanos> {
        Some(round.part(phase)? - self.parts[phase as usize])
    }
}

/// If a loop has two speeds and the slower has `SHARE_OF_A_SPEED` of `all` cycles, keeps only the
/// slower rounds. A spread taken over both speeds would be so wide that it hid real stalls. Returns
/// `None` if nothing was removed.
fn keep_the_slower_speed(rounds: &mut Vec<&Round>, all: usize, spans: Spans) -> Option<()> {
    let lengths = || rounds.iter().map(|round| round.length());
    let quartile = quantile(lengths(), 0.25)?;
    let limit = spans.threshold(lengths().filter(|&one| one <= quartile))?.limit();
    let slow = lengths().filter(|&length| length > limit).count();
    (slow as f64 >= SHARE_OF_A_SPEED * all as f64)
        .then(|| rounds.retain(|round| round.length() > limit))
}

/// The queue time that separates the rounds which waited for another process from those which did
/// not, if they form two distinct groups. The baseline then uses only the rounds that did not wait,
/// even if they are the minority.
fn wait_behind_a_rival(rounds: &[Round]) -> Option<Nanos> {
    let wait = |round: &Round| round.part(Phase::Queue);
    let waits: Vec<Nanos> = rounds.iter().filter_map(wait).collect();
    let limit = quantile(waits.clone(), 0.15)? * 5 + HOST_JITTER;
    // A round that began before its thread's last had ended may have waited for that one.
    let on_an_idle_gpu = rounds.iter().filter(|round| !round.overlaps_the_last());
    let held = on_an_idle_gpu.filter(|round| wait(round) > Some(limit)).count();
    let between = waits.iter().filter(|wait| (limit / 2..=limit).contains(wait)).count();
    (held * 10 >= waits.len() && between * 10 < held).then_some(limit)
}

#[derive(Clone, Default)]
pub struct Baseline {
    window: VecDeque<Round>,
    /// How many more rounds may come before the baseline is recomputed.
    valid_for: usize,
    pub usual: Option<Usual>,
}

impl Baseline {
    /// Starts a new baseline. The first rounds of a level have no history, so they are judged
    /// against each other.
    pub fn restart(&mut self, first: &[Round], spans: Spans) {
        let first = &first[..first.len().min(WINDOW)];
        let valid_for = FEWEST_NEW.max(if spans.subject.is_a_loop() { first.len() } else { 0 });
        *self = Self { window: VecDeque::new(), valid_for, usual: Usual::of(first, spans) };
    }

    pub fn learn(&mut self, round: Round, spans: Spans) {
        push_bounded(&mut self.window, round, WINDOW);
        self.valid_for = self.valid_for.saturating_sub(1);
        if self.valid_for == 0 {
            self.valid_for = self.window.len().clamp(FEWEST_NEW, WINDOW / 2);
            self.usual = Usual::of(self.window.make_contiguous(), spans);
        }
    }
}
