//! What a round usually takes, learnt from the latest ones.

use std::collections::VecDeque;

use super::cadence::Cadence;
use super::round::Round;
use super::threshold::{INTERRUPT, Spans, Threshold};
use crate::analysis::order::{median, quantile};
use crate::analysis::ring::push_bounded;
use crate::model::{Nanos, Phase};

const WINDOW: usize = 1_024;
/// The baseline is worked out again when half of its rounds are new, but not before this many are.
const FEWEST_NEW: usize = 32;
pub const FEWEST_ROUNDS: usize = 5;

#[derive(Clone, Copy, Debug, Default)]
pub struct Usual {
    pub length: Nanos,
    pub parts: [Nanos; 5],
    pub threshold: Nanos,
    /// Set where the kernel is so long or uneven that it would hide a late launch.
    pub launch: Option<Threshold>,
    pub cadence: Option<Cadence>,
}

impl Usual {
    fn of(rounds: &[Round], spans: Spans) -> Option<Self> {
        if rounds.len() < FEWEST_ROUNDS {
            return None;
        }
        let limit = wait_behind_a_rival(rounds).unwrap_or(Nanos(i64::MAX));
        let unhindered = || rounds.iter().filter(|round| round.wait() <= limit);
        let whole = spans.threshold(unhindered().map(Round::length))?;
        let parts: [Nanos; 5] = std::array::from_fn(|phase| {
            median(unhindered().map(|round| round.parts[phase])).unwrap_or_default()
        });
        let launch = (parts[Phase::Exec as usize] > INTERRUPT && spans.alike)
            .then(|| spans.threshold(unhindered().filter_map(Round::launch)))
            .flatten()
            .map(|launch| Threshold { margin: launch.margin.max(INTERRUPT), ..launch })
            .filter(|launch| whole.margin > launch.margin * 2);
        let (length, threshold) = (whole.median, whole.limit());
        Some(Self { length, parts, threshold, launch, cadence: Cadence::of(rounds) })
    }

    pub fn is_slow(&self, round: &Round) -> bool {
        round.length() > self.threshold || self.launch_excess(round).is_some()
    }

    /// By how much the launch alone was late, if that makes a stall.
    pub fn launch_excess(&self, round: &Round) -> Option<Nanos> {
        let usual = self.launch?;
        Some(round.launch()? - usual.median).filter(|&excess| excess > usual.margin)
    }
}

/// The wait for the GPU that divides the rounds which a rival held up from those which it spared,
/// if the two form groups apart. Only the spared ones are usual, even if they are the fewer.
fn wait_behind_a_rival(rounds: &[Round]) -> Option<Nanos> {
    let spared = quantile(&mut rounds.iter().map(Round::wait).collect::<Vec<_>>(), 0.15)?;
    let limit = spared * 5 + INTERRUPT;
    // A round that began before its thread's last had ended may have waited for that one.
    let on_an_idle_gpu = rounds.iter().filter(|round| round.idle.is_none_or(|idle| idle.0 >= 0));
    let held = on_an_idle_gpu.filter(|round| round.wait() > limit).count();
    let between = rounds.iter().filter(|round| (limit / 2..=limit).contains(&round.wait())).count();
    (held * 10 >= rounds.len() && between * 10 < held).then_some(limit)
}

#[derive(Clone, Default)]
pub struct Baseline {
    window: VecDeque<Round>,
    new: usize,
    pub usual: Option<Usual>,
}

impl Baseline {
    /// The first rounds have no past, so they are judged against each other.
    pub fn prime(&mut self, first: &[Round], spans: Spans) {
        if self.usual.is_none() {
            self.usual = Usual::of(&first[..first.len().min(WINDOW)], spans);
        }
    }

    pub fn learn(&mut self, round: Round, spans: Spans) {
        push_bounded(&mut self.window, round, WINDOW);
        self.new += 1;
        if self.new >= FEWEST_NEW.max(self.window.len() / 2) {
            self.new = 0;
            self.usual = Usual::of(self.window.make_contiguous(), spans);
        }
    }
}
