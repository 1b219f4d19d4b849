//! The plan that is being measured: its threads, and a segment for each device.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cuda::Driver;
use crate::model::{
    ColdStep, Event, Failure, GapReason, Knobs, Load, Moment, Plan, ProbeProcess, SegmentId,
    SegmentStart,
};
use crate::os::{Clock, scheduling};
use crate::probe::CONNECTIONS_VARIABLE;
use crate::probe::collector::Collector;
use crate::probe::gpu_state::GpuState;
use crate::probe::load::{Allocators, BulkLoad, BusyStreams, HelperProcess};
use crate::probe::thread_group::ThreadGroup;
use crate::probe::worker::{Worker, WorkerConfig};
use crate::probe::workload::FirstUses;

/// The GPUs that this process has opened.
pub struct OpenGpus {
    driver: Driver,
    open: BTreeMap<u32, GpuState>,
    /// How long the driver took to start, kept until a segment has reported it.
    unreported: Vec<ColdStep>,
}

impl OpenGpus {
    pub fn start(clock: Clock) -> Result<Self, Failure> {
        let mut first_uses = FirstUses::new(clock, false);
        let driver = first_uses.once(ColdStep::DRIVER, Driver::start)?;
        Ok(Self { driver, open: BTreeMap::new(), unreported: first_uses.steps })
    }

    fn get(&mut self, index: u32, first_uses: &mut FirstUses) -> Result<&mut GpuState, Failure> {
        use std::collections::btree_map::Entry::{Occupied, Vacant};
        Ok(match self.open.entry(index) {
            Occupied(entry) => entry.into_mut(),
            Vacant(entry) => entry.insert(GpuState::open(self.driver, index, first_uses)?),
        })
    }
}

struct DeviceSegment {
    device: u32,
    collector: Collector,
    first_uses: FirstUses,
    bulk: Option<BulkLoad>,
}

pub struct ActivePlan {
    pub group: ThreadGroup,
    plan: Plan,
    parts: Vec<DeviceSegment>,
    pub ends_at: Option<Moment>,
    allocating_process: Option<HelperProcess>,
}

impl ActivePlan {
    /// Starts the submitting threads. They set themselves up and wait at the gate.
    pub fn spawn_workers(
        mut plan: Plan,
        gpus: &mut OpenGpus,
        first_id: SegmentId,
        clock: Clock,
    ) -> Result<Self, Failure> {
        if plan.knobs.devices.is_empty() {
            plan.knobs.devices.extend(0..gpus.driver.device_count);
        }
        let inherited = std::env::var(CONNECTIONS_VARIABLE).ok();
        plan.knobs.connections = inherited.and_then(|value| value.parse().ok());
        let (knobs, repeat_steps) = (&plan.knobs, plan.knobs.experiment.cold_steps);
        let mut group = ThreadGroup::new(clock, repeat_steps);
        let mut cores = knobs.cpus.iter().copied().cycle();
        let mut parts = Vec::new();
        for (&device, id) in knobs.devices.iter().zip(first_id.0..) {
            let mut first_uses = FirstUses::new(clock, repeat_steps);
            first_uses.steps.append(&mut gpus.unreported);
            let state = gpus.get(device, &mut first_uses)?;
            let problem = state.prepare(knobs, &mut first_uses)?;
            let bulk = knobs.experiment.bulk.map(|bulk| BulkLoad::prepare(bulk, state.gpu));
            let bulk = bulk.transpose()?;
            let (mut collector, outbox) = Collector::new(SegmentId(id), state);
            for thread in 0..knobs.threads {
                let config = WorkerConfig {
                    plan: plan.clone(),
                    gpu: state.gpu,
                    kernels: Arc::clone(&state.kernels),
                    problem: Arc::clone(&problem),
                    stream: bulk.as_ref().and_then(|bulk| bulk.measured_stream.clone()),
                    clock,
                    thread,
                    core: cores.next(),
                    calibrated_since: state.calibrated_since,
                    in_flight: collector.add_thread(),
                    outbox: outbox.clone(),
                };
                group.spawn("gpu-worker", |first_uses| Worker::new(config, first_uses))?;
            }
            parts.push(DeviceSegment { device, collector, first_uses, bulk });
        }
        Ok(Self { group, plan, parts, ends_at: None, allocating_process: None })
    }

