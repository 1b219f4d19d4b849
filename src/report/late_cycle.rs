//! One late cycle of a watched program, and the usual cycle that it is drawn against.

use super::code::{CycleParts, LateCode, Place, doing};
use super::{Figure, SegmentReport, Stall};
use crate::model::stacks::{Activity, Frame};
use crate::model::{Metric, Nanos};

impl SegmentReport {
    pub fn usual_parts(&self) -> Option<CycleParts> {
        let cycle = self.usual_cycle?;
        let median = |metric| self.figure(metric, Figure::P50).unwrap_or_default();
        Some(CycleParts {
            begins: Nanos::ZERO,
            own_code: cycle.own_code,
            driver: cycle.driver,
            waiting: cycle.waiting.unwrap_or_default(),
            gpu: cycle.gpu.map(|takes| (median(Metric::Wake) + median(Metric::Launch), takes)),
        })
    }

    /// Absent unless the stall's calls were kept.
    pub fn parts_of(&self, stall: &Stall) -> Option<CycleParts> {
        self.detail.late_cycles.iter().find(|(at, _)| *at == stall.at).map(|&(_, parts)| parts)
    }

    pub fn code_in(&self, stall: &Stall) -> Option<&LateCode> {
        self.detail.late_code.iter().find(|code| code.stall_at == stall.at).map(AsRef::as_ref)
    }

    /// What went on in a stall, as closely as the source shows it: "waiting for the GPU".
    pub fn stall_in_words(&self, stall: &Stall) -> Option<String> {
        let code = self.code_in(stall).map(LateCode::in_words);
        let difference = stall.difference.map(|difference| difference.to_string());
        let stage = stall.stage.map(|stage| format!("in the stage `{stage}`"));
        code.or(difference).or(stage).or(stall.phase.map(|phase| phase.in_words().to_owned()))
    }
}

impl LateCode {
    /// The innermost frame first. For a lock, the holder's stack says more than the waiter's.
    pub fn stack_to_blame(&self) -> &[Frame] {
        match &self.state.activity {
            Activity::Locked { holder: Some(holder), .. } if !holder.collecting => &holder.stack.0,
            // Whatever happened to allocate is not to blame for a collection.
            Activity::Locked { holder: Some(_), .. } | Activity::Collecting => &[],
            _ => &self.state.stack.0,
        }
    }

    /// "thread `main` was asleep in `save` (detect.py:101)".
    pub fn in_words(&self) -> String {
        let own = self.stack_to_blame().iter().find(|frame| frame.own);
        let place = own.map(|frame| format!(" in {}", Place::from(frame))).unwrap_or_default();
        format!("thread `{}` {}{place}", self.state.thread.name, doing(&self.state.activity))
    }
}
