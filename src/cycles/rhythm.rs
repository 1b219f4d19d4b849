//! How a loop keeps time, from a few dozen of its cycles.

use itertools::Itertools;

use super::recurrence::is_about;
use crate::model::program::PaceKind;
use crate::model::quantiles::{median, quantile, quantiles};
use crate::model::{Moment, Nanos};

/// The beginning of a cycle, as far as a source shows it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Beat {
    /// Its first call, or the first time that a log has for it.
    pub at: Moment,
    /// Since the previous cycle's last call.
    pub gap: Nanos,
    /// How much of the gap the loop slept through, and how much was its own code.
    pub rest: Nanos,
    pub work: Nanos,
    /// The part of `work` in which the thread had a core.
    pub computing: Nanos,
    /// Its thread came to it straight from another loop's turn.
    pub is_queued: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Rhythm {
    pub kind: PaceKind,
    pub interval: Nanos,
    /// Most intervals are about that long.
    pub is_even: bool,
    /// The medians of these parts of a beat.
    pub gap: Nanos,
    pub rest: Nanos,
    pub work: Nanos,
    /// How widely the cycles usually begin around their ticks.
    pub jitter: Nanos,
    /// A cycle that begins this close to a tick of the timer belongs to that tick.
    pub tolerance: Nanos,
}

impl Rhythm {
    pub fn of(beats: &[Beat]) -> Option<Self> {
        let intervals = intervals(beats);
        let later = || beats.iter().skip(1);
        let (gap, rest) = (median(later().map(|it| it.gap))?, median(later().map(|it| it.rest))?);
        let usual = median(intervals.iter().copied()).filter(|&usual| usual > Nanos::ZERO)?;
        let times = beats.iter().map(|beat| beat.at).collect_vec();
        let period = refined(&times, step_of(&intervals, |_| 0).unwrap_or(usual));
        let share = |test: &dyn Fn(Nanos) -> bool| {
            intervals.iter().filter(|&&one| test(one)).count() as f64 / intervals.len() as f64
        };
        let off = |time: Nanos| off_tick(time, period);
        let is_regular = share(&|one| is_near(one, period)) >= 0.35
            && share(&|one| one * 2 > period && is_near(period + off(one), period)) >= 0.5;
        let anchor = beats.windows(2).rev().find(|pair| is_near(pair[1].at - pair[0].at, period));
        let anchor = anchor.map_or(beats[0].at, |pair| pair[1].at);
        let on_grid = spread(beats.iter().map(|beat| off(beat.at - anchor)));
        let (in_steps, in_gaps) =
            (spread(intervals.iter().map(|&one| off(one))), spread(later().map(|it| it.gap)));
        // Behind a timer, errors do not add up, and the gap makes up for the work's ups and downs.
        let is_timed = is_regular
            && (on_grid <= in_steps.min(in_gaps).scaled(1.5).min(period / 6)
                || in_steps * 2 < in_gaps.min(period / 8));
        // Threads sleep a little even when they run flat out, so a short rest needs an exact timer.
        let rests =
            rest * 20 >= usual || is_timed && rest * 100 >= usual && in_steps * 50 <= period;
        let kind = match rests {
            true if is_timed => PaceKind::Timer,
            true if in_gaps * 4 <= gap => PaceKind::FixedRest,
            true if keeps_its_phase(&times, period) => PaceKind::Timer,
            true => PaceKind::Irregular,
            false
                if is_timed
                    && gap * 10 >= period
                    && in_steps * 200 <= period
                    && in_steps * 2 < in_gaps =>
            {
                PaceKind::Spinning
            }
            false => PaceKind::FlatOut,
        };
        let has_timer = kind.has_timer();
        let interval = if has_timer { period } else { usual };
        Some(Self {
            kind,
            interval,
            is_even: has_timer
                || kind != PaceKind::Irregular && share(&|one| is_about(one, usual)) >= 0.7,
            gap,
            rest,
            work: median(later().map(|it| it.work))?,
            jitter: on_grid.max(interval / 1_000),
            tolerance: (on_grid.min(in_steps) * 4).clamp(interval / 20, interval / 4),
        })
    }

    pub fn has_timer(&self) -> bool {
        self.kind.has_timer()
    }

    /// Whether `at` lies on a tick, if `from` does.
    pub fn is_on_grid(&self, at: Moment, from: Moment) -> bool {
        off_tick(at - from, self.interval).0.abs() <= self.tolerance.0
    }

