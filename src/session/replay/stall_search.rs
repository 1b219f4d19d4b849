//! Finds stalls before and after a moment, in the same log that the user sees.

use super::cursor::Cursor;
use crate::model::{Failure, Moment};
use crate::report::{Report, SegmentReport, Stall};

const LONG_STRIDE: u64 = 16_384;
/// So few steps cannot overflow the stall log, which would hide the first stall among them.
const SHORT_STRIDE: u64 = 128;

/// Looks for the next stall, on a copy of the cursor.
pub struct ForwardSearch {
    cursor: Cursor,
    after: Moment,
    stride: u64,
}

pub enum Search {
    Found(Stall),
    /// No stall follows.
    Exhausted,
    Unfinished,
}

impl ForwardSearch {
    pub fn new(cursor: Cursor, after: Moment) -> Self {
        Self { cursor, after, stride: LONG_STRIDE }
    }

    pub fn step(&mut self) -> Result<Search, Failure> {
        let mut ahead = self.cursor.clone();
        ahead.advance(Moment(i64::MAX), self.stride)?;
        let report = ahead.analyzer.report();
        let overflowed = report.segments.iter().any(|segment| {
            let oldest = segment.stalls.recent.first().map_or(end_of(segment), |stall| stall.at);
            has_overflowed(segment) && oldest > self.after
        });
        if overflowed && self.stride > SHORT_STRIDE {
            self.stride = SHORT_STRIDE;
            return Ok(Search::Unfinished);
        }
        self.cursor = ahead;
        let later = logged(&report).filter(|stall| stall.at > self.after);
        Ok(match later.min_by_key(|stall| stall.at) {
            Some(stall) => Search::Found(stall),
            None if self.cursor.ended => Search::Exhausted,
            None => Search::Unfinished,
        })
    }
}

pub enum Earlier {
    Stall(Stall),
    /// Earlier stalls have dropped out of the log, which still held them at this moment.
    LoggedAt(Moment),
}

/// Where to look for the last stall before `moment`, if there is one.
pub fn earlier(report: &Report, moment: Moment) -> Option<Earlier> {
    let last = logged(report).filter(|stall| stall.at < moment).max_by_key(|stall| stall.at);
    let overflowed = report.segments.iter().filter(|segment| has_overflowed(segment));
    last.map(Earlier::Stall).or_else(|| {
        let logged_at = overflowed.map(|segment| end_of(segment).min(moment)).max();
        logged_at.map(Earlier::LoggedAt)
    })
}

pub fn logged(report: &Report) -> impl Iterator<Item = Stall> {
    report.segments.iter().flat_map(|segment| segment.stalls.recent.iter().copied())
}

fn has_overflowed(segment: &SegmentReport) -> bool {
    segment.stalls.count > segment.stalls.recent.len() as u64
}

fn end_of(segment: &SegmentReport) -> Moment {
    segment.start + segment.duration
}
