//! What is gathered about one segment, in memory that does not grow with its length.

mod counters;
mod tally;
mod urge;

use strum::VariantArray;

pub use self::counters::Counters;
pub use self::tally::{NOTABLE, Side, Tally};
use self::urge::Urge;
use super::attribution::{Attribution, History};
use crate::model::system::{Machine, Reading, Window};
use crate::model::{Load, Metric, Moment, Nanos, Phase, Point, Sample, SegmentStart};
use crate::report::Stall;

/// A first launch that is this much slower than the rest paid for something.
const COLD: Nanos = Nanos::millis(1);
/// About two GPU context switches: the least that waiting for another process costs.
pub const BEHIND_ANOTHER: Nanos = Nanos::micros(250);

#[derive(Clone, Default)]
pub struct Evidence {
    pub running: bool,
    /// Indexed by `Side`.
    pub tallies: [Tally; Side::COUNT],
    pub counters: Counters,
    pub attribution: Attribution,
    /// Stalls during which the probe was seen stopped by a signal.
    pub stopped: Tally,
    pub is_trace: bool,
    /// The very first launch of an imported file, if it stalled. The probe warms up first.
    pub cold_launch: Option<Stall>,
    imported: bool,
    /// Indexed by `Point`: whether an imported file has that instant.
    points: [bool; Point::VARIANTS.len()],
    /// Nothing of the probe's own can be ahead of a launch.
    alone: bool,
    urges: [Urge; Side::COUNT],
    first: Option<Moment>,
    now: Moment,
}

impl Evidence {
    pub fn new(start: &SegmentStart, machine: Option<&Machine>, reading: Option<&Reading>) -> Self {
        let mut evidence = Self {
            running: true,
            counters: Counters::after(reading.filter(|r| start.at - r.at < Nanos::secs(2))),
            imported: start.knobs.is_none(),
            alone: start.knobs.as_ref().is_some_and(|k| k.load != Load::Streams),
            now: start.at,
            ..Self::default()
        };
        if let Some(machine) = machine {
            evidence.add_machine(machine);
        }
        evidence
    }

    pub fn add_machine(&mut self, machine: &Machine) {
        self.attribution.meet(&machine.clients, self.now);
    }

    pub fn add_samples(&mut self, samples: &[Sample], history: &History) {
        self.first = self.first.or_else(|| samples.first()?.begins());
        if self.imported {
            self.is_trace |= samples.iter().any(|sample| sample.trace.is_some());
            for (seen, &point) in self.points.iter_mut().zip(Point::VARIANTS) {
                *seen = *seen || samples.iter().any(|sample| sample.at(point).is_some());
            }
            return;
        }
        // The watch reports in batches, so samples run ahead of it.
        let watched_until = history.span().map(|span| span.to + Nanos::secs(2));
        for sample in samples {
            let Some(start) = sample.at(Point::Start) else { continue };
            self.now = self.now.max(start);
            if let Some(exec) = sample.metric(Metric::Exec) {
                self.counters.add_exec(exec);
            }
            if watched_until.is_some_and(|until| start < until) {
                self.attribution.add_start(start);
            }
        }
        // A rival that never rests causes no outliers.
        let wait = samples
            .iter()
            .rfind(|sample| sample.slot == 0)
            .and_then(|sample| sample.metric(Metric::Queue));
        if self.alone && wait >= Some(BEHIND_ANOTHER) {
            self.urges[Side::Gpu as usize].raise(self.now);
        }
    }

    pub fn has(&self, point: Point) -> bool {
        self.points[point as usize]
    }

    pub fn add_blocked(&mut self, phase: Phase, at: Moment) {
        self.urges[Side::of(Some(phase)) as usize].raise(at);
    }

    pub fn add_stall(&mut self, stall: &Stall, history: &History) {
        if self.imported && Some(stall.at) == self.first && stall.excess >= COLD {
            self.cold_launch = Some(*stall);
        } else if stall.excess >= NOTABLE {
            // A stopped process stalls for certain, in whichever phase it happened to be.
            let stopped =
                history.saw_stopped(Window { from: stall.at, to: stall.at + stall.length });
            let side = if stopped { Side::Host } else { Side::of(stall.phase) };
            if stopped {
                self.stopped.add(stall);
            }
            self.tallies[side as usize].add(stall);
            if !self.imported {
                self.urges[side as usize].add(side, stall);
                self.attribution.add_stall(side, stall);
            }
        }
    }

    pub fn weigh(&mut self, history: &History) {
        self.attribution.weigh(history, self.now);
    }

    pub fn wants_close_watch(&self) -> bool {
        let open = |side: Side| {
            self.urges[side as usize].felt(self.now) && !self.attribution.rests(side, self.now)
        };
        self.running && Side::ALL.into_iter().any(open)
    }
}
