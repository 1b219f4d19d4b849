//! Tells a loop that has stopped from one that the program has finished.
//!
//! A program that has finished goes on working, at its results for one, and then exits. One that has
//! stopped rests, or waits in the driver. Work that never ends is a stop too, in the end.

use std::collections::BTreeMap;

use crate::cycles::SilentLoop;
use crate::model::stop::{Stop, Whereabouts};
use crate::model::{Event, Moment, Nanos, SegmentId};
use crate::system::vitals::{self, Effort};

/// A shut-down often sleeps for a second or two.
const LONGEST_REST: Nanos = Nanos::millis(2_500);
const LONGEST_REST_PERIODS: i64 = 5;
const LONGEST_WORK: Nanos = Nanos::secs(30);
const BUSY_SHARE: f64 = 0.1;
/// A log's lines stay far below this.
const SAVING_BYTES_A_SECOND: f64 = 65_536.0;

/// How long a loop with this time between its cycles may rest.
pub fn longest_rest(interval: Nanos) -> Nanos {
    LONGEST_REST.max(interval * LONGEST_REST_PERIODS)
}

/// A loop whose next cycle is overdue, as it looks at one moment.
#[derive(Clone)]
pub struct Sighting {
    segment: SegmentId,
    /// What a stop would be, were it one.
    stop: Stop,
    interval: Nanos,
    is_expected: bool,
    effort: Effort,
}

#[derive(Default)]
pub struct Silences(BTreeMap<SegmentId, Silence>);

struct Silence {
    latest: Sighting,
    /// How long it had been silent when it was last seen at work.
    worked_until: Nanos,
    /// How long it had been silent when it was last seen outside the driver.
    free_until: Nanos,
    /// It ceased when it was asked to. A later request does not change that.
    obeyed: bool,
    is_stop: bool,
}

impl Silences {
    /// `asked_to_end` is when the program last got a signal that asks for that. Returns the
    /// stops, and withdraws those that have proved to be a pause.
    pub fn follow(&mut self, sightings: Vec<Sighting>, asked_to_end: Option<Moment>) -> Vec<Event> {
        let mut earlier = std::mem::take(self);
        for sighting in sightings {
            // It takes two sightings to know what the thread does.
            let silence = match earlier.take_that_of(&sighting) {
                Some(known) => known.with(sighting, asked_to_end),
                None => Silence::new(sighting, asked_to_end),
            };
            self.0.insert(silence.latest.segment, silence);
        }
        let stops = self.0.values().filter(|silence| silence.is_stop);
        earlier.pauses(asked_to_end).chain(stops.map(|it| it.latest.clone().into())).collect()
    }

    /// The stops at the end. `was_cut_off` says that the process did not get to finish by itself,
    /// so work that it was still doing proves nothing.
    pub fn conclude(
        &mut self,
        sightings: Vec<Sighting>,
        was_cut_off: bool,
        asked_to_end: Option<Moment>,
    ) -> Vec<Event> {
        let stops = sightings.into_iter().filter_map(|mut last| {
            let Silence { latest, is_stop, obeyed, .. } = self.take_that_of(&last)?;
            // The process may be gone, so the place is the one that was seen before.
            last.stop.place = latest.stop.place;
            let is_overdue = last.is_expected && last.stop.so_far >= last.longest_rest();
            let obeyed = obeyed || last.obeys(asked_to_end);
            (is_stop || was_cut_off && is_overdue && !obeyed).then(|| last.into())
        });
        let stops: Vec<_> = stops.collect();
        let over = std::mem::take(self).pauses(asked_to_end).filter(|_| !was_cut_off);
        over.chain(stops).collect()
    }

    /// For silences that GPU work has ended. What a program launches when it is asked to end is its
    /// shut-down, and excuses nothing.
    fn pauses(self, asked_to_end: Option<Moment>) -> impl Iterator<Item = Event> {
        let pauses = self.0.into_iter().filter(move |(_, Silence { latest, is_stop, .. })| {
            let Stop { since, so_far, ref place, .. } = latest.stop;
            *is_stop && so_far < LONGEST_WORK && !place.is_in_driver() && asked_to_end < Some(since)
        });
        pauses.map(|(segment, _)| Event::StopWithdrawn { segment })
    }

    fn take_that_of(&mut self, sighting: &Sighting) -> Option<Silence> {
        // Its last cycle may be told late, but one after the previous sighting ends the silence.
        let is_same = |known: &Silence| {
            sighting.stop.since < known.latest.stop.since + known.latest.stop.so_far
        };
        self.0.remove(&sighting.segment).filter(is_same)
    }
}

