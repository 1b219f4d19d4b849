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
    /// The numbers of the first and the last round that the stall delayed.
    pub rounds: (u64, u64),
}

#[derive(Clone, Default)]
pub struct Detector {
    open: Option<Delay>,
}

/// A stall that may not be over. One delay can hold up several overlapping rounds, such as those of
/// different threads, and must count only once.
#[derive(Clone)]
struct Delay {
    /// The first round that was delayed, lengthened by any further delay in later rounds.
    round: Round,
    usual: Usual,
    rounds: (u64, u64),
    /// When the last of the delayed rounds ended. A round that overlaps the delay is judged only on
    /// its time after this.
    until: Moment,
}

impl Detector {
    /// Judges a round; they must come in order of time. Returns the previous stall once it is over.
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

/// Describes a slow round as a stall. Without a baseline, the whole round counts as excess.
pub fn describe(round: &Round, usual: Option<&Usual>) -> Stall {
    let usual = usual.copied().unwrap_or_default();
    let whole = (round.length() - usual.length).max(Nanos::ZERO);
    let on_the_gpus_side = usual.late_spans(round).max();
    // If one GPU span alone made the round slow, its excess is the stall's. The ordinary variation
    // in the rest of the round is left out.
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
    // In a burst of launches the calls overlap the GPU's work, so their ordinary jitter does not
    // delay it.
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

/// The phase that grew most. It is `None` if more of the growth lies in phases that the source does
/// not separate.
fn phase_with_most_excess(round: &Round, usual: &Usual) -> Option<Phase> {
    let excess = |phase: Phase| round.parts[phase as usize] - usual.parts[phase as usize];
    let phases = |known: bool| {
        Phase::VARIANTS.iter().copied().filter(move |&phase| round.known[phase as usize] == known)
    };
    let worst = phases(true).max_by_key(|&phase| excess(phase))?;
    (excess(worst) >= phases(false).map(excess).sum()).then_some(worst)
}
