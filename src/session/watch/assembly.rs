//! Joins a burst's record with what comes apart from it: the GPU's stamps, another thread's wait
//! for it, and other threads' allocations.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::evidence;
use super::gpu_clock::GpuClock;
use crate::model::program::Cycle;
use crate::model::{ClockFit, Moment, Nanos, Point, Sample};
use crate::os::Clock;
use crate::os::shim::wire::{self, Chore, Mark, Wait};

/// Stamps are read in the thread's next cycle, or at once in a slow loop.
const STAMPS_PATIENCE: Nanos = Nanos::millis(300);
/// For a wait, when none has come for this thread's bursts before, and when one has.
const WAIT_PATIENCE: [Nanos; 2] = [Nanos::secs(1), Nanos::secs(20)];
/// What nothing has referred to for this long is forgotten.
const MEMORY: Nanos = Nanos::secs(30);
/// Of bursts that await a wait, of waits, and of chores.
const MOST_KEPT: usize = 4_096;
/// Stamps that cannot be placed more closely are left out.
const WORST_BOUND: Nanos = Nanos::micros(50);
/// A mark that is put this long after the last launch, and stamped at once, says nothing of it.
const LATE_MARK: Nanos = Nanos::micros(100);
const AT_ONCE: Nanos = Nanos::micros(30);

/// A burst with all that is known of it.
#[derive(Clone)]
pub struct Burst {
    /// The same for bursts of one kind; 0 for those that were cut to size.
    pub hash: u64,
    pub first_function: u64,
    pub device: Option<u32>,
    /// It has no `due` yet.
    pub sample: Sample,
    pub evidence: Cycle,
    /// When the thread's previous burst ended, and that one's hash. Absent after a loss.
    pub previous: Option<(Moment, u64)>,
    pub fit: Option<ClockFit>,
}

impl Burst {
    pub fn size(&self) -> u32 {
        self.evidence.launches.saturating_add(self.evidence.graph_launches)
    }
}

struct Pending {
    record: wire::Burst,
    previous: Option<(Moment, u64)>,
}

#[derive(Default)]
struct Stamps {
    start: Option<Mark>,
    /// The latest of the marks that follow the most launches, and how many those are.
    end: Option<Mark>,
    ends: u8,
}

#[derive(Default)]
struct Thread {
    previous: Option<(Moment, u64)>,
    /// Waits have finished its bursts.
    awaited: bool,
}

pub struct Assembly {
    clock: Clock,
    threads: FxHashMap<u32, Thread>,
    /// The number of each lane's latest burst.
    numbers: FxHashMap<u32, u32>,
    unfinished: VecDeque<Pending>,
    finished: VecDeque<Pending>,
    waits: VecDeque<Wait>,
    chores: VecDeque<Chore>,
    /// By lane and burst.
    stamps: FxHashMap<(u32, u32), Stamps>,
    /// By lane and chain, with the time of their latest mark.
    clocks: FxHashMap<(u32, u32), (GpuClock, Moment)>,
    next_sweep: Moment,
}

impl Assembly {
    pub fn new(clock: Clock) -> Self {
        Self {
            clock,
            threads: FxHashMap::default(),
            numbers: FxHashMap::default(),
            unfinished: VecDeque::new(),
            finished: VecDeque::new(),
            waits: VecDeque::new(),
            chores: VecDeque::new(),
            stamps: FxHashMap::default(),
            clocks: FxHashMap::default(),
            next_sweep: Moment::START,
        }
    }

    pub fn burst(&mut self, mut record: wire::Burst) {
        let in_turn = record.context == 0 || {
            let before = self.numbers.insert(record.lane, record.number);
            before.is_none_or(|number| number.wrapping_add(1) == record.number)
        };
        let thread = self.threads.entry(record.tid).or_default();
        let ends = self.clock.moment_at(record.done.max(record.returned));
        let previous = thread.previous.replace((ends, record.hash)).filter(|_| in_turn);
        if record.done == 0 {
            let later = self.waits.iter().rev().take_while(|wait| wait.returned >= record.returned);
            let done = later.filter(|wait| finishes(wait, &record)).map(|wait| wait.returned).min();
            thread.awaited |= done.is_some();
            record.done = done.unwrap_or(0);
        }
        let queue = if record.done == 0 { &mut self.unfinished } else { &mut self.finished };
        queue.push_back(Pending { record, previous });
    }

    pub fn wait(&mut self, wait: Wait) {
        let mut index = 0;
        while let Some(pending) =
            self.unfinished.get(index).filter(|it| it.record.returned <= wait.covers)
        {
            if !finishes(&wait, &pending.record) {
                index += 1;
            } else if let Some(mut pending) = self.unfinished.remove(index) {
                pending.record.done = wait.returned;
                self.threads.entry(pending.record.tid).or_default().awaited = true;
                self.finished.push_back(pending);
            }
        }
        keep(&mut self.waits, wait);
    }

    pub fn chore(&mut self, chore: Chore) {
        keep(&mut self.chores, chore);
    }

    pub fn mark(&mut self, mark: Mark) {
        let [earliest, latest] = [mark.earliest, mark.latest].map(|raw| self.clock.moment_at(raw));
        let (clock, used) = self.clocks.entry((mark.lane, mark.chain)).or_default();
        clock.learn(mark.gpu, earliest, latest);
        *used = latest;
        let stamps = self.stamps.entry((mark.lane, mark.burst)).or_default();
        match stamps.end {
            _ if mark.after == 0 => stamps.start = Some(mark),
            Some(end) if end.after == mark.after => {
                stamps.ends = stamps.ends.saturating_add(1);
                stamps.end = Some(if end.gpu > mark.gpu { end } else { mark });
            }
            _ => (stamps.end, stamps.ends) = (Some(mark), 1),
        }
    }

