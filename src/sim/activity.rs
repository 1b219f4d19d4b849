//! Simulated activity sampling. Like the real one, it reports counters and never names a culprit.

use super::World;
use super::bursts::Bursts;

use super::noise::Noise;
use super::world::{Disturbance, Kind};
use crate::model::system::{Activity, Role, Signal, SystemEvent};
use crate::model::{Event, Knobs, Moment, Nanos};

const LOOK: Nanos = Nanos::micros(60);
const BATCH: Nanos = Nanos::millis(250);
/// The thread that every CUDA process has, and that wakes by itself.
const CUDA_HEARTBEAT: Bursts = Bursts::every(Nanos::micros(100_130), Nanos::micros(15));
/// Input, timers and bus messages: a desktop wakes often without drawing.
const DESKTOP_CHATTER: Bursts = Bursts::irregular(Nanos::millis(45), Nanos::micros(40));

/// The process whose launches are measured.
#[derive(Clone, Copy)]
pub struct Measured<'a> {
    /// Those that reach it.
    pub disturbances: &'a [Disturbance],
    /// A watched program has none.
    pub knobs: Option<&'a Knobs>,
    pub pid: u32,
    pub thread_id: u32,
}

struct Thread {
    pid: u32,
    tid: u32,
    name: &'static str,
    bursts: Bursts,
    /// It also sleeps as each burst begins, having handed the work to the GPU.
    submits: bool,
}

pub struct Sampler {
    threads: Vec<Thread>,
    signals: Vec<Signal>,
    /// The batch being filled, and when its latest look began.
    open: Option<(Activity, Moment)>,
    finished: Option<Activity>,
    next_look: Moment,
    noise: Noise,
}

impl Sampler {
    pub fn new(world: &World, mut noise: Noise) -> Self {
        let mut threads = Vec::new();
        for actor in world.actors() {
            let (pid, name) = (actor.pid, actor.name);
            for &Disturbance { bursts, kind, .. } in
                world.disturbances.iter().filter(|disturbance| disturbance.by == Some(actor))
            {
                threads.push(Thread { pid, tid: pid, name, bursts, submits: kind != Kind::Decoy });
            }
            let (name, decoy) = match actor.role {
                Role::Desktop => ("gdbus", DESKTOP_CHATTER),
                Role::Other => ("cuda-EvtHandlr", CUDA_HEARTBEAT),
                _ => continue,
            };
            let bursts = decoy.seeded(&mut noise);
            threads.push(Thread { pid, tid: pid + 3, name, bursts, submits: false });
        }
        let mut signals = vec![
            Signal::Woke,
            Signal::Awake,
            Signal::Preempted,
            Signal::RunQueueUs,
            Signal::Stopped,
        ];
        if world.disturbances.iter().any(|disturbance| disturbance.kind == Kind::Quota) {
            signals.push(Signal::Throttled);
        }
        Self { threads, signals, open: None, finished: None, next_look: Moment::START, noise }
    }

    pub fn set(&mut self, wanted: bool, now: Moment) {
        if !wanted {
            let last = self.open.take().map(|(activity, _)| activity);
            self.finished = self.finished.take().or(last);
        } else if self.open.is_none() {
            self.open = Some((Activity::begin(now, now + LOOK, self.signals.clone()), now));
            self.next_look = now + Nanos::millis(2);
        }
    }

    pub fn advance(&mut self, until: Moment, measured: Option<Measured>, events: &mut Vec<Event>) {
        let event = |activity: Activity| Event::System(SystemEvent::Activity(activity.into()));
        events.extend(self.finished.take().filter(|last| last.span().is_some()).map(event));
        let Some((activity, from)) = &mut self.open else { return };
        while self.next_look <= until {
            let to = self.next_look;
            activity.look(to, to + LOOK);
            for thread in &self.threads {
                let inside = |at: Moment| u32::from((*from..to).contains(&at));
                let bursts = thread.bursts.during(*from - Nanos(1), to);
                let sleeps = bursts
                    .map(|(begins, ends)| inside(ends) + inside(begins) * u32::from(thread.submits))
                    .sum();
                if sleeps > 0 {
                    activity.note(thread.pid, thread.tid, thread.name, Signal::Woke, sleeps);
                }
            }
            if let Some(measured) = measured {
                note_submitter(activity, measured, *from, to);
            }
            *from = to;
            if to - activity.at >= BATCH {
                events.push(event(activity.take()));
            }
            // The sampler shares the measured process's cgroup, so a quota stops it too.
            let next = to + self.noise.around(Nanos::micros(2_500), 0.6);
            let active = measured.iter().flat_map(|measured| measured.disturbances);
            let mut quotas = active.filter(|disturbance| disturbance.kind == Kind::Quota);
            let freed = quotas.find_map(|quota| quota.bursts.busy_until(next));
            self.next_look = freed.map_or(next, |freed| freed + LOOK);
        }
    }
}

fn note_submitter(activity: &mut Activity, measured: Measured, from: Moment, to: Moment) {
    let Measured { disturbances, pid, thread_id, .. } = measured;
    for Disturbance { kind, bursts, .. } in disturbances {
        if !matches!(kind, Kind::Preemption | Kind::Quota | Kind::RtThrottle) {
            continue;
        }
        for (begins, ends) in bursts.during(from, to) {
            if begins >= from {
                activity.note(pid, thread_id, "submit-0", Signal::Preempted, 1);
            }
            if ends <= to {
                let waited = ((ends - begins).0 / 1_000) as u32;
                activity.note(pid, thread_id, "submit-0", Signal::RunQueueUs, waited);
                if *kind == Kind::Quota {
                    activity.note(pid, 0, "", Signal::Throttled, 1);
                }
            }
        }
    }
}
