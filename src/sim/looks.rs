//! What gpulat would see of a simulated detector's thread, which now and then saves a picture.

use std::collections::VecDeque;

use super::noise::Noise;
use crate::model::stacks::{
    Activity, Awaited, Counters, Frame, LooksBuilder, Stack, State, Thread,
};
use crate::model::{Event, Moment, Nanos};

const BETWEEN_LOOKS: Nanos = Nanos::millis(10);
const BATCH: Nanos = Nanos::millis(400);

/// A library's call, and the program's function and line that make it.
type Site = (&'static str, &'static str, u32);

const RESTING: Site = ("frames.get", "next_frame", 31);
const PREPARING: Site = ("cv2.resize", "preprocess", 43);
const DETECTING: Site = ("model", "detect", 52);
const WAITING: Site = ("boxes.cpu", "detect", 60);
const SAVING: Site = ("cv2.imwrite", "save_debug_snapshot", 101);

pub struct Looker {
    pid: u32,
    noise: Noise,
    /// What the thread does up to each moment.
    timeline: VecDeque<(Moment, Site)>,
    last: Moment,
    next: Moment,
    /// The CPU time up to `counted`.
    ran: Nanos,
    counted: Moment,
    batch: LooksBuilder,
    sent: Moment,
}

impl Looker {
    pub fn new(pid: u32, at: Moment, noise: Noise) -> Self {
        let (timeline, batch) = Default::default();
        Self {
            pid,
            noise,
            timeline,
            last: at,
            next: at,
            ran: Nanos::ZERO,
            counted: at,
            batch,
            sent: at,
        }
    }

    /// A cycle that saves a picture does so after its wait.
    pub fn add_cycle(&mut self, [submit, returned, awaited, done]: [Moment; 4]) {
        self.timeline.extend([
            (submit, RESTING),
            (submit + (returned - submit) / 4, PREPARING),
            (returned, DETECTING),
            (awaited, WAITING),
            (done, SAVING),
        ]);
    }

    /// The cycles must be known beyond `until`.
    pub fn advance(&mut self, until: Moment, events: &mut Vec<Event>) {
        while self.next <= until
            && let Some(&(ends, site)) = self.timeline.front()
        {
            let reached = ends.min(self.next);
            self.ran += if site == RESTING { Nanos::ZERO } else { reached - self.counted };
            self.counted = reached;
            if ends < self.next {
                self.timeline.pop_front();
            } else {
                self.look(site, events);
            }
        }
    }

    fn look(&mut self, site: Site, events: &mut Vec<Event>) {
        let (at, tid) = (self.next, self.pid);
        self.batch.add(at, at - self.last, state(tid, site));
        let (ran, queued) = (Some(self.ran), Some(Nanos::ZERO));
        self.batch.looks.counters.push(Counters { tid, at, ran, queued, major_faults: 0 });
        self.batch.looks.until = at;
        if at - self.sent >= BATCH {
            self.sent = at;
            events.extend(self.batch.take(self.pid));
        }
        (self.last, self.next) = (at, at + BETWEEN_LOOKS.scaled(self.noise.between(0.5, 1.5)));
    }
}

fn state(tid: u32, site @ (call, function, line): Site) -> State {
    let library = Frame { function: Some(call.into()), ..Frame::default() };
    let own = |function: &str, line| Frame {
        function: Some(function.into()),
        file: Some("detect.py".into()),
        line: Some(line),
        offset: None,
        own: true,
    };
    let activity = match site {
        RESTING => Activity::Blocked {
            call: "futex".into(),
            on: Awaited::Thread,
            target: None,
            timed_out: false,
        },
        _ => Activity::Running,
    };
    let stack = Stack::of(&[
        library,
        own(function, line),
        own("main", 120 + line / 10),
        own("<module>", 140),
    ]);
    State { thread: Thread { tid, name: "MainThread".into() }, activity, stack }
}
