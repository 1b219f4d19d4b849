//! One segment's bursts: sets the warm-up apart, says when each was due, and sends them.

use std::collections::VecDeque;

use super::assembly::Burst;
use super::rhythm::{Beat, LOOK_AHEAD, Rhythm};
use crate::model::program::{Cycle, CycleRole};
use crate::model::{
    ClockFit, Device, Event, Moment, Nanos, Point, Sample, SegmentId, SegmentStart,
};

/// The longest that a burst waits for those after it, which show whether the rhythm went on.
const HOLD: Nanos = Nanos::millis(600);
/// The first cycles are warm-up for as long as each takes twice the usual time, and this more.
const WARM_UP_EXCESS: Nanos = Nanos::micros(100);
const MOST_WARM_UP: usize = 8;
/// Evidence is kept for so many cycles in this time, of each role.
const EVIDENCE_EVERY: Nanos = Nanos::millis(2);
const EVIDENCE_AT_ONCE: i64 = 50;
const MOST_THREADS: usize = 16;
const MOST_IN_AN_EVENT: usize = 512;
const CLOCK_EVERY: Nanos = Nanos::secs(1);

pub struct Series {
    id: SegmentId,
    device: Option<Device>,
    given_period: Option<Nanos>,
    /// Of its first burst: the first function, and the launches.
    shape: (u64, u32),
    /// Samples sent, and those of them that have a `due`.
    sent: (u64, u64),
    /// In a series without `done`, the instant that every sample must reach.
    reach: Point,
    /// Pushed and not yet seen by the rhythms, and seen but not yet sent.
    fresh: Vec<Burst>,
    held: VecDeque<Burst>,
    /// A loop may hop between the threads of a pool, or each thread may have its own.
    rhythm: Rhythm,
    threads: Vec<Thread>,
    period: Option<Nanos>,
    usual: Nanos,
    time_covered: Nanos,
    began: Moment,
    latest: Moment,
    /// For routine and for slow cycles.
    next_evidence: [Moment; 2],
    fit: Option<ClockFit>,
    next_clock: Moment,
    unstamped: u64,
    samples: Vec<Sample>,
    cycles: Vec<Cycle>,
}

struct Thread {
    tid: u32,
    rhythm: Rhythm,
    latest: Moment,
}

impl Series {
    /// `bursts` is not empty. They are of several kinds if `mixed`.
    pub fn open(
        mut start: SegmentStart,
        mut bursts: Vec<Burst>,
        mixed: bool,
        given_period: Option<Nanos>,
        events: &mut Vec<Event>,
    ) -> Self {
        let mut lengths: Vec<_> = bursts.iter().map(|burst| burst.evidence.length).collect();
        let middle = (lengths.len() - 1) / 2;
        let usual = *lengths.select_nth_unstable(middle).1;
        let having = |point| bursts.iter().filter(|it| it.sample.at(point).is_some()).count();
        let reach = match having(Point::Done) {
            0 if 2 * having(Point::End) > bursts.len() => Point::End,
            0 => Point::Return,
            _ => Point::Done,
        };
        start.at = bursts[0].evidence.submit;
        start.notes = notes(reach, mixed);
        let slow = |burst: &&Burst| !mixed && burst.evidence.length > usual * 2 + WARM_UP_EXCESS;
        let warm_up = bursts.iter().take(MOST_WARM_UP).take_while(slow).count();
        let set_apart = |burst: Burst| Cycle { role: CycleRole::WarmUp, ..burst.evidence };
        let series = Self {
            id: start.id,
            device: start.device.clone(),
            given_period,
            shape: (bursts[0].first_function, bursts[0].size()),
            sent: (0, 0),
            reach,
            cycles: bursts.drain(..warm_up).map(set_apart).collect(),
            fresh: bursts,
            held: VecDeque::new(),
            rhythm: Rhythm::new(given_period),
            threads: Vec::new(),
            period: None,
            usual,
            time_covered: Nanos::ZERO,
            began: start.at,
            latest: start.at,
            next_evidence: [Moment(i64::MIN); 2],
            fit: None,
            next_clock: start.at,
            unstamped: 0,
            samples: Vec::new(),
        };
        events.push(Event::SegmentStart(Box::new(start)));
        series
    }

