//! When each cycle was due, and which cycles never ran. Each is counted once: it has a tick of the
//! loop's timer to itself, and the ticks that no cycle has are the absent ones.
//!
//! A loop without a timer promises no cycle, so it has no absent ones. Once a loop has shown a
//! period, or has been given one, it is held to that even when it falls to a lower rate.

use std::collections::VecDeque;

use super::rhythm::{Beat, Rhythm, is_near, off_tick};
use crate::model::program::{Absence, Pace, PaceKind};
use crate::model::quantiles::median;
use crate::model::{Moment, Nanos, push_bounded};

/// The rhythm is fitted to so many cycles, each time half of them are new and this time has passed.
pub const WINDOW: usize = 64;
const REFIT_EVERY: Nanos = Nanos::millis(50);
/// A new rate must hold for so many cycles.
const FEWEST_FOR_A_RATE: usize = 10;
/// A loop without a timer passes for one by chance now and then, but not so often in a row.
const AGREEING_FITS: u32 = 3;
/// A timer may be slower than the period that it is held to by this share, as 29.97 Hz is for 30.
const SLOWER: f64 = 0.01;

/// What the schedule says of one cycle.
#[derive(Clone, Copy, Debug)]
pub struct Placed {
    /// When its own code should have begun, or did if that was sooner.
    pub due: Moment,
    /// How much of the work in the gap before it is its own.
    pub head: Nanos,
    /// The previous cycle's share of the gap: the rest of that work, and any sleep that was a part
    /// of it.
    pub tail_of_previous: Nanos,
    pub absent: Option<Absence>,
    /// The pace from this cycle on, if it is new.
    pub pace: Option<Pace>,
}

pub struct Schedule {
    rhythm: Rhythm,
    given: Option<Nanos>,
    /// The period that the loop is held to.
    promised: Option<Nanos>,
    /// The fraction of an absent cycle that a slower rate has built up.
    owed: f64,
    /// The timer's next tick, at which a cycle's first call is expected.
    tick: Option<Moment>,
    /// How much later in their periods the next cycles begin than the very first.
    first_lead: Nanos,
    /// The cycles that follow one another without a rest are working off a backlog.
    catching_up: bool,
    past: VecDeque<Beat>,
    /// The cycles since the latest fit, its time, and how many fits in a row disagreed on the kind.
    since_fit: usize,
    fitted: Moment,
    disagreements: u32,
    told: Option<Pace>,
    /// How many cycles in a row came as expected, and how many lie between fits once many have.
    calm: usize,
    between_calm_fits: usize,
}

impl Schedule {
    /// `given` is the period that the user says the loop has.
    pub fn new(rhythm: Rhythm, given: Option<Nanos>) -> Self {
        let mut schedule = Self {
            rhythm,
            given,
            promised: given,
            owed: 0.0,
            tick: None,
            first_lead: Nanos::ZERO,
            catching_up: false,
            past: VecDeque::new(),
            since_fit: 0,
            fitted: Moment(i64::MIN),
            disagreements: 0,
            told: None,
            calm: 0,
            between_calm_fits: WINDOW / 2,
        };
        schedule.adopt(rhythm);
        schedule
    }

    /// Fits seldom while a timer is kept. Fitting would be most of the work of reading a log, whose
    /// cycles have no parts that a fit would have to follow.
    pub fn for_a_log(self) -> Self {
        Self { between_calm_fits: 32 * WINDOW, ..self }
    }

    /// The first cycle may be cold or early, so the ticks go by the next ones.
    pub fn opening_with(self, beats: &[Beat]) -> Self {
        let Rhythm { interval, tolerance, .. } = self.rhythm;
        let since_first =
            beats.iter().skip(1).filter(|beat| !beat.is_queued).map(|beat| beat.at - beats[0].at);
        let leads = since_first.take(FEWEST_FOR_A_RATE).map(|time| off_tick(time, interval));
        let lead = median(leads).filter(|lead| lead.0.abs() <= tolerance.0);
        Self { first_lead: lead.unwrap_or_default(), ..self }
    }

