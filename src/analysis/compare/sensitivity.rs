//! Whether a run could have shown the stalls of another. Only a launch that runs into a stall
//! shows it, and only if the stall stands out from that run's noise.

use super::{Change, direction};
use crate::model::{Nanos, Phase};
use crate::report::SegmentReport;
use crate::report::compare::{Handicap, Reason, Unproven, Which};

/// A stall is only absent from a run that would have met it this often.
pub const FEWEST_MEETINGS: f64 = 5.0;

/// The run that has some stalls, and the one that seems to lack them.
#[derive(Clone, Copy)]
pub struct Contrast<'a> {
    pub with: &'a SegmentReport,
    pub without: &'a SegmentReport,
    /// B has them.
    pub came: bool,
}

impl<'a> Contrast<'a> {
    /// Stalls that went, and stalls that came.
    pub fn both_ways(a: &'a SegmentReport, b: &'a SegmentReport) -> [Self; 2] {
        [Self { with: a, without: b, came: false }, Self { with: b, without: a, came: true }]
    }

    /// How many stalls of this size `without` would meet for each that `with` meets, in equal time.
    pub fn meeting_ratio(self, size: Nanos) -> f64 {
        let met = |run: &SegmentReport| {
            let exposed = size + run.stalls.usual.unwrap_or_default();
            (rate(run) * exposed.as_secs_f64()).min(1.0)
        };
        met(self.without) / met(self.with).max(f64::MIN_POSITIVE)
    }

    pub fn duration_ratio(self) -> f64 {
        self.without.measured.as_f64() / self.with.measured.as_f64().max(1.0)
    }

    pub fn change(self, reason: Reason, size: Nanos) -> Change {
        Change { verdict: direction(self.came), reason, size }
    }

    /// The change that `stalls` would be, and why it is not proven.
    pub fn unproven(self, stalls: Unproven, size: Nanos, phase: Option<Phase>) -> Change {
        let (own, other, margin) =
            (rate(self.without), rate(self.with), margin(self.without, phase));
        let why = match stalls {
            Unproven::Any => Handicap::Rate { own, other },
            _ if size <= margin => Handicap::Noise(margin),
            _ if own < 0.8 * other => Handicap::Rate { own, other },
            _ => Handicap::Duration,
        };
        let lacking = if self.came { Which::A } else { Which::B };
        self.change(Reason::Unproven { stalls, lacking, why }, size)
    }
}

/// A log without times has no rate of its own: its cycles are laid end to end.
fn rate(run: &SegmentReport) -> f64 {
    run.rate_hz.unwrap_or(run.samples as f64 / run.measured.as_secs_f64().max(1e-9))
}

/// How much longer than usual this phase must take for the run to call it a stall.
pub fn margin(run: &SegmentReport, phase: Option<Phase>) -> Nanos {
    let whole = run.stalls.threshold.unwrap_or_default() - run.stalls.usual.unwrap_or_default();
    let in_launch = matches!(phase, Some(Phase::Call | Phase::Queue));
    run.detail.launch_margin.filter(|_| in_launch).unwrap_or(whole)
}
