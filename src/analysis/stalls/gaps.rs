//! The times in which gpulat chose not to measure. They are no part of any stall.

use std::collections::VecDeque;

use super::round::Round;
use crate::analysis::statistics::push_bounded;
use crate::model::{Moment, Nanos};

const KEPT: usize = 64;

/// The gaps that the rounds have not passed yet, as pairs of start and end.
#[derive(Clone, Default)]
pub struct Gaps(VecDeque<(Moment, Moment)>);

impl Gaps {
    pub fn add(&mut self, from: Moment, to: Moment) {
        push_bounded(&mut self.0, (from, to.max(from)), KEPT);
    }

    pub fn cut_from(&self, round: Round) -> Round {
        self.0.iter().rev().fold(round, |round, &(from, to)| round.without(from, to))
    }

    /// Forgets the gaps that were over by this moment, and returns their length.
    pub fn pass(&mut self, at: Moment) -> Option<Nanos> {
        let over = self.0.iter().take_while(|&&(_, to)| to <= at).count();
        (over > 0).then(|| self.0.drain(..over).map(|(from, to)| to - from).sum())
    }
}