impl Silence {
    fn new(first: Sighting, asked_to_end: Option<Moment>) -> Self {
        let (obeyed, zero) = (first.obeys(asked_to_end), Nanos::ZERO);
        Self { latest: first, worked_until: zero, free_until: zero, obeyed, is_stop: false }
    }

    fn with(mut self, sighting: Sighting, asked_to_end: Option<Moment>) -> Self {
        let silent = sighting.stop.so_far;
        self.obeyed |= sighting.obeys(asked_to_end);
        if sighting.has_worked_since(&self.latest) || self.obeyed {
            self.worked_until = silent;
        }
        let rest = sighting.longest_rest();
        self.is_stop |= match sighting.stop.place.is_in_driver() {
            true => silent - self.free_until >= rest,
            false => {
                self.free_until = silent;
                sighting.is_expected
                    && (silent - self.worked_until >= rest || silent >= LONGEST_WORK.max(rest))
            }
        };
        Self { latest: sighting, ..self }
    }
}

impl From<Sighting> for Event {
    fn from(Sighting { segment, stop, .. }: Sighting) -> Self {
        Self::Stopped { segment, stop }
    }
}

impl Sighting {
    /// `in_driver` says where a thread is stuck, if that is in the driver. Such a thread is the one
    /// that the others wait for.
    pub fn of(
        silent: &SilentLoop,
        pid: u32,
        now: Moment,
        in_driver: impl Fn(u32) -> Option<Whereabouts>,
    ) -> Option<Self> {
        let &SilentLoop { segment, since, interval, period, is_expected, ref threads } = silent;
        let stuck = threads.iter().find_map(|thread| Some((thread, in_driver(thread.0)?)));
        let (tid, thread) = stuck.as_ref().map(|stuck| stuck.0).or(threads.first())?.clone();
        let place = match (vitals::whereabouts(pid, tid), stuck) {
            (Whereabouts::Frozen, _) => Whereabouts::Frozen,
            (_, Some((_, place))) | (place, None) => place,
        };
        let so_far = now - since;
        let due = period.and_then(|period| so_far.0.checked_div(period.0)).unwrap_or(0);
        let stop =
            Stop { since, so_far, lost_cycles: due.max(1).unsigned_abs(), tid, thread, place };
        Some(Self { segment, stop, interval, is_expected, effort: vitals::effort(pid, tid) })
    }

    fn longest_rest(&self) -> Nanos {
        longest_rest(self.interval)
    }

    /// Whether it ceased when it was asked to.
    fn obeys(&self, asked_to_end: Option<Moment>) -> bool {
        asked_to_end
            .is_some_and(|asked| Nanos((asked - self.stop.since).0.abs()) < self.longest_rest())
    }

