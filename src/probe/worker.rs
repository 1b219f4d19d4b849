//! A submitting thread. It waits until each round is due, launches it, calibrates the clocks when
//! needed, and sends the samples to the collector.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::clock::Calibrator;
use super::gate::Gate;
use super::message::{InFlight, Message, Outbox, RawSample};
use super::parent::announce;
use super::thread_group::Task;
use super::workload::{FirstUses, Problem, Resources, Workload};
use crate::cuda::{CudaResult, DevicePtr, Gpu, Kernels, Stream};
use crate::model::pacing::{Pacer, REST_REPORTED_EVERY};
use crate::model::{Failure, Moment, Nanos, Pacing, Phase, Plan};
use crate::os::{Clock, scheduling};

/// The pauses between a device's first calibrations, which find the slope of its clock.
const FIRST_PAUSES: [Nanos; 5] =
    [Nanos::millis(1), Nanos::millis(3), Nanos::millis(10), Nanos::millis(30), Nanos::millis(50)];
/// After a rest this long the GPU may have been powered down, and its timer may have jumped.
const LONG_REST: Nanos = Nanos::millis(200);
/// If the idle gap is at least this long, the GPU's clock rate is read after every round.
const CLOCKED_GAP: Nanos = Nanos::millis(10);

/// What a thread needs in order to become a worker.
pub struct WorkerConfig {
    pub plan: Plan,
    pub gpu: Gpu,
    pub kernels: Arc<Kernels>,
    pub problem: Arc<Problem>,
    /// The stream to measure on, instead of a new one.
    pub stream: Option<Arc<Stream>>,
    pub clock: Clock,
    pub thread: u16,
    pub core: Option<usize>,
    pub calibrated_since: Option<Moment>,
    pub in_flight: Arc<InFlight>,
    pub outbox: Outbox,
}

pub struct Worker {
    workload: Workload,
    /// Only the first thread of each device calibrates.
    calibrator: Option<Calibrator>,
    pacer: Pacer,
    rounds_left: u64,
    /// When this thread's latest work on the GPU ended.
    idle_since: Moment,
    config: WorkerConfig,
}

impl Worker {
    pub fn new(config: WorkerConfig, first_uses: &mut FirstUses) -> Result<Self, Failure> {
        let (knobs, gpu, clock) = (&config.plan.knobs, config.gpu, config.clock);
        gpu.bind()?;
        let (kernels, problem) = (Arc::clone(&config.kernels), Arc::clone(&config.problem));
        let resources =
            Resources { gpu, kernels, problem, cublas: None, stream: config.stream.clone() };
        let workload =
            Workload::new(resources, knobs, clock, Arc::clone(&config.in_flight), first_uses)?;
        // Pin only after set-up, so that the threads which the driver or cuBLAS starts stay
        // unpinned.
        config.core.map(scheduling::pin_to).transpose()?;
        knobs.priority.map(scheduling::run_first_in_first_out).transpose()?;
        scheduling::wake_on_time();

        announce("calibrating the GPU's clock");
        let since = config.calibrated_since.unwrap_or(clock.now());
        let mut worker = Self {
            workload,
            calibrator: (config.thread == 0)
                .then(|| Calibrator::new(gpu, clock, since))
                .transpose()?,
            pacer: Pacer::new(knobs, fastrand::Rng::new()),
            rounds_left: config.plan.rounds.unwrap_or(u64::MAX),
            idle_since: clock.now(),
            config,
        };
        worker.calibrate()?;
        if worker.calibrator.is_some() && worker.config.calibrated_since.is_none() {
            for pause in FIRST_PAUSES {
                std::thread::sleep(pause.to_duration());
                worker.calibrate()?;
            }
        }
        Ok(worker)
    }

    /// The timed loop. It returns when the gate shuts or the rounds are used up.
    fn measure(&mut self, gate: &Gate) -> CudaResult<()> {
        let (clock, pacing) = (self.config.clock, self.config.plan.knobs.pacing);
        let reads_clock_rate =
            self.config.plan.knobs.experiment.idle_gap.is_some_and(|gap| gap >= CLOCKED_GAP);
        let mut due = self.pacer.first(clock.now(), self.auto_interval());
        while self.rounds_left > 0 {
            if self.rest(gate) {
                due = self.pacer.first(clock.now(), self.auto_interval());
            }
            self.keep_alive(due, gate)?;
            let Some(submit) = gate.wait_until(due, pacing, clock) else { break };
            let rested = submit - self.idle_since > LONG_REST;
            self.idle_since = self.workload.round(due, submit)?;
            self.rounds_left -= 1;

            // Calibrate before sending the round's samples, whose stamps may need the new fit.
            if let Some(calibrator) = &self.calibrator {
                let asked = self.config.outbox.signals.recalibrate.load(Relaxed);
                if rested || reads_clock_rate || asked || self.idle_since >= calibrator.due {
                    self.calibrate()?;
                }
            }
            for &sample in &self.workload.samples {
                self.config
                    .outbox
                    .offer(Message::Sample(RawSample { thread: self.config.thread, ..sample }));
            }
            due = self.pacer.next(due, self.idle_since, self.auto_interval());
        }
        Ok(())
    }

    /// Sleeps for as long as `--rate auto` asks, and returns whether it did.
    #[inline]
    fn rest(&self, gate: &Gate) -> bool {
        let WorkerConfig { outbox, clock, thread, .. } = &self.config;
        let until = Moment(outbox.signals.rest_until.load(Relaxed));
        if until <= self.idle_since {
            return false;
        }
        let mut from = clock.now();
        while from < until && gate.is_open() {
            gate.wait_until(until.min(from + REST_REPORTED_EVERY), Pacing::Sleep, *clock);
            let to = clock.now();
            if *thread == 0 {
                outbox.offer(Message::Rested { from, to });
            }
            from = to;
        }
        true
    }

    fn calibrate(&mut self) -> CudaResult<()> {
        let WorkerConfig { kernels, outbox, in_flight, clock, .. } = &self.config;
        if let Some(calibrator) = &mut self.calibrator {
            outbox.signals.recalibrate.store(false, Relaxed);
            in_flight.enter(clock.now(), Phase::Queue);
            self.idle_since = calibrator.run(kernels, self.workload.spare_stream(), outbox)?;
            in_flight.leave();
        }
        Ok(())
    }

    /// Keeps the GPU awake until shortly before `due`, if the knobs ask for it.
    #[inline]
    fn keep_alive(&self, due: Moment, gate: &Gate) -> CudaResult<()> {
        let WorkerConfig { plan, kernels, clock, .. } = &self.config;
        let Some(interval) = plan.knobs.experiment.keep_alive else { return Ok(()) };
        let mut next = clock.now() + interval;
        while next + interval / 2 < due
            && gate.wait_until(next, plan.knobs.pacing, *clock).is_some()
        {
            kernels.stamp(self.workload.spare_stream(), DevicePtr::NULL, false)?;
            self.workload.spare_stream().synchronize()?;
            next = clock.now() + interval;
        }
        Ok(())
    }

    #[inline]
    fn auto_interval(&self) -> Nanos {
        Nanos(self.config.outbox.signals.auto_interval.load(Relaxed))
    }
}

impl Task for Worker {
    fn work(&mut self, gate: &Gate) -> CudaResult<()> {
        while self.rounds_left > 0 && gate.pass() {
            self.measure(gate)?;
        }
        Ok(())
    }
}
