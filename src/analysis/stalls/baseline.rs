//! What a round usually takes, and from there what is far too long.

use std::collections::VecDeque;

use super::Round;
use super::level::{INTERRUPT, Level};
use crate::analysis::order::{median, quantile};
use crate::model::{Nanos, Phase};

const WINDOW: usize = 1_024;
const REFRESH: usize = 512;
/// Rounds that a baseline waits for, unless the segment ends first.
pub const WARM_UP: usize = 16;
pub const FEWEST_ROUNDS: usize = 5;

#[derive(Clone, Copy, Debug, Default)]
pub struct Usual {
    pub length: Nanos,
    pub parts: [Nanos; 5],
    pub threshold: Nanos,
    /// Set where the kernel is so long or uneven that it would hide a late launch.
    pub launch: Option<Level>,
    pub cadence: Option<Cadence>,
}

/// How often one thread begins a round.
#[derive(Clone, Copy, Debug)]
pub struct Cadence {
    pub interval: Nanos,
    /// Like clockwork, rather than dithered or in bursts.
    pub fixed: bool,
}

impl Usual {
    /// `alike`: the rounds do the same work, as a loop's do and a traced program's do not.
    fn of(rounds: &[Round], alike: bool) -> Option<Self> {
        if rounds.len() < FEWEST_ROUNDS {
            return None;
        }
        let mut lengths: Vec<Nanos> = rounds.iter().map(Round::length).collect();
        let longest = unhindered_limit(rounds, &mut lengths);
        let longest_wait = (alike && longest.is_none()).then(|| unswitched_limit(rounds)).flatten();
        let kept = || {
            rounds.iter().filter(move |round| {
                longest.is_none_or(|limit| round.length() <= limit)
                    && longest_wait.is_none_or(|limit| wait(round) <= limit)
            })
        };
        let whole = Level::of(&mut kept().map(Round::length).collect::<Vec<_>>(), alike)?;
        let parts: [Nanos; 5] = std::array::from_fn(|phase| {
            median(kept().map(|round| round.parts[phase])).unwrap_or_default()
        });
        let launch = (parts[Phase::Exec as usize] > INTERRUPT && alike)
            .then(|| Level::of(&mut kept().filter_map(Round::launch).collect::<Vec<_>>(), alike))
            .flatten()
            .map(|launch| Level { margin: launch.margin.max(INTERRUPT), ..launch })
            .filter(|launch| whole.margin > launch.margin * 2);
        Some(Self {
            length: whole.median,
            parts,
            threshold: whole.threshold(),
            launch,
            cadence: Cadence::of(rounds),
        })
    }

    pub fn is_slow(&self, round: &Round) -> bool {
        round.length() > self.threshold || self.launch_excess(round).is_some()
    }

    /// By how much the launch alone was late, if that makes a stall.
    pub fn launch_excess(&self, round: &Round) -> Option<Nanos> {
        let level = self.launch?;
        Some(round.launch()? - level.median).filter(|&excess| excess > level.margin)
    }
}

fn far_above(low: Nanos) -> Nanos {
    low * 5 + INTERRUPT
}

fn wait(round: &Round) -> Nanos {
    round.parts[Phase::Queue as usize]
}

/// A rival can hold up most launches and still let some through. Those are then the baseline.
fn unhindered_limit(rounds: &[Round], lengths: &mut [Nanos]) -> Option<Nanos> {
    let (limit, middle) = (far_above(quantile(lengths, 0.15)?), quantile(lengths, 0.5)?);
    (middle > limit && median(rounds.iter().map(wait))? > middle / 2).then_some(limit)
}

/// A fast rival costs many launches a context switch, and the others nothing. Those that paid
/// would stretch the spread until none of them stood out. This is a wait between the two groups.
fn unswitched_limit(rounds: &[Round]) -> Option<Nanos> {
    let limit = far_above(quantile(&mut rounds.iter().map(wait).collect::<Vec<_>>(), 0.15)?);
    // One that began before the last had ended may have waited for that.
    let on_an_idle_gpu = rounds.windows(2).filter(|pair| pair[1].begins >= pair[0].ends());
    let held = on_an_idle_gpu.filter(|pair| wait(&pair[1]) > limit).count();
    let between = rounds.iter().filter(|round| (limit / 2..=limit).contains(&wait(round))).count();
    (held * 10 >= rounds.len() && between * 10 < held).then_some(limit)
}

impl Cadence {
    fn of(rounds: &[Round]) -> Option<Self> {
        let mut intervals: Vec<Nanos> = rounds.iter().filter_map(|round| round.interval).collect();
        if let Some(interval) = super::grid::step(rounds, &mut intervals) {
            return Some(Self { interval, fixed: true });
        }
        let interval = quantile(&mut intervals, 0.5).filter(|&middle| middle > Nanos::ZERO)?;
        let spread = quantile(&mut intervals, 0.75)? - quantile(&mut intervals, 0.25)?;
        Some(Self { interval, fixed: spread < interval / 8 })
    }
}

/// Follows the latest rounds.
#[derive(Clone, Default)]
pub struct Baseline {
    window: VecDeque<Round>,
    fresh: usize,
    usual: Option<Usual>,
}

impl Baseline {
    pub fn usual(&self) -> Option<Usual> {
        self.usual
    }

    /// The first rounds have no past, so they are judged against each other.
    pub fn prime(&mut self, first: &[Round], alike: bool) {
        if self.usual.is_none() {
            self.usual = Usual::of(&first[..first.len().min(WINDOW)], alike);
        }
    }

    pub fn learn(&mut self, round: Round, alike: bool) {
        if self.window.len() == WINDOW {
            self.window.pop_front();
        }
        self.window.push_back(round);
        self.fresh += 1;
        if self.fresh >= (self.window.len() / 2).clamp(2 * WARM_UP, REFRESH) {
            self.fresh = 0;
            self.usual = Usual::of(self.window.make_contiguous(), alike);
        }
    }
}
