//! A simulated program under `gpulat watch`: a loop that runs a network once in each cycle.

use super::looks::Looker;
use super::noise::Noise;
use super::world::{Actor, Disturbance, Kind, Program, World};
use crate::model::program::{Call, CallKind, Cycle, CycleRole, ThreadUsage, WatchedProcess};
use crate::model::text::hertz;
use crate::model::{Event, LoopName, Moment, Nanos, Point, Sample, SegmentId};

const LAUNCHES: u32 = 103;
const LAUNCH_CALL: Nanos = Nanos::micros(8);
const SLEEP_OVERSHOOT: Nanos = Nanos::micros(60);
/// From a call to its kernel's start, and from the last kernel's end to the wait's return.
const LATENCY: Nanos = Nanos::micros(12);
/// The first cycle loads the kernels.
const WARM_UP: Nanos = Nanos::millis(180);
/// What a cycle loses inside its first call when the GPU has been powered off.
const POWER_UP: Nanos = Nanos::millis(14);
const COUNTS_EVERY: Nanos = Nanos::secs(1);
pub const SEGMENT: SegmentId = SegmentId(0);

pub struct RunningProgram {
    program: Program,
    noise: Noise,
    /// The next cycle is drawn ahead, and reported once time has passed its end.
    next: Option<(Cycle, Sample)>,
    due: Moment,
    /// When the previous cycle was done. Absent before the first.
    done: Option<Moment>,
    next_pause: Moment,
    next_count: Moment,
    cycles: u64,
    /// Only a program that saves pictures has its code simulated.
    looker: Option<Looker>,
}

impl RunningProgram {
    pub fn new(program: Program, at: Moment, mut noise: Noise) -> Self {
        let looker = program.snapshots.map(|_| Looker::new(program.actor.pid, at, noise.fork()));
        let next_pause = at + program.pauses.map_or(Nanos(i64::MAX), |(runs_for, _)| runs_for);
        let (next, done) = (None, None);
        Self { program, noise, next, due: at, done, next_pause, next_count: at, cycles: 0, looker }
    }

    pub fn kind(&self) -> LoopName {
        let Actor { pid, name, .. } = self.program.actor;
        LoopName { pid, name: name.to_owned(), label: hertz(self.program.period), thread: None }
    }

    pub fn process(&self, running: bool) -> Event {
        let LoopName { pid, name, .. } = self.kind();
        let launches = self.cycles * u64::from(LAUNCHES);
        Event::Process(WatchedProcess { pid, name, launches, running, ..WatchedProcess::default() })
    }

    pub fn advance(&mut self, until: Moment, world: &World, events: &mut Vec<Event>) {
        let (mut cycles, mut samples) = (Vec::new(), Vec::new());
        loop {
            let (cycle, sample) = self.next.take().unwrap_or_else(|| self.draw(world));
            if cycle.submit + cycle.length > until {
                self.next = Some((cycle, sample));
                break;
            }
            samples.extend((cycle.role != CycleRole::WarmUp).then_some(sample));
            cycles.push(cycle);
            self.cycles += 1;
        }
        if !cycles.is_empty() {
            let period = Some(self.program.period);
            events.push(Event::Cycles { segment: SEGMENT, period, cycles });
        }
        if !samples.is_empty() {
            events.push(Event::Samples { segment: SEGMENT, samples });
        }
        self.looker.iter_mut().for_each(|looker| looker.advance(until, events));
        if until >= self.next_count {
            self.next_count = until + COUNTS_EVERY;
            events.push(self.process(true));
        }
    }

