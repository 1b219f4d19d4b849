//! The segments that have ended. A measurement that lasts for months cannot keep them all.

use std::sync::Arc;

use super::Options;
use super::budget::judge_segment;
use crate::model::text::counted;
use crate::report::SegmentReport;
use crate::report::budget::{Budget, Status};

/// Older ones give up their stall log, which only the dashboard shows.
const WITH_A_LOG: usize = 32;
/// With `Options::forgets`. They take about 9 kB each.
const MOST_KEPT: usize = 256;

#[derive(Clone, Default)]
pub struct EndedSegments {
    kept: Vec<Arc<SegmentReport>>,
    left_out: u64,
}

impl EndedSegments {
    /// In the order in which they ended.
    pub fn all(&self) -> &[Arc<SegmentReport>] {
        &self.kept
    }

    pub fn add(&mut self, segment: Arc<SegmentReport>, options: &Options) {
        self.kept.push(segment);
        if let Some(old) = self.kept.iter_mut().rev().nth(WITH_A_LOG) {
            let old = Arc::make_mut(old);
            old.stalls.recent = Vec::new();
            old.periods.iter_mut().for_each(|period| period.folded = Vec::new());
        }
        if options.forgets && self.kept.len() > MOST_KEPT {
            let notable = self.notable(&options.budgets);
            if let Some(oldest) = (0..self.kept.len()).find(|place| !notable.contains(place)) {
                self.kept.remove(oldest);
                self.left_out += 1;
            }
        }
    }

    pub fn warning(&self) -> Option<String> {
        (self.left_out > 0).then(|| {
            format!(
                "The report leaves out {}, to keep memory flat. It keeps the latest, the longest \
                 and the one with the worst stall; --record keeps all.",
                counted(self.left_out, "earlier segment", "earlier segments")
            )
        })
    }

    /// The places of the longest segment, of the one with the worst stall, and for each budget of
    /// the first that exceeded it and the first that did not meet it: forgetting those could hide a
    /// failure.
    fn notable(&self, budgets: &[Budget]) -> Vec<usize> {
        // Of equal ones, `max_by_key` takes the last, so that old ones do not stay for nothing.
        let places = || 0..self.kept.len();
        let longest = places().max_by_key(|&place| self.kept[place].measured);
        let worst_stall =
            |&place: &usize| self.kept[place].stalls.worst.first().map(|it| it.excess);
        let failed = budgets.iter().flat_map(|budget| {
            let statuses =
                || self.kept.iter().map(|segment| judge_segment(*budget, segment).status);
            let exceeded = statuses().position(|status| status == Status::Exceeded);
            [exceeded, statuses().position(|status| status != Status::Met)]
        });
        failed.chain([longest, places().max_by_key(worst_stall)]).flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Nanos, SegmentId};
    use crate::report::Deadline;

    fn ids_after_a_thousand(forgets: bool) -> (Vec<u32>, Option<String>) {
        let options = Options { forgets, budgets: vec![Budget::Misses(0)], ..Options::default() };
        let mut ended = EndedSegments::default();
        for id in 0..1_000 {
            let deadline = Deadline {
                cycles: (id != 2).into(),
                misses: (id == 5).into(),
                ..Deadline::default()
            };
            let measured = Nanos::secs(if id == 7 { 100 } else { 1 });
            let (id, deadline) = (SegmentId(id), Some(deadline));
            let segment = SegmentReport { id, measured, deadline, ..SegmentReport::default() };
            ended.add(Arc::new(segment), &options);
        }
        (ended.all().iter().map(|segment| segment.id.0).collect(), ended.warning())
    }

    #[test]
    fn a_live_run_keeps_the_latest_the_longest_and_those_that_failed_a_budget() {
        let (ids, warning) = ids_after_a_thousand(true);
        assert_eq!(ids, [2, 5, 7].into_iter().chain(747..1_000).collect::<Vec<_>>());
        assert!(warning.unwrap().contains("744 earlier segments"));
    }

    #[test]
    fn a_file_keeps_them_all() {
        assert_eq!(ids_after_a_thousand(false), ((0..1_000).collect(), None));
    }
}
