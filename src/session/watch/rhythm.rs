//! Finds a loop's period, and from it when each cycle was due.
//!
//! A loop has a rhythm when most of its intervals are alike. It then keeps time in one of three
//! ways, and the one that best predicts the recent cycles is taken.

use std::collections::VecDeque;

use super::assembly::Burst;
use crate::model::{Moment, Nanos};

/// How many later cycles are seen before a cycle is judged.
pub const LOOK_AHEAD: usize = 16;
const WINDOW: usize = 64;
const FEWEST_BEATS: usize = 8;
const REFIT_EVERY: Nanos = Nanos::millis(20);
/// The share of intervals within a tenth of the period that starts a rhythm, and that keeps one.
/// A few intervals can be alike by chance, so they need more.
const TO_FIND: f64 = 0.48;
const TO_FIND_EARLY: f64 = 0.6;
const TO_KEEP: f64 = 0.3;
const LEAST_TOLERANCE: Nanos = Nanos::micros(50);

#[derive(Clone, Copy)]
pub struct Beat {
    pub submit: Moment,
    pub ends: Moment,
    /// When its thread's previous burst ended, of any kind.
    free: Option<Moment>,
    /// That burst was of another kind.
    follows_another: bool,
}

impl Beat {
    pub fn of(burst: &Burst) -> Self {
        let submit = burst.evidence.submit;
        Self {
            submit,
            ends: submit + burst.evidence.length,
            free: burst.previous.map(|(ended, _)| ended),
            follows_another: burst.previous.is_some_and(|(_, hash)| hash != burst.hash),
        }
    }
}

#[derive(Clone, Copy)]
enum Keeping {
    /// On a fixed grid through this moment, like a timer or a camera.
    Grid(Moment),
    /// One period after the previous cycle began.
    Step,
    /// A fixed time after the thread's previous burst ended: flat out, with a fixed sleep, or as
    /// the second burst of a cycle.
    Gap,
}

#[derive(Clone, Copy)]
struct Fit {
    period: Nanos,
    keeping: Keeping,
    gap: Nanos,
    tolerance: Nanos,
}

pub struct Rhythm {
    given: Option<Nanos>,
    window: VecDeque<Beat>,
    fit: Option<Fit>,
    /// Cycles judged since the fit, and the time of it.
    fitted: (usize, Moment),
    /// The cycle that was judged last, and when it was due.
    last: Option<(Beat, Moment)>,
}

impl Rhythm {
    pub fn new(given: Option<Nanos>) -> Self {
        let fitted = (LOOK_AHEAD, Moment(i64::MIN));
        Self { given, window: VecDeque::new(), fit: None, fitted, last: None }
    }

    pub fn see(&mut self, beat: Beat) {
        if self.window.len() == WINDOW {
            self.window.pop_front();
        }
        self.window.push_back(beat);
    }

    /// When a cycle that has been seen was due, and the period. Ask for each cycle in order.
    pub fn due(&mut self, beat: Beat) -> Option<(Moment, Nanos)> {
        let (cycles, at) = self.fitted;
        let stale = cycles >= LOOK_AHEAD || self.window.len() < WINDOW;
        self.fitted.0 += 1;
        if stale && beat.submit - at >= REFIT_EVERY {
            (self.fit, self.fitted) = (self.refit(), (0, beat.submit));
        }
        let due = self.fit.and_then(|fit| {
            let due = self.predict(&fit, beat).unwrap_or(beat.submit).min(beat.submit);
            let very_late = beat.submit - due > fit.period / 4;
            (!very_late || !self.slows_down_at(beat, &fit)).then_some((due, fit.period))
        });
        self.last = Some((beat, due.map_or(beat.submit, |(due, _)| due)));
        due
    }

    fn predict(&self, fit: &Fit, beat: Beat) -> Option<Moment> {
        let ((last, last_due), free) = (self.last?, beat.free?);
        let near = |a: Moment, b: Moment| (a - b).max(b - a) < fit.tolerance;
        let anchor = match fit.keeping {
            Keeping::Gap => return Some(free + fit.gap),
            // A cycle that keeps the previous one's pace is on time: the grid has moved.
            Keeping::Grid(anchor) if !near(beat.submit, last.submit + fit.period) => anchor,
            Keeping::Grid(anchor)
                if near(
                    beat.submit,
                    slot_from(anchor, fit.period, beat.submit - fit.period / 2),
                ) =>
            {
                anchor
            }
            Keeping::Grid(_) | Keeping::Step => last.submit,
        };
        // Slots that passed while the thread was busy are lost to that work, and not to waking.
        let busy = free.max(last.ends);
        let slot = slot_from(
            anchor,
            fit.period,
            busy.max(last_due + fit.period / 2).max(last.submit + fit.tolerance),
        );
        let barely_missed = slot - busy < fit.gap / 4 && near(beat.submit, slot + fit.period);
        Some(if barely_missed { slot + fit.period } else { slot })
    }

