//! Holds a log's cycles to their schedule, by the rule that a watched loop is held to, and adds
//! the events that tell of lost frames and of a changed rate.

use std::collections::{BTreeMap, VecDeque};

use itertools::Itertools;

use super::Events;
use crate::cycles::rhythm::{Beat, Rhythm, off_tick, ticks};
use crate::cycles::schedule::{Schedule, WINDOW};
use crate::model::program::Absence;
use crate::model::quantiles::median;
use crate::model::{Event, Failure, Moment, Nanos, Point, Sample, SegmentId};

/// A cycle is placed when so many later ones of its loop are known.
const AHEAD: usize = 2 * WINDOW;
/// A loop that has stopped holds the other loops' events back until there are so many.
const MOST_HELD: usize = 512;
/// Fewer cycles show no rhythm.
const FEWEST: usize = 16;
/// The ticks of Windows' clock, which may be printed to the millisecond.
const WINDOWS_TICKS: [Nanos; 2] = [Nanos(15_625_000), Nanos(15_600_100)];

/// `period` is the one that the user gave.
pub fn added_to(events: Events, period: Option<Nanos>) -> Events {
    let (held, loops, ready) = Default::default();
    Box::new(LostFrames { events: Some(events), period, held, loops, ready })
}

struct LostFrames {
    /// `None` once the input has ended.
    events: Option<Events>,
    period: Option<Nanos>,
    held: VecDeque<Event>,
    /// Those with times.
    loops: BTreeMap<SegmentId, Loop>,
    ready: VecDeque<Event>,
}

#[derive(Default)]
struct Loop {
    /// One for each sample that is held, from `next` on.
    beats: Vec<Beat>,
    next: usize,
    /// When its latest cycle began and ended.
    previous: Option<(Moment, Moment)>,
    /// How many more of its cycles overlapped the one before than did not.
    overlaps: i64,
    has_due_times: bool,
    /// For its first cycles, the intervals between their beginnings and between their ends.
    steps: Vec<[Nanos; 2]>,
    has_begun: bool,
    period: Option<Nanos>,
    /// The usual interval of a loop with too few cycles to show a rhythm.
    spacing: Option<Nanos>,
    schedule: Option<Schedule>,
    /// What the reader says of the gap before the next sample. A count of zero marks a counter
    /// that starts again.
    by_numbers: Option<Absence>,
}

impl Loop {
    #[inline]
    fn add(&mut self, sample: &Sample) {
        let at = sample.begins().unwrap_or_default();
        let ends = sample.ends().unwrap_or(at);
        let previous = self.previous.replace((at, ends));
        let (began, ended) = previous.unwrap_or((at, at));
        // Cycles that mostly overlap are a pipeline's, whose source does not wait for them to end.
        // A program that runs ahead of its GPU overlaps too, but has no such source.
        self.overlaps += if ended > at && sample.at(Point::Start).is_none() { 1 } else { -1 };
        let gap = if self.overlaps > 0 { at - began } else { (at - ended).max(Nanos::ZERO) };
        self.beats.push(Beat { at, gap, rest: gap, ..Beat::default() });
        self.has_due_times |= sample.at(Point::Due).is_some();
        if self.beats.len() <= WINDOW && !self.has_begun {
            self.steps.extend(previous.map(|_| [at - began, ends - ended]));
        }
    }

    /// Finds the rhythm of the first cycles.
    fn begin(&mut self, period: Option<Nanos>) {
        (self.has_begun, self.period) = (true, period);
        let steps = std::mem::take(&mut self.steps);
        self.spacing =
            median(steps.iter().map(|step| step[0])).filter(|_| self.beats.len() < FEWEST);
        let is_coarse = [0, 1].iter().any(|&bound| {
            let intervals = steps.iter().map(|step| step[bound]);
            flickers(intervals.clone())
                || WINDOWS_TICKS.iter().any(|&tick| follows_clock(intervals.clone(), tick))
        });
        self.schedule = schedule_of(&self.beats, period).filter(|_| !is_coarse);
    }

    fn ahead(&self) -> usize {
        self.beats.len() - self.next
    }

    /// Sends the samples, in parts where an event comes between them.
    fn place(&mut self, segment: SegmentId, mut samples: Vec<Sample>, ready: &mut VecDeque<Event>) {
        let mut sent = 0;
        for index in 0..samples.len() {
            let ahead = &self.beats[self.next..];
            self.next += 1;
            if self.by_numbers.is_none()
                && self.schedule.as_mut().is_none_or(|it| it.pass(&ahead[0]))
            {
                continue;
            }
            let ahead = &ahead[..ahead.len().min(AHEAD)];
            let restarts = self.by_numbers.take_if(|absence| absence.count == 0).is_some();
            let placed = self.schedule.as_mut().map(|schedule| {
                // A counter that only wraps around leaves the loop on its schedule.
                if restarts && !schedule.is_as_expected(&ahead[0]) {
                    match schedule_of(ahead, self.period) {
                        Some(new) => *schedule = new.after(schedule),
                        None => schedule.restart(),
                    }
                }
                let is_expected = schedule.is_as_expected(&ahead[0]);
                schedule.place(if is_expected { &ahead[..1] } else { ahead })
            });
            let (by_times, pace) =
                placed.map_or((None, None), |placed| (placed.absent, placed.pace));
            // Where both show the same frames, the times know better whether the loop was busy.
            let absence =
                self.by_numbers.take().into_iter().chain(by_times).max_by_key(|it| it.count);
            if (pace.is_some() || absence.is_some()) && index > sent {
                ready.push_back(Event::Samples { segment, samples: samples[sent..index].to_vec() });
                sent = index;
            }
            ready.extend(pace.map(|pace| Event::Pace { segment, at: ahead[0].at, pace }));
            ready.extend(absence.map(|absence| Event::Absent { segment, absence }));
        }
        samples.drain(..sent);
        ready.push_back(Event::Samples { segment, samples });
        if self.next > 8 * self.ahead() {
            self.beats.drain(..std::mem::take(&mut self.next));
        }
    }
}