    pub fn id(&self) -> SegmentId {
        self.id
    }

    pub fn device(&self) -> Option<&Device> {
        self.device.as_ref()
    }

    /// Roughly the median length.
    pub fn usual(&self) -> Nanos {
        self.usual
    }

    /// The time that its cycles cover, in powers of two, so that like series seldom change places.
    pub fn weight(&self) -> Option<u32> {
        self.time_covered.0.checked_ilog2()
    }

    pub fn latest(&self) -> Moment {
        self.latest
    }

    pub fn threads(&self) -> impl Iterator<Item = u32> {
        self.threads.iter().map(|thread| thread.tid)
    }

    /// Whether its latest cycle was at about this time.
    pub fn stopped_near(&self, at: Moment) -> bool {
        let near = self.period.unwrap_or_default().max(self.usual) * 3 + Nanos::millis(100);
        (at - near..at + near).contains(&self.latest)
    }

    /// Whether a burst of another sequence looks like one of these cycles on a slow branch.
    pub fn has_slow_branch(&self, burst: &Burst) -> bool {
        let (first_function, size) = self.shape;
        burst.first_function == first_function
            && (size..=size.saturating_mul(2).saturating_add(2)).contains(&burst.size())
            && self.is_outlasted_by(burst)
    }

    /// Whether a burst came while this loop ran, and took far longer than its cycles.
    pub fn is_outlasted_by(&self, burst: &Burst) -> bool {
        self.began < burst.evidence.submit
            && burst.evidence.length > self.usual * 2 + Nanos::millis(1)
    }

    /// A warning when only some of the cycles have a `due`, since `total` then means two things.
    fn uneven_rhythm(&self) -> Option<String> {
        let (all, with_due) = self.sent;
        let percent = (100 * with_due).checked_div(all).filter(|_| all >= 100)?;
        (10..90).contains(&percent).then(|| {
            format!(
                "Segment {} had a steady rhythm in only {percent}% of its cycles. In the others, \
                 total starts at the first launch and a late start goes unseen. Give --period.",
                self.id.0
            )
        })
    }

    pub fn push(&mut self, burst: Burst) {
        self.fresh.push(burst);
    }

    /// Without `now`, nothing is held back.
    pub fn send(&mut self, now: Option<Moment>, events: &mut Vec<Event>) {
        let mut fresh = std::mem::take(&mut self.fresh);
        for burst in fresh.drain(..) {
            self.see(burst);
            if self.held.len() > LOOK_AHEAD {
                self.settle_oldest(events);
            }
        }
        self.fresh = fresh;
        let is_old = |burst: &Burst| now.is_none_or(|now| now - Beat::of(burst).ends > HOLD);
        while self.held.front().is_some_and(is_old) {
            self.settle_oldest(events);
        }
        self.flush(events);
        let (segment, at) = (self.id, self.latest);
        if let Some(fit) = self.fit.take_if(|_| now.is_none() || at >= self.next_clock) {
            self.next_clock = at + CLOCK_EVERY;
            events.push(Event::Clock { segment, at, fit });
        }
        if let count @ 1.. = std::mem::take(&mut self.unstamped) {
            events.push(Event::Dropped { segment, at, count });
        }
    }

    pub fn end(mut self, events: &mut Vec<Event>) {
        self.send(None, events);
        events.extend(self.uneven_rhythm().map(|text| Event::Warning { text }));
        events.push(Event::SegmentEnd { segment: self.id, at: self.latest });
    }

