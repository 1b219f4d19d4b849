//! A made-up program, whose threads report their calls as the shim would. Times are microseconds.

use std::collections::BTreeMap;

use super::{Found, find};
use crate::model::facts::{Action, Counters, DriverCall, Fact, Function, Hints};
use crate::model::{Moment, Nanos};

pub const MILLI: i64 = 1_000;

pub struct Program {
    pub random: fastrand::Rng,
    pub hints: Hints,
    facts: Vec<(Moment, Fact)>,
    /// The thread that the calls are made in.
    tid: u32,
    threads: BTreeMap<u32, Clocks>,
    /// When the GPU will be done with each stream and event.
    streams: BTreeMap<u64, i64>,
    events: BTreeMap<u64, i64>,
}

#[derive(Clone, Copy, Default)]
struct Clocks {
    now: i64,
    cpu: i64,
    queued: i64,
    preemptions: u32,
    sleeps: u32,
    stream: u64,
}

fn moment(micros: i64) -> Moment {
    Moment::START + Nanos::micros(micros)
}

impl Program {
    pub fn new() -> Self {
        let (hints, facts, threads, streams, events) = Default::default();
        Self { random: fastrand::Rng::with_seed(3), hints, facts, tid: 1, threads, streams, events }
    }

    fn clocks(&mut self) -> &mut Clocks {
        self.threads.entry(self.tid).or_insert(Clocks { stream: 10, ..Clocks::default() })
    }

    pub fn now(&mut self) -> i64 {
        self.clocks().now
    }

    /// Goes on in another thread, which has a stream of its own.
    pub fn in_thread(&mut self, tid: u32) -> &mut Self {
        self.tid = tid;
        self.in_stream(u64::from(tid) + 9)
    }

    pub fn in_stream(&mut self, stream: u64) -> &mut Self {
        self.clocks().stream = stream;
        self
    }

    fn vary(&mut self, time: i64) -> i64 {
        time + self.random.i64(0..=time / 20)
    }

    pub fn compute(&mut self, time: i64) -> &mut Self {
        let time = self.vary(time);
        self.spin_for(time)
    }

    pub fn spin_for(&mut self, time: i64) -> &mut Self {
        let clocks = self.clocks();
        (clocks.now, clocks.cpu) = (clocks.now + time.max(0), clocks.cpu + time.max(0));
        self
    }

    pub fn preempted_for(&mut self, time: i64) -> &mut Self {
        let clocks = self.clocks();
        (clocks.now, clocks.queued) = (clocks.now + time, clocks.queued + time);
        clocks.preemptions += 1;
        self
    }

    /// A wake-up is a little late.
    pub fn sleep_until(&mut self, time: i64) -> &mut Self {
        let late = self.random.i64(50..90);
        let clocks = self.clocks();
        if time > clocks.now {
            (clocks.now, clocks.cpu, clocks.sleeps) =
                (time + late, clocks.cpu + 20, clocks.sleeps + 1);
        }
        self
    }

    pub fn sleep(&mut self, time: i64) -> &mut Self {
        let until = self.now() + time;
        self.sleep_until(until)
    }

    /// A call that spins until `until`, or takes a moment.
    pub fn call(
        &mut self,
        function: Function,
        action: Action,
        object: u64,
        until: i64,
    ) -> &mut Self {
        let began = self.now();
        let (tid, Clocks { now, cpu, queued, preemptions, sleeps, stream }) =
            (self.tid, *self.spin_for((until - began).max(3)).clocks());
        let (began, returned, device) = (moment(began), moment(now), Some(0));
        let counters = Counters {
            tid,
            at: returned,
            cpu: Nanos::micros(cpu),
            queued: Nanos::micros(queued),
            preemptions,
            sleeps,
        };
        self.clocks().queued = 0;
        let call =
            DriverCall { began, returned, tid, function, action, device, stream, object, error: 0 };
        self.facts.extend([(returned, Fact::Counters(counters)), (returned, Fact::Call(call))]);
        self.spin_for(1)
    }

    fn enqueue(&mut self, work: i64) {
        let (Clocks { now, stream, .. }, work) = (*self.clocks(), self.vary(work));
        let until = self.streams.entry(stream).or_default();
        *until = now.max(*until) + work;
    }

    fn stream_is_done(&mut self) -> i64 {
        let stream = self.clocks().stream;
        self.streams.get(&stream).copied().unwrap_or_default()
    }

