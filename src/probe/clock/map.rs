//! Fits the GPU's timer to the host's clock, from the calibration exchanges.
//!
//! Every quantity is an interval that must contain the true value, so the error bound is derived,
//! not estimated. Nothing here assumes that a launch is fast, or that a message takes equally long
//! to the GPU and back.

use std::collections::VecDeque;

use super::{DeviceTime, Exchange};
use crate::model::{ClockFit, Moment, Nanos};

/// Host nanoseconds for each unit of device time, before anything is known.
const ANY_SLOPE: Range = Range { low: 0.25, high: 4.0 };
/// How fast the slope may change for each unit of device time: 0.02 ppm a second, as a crystal
/// that warms up.
const WANDER: f64 = 0.02e-6 / 1e9;
/// Anchors older than this say too little about today's slope.
const HISTORY: f64 = 20e9;
/// A read of the timer that mixes its old high half with its new low half, or the reverse, is off
/// by this much.
const TEAR: u64 = 1 << 32;
/// The drift is reported once it is known this well.
const USEFUL_DRIFT: f64 = 2e-6;
/// A large drift is worth telling as soon as it is known to within this share of itself.
const USEFUL_SHARE: f64 = 0.01;

#[derive(Clone, Copy, Debug)]
struct Range {
    low: f64,
    high: f64,
}

impl Range {
    fn middle(self) -> f64 {
        (self.low + self.high) / 2.0
    }

    fn radius(self) -> f64 {
        (self.high - self.low) / 2.0
    }

    fn widened(self, by: f64) -> Self {
        Self { low: self.low - by, high: self.high + by }
    }

    fn times(self, factor: f64) -> Self {
        let (a, b) = (self.low * factor, self.high * factor);
        Self { low: a.min(b), high: a.max(b) }
    }

    fn plus(self, other: Self) -> Self {
        Self { low: self.low + other.low, high: self.high + other.high }
    }

    fn overlap(self, other: Self) -> Option<Self> {
        let both = Self { low: self.low.max(other.low), high: self.high.min(other.high) };
        (both.low <= both.high).then_some(both)
    }
}

/// The host time at which the device's timer stood at `device`.
#[derive(Clone, Copy, Debug)]
struct Anchor {
    device: DeviceTime,
    host: Range,
}

#[derive(Clone, Debug)]
pub struct ClockMap {
    tick: f64,
    slope: Range,
    /// Whether a calibration has agreed with the slope that two earlier ones gave.
    confirmed: bool,
    anchor: Option<Anchor>,
    history: VecDeque<Anchor>,
}

/// A device stamp on the host's clock.
#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub at: Moment,
    pub error_bound: Nanos,
}

impl ClockMap {
    /// `tick` is the timer's step, in its own unit.
    pub fn new(tick: u64) -> Self {
        let history = VecDeque::new();
        Self { tick: tick as f64, slope: ANY_SLOPE, confirmed: false, anchor: None, history }
    }

    /// Learns from one round of exchanges. Returns how far the device's clock jumped, if it did.
    pub fn calibrate(&mut self, exchanges: &[Exchange]) -> Option<Nanos> {
        let mut anchor = self.bracket(exchanges)?;
        let mut jump = None;
        if let Some(old) = self.anchor {
            let expected = self.extrapolate(old, anchor.device);
            self.slope = self.slope_after(anchor.device.since(old.device).abs().min(HISTORY));
            match expected.overlap(anchor.host) {
                // This calibration was preempted, so its interval is wide and off-centre. Keep the
                // old fit, with its bound widened for the time that has passed.
                Some(_) if anchor.host.radius() > 2.0 * expected.radius() => anchor.host = expected,
                Some(both) => {
                    anchor.host = both;
                    self.confirmed |= self.history.len() >= 2 && self.slope.radius() < 1e-3;
                }
                None => {
                    jump = Some(Nanos::from_f64(expected.middle() - anchor.host.middle()));
                    // An unconfirmed slope may itself have been fitted across a jump.
                    if !self.confirmed {
                        self.slope = ANY_SLOPE;
                    }
                    self.history.clear();
                }
            }
        }
        self.history.retain(|old| anchor.device.since(old.device) <= HISTORY);
        for &old in &self.history {
            let elapsed = anchor.device.since(old.device);
            if elapsed > 0.0 {
                let seen = anchor.host.plus(old.host.times(-1.0)).times(1.0 / elapsed);
                let seen = seen.widened(WANDER * elapsed / 2.0);
                self.slope = self.slope.overlap(seen).unwrap_or(seen);
            }
        }
        self.history.push_back(anchor);
        self.anchor = Some(anchor);
        jump
    }

