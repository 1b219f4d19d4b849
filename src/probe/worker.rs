//! A submitting thread: it paces, launches, calibrates and sends.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::clock::Calibrator;
use super::crew::Task;
use super::gate::Gate;
use super::message::{Flight, Message, Outbox, RawSample};
use super::workload::{Bench, FirstUses, Problem, Rig};
use crate::cuda::{CudaResult, DevicePtr, Gpu, Kernels};
use crate::model::pacing::Pacer;
use crate::model::{Failure, Moment, Nanos, Phase, Plan};
use crate::os::{Clock, scheduling};

/// The pauses between a device's first calibrations, which find the slope of its clock.
const FIRST_PAUSES: [Nanos; 5] =
    [Nanos::millis(1), Nanos::millis(3), Nanos::millis(10), Nanos::millis(30), Nanos::millis(50)];
/// The GPU may have been powered down for a rest this long, and its timer with it.
const LONG_REST: Nanos = Nanos::millis(200);
/// An idle gap from this length on gets a reading of the GPU's clock rate.
const STUDIED_GAP: Nanos = Nanos::millis(10);

/// What a thread needs in order to become a worker.
pub struct Assignment {
    pub plan: Plan,
    pub gpu: Gpu,
    pub kernels: Arc<Kernels>,
    pub problem: Arc<Problem>,
    pub clock: Clock,
    pub thread: u16,
    pub core: Option<usize>,
    pub calibrated_since: Option<Moment>,
    pub flight: Arc<Flight>,
    pub outbox: Outbox,
}

pub struct Worker {
    rig: Rig,
    /// The first thread of each device has it.
    calibrator: Option<Calibrator>,
    pacer: Pacer,
    rounds_left: u64,
    /// Since when we have had nothing on the GPU.
    free: Moment,
    job: Assignment,
}

impl Worker {
    pub fn new(job: Assignment, first_uses: &mut FirstUses) -> Result<Self, Failure> {
        let (knobs, gpu, clock) = (&job.plan.knobs, job.gpu, job.clock);
        gpu.bind()?;
        let (kernels, problem) = (Arc::clone(&job.kernels), Arc::clone(&job.problem));
        let bench = Bench { gpu, kernels, problem, cublas: None };
        let rig = Rig::new(bench, knobs, clock, Arc::clone(&job.flight), first_uses)?;
        // Only now, so that threads which the driver or cuBLAS starts do not inherit these.
        job.core.map(scheduling::pin_to).transpose()?;
        knobs.priority.map(scheduling::run_first_in_first_out).transpose()?;
        scheduling::wake_on_time();

        let since = job.calibrated_since.unwrap_or(clock.now());
        let mut worker = Self {
            rig,
            calibrator: (job.thread == 0)
                .then(|| Calibrator::new(gpu, clock, since))
                .transpose()?,
            pacer: Pacer::new(knobs, fastrand::Rng::new()),
            rounds_left: job.plan.rounds.unwrap_or(u64::MAX),
            free: clock.now(),
            job,
        };
        worker.calibrate()?;
        if worker.calibrator.is_some() && worker.job.calibrated_since.is_none() {
            for pause in FIRST_PAUSES {
                std::thread::sleep(pause.to_duration());
                worker.calibrate()?;
            }
        }
        Ok(worker)
    }

    /// The timed loop. It returns when the gate shuts or the rounds are used up.
    fn measure(&mut self, gate: &Gate) -> CudaResult<()> {
        let (clock, pacing) = (self.job.clock, self.job.plan.knobs.pacing);
        let studied = self.job.plan.knobs.experiment.idle_gap.is_some_and(|gap| gap >= STUDIED_GAP);
        let mut due = self.pacer.first(clock.now(), self.auto_interval());
        while self.rounds_left > 0 {
            self.keep_alive(due, gate)?;
            let Some(submit) = gate.wait_until(due, pacing, clock) else { break };
            let rested = submit - self.free > LONG_REST;
            self.free = self.rig.round(due, submit)?;
            self.rounds_left -= 1;

            // It goes ahead of the round's samples, which may need it to be placed.
            if let Some(calibrator) = &self.calibrator {
                let asked = self.job.outbox.signals.recalibrate.load(Relaxed);
                if rested || studied || asked || self.free >= calibrator.due {
                    self.calibrate()?;
                }
            }
            for &sample in &self.rig.samples {
                self.job
                    .outbox
                    .offer(Message::Sample(RawSample { thread: self.job.thread, ..sample }));
            }
            due = self.pacer.next(due, self.free, self.auto_interval());
        }
        Ok(())
    }

    fn calibrate(&mut self) -> CudaResult<()> {
        let Assignment { kernels, outbox, flight, clock, .. } = &self.job;
        if let Some(calibrator) = &mut self.calibrator {
            outbox.signals.recalibrate.store(false, Relaxed);
            flight.enter(clock.now(), Phase::Queue);
            self.free = calibrator.run(kernels, self.rig.spare_stream(), outbox)?;
            flight.land();
        }
        Ok(())
    }

    /// Keeps the GPU awake until shortly before `due`, if the knobs ask for it.
    #[inline]
    fn keep_alive(&self, due: Moment, gate: &Gate) -> CudaResult<()> {
        let Assignment { plan, kernels, clock, .. } = &self.job;
        let Some(interval) = plan.knobs.experiment.keep_alive else { return Ok(()) };
        let mut next = clock.now() + interval;
        while next + interval / 2 < due
            && gate.wait_until(next, plan.knobs.pacing, *clock).is_some()
        {
            kernels.stamp(self.rig.spare_stream(), DevicePtr::NULL, false)?;
            self.rig.spare_stream().synchronize()?;
            next = clock.now() + interval;
        }
        Ok(())
    }

    #[inline]
    fn auto_interval(&self) -> Nanos {
        Nanos(self.job.outbox.signals.auto_interval.load(Relaxed))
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
