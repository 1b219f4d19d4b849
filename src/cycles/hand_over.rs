//! Counts a stage's own code once, and for the right frame, where a frame passes several threads.
//!
//! The gap before a turn holds the tail of the stage's previous frame and the head of this one.

use super::stage::Stage;
use super::turn::Turn;
use crate::model::Nanos;
use crate::model::quantiles::median;

/// What a stage usually does between its turns.
#[derive(Clone, Copy)]
pub struct Habit {
    /// Its own code, if it also has time to rest.
    work: Option<Nanos>,
    /// A library's helpers spin for a while after each job, which is no work of the frame's.
    is_helper: bool,
}

impl Habit {
    /// `has_own_thread` says that some stage of the loop is in no pool.
    pub fn of(stage: &Stage, has_own_thread: bool) -> Self {
        let gaps = || stage.recent.iter().map(|turn| turn.gap);
        let rests = median(gaps().map(|gap| gap.rest)) > Some(Nanos::ZERO);
        Self {
            work: median(gaps().map(|gap| gap.work)).filter(|_| rests),
            is_helper: has_own_thread && stage.is_pooled() && !stage.pattern.launches(),
        }
    }
}

#[derive(Default)]
pub struct HandOvers {
    /// For each turn of the previous frame, how much of the pause after it was left for its tail.
    spanned: Vec<Nanos>,
}

impl HandOvers {
    /// Takes each frame in order, with a habit for each of its turns.
    pub fn settle(&mut self, turns: &mut [Turn], habits: &[Habit]) {
        self.leave_out_spanned_tails(turns, habits);
        for (index, habit) in habits.iter().enumerate() {
            let gap = &mut turns[index].gap;
            if habit.is_helper {
                gap.work = Nanos::ZERO;
            } else if let Some(usual) =
                habit.work.filter(|_| index > 0 && gap.rest * 20 < gap.length)
            {
                // It was still busy with the frame before, which gets the excess from the first gap.
                let excess = (gap.work - usual * 2).max(Nanos::ZERO);
                gap.work = gap.work - excess;
                turns[0].gap.work += excess;
                turns[0].gap.usage.cpu += excess;
            }
        }
    }

    /// A tail that ran before its frame was handed on lay within that frame already.
    fn leave_out_spanned_tails(&mut self, turns: &mut [Turn], habits: &[Habit]) {
        self.spanned.resize(turns.len() - 1, Nanos::ZERO);
        for (turn, &spanned) in turns.iter_mut().zip(&self.spanned) {
            turn.gap.work = (turn.gap.work - spanned).max(Nanos::ZERO);
        }
        for (index, spanned) in self.spanned.iter_mut().enumerate() {
            let (earlier, next) = (&turns[..=index], &turns[index + 1]);
            // Until a completion is told of, the pause is a wait for the GPU.
            let end = |turn: &Turn| if turn.done() < next.first { turn.done() } else { turn.ended };
            let pause = next.first - earlier.iter().map(end).max().unwrap_or(next.first);
            let last = &earlier[index];
            let free = match next.gap.length {
                _ if !last.host_functions.is_empty() && last.finished.is_none() => Nanos::ZERO,
                Nanos::ZERO => pause,
                // While the next stage was still at work, the frame only waited for it.
                _ => next.gap.rest,
            };
            let most = (pause - next.gap.work).min(free).max(Nanos::ZERO);
            // On the way to a helper, threads wake each other for a time that nothing measures. The
            // tail fills between none and all of that pause, and the middle errs least.
            *spanned = if habits[index + 1].is_helper { most / 2 } else { most };
        }
    }
}