    /// Whether a slower loop begins here, as one does after a warm-up that ran flat out.
    fn slows_down_at(&self, beat: Beat, fit: &Fit) -> bool {
        let ahead = self.window.iter().map(|it| it.submit).filter(|&at| at >= beat.submit);
        let mut intervals = intervals(&ahead.collect::<Vec<_>>());
        self.given.is_none()
            && intervals.len() >= 2
            && quantile(&mut intervals, 0.25) > fit.period + fit.period / 4
    }

    fn refit(&self) -> Option<Fit> {
        let times: Vec<_> = self.window.iter().map(|beat| beat.submit).collect();
        let mut steps = intervals(&times);
        if times.len() < if self.given.is_some() { 2 } else { FEWEST_BEATS } {
            return None;
        }
        let median = quantile(&mut steps, 0.5);
        let is_like =
            |step: Nanos, period: Nanos| (step - period).max(period - step) <= period / 10;
        let share = |period| {
            steps.iter().filter(|&&step| is_like(step, period)).count() as f64 / steps.len() as f64
        };
        let to_find = if times.len() == WINDOW { TO_FIND } else { TO_FIND_EARLY };
        let kept = self.fit.map(|fit| fit.period).filter(|&period| share(period) >= TO_KEEP);
        let rough = match self.given {
            // Other kinds of burst may come at other rates than the one that the user means.
            Some(given) if share(given) >= TO_KEEP || (given / 2..given * 2).contains(&median) => {
                given
            }
            _ if share(median) >= to_find && median > Nanos::ZERO => median,
            _ => kept?,
        };
        let imposed = Some(rough) == self.given;
        let exact = refine(&times, rough);
        let period =
            if imposed && (exact - rough).max(rough - exact) > rough / 500 { rough } else { exact };

        let regular = times.windows(2).rev().find(|pair| is_like(pair[1] - pair[0], period));
        let reference = regular.map_or(times[0], |pair| pair[1]);
        let off_grid = |&at: &Moment| at - slot_from(reference, period, at - period / 2);
        let (phase, grid_spread) = spread(&mut times.iter().map(off_grid).collect::<Vec<_>>());
        let mut gaps: Vec<_> =
            self.window.iter().filter_map(|it| Some(it.submit - it.free?)).collect();
        let (gap, gap_spread) = spread(&mut gaps);
        let followers = self.window.iter().filter(|beat| beat.follows_another).count();
        let may_follow = !gaps.is_empty() && (!imposed || 2 * followers > times.len());
        // On a true grid, an interval has the jitter of two cycles. A tie goes to the grid.
        let ways = [
            (Keeping::Grid(reference + phase), grid_spread.scaled(0.8)),
            (Keeping::Step, spread(&mut steps).1),
            (Keeping::Gap, if may_follow { gap_spread } else { Nanos(i64::MAX) }),
        ];
        let (keeping, jitter) = ways.into_iter().min_by_key(|&(_, jitter)| jitter)?;
        let tolerance = (jitter * 4).max(LEAST_TOLERANCE).min(period / 8);
        Some(Fit { period, keeping, gap, tolerance })
    }
}

/// The first moment of a grid at or after `from`.
fn slot_from(anchor: Moment, period: Nanos, from: Moment) -> Moment {
    anchor + period * ((from - anchor).as_f64() / period.as_f64()).ceil() as i64
}

/// Over half a window, the jitter of single cycles hardly counts.
fn refine(times: &[Moment], rough: Nanos) -> Nanos {
    let spans = times.iter().zip(&times[times.len() / 2..]).map(|(&from, &to)| to - from);
    let each = |span: Nanos| span / ((span.as_f64() / rough.as_f64()).round() as i64).max(1);
    quantile(&mut spans.map(each).collect::<Vec<_>>(), 0.5).max(Nanos(1))
}

fn intervals(times: &[Moment]) -> Vec<Nanos> {
    times.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// A low value, and how far the bulk lies above it. Stalls are beyond the bulk.
fn spread(values: &mut [Nanos]) -> (Nanos, Nanos) {
    let low = quantile(values, 0.1);
    (low, quantile(values, 0.7) - low)
}

fn quantile(values: &mut [Nanos], share: f64) -> Nanos {
    let index = (values.len() as f64 * share) as usize;
    if index < values.len() { *values.select_nth_unstable(index).1 } else { Nanos::ZERO }
}
