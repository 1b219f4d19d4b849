//! Totals over all stalls. Only the worst and the latest stalls are kept individually.

use std::collections::VecDeque;

use super::baseline::Usual;
use super::detector::Detected;
use super::round::{GpuSpan, Round};
use super::threshold::Threshold;
use crate::analysis::statistics::push_bounded;
use crate::model::{Moment, Nanos, Phase};
use crate::report::{Occasions, SegmentReport, Stall, Stalls, Thresholds, TimeBin};

const WORST: usize = 10;
const RECENT: usize = 256;
const BINS: usize = 32;

#[derive(Clone, Default)]
pub struct Totals {
    pub rounds: u64,
    /// The number of bursts: runs of stalls with no round on time between them.
    pub bursts: u64,
    pub recent: VecDeque<Stall>,
    stalls: Stalls,
    bins: Vec<TimeBin>,
    occasions: Occasions,
    last_stalled_round: Option<u64>,
    start: Moment,
    /// Doubles whenever the segment outgrows the bins.
    bin_width: Nanos,
    /// When the latest occasion of each size began: first for all stalls, then for those in the
    /// queue. Stalls within `Occasions::APART` of its start count as the same occasion.
    occasions_began: [[Option<Moment>; Occasions::SIZES.len()]; 2],
    /// The shortest round that was a stall and the longest that was not, each with its threshold.
    shortest_stalled: Option<(Nanos, Nanos)>,
    longest_passed: Option<(Nanos, Nanos)>,
    /// The lowest thresholds by which each `GpuSpan` alone made a stall.
    lowest_span_thresholds: [Option<Nanos>; GpuSpan::COUNT],
    least_excess: Option<Nanos>,
}

impl Totals {
    pub fn new(start: Moment) -> Self {
        Self { start, bin_width: Nanos::millis(125), ..Self::default() }
    }

    pub fn add_round(&mut self, round: &Round, usual: Option<&Usual>) {
        self.rounds += 1;
        let Some(usual) = usual else { return };
        let judged = (round.length(), usual.threshold);
        if round.length() > usual.threshold {
            self.shortest_stalled = self.shortest_stalled.into_iter().chain([judged]).min();
        } else if usual.is_slow(round) {
            for (_, span) in usual.late_spans(round) {
                let (threshold, lowest) = (
                    usual.span_threshold[span as usize],
                    &mut self.lowest_span_thresholds[span as usize],
                );
                *lowest = threshold.map(Threshold::limit).into_iter().chain(*lowest).min();
            }
        } else {
            self.longest_passed = self.longest_passed.max(Some(judged));
        }
    }

    pub fn add_stall(&mut self, Detected { stall, rounds: (first, last) }: Detected) {
        let previous = self.last_stalled_round.replace(last);
        self.bursts += u64::from(previous.is_none_or(|previous| first > previous + 1));
        self.bin_at(stall.at).time_lost += stall.excess;
        self.count_occasion(&stall);
        self.least_excess = self.least_excess.into_iter().chain([stall.excess]).min();
        let stalls = &mut self.stalls;
        stalls.count += 1;
        stalls.time_lost += stall.excess;
        let of_phase = stall.phase.map(|phase| stalls.by_phase.entry(phase).or_default());
        let of_kind = stall.difference.map(|one| stalls.by_difference.entry(one.kind).or_default());
        for share in of_phase.into_iter().chain(of_kind) {
            share.count += 1;
            share.time_lost += stall.excess;
        }
        let place = stalls.worst.partition_point(|worse| worse.length >= stall.length);
        stalls.worst.insert(place, stall);
        stalls.worst.truncate(WORST);
        push_bounded(&mut self.recent, stall, RECENT);
    }

    /// Notes that rounds were measured at this time, and what they usually took.
    pub fn note_usual(&mut self, at: Moment, usual: Nanos) {
        self.bin_at(at).usual = Some(usual);
    }

    pub fn fill(&self, report: &mut SegmentReport, latest: Option<Usual>) {
        let threshold = latest.map(|usual| usual.threshold);
        // The threshold follows the baseline. The latest one is reported alone only if it would
        // have judged every round the same way; otherwise a range is.
        let thresholds = threshold.map(|now| Thresholds {
            lowest: self.shortest_stalled.filter(|one| one.0 <= now).map_or(now, |one| one.1),
            highest: self.longest_passed.filter(|one| one.0 > now).map_or(now, |one| one.1),
            launch: self.lowest_span_thresholds[GpuSpan::Launch as usize],
            after_call: self.lowest_span_thresholds[GpuSpan::AfterCall as usize],
            exec: self.lowest_span_thresholds[GpuSpan::Exec as usize],
            least_excess: self.least_excess.unwrap_or_default(),
        });
        report.detail.launch_margin =
            latest.and_then(|usual| Some(usual.span_threshold[GpuSpan::Launch as usize]?.margin));
        let recent = self.recent.iter().copied().collect();
        report.stalls = Stalls { threshold, thresholds, recent, ..self.stalls.clone() };
        (report.detail.bins, report.detail.occasions) = (self.bins.clone(), self.occasions);
    }

    fn count_occasion(&mut self, stall: &Stall) {
        let Occasions { all, in_queue } = &mut self.occasions;
        let kinds = if stall.phase == Some(Phase::Queue) { 2 } else { 1 };
        let sizes = Occasions::SIZES.partition_point(|&size| size <= stall.excess);
        for (counts, latest) in
            [all, in_queue].into_iter().zip(&mut self.occasions_began).take(kinds)
        {
            for (count, latest) in counts.iter_mut().zip(latest).take(sizes) {
                if latest.is_none_or(|latest| stall.at - latest >= Occasions::APART) {
                    (*count, *latest) = (*count + 1, Some(stall.at));
                }
            }
        }
    }

    fn bin_at(&mut self, at: Moment) -> &mut TimeBin {
        let bins = &mut self.bins;
        let since = (at - self.start).max(Nanos::ZERO);
        while since.0 / self.bin_width.0 >= BINS as i64 {
            self.bin_width = self.bin_width * 2;
            let joined = bins.chunks(2).map(|pair| TimeBin {
                time_lost: pair.iter().map(|half| half.time_lost).sum(),
                usual: pair.iter().rev().find_map(|half| half.usual),
            });
            *bins = joined.collect();
        }
        let index = (since.0 / self.bin_width.0) as usize;
        bins.resize(bins.len().max(index + 1), TimeBin::default());
        &mut bins[index]
    }
}