    /// Takes over from `earlier`, so that a pace that stays the same is not told again.
    pub fn after(self, earlier: &Self) -> Self {
        Self { told: earlier.told, ..self }
    }

    pub fn rhythm(&self) -> &Rhythm {
        &self.rhythm
    }

    /// The given period was meant for another loop.
    pub fn forget_given(&mut self) {
        if self.given.take().is_some() {
            self.promised = None;
            self.adopt(self.rhythm);
        }
    }

    /// The cycles before the next one are not known.
    pub fn restart(&mut self) {
        self.tick = None;
        self.past.clear();
    }

    pub fn period(&self) -> Option<Nanos> {
        self.given.or(self.rhythm.is_even.then_some(self.rhythm.interval))
    }

    /// Whether the cycle comes as expected, so that it can be placed without seeing later ones.
    pub fn is_as_expected(&self, beat: &Beat) -> bool {
        let Rhythm { interval, tolerance, gap, .. } = self.rhythm;
        match self.tick.filter(|_| self.rhythm.has_timer()) {
            Some(tick) => (beat.at - tick).0.abs() <= tolerance.0,
            None => self.rhythm.kind == PaceKind::Irregular || beat.gap <= gap + interval / 2,
        }
    }

    /// Takes a cycle of which [`Self::place`] would tell nothing new, at a fraction of the cost.
    /// Returns false, and changes nothing, for any other. It is for a caller that needs no due times.
    #[inline]
    pub fn pass(&mut self, beat: &Beat) -> bool {
        let is_plain = self.since_fit + 1 < self.between_fits()
            && self.told.is_some_and(|told| told.expected.is_none())
            && self.tick.is_some() == self.rhythm.has_timer()
            && self.is_as_expected(beat);
        if is_plain {
            (self.since_fit, self.calm) = (self.since_fit + 1, self.calm + 1);
            if let Some(tick) = self.tick {
                let was_idle = self.rhythm.was_idle_before(beat);
                let error = if was_idle { self.error(beat.at - tick) } else { Nanos::ZERO };
                self.tick = Some(tick + self.rhythm.interval + error);
                self.catching_up &= !was_idle;
            }
            push_bounded(&mut self.past, *beat, WINDOW);
        }
        is_plain
    }

    /// A loop without a timer may take one up at any time, so its fits thin out only slowly.
    fn between_fits(&self) -> usize {
        match self.rhythm.has_timer() {
            true if self.calm > WINDOW => self.between_calm_fits,
            false if self.disagreements == 0 => {
                (self.calm / 8).clamp(WINDOW / 2, self.between_calm_fits)
            }
            _ => WINDOW / 2,
        }
    }

    /// The ticks settle where 7 in 10 cycles have begun, so a start that is usual is not late.
    fn error(&self, late: Nanos) -> Nanos {
        let step = self.rhythm.jitter.0 / 20;
        Nanos(late.0.max(-3 * step).min(7 * step))
    }

