//! Holds a log's cycles to their schedule, by the rule that a watched loop is held to, and adds
//! the events that tell of lost frames and of a changed rate.

use std::collections::{BTreeMap, VecDeque};

use super::Events;
use crate::cycles::rhythm::{Beat, Rhythm};
use crate::cycles::schedule::{Schedule, WINDOW};
use crate::model::program::Absence;
use crate::model::{Event, Failure, Moment, Nanos, Sample, SegmentId};

/// A cycle is placed when so many later ones of its loop are known.
const AHEAD: usize = 2 * WINDOW;
/// A loop that has stopped holds the other loops' events back until there are so many.
const MOST_HELD: usize = 512;
/// Fewer cycles show no rhythm.
const FEWEST: usize = 16;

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
    schedule: Option<Schedule>,
    /// What the frames' numbers say of the gap before the next sample.
    by_numbers: Option<Absence>,
}

impl Loop {
    fn add(&mut self, sample: &Sample) {
        let at = sample.begins().unwrap_or_default();
        let previous = self.previous.replace((at, sample.ends().unwrap_or(at)));
        // Cycles that overlap are a pipeline's, whose source does not wait for them to end.
        let gap = previous
            .map_or(Nanos::ZERO, |(began, ended)| at - if ended > at { began } else { ended });
        self.beats.push(Beat { at, gap, rest: gap, work: Nanos::ZERO });
    }

    fn ahead(&self) -> usize {
        self.beats.len() - self.next
    }

    /// Sends the samples, in parts where an event comes between them.
    fn place(
        &mut self,
        segment: SegmentId,
        mut samples: Vec<Sample>,
        period: Option<Nanos>,
        ready: &mut VecDeque<Event>,
    ) {
        if self.schedule.is_none() && self.ahead() >= FEWEST {
            let opening = &self.beats[self.next..][..self.ahead().min(WINDOW)];
            self.schedule = Rhythm::of(opening).map(|rhythm| Schedule::new(rhythm, period));
        }
        let mut sent = 0;
        for index in 0..samples.len() {
            let ahead = &self.beats[self.next..][..self.ahead().min(AHEAD)];
            self.next += 1;
            let placed = self.schedule.as_mut().map(|schedule| {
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
        if self.next > self.ahead() {
            self.beats.drain(..std::mem::take(&mut self.next));
        }
    }
}

impl LostFrames {
    fn hold(&mut self, mut event: Event) {
        match &mut event {
            Event::SegmentStart(start) => {
                start.tells_absences = !start.untimed;
                self.loops.extend((!start.untimed).then(|| (start.id, Loop::default())));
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
            front => front.is_some(),
        }
    }

    fn release(&mut self) {
        let Some(mut event) = self.held.pop_front() else { return };
        let own = event.segment_mut().and_then(|segment| self.loops.get_mut(segment));
        match (event, own) {
            (Event::Samples { segment, samples }, Some(own)) => {
                own.place(segment, samples, self.period, &mut self.ready);
            }
            (Event::Absent { absence, .. }, Some(own)) => own.by_numbers = Some(absence),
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