    pub fn launch(&mut self, kernel: u64, work: i64) -> &mut Self {
        self.enqueue(work);
        self.call(Function::LaunchKernel, Action::Launch, kernel, 0)
    }

    /// Launches each of these kernels, which take `work` together.
    pub fn network(&mut self, kernels: std::ops::Range<u64>, work: i64) -> &mut Self {
        let each = work / (kernels.end - kernels.start) as i64;
        kernels.fold(self, |program, kernel| program.launch(kernel, each))
    }

    pub fn graph(&mut self, graph: u64, work: i64) -> &mut Self {
        self.enqueue(work);
        self.call(Function::GraphLaunch, Action::GraphLaunch, graph, 0)
    }

    pub fn upload(&mut self) -> &mut Self {
        self.upload_of(1 << 20)
    }

    pub fn upload_of(&mut self, bytes: u64) -> &mut Self {
        self.call(Function::MemcpyHtoDAsync, Action::Upload, bytes, 0)
    }

    pub fn load(&mut self) -> &mut Self {
        self.call(Function::ModuleLoad, Action::Load, 0, 0)
    }

    pub fn wait(&mut self) -> &mut Self {
        let until = self.stream_is_done();
        self.call(Function::StreamSynchronize, Action::WaitForStream, 0, until)
    }

    pub fn wait_for_device(&mut self) -> &mut Self {
        let until = self.streams.values().copied().max().unwrap_or_default();
        self.call(Function::CtxSynchronize, Action::WaitForDevice, 0, until)
    }

    pub fn record(&mut self, event: u64) -> &mut Self {
        let until = self.stream_is_done();
        self.events.insert(event, until);
        self.call(Function::EventRecord, Action::RecordEvent, event, 0)
    }

    pub fn join(&mut self, event: u64) -> &mut Self {
        let (until, stream) =
            (self.events[&event].max(self.stream_is_done()), self.clocks().stream);
        self.streams.insert(stream, until);
        self.call(Function::StreamWaitEvent, Action::JoinEvent, event, 0)
    }

    pub fn wait_for(&mut self, event: u64) -> &mut Self {
        let until = self.events.get(&event).copied().unwrap_or_default();
        self.call(Function::EventSynchronize, Action::WaitForEvent, event, until)
    }

    /// Sleeps until a host function has run.
    pub fn wait_by_host_function(&mut self) -> &mut Self {
        let (tid, asked, ran) = (self.tid, moment(self.now()), self.stream_is_done() + 10);
        self.call(Function::LaunchHostFunc, Action::HostFunction, 0, 0);
        self.facts.push((moment(ran), Fact::HostFunctionRan { tid, asked, ran: moment(ran) }));
        self.sleep_until(ran)
    }

    pub fn range(&mut self, action: Action) -> &mut Self {
        self.call(Function::Range, action, 0, 0)
    }

    /// The calls that `work` makes find the buffer full.
    pub fn losing(&mut self, work: impl FnOnce(&mut Self)) {
        let before = self.facts.len();
        work(self);
        let calls = self.facts.drain(before..).count() as u64 / 2;
        let lost = (moment(self.now()), Fact::Lost { tid: self.tid, calls });
        self.facts.push(lost);
    }

    /// Runs a frame at each tick of a timer, and skips the ticks that pass meanwhile. Returns how
    /// many it has skipped.
    pub fn on_timer(
        &mut self,
        period: i64,
        frames: usize,
        mut frame: impl FnMut(&mut Self, usize),
    ) -> u64 {
        let (first, mut tick) = (self.now() + period, 0);
        for number in 0..frames {
            tick = ((self.now() - first).div_euclid(period) + 1).max(tick);
            frame(self.sleep_until(first + tick * period), number);
            tick += 1;
        }
        (tick - frames as i64) as u64
    }

    pub fn loops_and_warnings(self) -> (Vec<Found>, Vec<String>) {
        find(self.facts, self.hints)
    }

    pub fn loops(self) -> Vec<Found> {
        self.loops_and_warnings().0
    }

    /// Its only loop, which must have so many frames and this label.
    #[track_caller]
    pub fn only(self, frames: usize, label: &str) -> Found {
        let mut loops = self.loops();
        let seen: Vec<_> =
            loops.iter().map(|found| (found.samples.len(), found.label.as_str())).collect();
        assert_eq!(seen, [(frames, label)]);
        loops.remove(0)
    }
}
