//! Predicts a source's next stall, and weighs each prediction against chance.
//!
//! A Kalman filter holds the time of the latest stall and the period; the scatter and the share
//! of cycles that show a stall are learnt on the way. The score is the logarithm of the
//! likelihood ratio against random stalls at the local rate. Every prediction is made before its
//! stall is seen, so random stalls ever reach a score `s` with a chance below `exp(-s)` (Ville's
//! inequality).

/// How far from its prediction a stall may lie, in standard deviations.
const GATE: f64 = 5.0;
/// A chain is given up when its score falls `LOST` below its best, or below `HOPELESS`.
const LOST: f64 = 12.0;
const HOPELESS: f64 = -4.0;
/// The forgetting factor: each new stall multiplies the weight of the earlier ones by this.
const MEMORY: f64 = 0.92;
/// The local rate is counted over the time in which the source shows this many stalls.
const NEIGHBOURHOOD: f64 = 5.0;

/// The assumed behaviour of a source. Variances are in units of the squared scatter.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    /// The variance of a stall's time around its true place in the cycle.
    jitter: f64,
    /// The process noise: the variance that each cycle adds to the place, and to the period.
    wander: f64,
    stretch: f64,
    /// The share of cycles that are expected to show a stall.
    seen: f64,
    /// The expected scatter, as a share of the period.
    scatter: f64,
}

impl Model {
    /// A timer: an error in one cycle does not move the next.
    pub const TIMER: Self =
        Self { jitter: 1.0, wander: 0.01, stretch: 1e-4, seen: 0.8, scatter: 0.01 };
    /// A loop with a sleep in it: errors add up.
    pub const LOOP: Self = Self { jitter: 0.2, wander: 1.0, stretch: 0.01, ..Self::TIMER };
    /// A timer on a busy machine: often late, and often not seen.
    pub const LOADED_TIMER: Self = Self { seen: 0.65, scatter: 0.035, ..Self::TIMER };
    /// A timer whose work is so short that most cycles fall between launches.
    pub const RARELY_SEEN: Self = Self { seen: 0.25, scatter: 0.001, ..Self::TIMER };
}

#[derive(Clone, Copy, Debug)]
pub struct Tracker {
    pub model: Model,
    pub cycle: i64,
    pub at: f64,
    pub period: f64,
    pub score: f64,
    /// The variance of `at`, its covariance with `period`, and the variance of that.
    covariance: [f64; 3],
    /// Exponentially decaying sums of the squared errors and of their weights.
    errors: (f64, f64),
    /// Exponentially decaying counts of the cycles with a stall, and of all cycles.
    seen: (f64, f64),
    least_scatter: f64,
}

/// The result of `Tracker::follow`.
pub struct Followed {
    /// The tracker as it was at its best score.
    pub tracker: Tracker,
    pub lost: bool,
}

impl Tracker {
    /// Starts from two stalls that are taken to lie `cycles` apart.
    pub fn new(model: Model, first: f64, second: f64, cycles: i64, least_scatter: f64) -> Self {
        let apart = cycles as f64;
        let period = (second - first) / apart;
        let of_period = (2.0 * model.jitter + apart * model.wander) / (apart * apart);
        Self {
            model,
            cycle: cycles,
            at: second,
            period,
            score: 0.0,
            covariance: [model.jitter, model.jitter / apart, of_period],
            errors: (2.0 * (model.scatter * period).max(least_scatter).powi(2), 2.0),
            seen: (4.0 * model.seen, 4.0),
            least_scatter,
        }
    }

    pub fn scatter(&self) -> f64 {
        (self.errors.0 / self.errors.1).sqrt().max(self.least_scatter)
    }

