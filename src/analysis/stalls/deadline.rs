//! Counts the cycles that missed a deadline, those that never ran included.

use std::collections::BTreeMap;

use super::cadence::Cadence;
use super::round::Round;
use crate::cycles::rhythm::steps;
use crate::model::{Moment, Nanos, Point, Rate, SegmentStart, Subject};
use crate::report::Deadline;

#[derive(Clone, Default)]
pub struct Misses {
    /// Whether skipped cycles are inferred from the intervals between rounds. They are not when the
    /// probe runs flat out, when the source reports them itself, or when a log has no times.
    infers_absences: bool,
    /// Whether every tick of a fixed schedule should have had a cycle. That holds for a user's
    /// loop, whereas the probe's pacer leaves some out by design.
    users_own_loop: bool,
    counts: Deadline,
    threads: BTreeMap<u16, ThreadMisses>,
    /// Cycles that ran but whose samples were dropped.
    excused: u64,
    /// The furthest instant that any cycle has reached. A cycle that stops short of it did not
    /// finish.
    finish: Option<Point>,
    /// The step of the latest fixed schedule.
    step: Option<Nanos>,
}

#[derive(Clone, Default)]
struct ThreadMisses {
    previous_length: Nanos,
    /// The misses in a row so far, and when the first was due.
    streak: Option<(u64, Moment)>,
    /// The number of the thread's cycles so far, and when the first was due.
    cycles: Option<(u64, Moment)>,
}

impl Misses {
    pub fn new(limit: Nanos, start: &SegmentStart) -> Self {
        Self {
            infers_absences: !start.tells_absences
                && !start.untimed
                && start.knobs.as_ref().is_none_or(|knobs| knobs.rate != Rate::Max),
            users_own_loop: start.subject != Subject::Probe,
            counts: Deadline { limit, ..Deadline::default() },
            ..Self::default()
        }
    }

    pub fn excuse(&mut self, cycles: u64) {
        self.excused = self.excused.saturating_add(cycles);
    }

    /// Counts a round, and the cycles that were skipped before it. `gap` is how long gpulat chose
    /// not to measure just before the round.
    pub fn judge(&mut self, round: &Round, cadence: Option<Cadence>, gap: Option<Nanos>) {
        if Some(round.reaches) > self.finish {
            self.finish = Some(round.reaches);
            self.fail_all_so_far();
        }
        let mut thread = self.threads.remove(&round.thread).unwrap_or_default();
        let inferred = cadence.zip(round.interval).filter(|_| self.infers_absences);
        let inferred = inferred.map(|(cadence, interval)| {
            let cadence = self.under_overload(cadence, thread.previous_length.max(round.length()));
            let open = interval - gap.unwrap_or_default();
            let skipped = self.skipped(round, open, thread.previous_length, cadence);
            (skipped, round.begins - interval + cadence.interval)
        });
        let told = round.absence.map(|absence| (absence.count, absence.since));
        let (skipped, first_due) = told.max(inferred).unwrap_or((0, round.begins));
        self.counts.skipped = self.counts.skipped.saturating_add(skipped);
        self.miss(&mut thread, skipped, first_due);
        let (cycles, _) = thread.cycles.get_or_insert((0, round.begins));
        *cycles = cycles.saturating_add(skipped).saturating_add(1);
        if round.length() > self.counts.limit || Some(round.reaches) < self.finish {
            self.miss(&mut thread, 1, round.begins);
        } else {
            self.counts.cycles = self.counts.cycles.saturating_add(1);
            thread.streak = None;
        }
        thread.previous_length = round.length();
        self.threads.insert(round.thread, thread);
    }

    pub fn report(&self) -> Deadline {
        self.counts
    }

    /// Counts every cycle so far as a miss. The first cycle to reach a later instant shows that
    /// none before it finished.
    fn fail_all_so_far(&mut self) {
        self.counts.misses = self.counts.cycles;
        self.threads.values_mut().for_each(|thread| thread.streak = thread.cycles);
        if let Some((streak, since)) = self.threads.values().filter_map(|one| one.streak).max() {
            (self.counts.longest_streak, self.counts.longest_streak_at) = (streak, Some(since));
        }
    }

    /// Keeps the earlier step of the schedule while the loop overruns every cycle. It would
    /// otherwise look like a loop on a slower schedule that skips nothing.
    fn under_overload(&mut self, cadence: Cadence, length: Nanos) -> Cadence {
        let overrun = |&step: &Nanos| length > step && steps(cadence.interval, step) > Some(1);
        match self.step.filter(overrun) {
            Some(interval) => Cadence { interval, ..cadence },
            None => {
                self.step = cadence.fixed.then_some(cadence.interval).or(self.step);
                cadence
            }
        }
    }

    fn skipped(&mut self, round: &Round, open: Nanos, previous: Nanos, cadence: Cadence) -> u64 {
        let cycles_in = |time: Nanos| time.as_f64() / cadence.interval.as_f64();
        let absent = (cycles_in(open).round() as u64).saturating_sub(1);
        if self.users_own_loop && cadence.fixed && round.scheduled {
            let excused = absent.min(self.excused);
            self.excused -= excused;
            return absent - excused;
        }
        // Without a schedule, count only the cycles that would have begun so early in the previous
        // stall that they could not have met the deadline.
        absent.min(cycles_in(previous - self.counts.limit) as u64)
    }

    fn miss(&mut self, thread: &mut ThreadMisses, count: u64, first_due: Moment) {
        if count == 0 {
            return;
        }
        let counts = &mut self.counts;
        counts.cycles = counts.cycles.saturating_add(count);
        counts.misses = counts.misses.saturating_add(count);
        counts.streaks += u64::from(thread.streak.is_none());
        let (streak, since) = thread.streak.get_or_insert((0, first_due));
        *streak = streak.saturating_add(count);
        if *streak > counts.longest_streak {
            (counts.longest_streak, counts.longest_streak_at) = (*streak, Some(*since));
        }
    }
}