    /// Whether a fair part of these cycles follow one another at its interval.
    pub fn is_kept_by(&self, beats: &[Beat]) -> bool {
        let intervals = intervals(beats);
        let is_kept = |&&one: &&Nanos| match self.has_timer() {
            true => is_near(one, self.interval),
            false => is_about(one, self.interval),
        };
        intervals.iter().filter(is_kept).count() * 5 >= intervals.len()
    }

    /// Whether the loop had nothing to do for a while before this cycle.
    pub fn was_idle_before(&self, beat: &Beat) -> bool {
        match self.kind {
            PaceKind::Spinning => beat.gap * 8 >= self.gap,
            _ => beat.rest > Nanos::ZERO && beat.rest * 16 >= self.rest,
        }
    }
}

/// The step of which nearly all intervals are whole multiples. The median would miss it in a loop
/// that skips many cycles.
///
/// Any intervals are multiples of a coarse clock's tick. So a step must be common, or else most
/// cycles must begin within one step of the end of the one before, which `prompt` counts.
pub fn step_of(intervals: &[Nanos], prompt: impl Fn(Nanos) -> usize) -> Option<Nanos> {
    [0.02, 0.25].into_iter().find_map(|share| {
        let short = quantile(intervals.to_vec(), share).filter(|&short| short > Nanos::ZERO)?;
        let singles = || intervals.iter().copied().filter(|&one| steps(one, short) == Some(1));
        let step = median(singles())?;
        let whole = intervals.iter().filter(|&&interval| steps(interval, step).is_some()).count();
        let is_real = 3 * singles().count() >= whole || 10 * prompt(step) >= 8 * whole;
        (10 * whole >= 9 * intervals.len() && is_real).then_some(step)
    })
}

/// How many steps make this interval, if a whole number does.
pub fn steps(interval: Nanos, step: Nanos) -> Option<u64> {
    let exact = interval.as_f64() / step.as_f64();
    (exact > 0.5 && (exact - exact.round()).abs() < 1.0 / 16.0).then_some(exact.round() as u64)
}

/// The nearest whole number of periods.
pub fn ticks(time: Nanos, period: Nanos) -> i64 {
    (time.as_f64() / period.as_f64()).round() as i64
}

/// How far this time lies from the nearest whole number of periods. It is negative if it is short.
pub fn off_tick(time: Nanos, period: Nanos) -> Nanos {
    time - period * ticks(time, period)
}

pub fn is_near(time: Nanos, period: Nanos) -> bool {
    (time - period).0.abs() * 7 <= period.0
}

fn intervals(beats: &[Beat]) -> Vec<Nanos> {
    beats.windows(2).map(|pair| pair[1].at - pair[0].at).collect()
}

/// Over a quarter of the cycles and then over half, the jitter of single ones hardly counts.
pub fn refined(times: &[Moment], rough: Nanos) -> Nanos {
    [times.len().div_ceil(16), times.len() / 4, times.len() / 2].into_iter().fold(
        rough,
        |rough, apart| {
            let spans = times.iter().zip(&times[apart.max(1)..]).map(|(&from, &to)| to - from);
            let each = spans.map(|span| span / ticks(span, rough).max(1));
            median(each).filter(|&period| is_near(period, rough)).unwrap_or(rough)
        },
    )
}

/// Whether the cycles crowd around the ticks of this period, as those of a camera with much jitter
/// do. It is the Rayleigh test, at a level that random input does not reach by chance.
fn keeps_its_phase(times: &[Moment], period: Nanos) -> bool {
    times.len() >= 24 && coherence(times, period) >= 0.65
}

/// It is 1 if all the times are whole periods apart, and near 0 if they fall anywhere.
pub fn coherence(times: &[Moment], period: Nanos) -> f64 {
    let angle =
        |&time: &Moment| (time - times[0]).as_f64() / period.as_f64() * std::f64::consts::TAU;
    let sum = |part: fn(f64) -> f64| times.iter().map(angle).map(part).sum::<f64>();
    sum(libm::sin).hypot(sum(libm::cos)) / times.len() as f64
}

/// How wide the bulk of the values lies. Stalls are beyond the bulk.
fn spread(values: impl Iterator<Item = Nanos>) -> Nanos {
    quantiles(values.collect_vec(), [0.1, 0.7]).map_or(Nanos::ZERO, |[low, high]| high - low)
}