    /// Converts a GPU timestamp that was taken between `earliest` and `latest`. A torn read is
    /// repaired. Any other stamp outside that range means that the clock has jumped, and gives
    /// `None`.
    pub fn place(&self, stamp: DeviceTime, earliest: Moment, latest: Moment) -> Option<Placed> {
        let anchor = self.anchor?;
        let possible = Range { low: earliest.0 as f64, high: latest.0 as f64 };
        [0, TEAR, TEAR.wrapping_neg()].into_iter().find_map(|repair| {
            let host = self.reading(anchor, DeviceTime(stamp.0.wrapping_add(repair)));
            let within = host.overlap(possible)?;
            // While the fit is loose, the launch's own instants are the better bound.
            let at = host.middle().clamp(within.low, within.high);
            let error = (at - within.low).max(within.high - at);
            Some(Placed { at: Moment(at.round() as i64), error_bound: Nanos(error.ceil() as i64) })
        })
    }

    /// The fit at the last calibration.
    pub fn fit(&self) -> Option<ClockFit> {
        let anchor = self.anchor?;
        let slope = self.slope.middle();
        let useful = USEFUL_DRIFT.max((slope - 1.0).abs() * USEFUL_SHARE);
        Some(ClockFit {
            error_bound: Nanos::from_f64(self.reading(anchor, anchor.device).radius()),
            tick: Nanos::from_f64(self.tick * slope),
            drift_ppm: (self.slope.radius() < useful).then(|| (1.0 / slope - 1.0) * 1e6),
            gpu_mhz: None,
        })
    }

    /// A length of device time, in host time.
    pub fn length(&self, device_units: u64) -> Nanos {
        Nanos::from_f64(device_units as f64 * self.slope.middle())
    }

    /// Intersects a round's exchanges into one anchor, at the time of the narrowest.
    fn bracket(&self, exchanges: &[Exchange]) -> Option<Anchor> {
        let anchor_of = |exchange: &Exchange| Anchor {
            device: exchange.read,
            // The timer may have shown this value for up to a tick already.
            host: Range {
                low: exchange.sent.0 as f64 - self.tick * self.slope.high,
                high: exchange.answered.0 as f64,
            },
        };
        let mut best = anchor_of(exchanges.iter().min_by_key(|one| one.answered - one.sent)?);
        for exchange in exchanges {
            // An exchange that contradicts the others had a torn timer read, and is left out.
            let said = self.extrapolate(anchor_of(exchange), best.device);
            best.host = best.host.overlap(said).unwrap_or(best.host);
        }
        Some(best)
    }

    fn slope_after(&self, elapsed: f64) -> Range {
        self.slope.widened(WANDER * elapsed)
    }

    /// The host time at which the timer reached `device`, extrapolated from an anchor.
    fn extrapolate(&self, from: Anchor, device: DeviceTime) -> Range {
        let elapsed = device.since(from.device);
        from.host.plus(self.slope_after(elapsed.abs() / 2.0).times(elapsed))
    }

    /// The host time at which the timer could have been read as `device`: up to a tick after it
    /// reached that value.
    fn reading(&self, from: Anchor, device: DeviceTime) -> Range {
        self.extrapolate(from, device).plus(Range { low: 0.0, high: self.tick * self.slope.high })
    }
}

#[cfg(test)]
#[path = "map_tests.rs"]
mod tests;
