//! A loop's cycles that have no sample: those that failed, and those that a stop has cost so far.

use crate::model::stop::{FailedCalls, Stop};
use crate::model::{Event, Moment};
use crate::report::{Deadline, SegmentReport};

#[derive(Clone, Default)]
pub struct Undone {
    stop: Option<Stop>,
    /// The counts are of cycles.
    failures: Vec<FailedCalls>,
    failed_cycles: u64,
    /// Failed cycles in a row, and when the first began: the present run, and the longest.
    run: Option<(u64, Moment)>,
    longest_run: Option<(u64, Moment)>,
}

impl Undone {
    pub fn ingest(&mut self, event: &Event) {
        match event {
            Event::Stopped { stop, .. } => self.stop = Some(stop.clone()),
            Event::StopWithdrawn { .. } => self.stop = None,
            Event::Failed { cycles, .. } => {
                self.end_stop(cycles.first);
                cycles.add_to(&mut self.failures);
                self.failed_cycles = self.failed_cycles.saturating_add(cycles.count);
                let (count, _) = self.run.get_or_insert((0, cycles.first));
                *count = count.saturating_add(cycles.count);
                self.longest_run = self.longest_run.max(self.run);
            }
            _ => {}
        }
    }

    pub fn add_cycle(&mut self, ends: Moment) {
        self.run = None;
        self.end_stop(ends);
    }

    /// When the loop goes on, its schedule counts the gap. A cycle from before the gap may still be
    /// told late, and that is no sign of life.
    fn end_stop(&mut self, cycle: Moment) {
        self.stop.take_if(|stop| cycle > stop.since + stop.so_far / 2);
    }

    pub fn fill(&self, report: &mut SegmentReport) {
        report.stopped.clone_from(&self.stop);
        report.failed_cycles.clone_from(&self.failures);
        let Some(deadline) = &mut report.deadline else { return };
        let lost = self.stop.as_ref().map(|stop| (stop.lost_cycles, stop.since));
        deadline.skipped = deadline.skipped.saturating_add(lost.map_or(0, |lost| lost.0));
        lost.into_iter().for_each(|lost| miss(deadline, lost.0, lost));
        self.longest_run.into_iter().for_each(|run| miss(deadline, self.failed_cycles, run));
    }
}

fn miss(deadline: &mut Deadline, count: u64, (streak, since): (u64, Moment)) {
    deadline.cycles = deadline.cycles.saturating_add(count);
    deadline.misses = deadline.misses.saturating_add(count);
    deadline.streaks += 1;
    if streak > deadline.longest_streak {
        (deadline.longest_streak, deadline.longest_streak_at) = (streak, Some(since));
    }
}