    /// Follows the source through `places[from..]`, which are in order, as far as `horizon`. Puts
    /// the cycle and the index of each stall up to the best score into `hits`.
    pub fn follow(
        mut self,
        places: &[f64],
        from: usize,
        horizon: f64,
        hits: &mut Vec<(i64, usize)>,
    ) -> Followed {
        let (mut best, mut kept, mut lost) = (self, hits.len(), false);
        let (mut next, mut scatter) = (from, self.scatter());
        while let Some(&place) = places.get(next) {
            // The cast rounds to the nearest cycle, and is much faster here than `round`.
            let ahead = ((place - self.at) / self.period + 0.5) as i64 as f64;
            let mut index = next;
            next += 1;
            if ahead < 1.0 {
                continue;
            }
            let expected = self.at + ahead * self.period;
            let deviation = scatter * (self.predicted(ahead)[0] + self.model.jitter).sqrt();
            let gate = (GATE * deviation).min(self.period / 2.0);
            if expected + gate > horizon {
                break;
            }
            let floor = (best.score - LOST).max(HOPELESS);
            if self.sinks_below(floor, ahead - 1.0) || deviation > self.period / 2.0 {
                lost = true;
                break;
            }
            let error = |index: usize| (places[index] - expected).abs();
            while next < places.len() && error(next) < error(index) {
                (index, next) = (next, next + 1);
            }
            if error(index) > gate {
                let rest_of_cycle = expected + 1.01 * gate..expected + 0.49 * self.period;
                next += places[next..].iter().take_while(|at| rest_of_cycle.contains(at)).count();
                continue;
            }
            let seen = (self.seen.0 / (self.seen.1 + ahead - 1.0)).min(0.92);
            let rate = self.local_rate(places, places[index], seen);
            let likelihood_ratio = seen * density(error(index), deviation) / rate;
            if likelihood_ratio > 1.0 - seen {
                let after_misses = self.score + self.cost_of_misses(ahead - 1.0);
                self.update(places[index], ahead as i64);
                scatter = self.scatter();
                self.score = after_misses + (1.0 - seen + likelihood_ratio).ln();
                hits.push((self.cycle, index));
                if self.score > best.score {
                    (best, kept) = (self, hits.len());
                }
            }
        }
        hits.truncate(kept);
        Followed { tracker: best, lost }
    }

    /// Takes in a stall that lies `ahead` cycles after the latest.
    pub fn update(&mut self, place: f64, ahead: i64) {
        let cycles = ahead as f64;
        let [of_at, shared, of_period] = self.predicted(cycles);
        let variance = of_at + self.model.jitter;
        let error = place - (self.at + cycles * self.period);
        let squared = (error * error / variance).min((3.0 * self.scatter()).powi(2));
        self.errors = (self.errors.0 * MEMORY + squared, self.errors.1 * MEMORY + 1.0);
        self.seen = (self.seen.0 * MEMORY + 1.0, self.seen.1 * MEMORY + cycles);
        self.cycle += ahead;
        self.at += cycles * self.period + error * of_at / variance;
        self.period += error * shared / variance;
        let left = self.model.jitter / variance;
        self.covariance = [of_at * left, shared * left, of_period - shared * shared / variance];
    }

    fn predicted(&self, cycles: f64) -> [f64; 3] {
        let [of_at, shared, of_period] = self.covariance;
        let Model { wander, stretch, .. } = self.model;
        let spread = 2.0 * shared + wander + cycles * (of_period + cycles * stretch / 3.0);
        [
            of_at + cycles * spread,
            shared + cycles * (of_period + cycles * stretch / 2.0),
            of_period + cycles * stretch,
        ]
    }

    /// Whether this many empty cycles take the score below `floor`. The bound `-ln(1 - x) < x / (1
    /// - x)` answers most calls without computing a logarithm.
    fn sinks_below(&self, floor: f64, misses: f64) -> bool {
        let empty = (self.seen.1 - self.seen.0 + (misses - 1.0) / 3.0).max(0.0);
        let safe = (self.score - floor) * empty > misses * self.seen.0;
        !safe && self.score + self.cost_of_misses(misses) < floor
    }

    /// The change in score from a row of empty cycles. Each one lowers the expected share of cycles
    /// with a stall, so a long row costs less for each cycle.
    fn cost_of_misses(&self, misses: f64) -> f64 {
        if misses < 1.0 {
            return 0.0;
        }
        let seen = self.seen.0 / (self.seen.1 + (misses - 1.0) / 3.0);
        misses * (1.0 - seen.min(0.92)).ln()
    }

    /// The rate of stalls near `around`. With the overall rate, a burst of random stalls would look
    /// like a row of good predictions.
    fn local_rate(&self, places: &[f64], around: f64, seen: f64) -> f64 {
        let width = NEIGHBOURHOOD * self.period / seen;
        let before = |limit: f64| places.partition_point(|&place| place < limit);
        let count = before(around + width / 2.0) - before(around - width / 2.0);
        (count as f64).max(NEIGHBOURHOOD) / width
    }
}

/// The density of Student's t with four degrees of freedom. Its heavy tails keep one late stall
/// from ending a chain.
fn density(error: f64, deviation: f64) -> f64 {
    let base = 1.0 + (error / deviation).powi(2) / 4.0;
    0.375 / (deviation * base * base * base.sqrt())
}