    fn draw(&mut self, world: &World) -> (Cycle, Sample) {
        let on_schedule = self.schedule();
        let (due, previous) = (self.due, self.done.unwrap_or(self.due));
        let (program, noise) = (self.program, &mut self.noise);
        let mut host = Host { world, held: Nanos::ZERO, preemptions: 0 };
        let submit = host.run(due, noise.cost(SLEEP_OVERSHOOT));
        let held_before = host.held;

        let powered_off = world.platform.rail_gate_delay.is_some_and(|idle| due - previous > idle);
        let first_call = match (self.done, powered_off) {
            (None, _) => noise.cost(WARM_UP),
            (_, true) => noise.around(POWER_UP, 0.2),
            _ => Nanos::ZERO,
        };
        let calls = noise.cost(LAUNCH_CALL * LAUNCHES.into()) + first_call;
        let snapshot = program.snapshots.filter(|&(chance, _)| noise.chance(chance));
        let saving = snapshot.map_or(Nanos::ZERO, |(_, takes)| noise.around(takes, 0.04));
        let work = calls + noise.cost(program.own_code);
        let lock = active(world, Kind::DriverLock, submit, submit + work).next();
        let blocked = lock.map(|(from, to)| to - from.max(submit));
        let returned = host.run(submit, work + blocked.unwrap_or_default());

        let first_ready = submit + first_call + noise.cost(LATENCY);
        let last_ready = returned + noise.cost(LATENCY * 3);
        let slowdown = world.platform.gpu_mhz / world.gpu_mhz(first_ready, Nanos::ZERO);
        let gpu_work = noise.around(program.gpu_work, 0.004).scaled(slowdown);
        let (start, end) = on_gpu(world, previous, first_ready, gpu_work, noise);
        let end = end.max(last_ready);
        let awaited = host.run(end, noise.cost(LATENCY));
        let done = awaited + saving;
        self.done = Some(done);
        self.looker.iter_mut().for_each(|it| it.add_cycle([submit, returned, awaited, done]));

        let mut sample = Sample::complete([due, submit, returned, start, end, done]);
        if !on_schedule {
            sample.forget(Point::Due);
        }
        let call = |name: &'static str, kind, took| Call { name: name.into(), kind, took };
        let slowest = noise.cost(LAUNCH_CALL * 3) + first_call.max(blocked.unwrap_or_default());
        let cycle = Cycle {
            submit,
            length: done - submit,
            role: if self.cycles == 0 { CycleRole::WarmUp } else { CycleRole::Routine },
            tid: program.actor.pid,
            launches: LAUNCHES,
            driver: calls + blocked.unwrap_or_default(),
            waiting: awaited - returned,
            tail: saving,
            slowest: Some(call("cuLaunchKernel", CallKind::Launch, slowest)),
            beside: blocked.map(|overlap| call("cuMemFree", CallKind::Free, overlap)),
            usage: Some(ThreadUsage {
                over: done - previous,
                cpu: done - submit - (host.held - held_before) - blocked.unwrap_or_default(),
                preemptions: host.preemptions,
                sleeps: 1 + u32::from(blocked.is_some()),
            }),
            ..Cycle::default()
        };
        (cycle, sample)
    }

    /// Moves `due` on to the next cycle. Returns false for one that follows no rhythm.
    fn schedule(&mut self) -> bool {
        let Some(done) = self.done else { return false };
        if let Some((runs_for, pause)) = self.program.pauses.filter(|_| done >= self.next_pause) {
            self.due = done + self.noise.around(pause, 0.25);
            self.next_pause = self.due + self.noise.around(runs_for, 0.6);
            return false;
        }
        // The cycles that an overrun has swallowed are skipped.
        self.due += self.program.period * ((done - self.due).0 / self.program.period.0 + 1);
        true
    }
}

/// The launching thread, which a quota or another task can keep from running.
struct Host<'a> {
    world: &'a World,
    held: Nanos,
    preemptions: u32,
}

impl Host<'_> {
    /// When `work` that can begin at `from` is done.
    fn run(&mut self, from: Moment, work: Nanos) -> Moment {
        let held = [Kind::Quota, Kind::Preemption].into_iter();
        let held = held.flat_map(|kind| active(self.world, kind, from, from + work));
        held.fold(from + work, |done, (begins, ends)| {
            self.held += ends - begins.max(from);
            self.preemptions += 1;
            done + (ends - begins.max(from))
        })
    }
}

/// When kernels that are ready at `ready` start and end. The GPU last ran ours at `previous`.
fn on_gpu(
    world: &World,
    previous: Moment,
    ready: Moment,
    work: Nanos,
    noise: &mut Noise,
) -> (Moment, Moment) {
    let switch = world.platform.context_switch;
    let earlier_turn = active(world, Kind::Context, previous, ready).last();
    let start = earlier_turn.map_or(ready, |(_, ends)| ends.max(ready) + noise.cost(switch / 2));
    let turns = active(world, Kind::Context, ready, start + work).filter(|turn| turn.0 >= ready);
    let lost: Nanos = turns.map(|(begins, ends)| ends - begins + noise.cost(switch)).sum();
    (start, start + work + lost)
}

/// The bursts of one kind of disturbance that overlap a span of time.
fn active(
    world: &World,
    kind: Kind,
    from: Moment,
    to: Moment,
) -> impl Iterator<Item = (Moment, Moment)> {
    let of_kind = world.disturbances.iter().filter(move |disturbance| disturbance.kind == kind);
    of_kind.flat_map(move |Disturbance { bursts, .. }| bursts.during(from, to))
}