impl LostFrames {
    fn hold(&mut self, event: Event) {
        match &event {
            Event::SegmentStart(start) if !start.untimed => {
                self.loops.insert(start.id, Loop::default());
            }
            Event::Samples { segment, samples } => {
                if let Some(own) = self.loops.get_mut(segment) {
                    samples.iter().for_each(|sample| own.add(sample));
                }
            }
            _ => {}
        }
        self.held.push_back(event);
    }

    fn can_release(&self) -> bool {
        let must = self.events.is_none() || self.held.len() >= MOST_HELD;
        match self.held.front() {
            Some(Event::Samples { segment, samples }) if !must => {
                self.loops.get(segment).is_none_or(|own| own.ahead() >= samples.len() + AHEAD)
            }
            Some(Event::SegmentStart(start)) if !must => {
                self.loops.get(&start.id).is_none_or(|own| own.ahead() >= WINDOW)
            }
            front => front.is_some(),
        }
    }

    fn release(&mut self) {
        let Some(mut event) = self.held.pop_front() else { return };
        let own = event.segment_mut().and_then(|segment| self.loops.get_mut(segment));
        match (event, own) {
            (Event::SegmentStart(mut start), Some(own)) => {
                own.begin(self.period);
                if start.tells_absences {
                    // The reader has counted for all rows together.
                    own.schedule = None;
                } else {
                    // Due times also show a schedule that every cycle overruns, and so has no rhythm.
                    start.tells_absences = own.schedule.is_some() && !own.has_due_times;
                }
                self.ready.push_back(Event::SegmentStart(start));
            }
            (Event::Samples { segment, samples }, Some(own)) => {
                own.place(segment, samples, &mut self.ready);
            }
            (Event::Absent { absence, .. }, Some(own)) => own.by_numbers = Some(absence),
            (Event::Stopped { segment, mut stop }, Some(own)) => {
                let period = own.schedule.as_ref().and_then(Schedule::period).or(self.period);
                let due =
                    period.or(own.spacing).and_then(|period| stop.so_far.0.checked_div(period.0));
                stop.lost_cycles = due.unwrap_or(0).max(1).unsigned_abs();
                self.ready.push_back(Event::Stopped { segment, stop });
            }
            (event, _) => self.ready.push_back(event),
        }
    }
}

impl Iterator for LostFrames {
    type Item = Result<Event, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            if self.can_release() {
                self.release();
                continue;
            }
            match self.events.as_mut()?.next() {
                Some(Ok(event)) => self.hold(event),
                Some(failure) => return Some(failure),
                None => self.events = None,
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

/// The schedule that the first of these cycles keep.
fn schedule_of(beats: &[Beat], period: Option<Nanos>) -> Option<Schedule> {
    let opening = &beats[..beats.len().min(WINDOW)];
    let rhythm = Rhythm::of(opening).filter(|_| opening.len() >= FEWEST)?;
    Some(Schedule::new(rhythm, period).for_a_log())
}

/// Whether all times lie on the ticks of a coarse clock, with intervals that differ by one tick.
fn follows_clock(intervals: impl Iterator<Item = Nanos> + Clone, tick: Nanos) -> bool {
    let mut since = Nanos::ZERO;
    let is_on_ticks = intervals.clone().all(|interval| {
        since += interval;
        off_tick(since, tick).0.abs() <= Nanos::millis(1).0
    });
    let counts = intervals.map(|interval| ticks(interval, tick));
    is_on_ticks && counts.tuple_windows().any(|(one, next)| one.abs_diff(next) == 1)
}

/// Whether the intervals are one or two ticks of a clock that prints few digits, in an even mix.
/// A steady loop looks like that on such a clock, whereas frames are lost at odd moments.
fn flickers(intervals: impl Iterator<Item = Nanos> + Clone) -> bool {
    let Some((tick, longest)) = intervals.clone().minmax().into_option() else { return false };
    let is_digit = tick.0 > 0 && 10_i64.pow(tick.0.ilog10()) == tick.0;
    let doubles = intervals.clone().positions(|interval| interval == longest).collect_vec();
    let apart = doubles.windows(2).map(|pair| pair[1] - pair[0]).minmax().into_option();
    is_digit
        && longest == tick * 2
        && intervals.clone().all(|interval| interval == tick || interval == longest)
        && apart.is_some_and(|(least, most)| doubles.len() > 2 && most <= 2 * least + 2)
}