    /// Starts the background load. Call it once the workers are set up, so that streams are always
    /// created in the same order.
    pub fn spawn_load(&mut self, gpus: &mut OpenGpus, clock: Clock) -> Result<(), Failure> {
        let Knobs { load, streams, experiment, .. } = &self.plan.knobs;
        for part in &mut self.parts {
            let state = gpus.get(part.device, &mut part.first_uses)?;
            if let Some(bulk) = &mut part.bulk {
                bulk.spawn(&mut self.group, (part.device, state.gpu), Arc::clone(&state.kernels))?;
            }
            if *load == Load::Streams && *streams > 1 {
                let (gpu, kernels, count) = (state.gpu, Arc::clone(&state.kernels), streams - 1);
                self.group.spawn("load-streams", move |_| BusyStreams::new(gpu, kernels, count))?;
            }
        }
        let Some(allocators) = Allocators::of(&self.plan.knobs) else { return Ok(()) };
        let measured = &self.plan.knobs.devices;
        let devices =
            experiment.alloc_device.map_or_else(|| measured.clone(), |device| vec![device]);
        if experiment.alloc_apart {
            self.allocating_process = Some(allocators.start_apart(devices[0])?);
            return Ok(());
        }
        devices.into_iter().try_for_each(|device| {
            let gpu = gpus.get(device, &mut FirstUses::new(clock, false))?.gpu;
            allocators.spawn(&mut self.group, gpu, clock)
        })
    }

    /// The events that open the segments.
    pub fn begin(&mut self, gpus: &mut OpenGpus, at: Moment) -> Vec<Event> {
        let knobs = &self.plan.knobs;
        self.ends_at = self.plan.duration.map(|duration| at + duration);
        let mut events = Vec::new();
        for (part, workers) in
            self.parts.iter_mut().zip(self.group.ready.chunks(knobs.threads.into()))
        {
            let Some(state) = gpus.open.get_mut(&part.device) else { continue };
            let first = workers.iter().flatten().take(1);
            first
                .flat_map(|ready| ready.cold_start.clone())
                .for_each(|step| part.first_uses.note(step));
            let (segment, mut notes) = (part.collector.segment, state.notes(knobs));
            if let Some(bulk) = &mut part.bulk {
                notes.extend(bulk.note.take());
                // Discard the kernels that the bulk work finished before the segment began.
                bulk.take_finished();
            }
            events.push(Event::SegmentStart(Box::new(SegmentStart {
                id: segment,
                at,
                device: Some(state.device.clone()),
                probe: Some(ProbeProcess {
                    pid: std::process::id(),
                    thread_ids: workers.iter().flatten().map(|ready| ready.thread_id).collect(),
                    cores: scheduling::cores(),
                    mps_client: state.gpu.is_mps_client(),
                    lazy_loading: state.gpu.loads_lazily(),
                }),
                // A worker whose results are wrong fails its set-up, so these have been verified.
                verified: Some(true),
                cold_start: std::mem::take(&mut part.first_uses.steps),
                notes,
                ..SegmentStart::of_probe(knobs.clone())
            })));
            events.extend(part.collector.finish_set_up(state).map(|fit| Event::Clock {
                segment,
                at,
                fit,
            }));
        }
        events
    }

    pub fn drain(&mut self, gpus: &mut OpenGpus, now: Moment) -> Vec<Event> {
        let mut events = Vec::new();
        for part in &mut self.parts {
            if let Some(state) = gpus.open.get_mut(&part.device) {
                part.collector.drain(state, &self.plan.knobs, now, &mut events);
            }
        }
        events
    }

    /// Fails if any thread or helper process of the plan has failed.
    pub fn check(&mut self) -> Result<(), Failure> {
        let bulk = self.parts.iter_mut().filter_map(|part| part.bulk.as_mut()?.process.as_mut());
        bulk.chain(&mut self.allocating_process).try_for_each(HelperProcess::check)?;
        self.group.check()
    }

    pub fn is_over(&self, now: Moment) -> bool {
        let workers = self.parts.len() * usize::from(self.plan.knobs.threads);
        self.ends_at.is_some_and(|end| now >= end) || self.group.finished() >= workers
    }

    pub fn segments(&self) -> impl Iterator<Item = SegmentId> {
        self.parts.iter().map(|part| part.collector.segment)
    }

    pub fn bulk_work(&self) -> impl Iterator<Item = Event> {
        self.parts.iter().filter_map(|part| {
            let kernels = part.bulk.as_ref()?.take_finished();
            Some(Event::BulkWork { segment: part.collector.segment, kernels })
        })
    }

    pub fn gaps(&self, from: Moment, to: Moment, reason: GapReason) -> Vec<Event> {
        self.segments().map(|segment| Event::Gap { segment, from, to, reason }).collect()
    }
}
