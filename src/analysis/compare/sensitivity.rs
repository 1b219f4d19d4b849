//! Whether a run could have shown the stalls of another. Only a launch that runs into a stall
//! shows it, and only if the stall stands out from that run's noise.

use super::{Change, direction};
use crate::model::text::grouped;
use crate::model::{Nanos, Phase};
use crate::report::SegmentReport;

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
        let met = |run: &SegmentReport| (run.rate_hz.unwrap_or(0.0) * size.as_secs_f64()).min(1.0);
        met(self.without) / met(self.with).max(f64::MIN_POSITIVE)
    }

    pub fn duration_ratio(self) -> f64 {
        self.without.measured.as_f64() / self.with.measured.as_f64().max(1.0)
    }

    pub fn change(self, reason: String, size: Nanos) -> Change {
        Change { verdict: direction(self.came).0, reason, size }
    }

    /// The change that `stalls` would be, and why it is not proven.
    pub fn unproven(self, stalls: &str, size: Nanos, phase: Option<Phase>) -> Change {
        let (name, other) = if self.came { ("B", "A") } else { ("A", "B") };
        let margin = margin(self.without, phase);
        let why = if size <= margin {
            format!("{other} varies too much to show a stall under {margin}")
        } else if self.without.rate_hz < self.with.rate_hz.map(|rate| rate * 0.8) {
            self.too_rarely()
        } else {
            format!("{other} is too short to tell; measure for longer")
        };
        self.change(format!("only {name} shows {stalls}, and {why}"), size)
    }

    pub fn too_rarely(self) -> String {
        let rate = |run: &SegmentReport| grouped(run.rate_hz.unwrap_or(0.0).round() as u64);
        let (few, many) = (rate(self.without), rate(self.with));
        let name = if self.came { "A" } else { "B" };
        format!(
            "{name} launched too rarely to tell ({few} times a second, against {many}); use one rate"
        )
    }
}

/// How much longer than usual this phase must take for the run to call it a stall.
pub fn margin(run: &SegmentReport, phase: Option<Phase>) -> Nanos {
    let whole = run.stalls.threshold.unwrap_or_default() - run.stalls.usual.unwrap_or_default();
    let in_launch = matches!(phase, Some(Phase::Call | Phase::Queue));
    run.detail.launch_margin.filter(|_| in_launch).unwrap_or(whole)
}