    fn see(&mut self, mut burst: Burst) {
        let (tid, beat) = (burst.evidence.tid, Beat::of(&burst));
        let index = self.threads.iter().position(|thread| thread.tid == tid).unwrap_or_else(|| {
            let new = Thread { tid, rhythm: Rhythm::new(self.given_period), latest: beat.ends };
            let stalest = (0..self.threads.len()).min_by_key(|&index| self.threads[index].latest);
            let index = stalest.filter(|_| self.threads.len() == MOST_THREADS);
            let index = index.unwrap_or(self.threads.len());
            self.threads.splice(index..(index + 1).min(self.threads.len()), [new]);
            index
        });
        self.threads[index].latest = beat.ends;
        self.threads[index].rhythm.see(beat);
        self.rhythm.see(beat);
        self.latest = self.latest.max(beat.ends);
        burst.sample.thread = index as u16;
        self.held.push_back(burst);
    }

    fn settle_oldest(&mut self, events: &mut Vec<Event>) {
        let Some(burst) = self.held.pop_front() else { return };
        let (beat, Burst { mut sample, evidence, fit, .. }) = (Beat::of(&burst), burst);
        let own = self.threads[usize::from(sample.thread)].rhythm.due(beat);
        let shared = (self.threads.len() > 1).then(|| self.rhythm.due(beat)).flatten();
        if shared.is_some() {
            sample.thread = 0;
        }
        self.period = shared.or(own).map(|(_, period)| period);
        let due = shared.or(own).map(|(due, _)| due).inspect(|&due| sample.set(Point::Due, due));
        self.fit = fit.or(self.fit);
        if self.reach == Point::Return {
            [Point::Start, Point::End].into_iter().for_each(|point| sample.forget(point));
        } else if sample.at(self.reach).is_none() {
            self.unstamped += 1;
            return;
        }
        self.time_covered += evidence.length;
        let step = (self.usual / 64).max(Nanos(1));
        self.usual = evidence.length.clamp(self.usual - step, self.usual + step);
        let total = sample.ends().unwrap_or(beat.ends) - due.unwrap_or(beat.submit);
        let slow = total > self.usual + self.usual / 4 + Nanos::micros(20);
        let role = [(CycleRole::Routine, true), (CycleRole::Slow, slow)]
            .into_iter()
            .zip(&mut self.next_evidence)
            .find(|((_, wanted), next)| *wanted && beat.submit >= **next);
        if let Some(((role, _), next)) = role {
            *next = (*next).max(beat.submit - EVIDENCE_EVERY * EVIDENCE_AT_ONCE) + EVIDENCE_EVERY;
            self.cycles.push(Cycle { role, ..evidence });
        }
        self.samples.push(sample);
        self.sent = (self.sent.0 + 1, self.sent.1 + u64::from(due.is_some()));
        if self.cycles.len() >= MOST_IN_AN_EVENT {
            self.flush(events);
        }
    }

    fn flush(&mut self, events: &mut Vec<Event>) {
        let (segment, period) = (self.id, self.period);
        let (cycles, samples) =
            (std::mem::take(&mut self.cycles), std::mem::take(&mut self.samples));
        events.extend((!cycles.is_empty()).then_some(Event::Cycles { segment, period, cycles }));
        events.extend((!samples.is_empty()).then_some(Event::Samples { segment, samples }));
    }
}

fn notes(reach: Point, mixed: bool) -> Vec<String> {
    let missing = match reach {
        Point::Done => None,
        Point::End => Some("when their results are used is missing"),
        _ => Some("only the calls are timed: the GPU's part and the results are missing"),
    };
    let unwaited = missing.map(|missing| {
        format!(
            "No driver call waits for these launches, so {missing}. A stream synchronisation \
             after them, or --cycle with an NVTX range, gives the whole cycle."
        )
    });
    let various = "These bursts launch different kernels each time, so a long one may just have \
        more work. --cycle makes an NVTX range the cycle.";
    unwaited.into_iter().chain(mixed.then(|| various.to_owned())).collect()
}
