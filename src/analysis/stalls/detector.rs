//! Turns slow rounds into stalls, one for each delay.

use strum::VariantArray;

use super::baseline::Usual;
use super::round::{GpuSpan, Round};
use crate::model::{Moment, Nanos, Phase};
use crate::report::Stall;

/// A stall, and its place among the rounds.
#[derive(Clone, Copy, Debug)]
pub struct Detected {
    pub stall: Stall,
    /// The numbers of the first and the last round that it held up.
    pub rounds: (u64, u64),
}

#[derive(Clone, Default)]
pub struct Detector {
    open: Option<Delay>,
}

#[derive(Clone)]
struct Delay {
    /// The first round that it held up, lengthened by what later ones added.
    round: Round,
    usual: Usual,
    rounds: (u64, u64),
    /// When it let the last of them go. Other rounds are judged on what they took beyond that.
    until: Moment,
}

impl Detector {
    /// Takes rounds in order of time. Returns the stall that this round shows to be over.
    pub fn judge(&mut self, round: Round, number: u64, usual: &Usual) -> Option<Detected> {
        let slow = |round: &Round| usual.is_slow(round);
        let overlaps =
            |delay: &&mut Delay| round.begins < delay.until && round.ends() > delay.round.begins;
        let Some(delay) = self.open.as_mut().filter(overlaps) else {
            let next = slow(&round).then(|| Delay::new(round, number, usual));
            return std::mem::replace(&mut self.open, next).map(Delay::close);
        };
        if !slow(&round) {
            return None;
        }
        let own = round.without(delay.round.begins, delay.until);
        if slow(&own) && own.length() > round.length() / 2 {
            return self.open.replace(Delay::new(own, number, usual)).map(Delay::close);
        }
        if slow(&own) {
            delay.round.parts.iter_mut().zip(own.parts).for_each(|(part, more)| *part += more);
        }
        delay.until = delay.until.max(round.ends());
        delay.rounds.1 = number;
        None
    }

    pub fn finish(&mut self) -> Option<Detected> {
        self.open.take().map(Delay::close)
    }
}

impl Delay {
    fn new(round: Round, number: u64, usual: &Usual) -> Self {
        Self { round, usual: *usual, rounds: (number, number), until: round.ends() }
    }

    fn close(self) -> Detected {
        Detected { stall: describe(&self.round, Some(&self.usual)), rounds: self.rounds }
    }
}

/// Without a baseline, all of the round counts as excess.
pub fn describe(round: &Round, usual: Option<&Usual>) -> Stall {
    let usual = usual.copied().unwrap_or_default();
    let whole = (round.length() - usual.length).max(Nanos::ZERO);
    let on_the_gpus_side = usual.late_spans(round).max();
    // The ordinary ups and downs of the rest of the round are no part of such a stall.
    let (excess, phase) = on_the_gpus_side
        .filter(|&(late, _)| round.length() - late <= usual.threshold)
        .map(|(late, span)| (late, phase_of_late_span(round, &usual, span, late)))
        .unwrap_or_else(|| (whole, phase_with_most_excess(round, &usual)));
    Stall {
        at: round.begins,
        length: round.length(),
        excess,
        phase,
        phases: std::array::from_fn(|phase| round.known[phase].then_some(round.parts[phase])),
        stage: None,
        cycle: None,
        difference: None,
    }
}

fn phase_of_late_span(round: &Round, usual: &Usual, span: GpuSpan, late: Nanos) -> Option<Phase> {
    // The calls of a burst go on while the GPU works, and their jitter does not hold it up.
    let jitter = match usual.head_start > Nanos::ZERO {
        true => (usual.threshold - usual.length) / 3,
        false => Nanos::ZERO,
    };
    let held_in_call =
        usual.excess_in(round, Phase::Call).map(|excess| excess > jitter.max(late / 2));
    match (span, held_in_call) {
        (GpuSpan::Launch, None) => None,
        (GpuSpan::Launch, Some(true)) => Some(Phase::Call),
        (GpuSpan::Launch, Some(false)) => Some(Phase::Queue),
        (GpuSpan::Exec, Some(true)) if round.head_start > late => Some(Phase::Call),
        (GpuSpan::Exec, _) => Some(Phase::Exec),
        (GpuSpan::AfterCall, _) => [Phase::Queue, Phase::Exec]
            .into_iter()
            .max_by_key(|&phase| usual.excess_in(round, phase)),
    }
}

/// `None` if the phases that the source does not tell apart hold the most.
fn phase_with_most_excess(round: &Round, usual: &Usual) -> Option<Phase> {
    let excess = |phase: Phase| round.parts[phase as usize] - usual.parts[phase as usize];
    let phases = |known: bool| {
        Phase::VARIANTS.iter().copied().filter(move |&phase| round.known[phase as usize] == known)
    };
    let worst = phases(true).max_by_key(|&phase| excess(phase))?;
    (excess(worst) >= phases(false).map(excess).sum()).then_some(worst)
}
