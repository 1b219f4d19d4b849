//! Everything that one submitting thread launches on, and the timed round itself.

use std::sync::Arc;

use super::lane::Lane;
use super::{FirstUses, Problem};
use crate::cuda::{Cublas, CudaResult, Gpu, Kernels, Stream};
use crate::model::{ColdStep, Failure, Kernel, Knobs, Moment, Nanos, Phase};
use crate::os::Clock;
use crate::probe::message::{Flight, RawSample};

const WARM_UP_ROUNDS: usize = 50;
/// Slow rounds are warm after a few.
const WARM_UP_LIMIT: Nanos = Nanos::millis(100);

/// What the lanes of a thread share.
pub struct Bench {
    pub gpu: Gpu,
    pub kernels: Arc<Kernels>,
    pub problem: Arc<Problem>,
    pub cublas: Option<Cublas>,
}

pub struct Rig {
    lanes: Vec<Lane>,
    pub bench: Bench,
    clock: Clock,
    flight: Arc<Flight>,
    /// The last round, a sample for each lane.
    pub samples: Vec<RawSample>,
}

impl Rig {
    /// Sets up, checks the first round's results against the CPU's, and warms up.
    pub fn new(
        mut bench: Bench,
        knobs: &Knobs,
        clock: Clock,
        flight: Arc<Flight>,
        first_uses: &mut FirstUses,
    ) -> Result<Self, Failure> {
        if knobs.kernel == Kernel::Cublas {
            bench.cublas =
                Some(first_uses.step(ColdStep::CUBLAS_HANDLE, || Cublas::new(bench.gpu))?);
        }
        let slots = 0..knobs.measured_streams();
        let lanes = slots.clone().map(|_| Lane::new(&bench, knobs, first_uses));
        let lanes = lanes.collect::<CudaResult<_>>()?;
        let samples = slots.map(|slot| RawSample { slot, ..RawSample::default() }).collect();
        let mut rig = Self { lanes, bench, clock, flight, samples };

        let first = rig.untimed_round()?;
        rig.verify()?;
        let mut tenth = None;
        let deadline = clock.now() + WARM_UP_LIMIT;
        for round in 2..=WARM_UP_ROUNDS {
            let call = rig.untimed_round()?;
            if round == FirstUses::COMPARED_WITH {
                tenth = Some(call);
            }
            if clock.now() > deadline && (tenth.is_some() || knobs.graph == 0) {
                break;
            }
        }
        if rig.lanes[0].program.is_graph() {
            first_uses.note(ColdStep { step: ColdStep::GRAPH_LAUNCH.to_owned(), first, tenth });
        }
        Ok(rig)
    }

    /// The stream for work that is not measured. It is idle between rounds.
    pub fn spare_stream(&self) -> &Stream {
        &self.lanes[0].stream
    }

    /// Launches on every lane, then waits for all. It never allocates, locks or formats.
    /// `submit` is a reading of the clock from just now; the result is the last `done`.
    #[inline]
    pub fn round(&mut self, due: Moment, submit: Moment) -> CudaResult<Moment> {
        self.flight.enter(submit, Phase::Call);
        let (mut next_due, mut now) = (due, submit);
        for (lane, sample) in self.lanes.iter().zip(&mut self.samples) {
            (sample.due, sample.submit) = (next_due, now);
            lane.launch(&self.bench)?;
            now = self.clock.now();
            (sample.returned, next_due) = (now, now);
        }
        self.flight.enter(submit, Phase::Queue);
        self.lanes.iter().try_for_each(Lane::request_result)?;
        for (lane, sample) in self.lanes.iter().zip(&mut self.samples) {
            (sample.start, sample.end) = lane.await_result(self.clock)?;
            now = self.clock.now();
            sample.done = now;
            lane.clear_stamps();
        }
        self.flight.land();
        Ok(now)
    }

    /// Returns how long the first launch call took.
    fn untimed_round(&mut self) -> CudaResult<Nanos> {
        let now = self.clock.now();
        self.round(now, now)?;
        Ok(self.samples[0].returned - now)
    }

    fn verify(&self) -> Result<(), Failure> {
        for lane in &self.lanes {
            if let Some(mistake) = lane.vectors.mistake(&lane.stream, &self.bench.problem)? {
                return Err(Failure::gpu(format!(
                    "the GPU's result differs from the CPU's: {mistake}. Its timing would mean \
                     nothing. Try other knobs, and please report this with `gpulat doctor`"
                )));
            }
        }
        Ok(())
    }
}