    /// Places the first of these cycles. Give a second's worth, unless it is as expected.
    pub fn place(&mut self, ahead: &[Beat]) -> Placed {
        let beat = ahead[0];
        let is_new_rate = self.follow_rate(ahead);
        let previous = self.past.back().map(|beat| beat.at);
        let has_overrun = self.has_overrun(&beat, self.tick);
        let was_idle = self.rhythm.was_idle_before(&beat) && !has_overrun;
        let overran_to_a_tick = has_overrun && self.is_on_a_tick(beat.at);
        let (expected, mut absent) = match self.rhythm.kind {
            PaceKind::Timer | PaceKind::Spinning => self.on_the_timer(ahead, was_idle),
            _ if previous.is_none() || is_new_rate || has_overrun => (beat.at, None),
            PaceKind::Irregular => (beat.at, None),
            PaceKind::FixedRest | PaceKind::FlatOut => (beat.at - beat.gap + self.rhythm.gap, None),
        };
        if let Some((promised, previous)) = self.unkept().zip(previous) {
            self.owed =
                (self.owed + (beat.at - previous).as_f64() / promised.as_f64() - 1.0).max(-1.0);
            let count = self.owed.round().max(0.0);
            self.owed -= count;
            let idle = absent.is_some_and(|absent| absent.idle);
            let since = absent.map_or(previous + promised, |absent| absent.since);
            absent = (count > 0.0).then_some(Absence { count: count as u64, since, idle });
        }
        // A thread that spins to keep time gives no sign of where its own work ends.
        let (work, usual_work) = match self.rhythm.kind {
            PaceKind::Spinning => (Nanos::ZERO, Nanos::ZERO),
            PaceKind::Irregular if previous.is_some() => (beat.work, beat.work),
            PaceKind::FlatOut => (beat.work.min(beat.gap), self.rhythm.work.min(self.rhythm.gap)),
            _ => (beat.work, self.rhythm.work),
        };
        let late = (beat.at - expected).max(Nanos::ZERO);
        let is_its_own = !self.rhythm.has_timer() || was_idle;
        let head = work.min(usual_work + if is_its_own { late } else { Nanos::ZERO });
        // A loop that skips ticks sleeps until the next one, even after it has overrun.
        let slept_until_its_tick = overran_to_a_tick && late <= self.rhythm.tolerance;
        let was_blocked = has_overrun && !slept_until_its_tick && !beat.is_queued;
        // In a pipeline, `work` includes what a later stage did while this thread slept.
        let slept = beat.rest.min(beat.gap - work).max(Nanos::ZERO);
        push_bounded(&mut self.past, beat, WINDOW);
        Placed {
            due: if late > Nanos::ZERO { expected - usual_work } else { beat.at }
                .min(beat.at - head),
            head,
            tail_of_previous: work - head + if was_blocked { slept } else { Nanos::ZERO },
            absent,
            pace: self.new_pace(),
        }
    }

    /// Whether the previous cycle's own code ran on past the time when this one was due. For a loop
    /// with a timer, that time is `tick`.
    ///
    /// Take a gap with 40 ms of extra computing and 3 ms of sleep, where the loop would have had to
    /// wait 9 ms. One slow cycle that ends by writing a file explains that. If the sleep were the
    /// wait, there would have to be two slow cycles, one on each side of it.
    fn has_overrun(&self, beat: &Beat, tick: Option<Moment>) -> bool {
        let Rhythm { kind, work: usual_work, tolerance, .. } = self.rhythm;
        // Less than this is the usual variation of a cycle's start, or of its own code.
        let noise = usual_work.max(tolerance);
        let without_sleep = beat.at - beat.gap + usual_work;
        let expected_wait = match (kind, tick) {
            (PaceKind::Timer, Some(tick)) => tick - without_sleep,
            (PaceKind::FixedRest, _) => self.rhythm.rest,
            _ => return false,
        };
        let sleep_was_no_wait = if expected_wait < Nanos::ZERO {
            // A loop that is behind has nothing to wait for, unless it skips to a later tick.
            beat.rest <= noise || !self.is_on_a_tick(without_sleep + beat.rest)
        } else {
            expected_wait - beat.rest > noise
        };
        let mostly_computed = beat.computing - usual_work > beat.rest.max(noise);
        sleep_was_no_wait && mostly_computed && beat.work - usual_work > expected_wait
    }

    fn is_on_a_tick(&self, at: Moment) -> bool {
        self.tick.is_some_and(|tick| self.rhythm.is_on_grid(at, tick))
    }

    /// The period that the loop is held to, while it runs slower than that.
    fn unkept(&self) -> Option<Nanos> {
        self.promised.filter(|promised| self.rhythm.interval > promised.scaled(1.0 + SLOWER))
    }

