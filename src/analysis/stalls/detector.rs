//! Turns slow rounds into stalls, one for each delay.

use strum::VariantArray;

use super::baseline::Usual;
use super::round::Round;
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
    let (length, parts) = usual.map(|usual| (usual.length, usual.parts)).unwrap_or_default();
    let excess = |phase: &Phase| round.parts[*phase as usize] - parts[*phase as usize];
    let whole = (round.length() - length).max(Nanos::ZERO);
    // The ordinary ups and downs of a long kernel are no part of a late launch.
    let late = usual.and_then(|usual| {
        usual.launch_excess(round).filter(|&late| round.length() - late <= usual.threshold)
    });
    let suspects = if late.is_some() { &[Phase::Call, Phase::Queue] } else { Phase::VARIANTS };
    let worst = suspects.iter().copied().max_by_key(excess);
    Stall {
        at: round.begins,
        length: round.length(),
        excess: late.unwrap_or(whole),
        phase: worst.filter(|&phase| round.known[phase as usize]),
        phases: std::array::from_fn(|phase| round.known[phase].then_some(round.parts[phase])),
        stage: None,
        cycle: None,
    }
}
