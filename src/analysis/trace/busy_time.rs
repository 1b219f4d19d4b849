//! How much of any interval a set of spans covers, counting overlaps once.

use crate::model::trace::Span;
use crate::model::{Moment, Nanos};

/// Disjoint spans in order, each with the length of all before it.
pub struct BusyTime(Vec<(Span, Nanos)>);

impl BusyTime {
    pub fn of(spans: impl Iterator<Item = Span>) -> Self {
        let mut spans: Vec<_> = spans.map(|span| (span, Nanos::ZERO)).collect();
        spans.sort_by_key(|(span, _)| span.start);
        spans.dedup_by(|(next, _), (kept, _)| {
            let joins = next.start <= kept.end;
            kept.end = if joins { kept.end.max(next.end) } else { kept.end };
            joins
        });
        let mut sum = Nanos::ZERO;
        for (span, before) in &mut spans {
            (*before, sum) = (sum, sum + span.length());
        }
        Self(spans)
    }

    pub fn within(&self, span: Span) -> Nanos {
        self.until(span.end) - self.until(span.start)
    }

    fn until(&self, moment: Moment) -> Nanos {
        let begun = &self.0[..self.0.partition_point(|(span, _)| span.start < moment)];
        begun
            .last()
            .map_or(Nanos::ZERO, |&(span, before)| before + (span.end.min(moment) - span.start))
    }
}