    fn new_pace(&mut self) -> Option<Pace> {
        let Rhythm { kind, interval, is_even, .. } = self.rhythm;
        let unmet = self.given.filter(|given| interval < given.scaled(1.0 - 2.0 * SLOWER));
        let pace =
            Pace { kind, period: is_even.then_some(interval), expected: self.unkept().or(unmet) };
        let is_same = self.told.is_some_and(|told| {
            let had_timer = told.kind.has_timer();
            let same_rate = told.period.is_some_and(|period| is_near(interval, period));
            told.expected.is_some() == pace.expected.is_some()
                && had_timer == self.rhythm.has_timer()
                && (!had_timer || same_rate)
        });
        (!is_same).then(|| *self.told.insert(pace))
    }

    /// Keeps the rhythm up to date. Returns whether another rate begins with the next cycle.
    fn follow_rate(&mut self, ahead: &[Beat]) -> bool {
        let at = ahead[0].at;
        self.since_fit += 1;
        let is_expected = self.is_as_expected(&ahead[0]);
        self.calm = if is_expected { self.calm + 1 } else { 0 };
        if !is_expected && self.take_new_rate(ahead) {
            return true;
        }
        if self.since_fit >= self.between_fits()
            && at - self.fitted >= REFIT_EVERY
            && self.past.len() >= WINDOW / 2
        {
            (self.since_fit, self.fitted) = (0, at);
            let past = &*self.past.make_contiguous();
            let Some(new) = Rhythm::of(past) else { return false };
            // A timer that is kept badly is still a timer, unless a fixed rest explains it better.
            let stays = self.rhythm.has_timer() && new.kind != PaceKind::FixedRest;
            let is_kept = self.rhythm.is_kept_by(past);
            let differs = new.has_timer() != self.rhythm.has_timer();
            self.disagreements = if differs && !stays { self.disagreements + 1 } else { 0 };
            if !differs || !is_kept || self.disagreements >= AGREEING_FITS {
                self.adopt(new);
            }
        }
        false
    }

    fn take_new_rate(&mut self, ahead: &[Beat]) -> bool {
        let ahead = &ahead[..ahead.len().min(WINDOW)];
        if ahead.len() > 1 && self.rhythm.is_kept_by(&ahead[..ahead.len().min(4)]) {
            return false;
        }
        // A slow loop's new rate shows only once some of its cycles have been placed.
        let earlier = self.past.len().saturating_sub(FEWEST_FOR_A_RATE.saturating_sub(ahead.len()));
        let beats: Vec<Beat> = self.past.range(earlier..).chain(ahead).copied().collect();
        let is_new = beats.len() >= FEWEST_FOR_A_RATE && !self.rhythm.is_kept_by(&beats);
        let new =
            Rhythm::of(&beats).filter(|new| is_new && (new.has_timer() || self.rhythm.has_timer()));
        // Cycles without rests are a backlog or an overload, and the ticks go on meanwhile.
        let Some(new) = new.filter(|new| new.kind != PaceKind::FlatOut) else { return false };
        self.past.drain(..self.past.len().saturating_sub(1));
        (self.tick, self.since_fit) = (None, 0);
        self.adopt(new);
        true
    }

    fn adopt(&mut self, mut new: Rhythm) {
        if let Some(given) = self.given.filter(|&given| is_near(new.interval, given))
            && new.kind == PaceKind::Irregular
        {
            new = Rhythm { kind: PaceKind::Timer, interval: given, is_even: true, ..new };
        }
        // A timer that a busy machine keeps badly has not changed its rate.
        let is_about_as_fast =
            (new.interval - self.rhythm.interval).0.abs() * 4 <= self.rhythm.interval.0;
        if self.rhythm.has_timer()
            && matches!(new.kind, PaceKind::Irregular | PaceKind::FlatOut)
            && is_about_as_fast
        {
            return;
        }
        if new.has_timer() != self.rhythm.has_timer() {
            (self.tick, self.calm) = (None, 0);
        }
        self.promised = match self.promised {
            _ if self.given.is_some() => self.given,
            // A small change is the fit's own error, or a clock that drifts.
            Some(promised) if new.interval > promised.scaled(1.0 + 4.0 * SLOWER) => Some(promised),
            _ => new.has_timer().then_some(new.interval),
        };
        (self.rhythm, self.disagreements) = (new, 0);
    }

