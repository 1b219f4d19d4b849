//! The loops whose next cycle is overdue, and which the program has not left for other work.

use super::Finder;
use super::track::Track;
use crate::model::program::PaceKind;
use crate::model::{Moment, Nanos, SegmentId};

const OVERDUE: Nanos = Nanos::millis(300);
/// A launch this long after the last cycle, and some periods more, is no part of the next one.
const OTHER_WORK_AFTER: Nanos = Nanos::secs(1);
/// A briefer run without rests is a warm-up or a benchmark, which nobody expects to go on.
const BRIEF: Nanos = Nanos::secs(1);
/// Fewer cycles do not show how long a loop without a rhythm may wait for its input.
const FEWEST_IRREGULAR: u64 = 50;

pub struct SilentLoop {
    pub segment: SegmentId,
    /// When its last cycle ended.
    pub since: Moment,
    /// How long it may be from one cycle to the next, and its period if it has a rhythm.
    pub interval: Nanos,
    pub period: Option<Nanos>,
    /// It has a rhythm, or has run for long enough that a next cycle is to be expected.
    pub is_expected: bool,
    /// With their names. The one that does most of its work comes first.
    pub threads: Vec<(u32, Option<String>)>,
}

impl Finder {
    /// `is_stuck` says whether a thread waits in the driver, or polls it.
    pub fn silent_loops(&mut self, is_stuck: impl Fn(u32) -> bool) -> Vec<SilentLoop> {
        let mut loops = self.loops_not_left(is_stuck);
        loops.retain(|it| self.now - it.since >= OVERDUE + it.interval);
        loops
    }

    /// After `Fact::End`, the loops that the program had not left by then, overdue or not.
    pub fn take_last_loops(&mut self) -> Vec<SilentLoop> {
        std::mem::take(&mut self.last_loops)
    }

    pub(super) fn loops_not_left(&mut self, is_stuck: impl Fn(u32) -> bool) -> Vec<SilentLoop> {
        for place in 0..self.tracks.len() {
            let track = &self.tracks[place];
            // Idle threads are forgotten in time, so this is remembered.
            if let Some(since) =
                self.last_sign_of(track).filter(|&since| self.has_moved_on(track, since, &is_stuck))
            {
                self.tracks[place].left_after = Some(since);
            }
        }
        self.tracks.iter().filter_map(|track| self.silence_of(track)).collect()
    }

    fn last_sign_of(&self, track: &Track) -> Option<Moment> {
        let latest_turn = self.stages[track.main_stage()].recent.back().map(|turn| turn.ended);
        latest_turn.max(Some(track.series.as_ref()?.latest))
    }

    fn has_moved_on(&self, track: &Track, since: Moment, is_stuck: impl Fn(u32) -> bool) -> bool {
        let Some(rhythm) = track.series.as_ref().map(|series| series.schedule.rhythm()) else {
            return false;
        };
        let (own, after) = (track.main_stage(), since + OTHER_WORK_AFTER + rhythm.interval * 4);
        // A loop that ran beside this one all along says nothing by going on.
        let ran_beside = |id| id != own && self.stages[id].found < since;
        let threads = self.stages[own].recent.iter().filter_map(|turn| self.threads.get(turn.tid));
        let mut threads = threads.filter(|thread| {
            let mut beside = thread.stages.iter().filter(|&&id| ran_beside(id));
            !beside.any(|&id| self.stages[id].recent.back().is_some_and(|turn| turn.first > after))
        });
        // A warm-up often hands over to a new thread. A loop with a timer does so at once, if at all.
        let hand_over = since..if rhythm.has_timer() { after } else { Moment(i64::MAX) };
        let mut heirs = self
            .threads
            .iter()
            .filter(|it| it.first_launched.is_some_and(|at| hand_over.contains(&at)));
        let is_successor = |other: &Track| {
            self.stages[other.main_stage()].found > since.max(self.stages[own].found)
        };
        let is_handed_over = heirs.any(|thread| thread.launched > after)
            || !rhythm.has_timer() && self.tracks.iter().any(is_successor);
        // Whatever other threads do, one that is stuck has handed nothing over.
        threads.any(|thread| thread.launched > after)
            || is_handed_over && !track.threads.iter().copied().any(is_stuck)
    }

    fn silence_of(&self, track: &Track) -> Option<SilentLoop> {
        let (series, since) = (track.series.as_ref()?, self.last_sign_of(track)?);
        let rhythm = series.schedule.rhythm();
        let period = series.schedule.period().filter(|_| rhythm.kind != PaceKind::FlatOut);
        let is_irregular = rhythm.kind == PaceKind::Irregular && period.is_none();
        let between = if is_irregular { series.longest_pause * 2 } else { rhythm.interval };
        let interval = between.max(series.usual);
        if track.left_after == Some(since) {
            return None;
        }
        let main = self.stages[track.main_stage()].recent.back().map(|turn| turn.tid);
        let threads = main.into_iter().chain(track.threads.iter().copied());
        let name = |tid| self.threads.get(tid).and_then(|thread| thread.name.clone());
        Some(SilentLoop {
            segment: series.id,
            since,
            interval,
            period,
            is_expected: match rhythm.kind {
                _ if is_irregular => series.frames >= FEWEST_IRREGULAR,
                PaceKind::FlatOut => series.time_covered >= BRIEF,
                _ => true,
            },
            threads: threads.map(|tid| (tid, name(tid))).collect(),
        })
    }
}
