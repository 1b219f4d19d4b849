//! Picks the steps from among a trace's named ranges.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::model::Failure;
use crate::model::text::printable;
use crate::model::trace::{Span, StepRange, Trace, TraceFilter};

/// So many other names are counted, to be offered when `--cycle` matches none.
const MOST_COUNTED: usize = 4096;
const MOST_OFFERED: usize = 8;

#[derive(Default)]
pub struct StepRanges {
    others: FxHashMap<Vec<u8>, u64>,
}

impl StepRanges {
    pub fn add(
        &mut self,
        name: &[u8],
        span: Span,
        pid: u32,
        filter: &TraceFilter,
        trace: &mut Trace,
    ) {
        if filter.is_step(name) {
            let name = trace.names.intern(&String::from_utf8_lossy(name));
            trace.steps.push(StepRange { span, pid, name });
        } else if filter.cycle.is_some() && self.others.len() < MOST_COUNTED {
            let stem = name.split(|&byte| byte == b',').next().unwrap_or(name);
            let end =
                stem.iter().rposition(|byte| !byte.is_ascii_digit() && !b" #_".contains(byte));
            *self.others.entry(stem[..end.map_or(0, |at| at + 1)].to_vec()).or_default() += 1;
        }
    }

    /// Fails if the user named a range that the trace lacks.
    pub fn finish(self, filter: &TraceFilter, trace: &Trace) -> Result<(), Failure> {
        let Some(wanted) = filter.cycle.as_ref().filter(|_| trace.steps.is_empty()) else {
            return Ok(());
        };
        let mut others: Vec<_> = self.others.into_iter().collect();
        others.sort_by(|one, other| (Reverse(one.1), &one.0).cmp(&(Reverse(other.1), &other.0)));
        let quoted =
            |(name, _): &(Vec<u8>, u64)| format!("`{}`", printable(&String::from_utf8_lossy(name)));
        let names: Vec<_> = others.iter().take(MOST_OFFERED).map(quoted).collect();
        let advice = match names.is_empty() {
            true => "It has no ranges at all: capture with `nsys profile --trace=cuda,nvtx` and \
                     open the SQLite export, or use `record_function` in PyTorch"
                .to_owned(),
            false => format!("Give --cycle one of its ranges, such as {}", names.join(", ")),
        };
        Err(Failure::input(format!("the trace has no range `{}`. {advice}", printable(wanted))))
    }
}