    /// Gives the cycle its tick. Returns when its first call was expected.
    fn on_the_timer(&mut self, ahead: &[Beat], was_idle: bool) -> (Moment, Option<Absence>) {
        let (rhythm, beat) = (self.rhythm, ahead[0]);
        let Rhythm { interval: period, tolerance, .. } = rhythm;
        let next = self.tick.unwrap_or(beat.at);
        let ticks_until = |at: Moment| ((at - next).as_f64() / period.as_f64()).floor() as i64;
        let idle_from =
            beat.at - if rhythm.kind == PaceKind::Spinning { beat.gap } else { beat.rest };

        // The cycles that follow without a rest each need a tick too.
        let tick_after =
            |beat: &Beat| if rhythm.is_on_grid(beat.at, next) { beat.at + period } else { next };
        let is_busy = |pair: &&[Beat]| {
            !rhythm.was_idle_before(&pair[1])
                || self.has_overrun(&pair[1], Some(tick_after(&pair[0])))
        };
        let busy = ahead.windows(2).take_while(is_busy).count();
        let spare = ahead.iter().take(busy + 2).zip(0..).map(|(beat, before)| {
            let slack = if before > busy as i64 { period / 2 } else { tolerance };
            ticks_until(beat.at + slack) - before
        });
        let is_endless = busy + 1 == ahead.len() && ahead[busy].at - beat.at < period * busy as i64;
        let spare = spare.min().filter(|_| !is_endless).unwrap_or_default();
        // Input that comes between two ticks is late. Input that comes on a later tick is on time,
        // and that of the ticks before it never came.
        let first_free = ticks_until(beat.at - beat.gap) + 1;
        let is_late_input = was_idle && !rhythm.is_on_grid(beat.at, next);
        let skipped = if is_late_input { spare.min(first_free) } else { spare }.max(0);
        let tick = next + period * skipped;

        // A loop that sleeps for the rest of each period goes on from wherever it is.
        let later = || ahead[1..].iter().filter(|beat| rhythm.was_idle_before(beat)).take(4);
        let keeping = |from| later().filter(|beat| rhythm.is_on_grid(beat.at, from)).count();
        let has_moved = !rhythm.is_on_grid(beat.at, next)
            && keeping(beat.at) > keeping(next) + later().count() / 2;
        let error = self.error(beat.at - tick);
        self.tick = Some(match beat.at - tick < Nanos::ZERO - period / 2 {
            _ if has_moved => beat.at + period - period * ((beat.at - tick).0 / period.0).max(0),
            true => tick,
            false if was_idle && !beat.is_queued => tick + period + error,
            false => tick + period,
        });
        self.tick = self.tick.map(|tick| tick + std::mem::take(&mut self.first_lead));
        let recovers = busy + 1 < ahead.len() || is_endless;
        let is_backlog = beat.at - tick > period / 4 && recovers && !has_moved;
        self.catching_up =
            if was_idle { beat.at - tick > period / 4 } else { self.catching_up || is_backlog };
        let first_idle = (ticks_until(idle_from) + 1).max(0);
        let idle = was_idle && first_idle < skipped;
        let since = if idle { next + period * first_idle } else { next };
        let absence = Absence { count: skipped as u64, since, idle };
        // Timers that share a thread take turns, and a short wait that is routine is no late start.
        let is_routine =
            || self.past.iter().filter(|beat| beat.is_queued).count() * 4 >= self.past.len();
        let has_its_turn = beat.is_queued && beat.at - tick < period / 4 && is_routine();
        let expected = if was_idle && !has_its_turn || self.catching_up && !has_moved {
            tick
        } else {
            beat.at
        };
        (expected, (skipped > 0).then_some(absence))
    }
}