    fn has_worked_since(&self, earlier: &Self) -> bool {
        let (time, now, before) =
            (self.stop.so_far - earlier.stop.so_far, self.effort, earlier.effort);
        let cpu = match self.stop.place {
            Whereabouts::Ended | Whereabouts::Unknown => now.process_cpu - before.process_cpu,
            _ => now.thread_cpu - before.thread_cpu,
        };
        let written = now.written_bytes.saturating_sub(before.written_bytes) as f64;
        // On a busy machine, a thread that computes may get little of a core.
        self.stop.place == Whereabouts::Computing && cpu > Nanos::ZERO
            || now.awaits_work
            // A sender whose peer takes nothing is never woken.
            || now.is_sending && now.sleeps > before.sleeps
            || cpu > time.scaled(BUSY_SHARE)
            || written > SAVING_BYTES_A_SECOND * time.as_secs_f64()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SINCE: Moment = Moment(7_000_000_000);

    /// A 30 Hz loop, seen twice a second for 40 s. Returns after how many seconds it is a stop.
    fn stop_after(
        asked: Option<Moment>,
        shape: impl Fn(&mut Sighting, i64),
    ) -> (Option<f64>, Silences) {
        let mut silences = Silences::default();
        let found =
            (1..80).map(|step| (step, Nanos::millis(500) * step)).find(|&(step, so_far)| {
                let place = Whereabouts::Asleep { call: None };
                let stop =
                    Stop { since: SINCE, so_far, lost_cycles: 1, tid: 1, thread: None, place };
                let interval = Nanos::millis(33);
                let mut sighting = Sighting {
                    segment: SegmentId(0),
                    stop,
                    interval,
                    is_expected: true,
                    effort: Effort::default(),
                };
                shape(&mut sighting, step);
                !silences.follow(vec![sighting], asked).is_empty()
            });
        (found.map(|(_, so_far)| so_far.as_secs_f64()), silences)
    }

    fn after(shape: impl Fn(&mut Sighting, i64)) -> Option<f64> {
        stop_after(None, shape).0
    }

    #[test]
    fn a_loop_that_rests_is_a_stop_soon_and_one_that_works_only_in_the_end() {
        assert_eq!(after(|_, _| {}), Some(2.5));
        assert_eq!(after(|it, step| it.effort.written_bytes = 200 * step as u64), Some(2.5));
        assert_eq!(after(|it, step| it.effort.process_cpu = Nanos::millis(400) * step), Some(2.5));
        assert_eq!(after(|it, step| it.effort.thread_cpu = Nanos::millis(400) * step), Some(30.0));
        assert_eq!(after(|it, step| it.effort.written_bytes = 1_000_000 * step as u64), Some(30.0));
        assert_eq!(
            after(|it, step| it.effort.thread_cpu = Nanos::millis(400) * step.min(8)),
            Some(6.5)
        );
        assert_eq!(after(|it, _| it.interval = Nanos::secs(2)), Some(10.0));
    }

    #[test]
    fn spinning_in_the_driver_is_no_work_and_needs_no_rhythm() {
        assert_eq!(after(|it, _| it.is_expected = false), None);
        let spinning = after(|it, step| {
            (it.is_expected, it.effort.thread_cpu) = (false, Nanos::millis(500) * step);
            it.stop.place = Whereabouts::AwaitsGpu { call: "cuStreamQuery".to_owned() };
        });
        assert_eq!(spinning, Some(2.5));
    }

    #[test]
    fn one_slow_call_of_a_program_that_saves_its_results_is_no_stop() {
        let saving = after(|it, step| {
            it.effort.thread_cpu = Nanos::millis(400) * step;
            if step == 8 {
                it.stop.place = Whereabouts::InDriver { call: "cuMemFree".to_owned() };
            }
        });
        assert_eq!(saving, Some(30.0));
    }

    #[test]
    fn other_gpu_work_withdraws_a_stop_unless_that_was_long_or_in_the_driver_or_ended_by_request() {
        let is_withdrawn = |asked, shape: fn(&mut Sighting, i64)| {
            let events = stop_after(None, shape).1.follow(Vec::new(), asked);
            events == [Event::StopWithdrawn { segment: SegmentId(0) }]
        };
        assert!(is_withdrawn(None, |_, _| {}));
        assert!(!is_withdrawn(Some(SINCE + Nanos::secs(3)), |_, _| {}));
        assert!(!is_withdrawn(None, |it, step| it.effort.thread_cpu = Nanos::millis(400) * step));
        assert!(!is_withdrawn(None, |it, _| {
            it.stop.place = Whereabouts::InDriver { call: "cuMemFree".to_owned() };
        }));
    }

    #[test]
    fn a_second_request_to_end_leaves_the_first_one_obeyed() {
        let (_, mut silences) = stop_after(Some(SINCE), |it, _| it.stop.so_far = Nanos::secs(6));
        let last = silences.0[&SegmentId(0)].latest.clone();
        assert!(silences.conclude(vec![last], true, Some(SINCE + Nanos::secs(5))).is_empty());
    }

    #[test]
    fn only_a_request_at_that_time_excuses_a_slow_shut_down() {
        let asked = |seconds| stop_after(Some(SINCE + Nanos::secs(seconds)), |_, _| {}).0;
        assert_eq!([asked(0), asked(-6)], [Some(30.0), Some(2.5)]);
    }

    #[test]
    fn work_counts_as_finishing_only_if_the_program_gets_to_its_end() {
        let computing = || {
            stop_after(None, |it, step| {
                (it.stop.so_far, it.effort.thread_cpu) =
                    (Nanos::millis(100) * step, Nanos::millis(90) * step);
            })
        };
        let stops = |cut_off| {
            let (found, mut silences) = computing();
            let last = silences.0[&SegmentId(0)].latest.clone();
            (found, silences.conclude(vec![last], cut_off, None).len())
        };
        assert_eq!([false, true].map(stops), [(None, 0), (None, 1)]);
    }
}
