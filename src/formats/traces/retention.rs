//! Decides which records of a trace stay in memory.
//!
//! A small trace is kept whole. Of a large one, only the first records are kept and those that the
//! filter needs, and one that still does not fit is refused before memory runs out.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};

use bytesize::ByteSize;

use crate::model::trace::{Span, Trace, TraceFilter};
use crate::model::{Failure, Moment, Nanos};

/// So many records of each kind are kept whatever the filter. They show what the first uses were.
const ALWAYS_KEPT: usize = 100_000;
/// Peak memory over records, measured with `cargo bench --bench traces`, and room for a list to
/// double.
const BYTES_A_RECORD: u64 = 200;
/// Work from before `--from` is kept as the backlog of later launches.
const BEFORE: Nanos = Nanos::secs(1);
/// Work from after `--to` is kept because a launch may wait this long in its queue.
const AFTER: Nanos = Nanos::secs(3);

/// The threads that read one file share it.
pub struct Retention<'a> {
    pub filter: &'a TraceFilter,
    /// The memory that may be used, in bytes.
    room: u64,
    wanted: AtomicU64,
    pruned: AtomicBool,
    /// The timestamp of the timeline's zero, as far as the file has shown it.
    origin: AtomicI64,
    /// The latest end among the records that were dropped for being before `--from`.
    dropped_until: AtomicI64,
    /// Whether the file can be read again, should the origin turn out to be earlier.
    may_reread: bool,
}

/// Whose record it is, where the format says.
#[derive(Clone, Copy, Default)]
pub struct Owner<'a> {
    pub process: Option<(u32, &'a BTreeMap<u32, String>)>,
    pub device: Option<u32>,
}

impl<'a> Retention<'a> {
    pub fn new(filter: &'a TraceFilter, room: Option<u64>, may_reread: bool) -> Self {
        let (wanted, pruned) = Default::default();
        let (origin, dropped_until) = (i64::MAX.into(), i64::MIN.into());
        Self {
            filter,
            room: room.unwrap_or(u64::MAX),
            wanted,
            pruned,
            origin,
            dropped_until,
            may_reread,
        }
    }

    /// The timeline's zero is the earliest of the timestamps given here.
    #[inline]
    pub fn origin_by(&self, timestamp: Moment) {
        if timestamp.0 < self.origin.load(Relaxed) {
            self.origin.fetch_min(timestamp.0, Relaxed);
        }
    }

    /// Adds `record` to `list` if it is wanted and there is room.
    #[inline]
    pub fn keep<T>(&self, list: &mut Vec<T>, span: Span, owner: Owner, record: T) {
        if list.len() >= ALWAYS_KEPT && !self.wants(span, owner) {
            self.pruned.store(true, Relaxed);
        } else if self.wanted.fetch_add(1, Relaxed) < self.room / BYTES_A_RECORD {
            list.push(record);
        }
    }

    fn wants(&self, span: Span, owner: Owner) -> bool {
        let origin = Nanos(self.origin.load(Relaxed));
        let from = self.filter.from.filter(|_| self.may_reread);
        if from.is_some_and(|from| span.end < from + origin - BEFORE) {
            self.dropped_until.fetch_max(span.end.0, Relaxed);
            return false;
        }
        self.filter.to.is_none_or(|to| span.start <= to + origin + AFTER)
            && owner.device.is_none_or(|device| self.filter.has_device(device))
            && owner
                .process
                .is_none_or(|(pid, names)| self.filter.has_process(pid, names.get(&pid)))
    }

    /// Refuses a trace that did not fit. Call it before anything else is concluded from the records.
    pub fn check_room(&self) -> Result<(), Failure> {
        let needed = self.wanted.load(Relaxed).saturating_mul(BYTES_A_RECORD);
        if needed <= self.room {
            return Ok(());
        }
        Err(Failure::input(format!(
            "the trace is too large: it needs about {} of memory, and {} is free. Read a part of \
             it with --from and --to, --device or --process, or use a machine with more memory",
            ByteSize(needed),
            ByteSize(self.room)
        )))
    }

    pub fn is_pruned(&self) -> bool {
        self.pruned.load(Relaxed)
    }

    /// The retention for a second reading, if a late event moved the origin so far back that
    /// records which the filter needs were dropped.
    pub fn for_rereading(&self, trace: &Trace) -> Option<Self> {
        let from = self.filter.from? + trace.origin.since_start();
        (Moment(self.dropped_until.load(Relaxed)) >= from - BEFORE / 2).then(|| {
            let again = Self::new(self.filter, Some(self.room), true);
            again.origin_by(trace.origin);
            again
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Offers one record every millisecond for 1,000 s, and gives the milliseconds that were kept.
    fn offer(retention: &Retention) -> Vec<i64> {
        let mut kept = Vec::new();
        retention.origin_by(Moment::START);
        for milli in 0..1_000_000 {
            let span = Span::lasting(Moment::START + Nanos::millis(milli), Nanos::micros(5));
            retention.keep(&mut kept, span, Owner::default(), milli);
        }
        kept
    }

    fn between(from: i64, to: i64) -> TraceFilter {
        let at = |secs| Some(Moment::START + Nanos::secs(secs));
        TraceFilter { from: at(from), to: at(to), ..TraceFilter::default() }
    }

    #[test]
    fn a_range_of_time_lets_a_trace_fit_that_is_too_large_as_a_whole() {
        let (all, part, room) = (TraceFilter::default(), between(500, 510), Some(50 << 20));
        let whole = Retention::new(&all, room, true);
        assert!(offer(&whole).len() < 300_000);
        assert!(whole.check_room().unwrap_err().message.contains("--from and --to"));
        let filtered = Retention::new(&part, room, true);
        assert!(offer(&filtered).into_iter().eq((0..100_000).chain(499_000..=513_000)));
        assert_eq!(filtered.check_room(), Ok(()));
    }

    #[test]
    fn an_origin_that_turns_out_earlier_asks_for_a_second_reading() {
        let filter = between(500, 510);
        let retention = Retention::new(&filter, None, true);
        offer(&retention);
        let trace = |secs| Trace { origin: Moment::START + Nanos::secs(secs), ..Trace::default() };
        assert!(retention.for_rereading(&trace(0)).is_none());
        let again = retention.for_rereading(&trace(-20)).unwrap();
        assert_eq!(offer(&again)[100_000], 479_000);
    }
}
