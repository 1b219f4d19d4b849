//! The totals of all stalls, and the few that are kept whole.

use std::collections::VecDeque;

use crate::model::{Moment, Nanos, Phase};
use crate::report::{Occasions, Stall, Stalls, Stretch};

const WORST: usize = 10;
const RECENT: usize = 256;
const STRETCHES: usize = 32;

#[derive(Clone)]
pub struct Log {
    totals: Stalls,
    recent: VecDeque<Stall>,
    start: Moment,
    /// Doubles whenever the segment outgrows the stretches.
    stretch: Nanos,
    /// When the latest occasion of each size began: of any stall, and of one in the queue.
    occasions: [[Option<Moment>; Occasions::SIZES.len()]; 2],
}

impl Log {
    pub fn new(start: Moment) -> Self {
        let stretch = Nanos::millis(125);
        let (totals, recent, occasions) = Default::default();
        Self { totals, recent, start, stretch, occasions }
    }

    pub fn add(&mut self, stall: Stall) {
        self.stretch_at(stall.at).time_lost += stall.excess;
        self.count_occasion(&stall);
        let totals = &mut self.totals;
        totals.count += 1;
        totals.time_lost += stall.excess;
        if let Some(phase) = stall.phase {
            let share = totals.by_phase.entry(phase).or_default();
            share.count += 1;
            share.time_lost += stall.excess;
        }
        let place = totals.worst.partition_point(|worse| worse.length >= stall.length);
        if place < WORST {
            totals.worst.insert(place, stall);
            totals.worst.truncate(WORST);
        }
        if self.recent.len() == RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back(stall);
    }

    /// Notes that rounds were measured at this time, and what they usually took.
    pub fn note_usual(&mut self, at: Moment, usual: Nanos) {
        self.stretch_at(at).usual = Some(usual);
    }

    pub fn recent(&self) -> &VecDeque<Stall> {
        &self.recent
    }

    pub fn stalls(&self) -> Stalls {
        Stalls { recent: self.recent.iter().copied().collect(), ..self.totals.clone() }
    }

    fn count_occasion(&mut self, stall: &Stall) {
        let Occasions { all, in_queue } = &mut self.totals.occasions;
        let kinds = if stall.phase == Some(Phase::Queue) { 2 } else { 1 };
        let sizes = Occasions::SIZES.partition_point(|&size| size <= stall.excess);
        for (counts, latest) in [all, in_queue].into_iter().zip(&mut self.occasions).take(kinds) {
            for (count, latest) in counts.iter_mut().zip(latest).take(sizes) {
                if latest.is_none_or(|latest| stall.at - latest >= Occasions::APART) {
                    (*count, *latest) = (*count + 1, Some(stall.at));
                }
            }
        }
    }

    fn stretch_at(&mut self, at: Moment) -> &mut Stretch {
        let stretches = &mut self.totals.stretches;
        let since = (at - self.start).max(Nanos::ZERO);
        while since.0 / self.stretch.0 >= STRETCHES as i64 {
            self.stretch = self.stretch * 2;
            let joined = stretches.chunks(2).map(|pair| Stretch {
                time_lost: pair.iter().map(|half| half.time_lost).sum(),
                usual: pair.iter().rev().find_map(|half| half.usual),
            });
            *stretches = joined.collect();
        }
        let index = (since.0 / self.stretch.0) as usize;
        if stretches.len() <= index {
            stretches.resize(index + 1, Stretch::default());
        }
        &mut stretches[index]
    }
}