    /// Hands over the bursts for which nothing more is expected; without `now`, all.
    pub fn release(&mut self, now: Option<Moment>, mut take: impl FnMut(Burst)) {
        let clock = self.clock;
        let waited =
            |since, patience| now.is_none_or(|now| now - clock.moment_at(since) > patience);
        while let Some(Pending { record, .. }) = self.unfinished.front() {
            let awaited = self.threads.get(&record.tid).is_some_and(|thread| thread.awaited);
            if self.unfinished.len() < MOST_KEPT
                && !waited(record.returned, WAIT_PATIENCE[usize::from(awaited)])
            {
                break;
            }
            self.threads.entry(record.tid).or_default().awaited = false;
            self.finished.extend(self.unfinished.pop_front());
        }
        while let Some(Pending { record, .. }) = self.finished.front()
            && (self.has_stamps(record)
                || waited(record.done.max(record.returned), STAMPS_PATIENCE))
            && let Some(pending) = self.finished.pop_front()
        {
            take(self.assemble(pending));
        }
        if let Some(now) = now.filter(|&now| now > self.next_sweep) {
            self.next_sweep = now + MEMORY / 8;
            let fresh = |mark: Mark| now - clock.moment_at(mark.recorded) < MEMORY;
            self.stamps.retain(|_, stamps| stamps.start.or(stamps.end).is_some_and(fresh));
            self.clocks.retain(|_, (_, used)| now - *used < MEMORY);
            self.threads.retain(|_, it| it.previous.is_some_and(|(at, _)| now - at < MEMORY * 20));
        }
    }

    fn has_stamps(&self, record: &wire::Burst) -> bool {
        record.flags & wire::Burst::MARKED == 0
            || self
                .stamps
                .get(&(record.lane, record.number))
                .is_some_and(|stamps| record.end_marks == 0 || stamps.last_of(record).is_some())
    }

    fn assemble(&mut self, Pending { record, previous }: Pending) -> Burst {
        let mut sample = Sample::EMPTY;
        let host = [
            (Point::Submit, record.submit),
            (Point::Return, record.returned),
            (Point::Done, record.done),
        ];
        for (point, raw) in host.into_iter().filter(|&(_, raw)| raw != 0) {
            sample.set(point, self.clock.moment_at(raw));
        }
        let marked = record.flags & wire::Burst::MARKED != 0;
        let stamps = marked.then(|| self.stamps.remove(&(record.lane, record.number))).flatten();
        let fit = stamps.and_then(|stamps| self.stamp(&mut sample, &record, &stamps));
        Burst {
            hash: if record.flags & wire::Burst::CUT == 0 { record.hash } else { 0 },
            first_function: record.first_function,
            device: record.device.try_into().ok(),
            sample,
            evidence: evidence::of(self.clock, &self.chores, &record),
            previous,
            fit,
        }
    }

    /// Gives the sample the GPU's two instants, as far as they are known.
    fn stamp(
        &self,
        sample: &mut Sample,
        record: &wire::Burst,
        stamps: &Stamps,
    ) -> Option<ClockFit> {
        let place = |mark: Mark| {
            let placed = self.clocks.get(&(mark.lane, mark.chain))?.0.place(mark.gpu);
            placed.filter(|(_, fit)| fit.error_bound <= WORST_BOUND)
        };
        let (stamped, fit) = place(stamps.start?)?;
        // An idle GPU stamps the mark at once, and starts only when the launch has reached it.
        let mut start = stamped.max(self.clock.moment_at(record.first_returned));
        if let Some(mark) = stamps.last_of(record)
            && let Some((mut end, _)) = place(mark)
        {
            let recorded = self.clock.moment_at(mark.recorded);
            let late = recorded - self.clock.moment_at(record.returned) > LATE_MARK;
            // The mark can come after the program's own event, and the clocks can be a little off.
            if let Some(done) = sample.at(Point::Done).filter(|&done| end - done < AT_ONCE) {
                end = end.min(done);
            }
            if !late || end - recorded > AT_ONCE {
                start = start.min(end);
                sample.set(Point::End, end);
            }
        }
        sample.set(Point::Start, start);
        Some(fit)
    }
}

impl Stamps {
    /// The GPU's end, once every stream's mark after the last launch is here.
    fn last_of(&self, record: &wire::Burst) -> Option<Mark> {
        let size = record.launches.saturating_add(record.graph_launches);
        self.end.filter(|mark| mark.after == size && self.ends == record.end_marks)
    }
}

fn finishes(wait: &Wait, burst: &wire::Burst) -> bool {
    let covered = match wait.stream {
        0 => wait.context == burst.context,
        stream => burst.awaited.contains(&stream),
    };
    // A wait that also covers later bursts is for those, as is the one at a program's end.
    covered && wait.covers >= burst.returned && (burst.next == 0 || wait.covers < burst.next)
}

fn keep<T>(recent: &mut VecDeque<T>, item: T) {
    if recent.len() == MOST_KEPT {
        recent.pop_front();
    }
    recent.push_back(item);
}
