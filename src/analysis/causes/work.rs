//! What the rules that name GPU work share.

use std::sync::Arc;

use super::case::Case;
use super::classify::{GRAVE, is_absorbed};
use super::stall_group::{SEVERAL, StallGroup};
use crate::analysis::code::Suspect;
use crate::analysis::evidence::{Met, StallTotals};
use crate::model::text::{grouped, printable};
use crate::model::{Reason, Side};
use crate::report::code::Code;
use crate::report::diagnosis::{Explanation, Loss};
use crate::report::kernels::BlamedKernel;

const MOST_NAMED: usize = 5;

impl<'a> Case<'a> {
    /// Whether late cycles are more than the ups and downs of a healthy loop.
    pub fn is_notable(&self, totals: StallTotals) -> bool {
        totals.longest >= GRAVE
            || totals.count >= SEVERAL && self.is_costly(totals.lost) && !is_absorbed(self, totals)
    }

    /// The process whose loop or trace this is.
    pub fn pid(&self) -> Option<u32> {
        let watched = self.segment.program.as_ref().map(|program| program.pid);
        watched.or(self.trace().map(|facts| facts.overview.pid))
    }

    /// The stalls in which the loop may have waited for the GPU.
    pub fn waits(&self) -> impl Iterator<Item = &StallGroup<'a>> {
        [Side::Gpu, Side::Call].into_iter().filter_map(|side| self.trouble(side))
    }

    pub fn own_kernel(&self, name: &Arc<str>, tid: u32, share: f64) -> BlamedKernel {
        let of_the_loop = || Some(self.segment.program.as_ref()?.thread.as_deref()?.into());
        let thread = self.evidence.gpu_work.thread_name(tid).cloned().or_else(of_the_loop);
        BlamedKernel { name: name.clone(), thread, share }
    }

    /// Where the loop's thread was in the cycles that were late for this reason.
    pub fn code_during(&self, reason: Reason) -> Option<Code> {
        let suspect = Suspect::AddedWork(reason);
        let culprit = self.evidence.code.culprits.iter().find(|it| it.suspect == suspect)?;
        Some(culprit.pool.own_code(&suspect)).filter(|code| !code.within().is_empty())
    }

    /// Stalls with added work are in no group. If they repeat, their period is among the calls'.
    pub fn covering_added_work(&self, found: Explanation, totals: StallTotals) -> Explanation {
        let calls = self.trouble(Side::Call).filter(|group| group.totals.lost < totals.lost / 2);
        let found = found.losing(totals.lost).covering(calls.map(|it| Loss::Stalls(it.side)));
        found.facts(calls.and_then(StallGroup::rhythm))
    }

    /// Completes a finding about the late cycles that met a neighbour on the GPU.
    pub fn blaming(&self, found: Explanation, met: &Met) -> Explanation {
        let work = &self.evidence.gpu_work;
        let thread = self.thread_of(met);
        let kernels = met.kernels().into_iter().take(MOST_NAMED);
        let kernels =
            kernels.map(|(name, share)| BlamedKernel { name, thread: thread.clone(), share });
        let is_most = met.totals.lost * 2 >= work.waits.lost;
        let covered = self.waits().filter(|_| is_most);
        Explanation { kernels: kernels.collect(), ..found }
            .losing(met.totals.lost)
            .covering(covered.map(|group| Loss::Stalls(group.side)))
            .fact(format!(
                "That work was unfinished in {} of the {} cycles that waited long, and in {:.0}% of \
                 all cycles",
                grouped(met.totals.count),
                grouped(work.waits.count),
                work.share_of_cycles(met) * 100.0
            ))
            .facts(self.waits().filter(|_| is_most).find_map(StallGroup::rhythm))
    }

    fn thread_of(&self, met: &Met) -> Option<Arc<str>> {
        let by_python = || self.evidence.gpu_work.thread_name(met.user.tid).cloned();
        met.user.thread.as_deref().map(Arc::from).or_else(by_python)
    }

    /// "thread `mapper`", or "thread 4711" for one without a name.
    pub fn thread_in_words(&self, met: &Met) -> String {
        match self.thread_of(met) {
            Some(name) => format!("thread `{}`", printable(&name)),
            None => format!("thread {}", met.user.tid),
        }
    }
}
