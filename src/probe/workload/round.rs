//! One submitting thread's streams, and the timed round of launches on them.

use std::sync::Arc;

use super::measured_stream::MeasuredStream;
use super::{FirstUses, Problem};
use crate::cuda::{Cublas, CudaResult, Gpu, Kernels, Stream};
use crate::model::{ColdStep, Failure, Kernel, Knobs, Moment, Nanos, Phase};
use crate::os::Clock;
use crate::probe::message::{InFlight, RawSample};
use crate::probe::parent::announce;

const WARM_UP_ROUNDS: usize = 50;
/// Warm-up ends after this long, since slow rounds need only a few repeats.
const WARM_UP_LIMIT: Nanos = Nanos::millis(100);

/// What the streams of a thread share.
pub struct Resources {
    pub gpu: Gpu,
    pub kernels: Arc<Kernels>,
    pub problem: Arc<Problem>,
    pub cublas: Option<Cublas>,
    /// The stream to measure on, instead of a new one.
    pub stream: Option<Arc<Stream>>,
}

pub struct Workload {
    streams: Vec<MeasuredStream>,
    pub resources: Resources,
    clock: Clock,
    in_flight: Arc<InFlight>,
    /// The last round, a sample for each stream.
    pub samples: Vec<RawSample>,
}

impl Workload {
    /// Sets up, checks the first round's results against the CPU's, and warms up.
    pub fn new(
        mut resources: Resources,
        knobs: &Knobs,
        clock: Clock,
        in_flight: Arc<InFlight>,
        first_uses: &mut FirstUses,
    ) -> Result<Self, Failure> {
        if knobs.kernel == Kernel::Cublas {
            resources.cublas =
                Some(first_uses.step(ColdStep::CUBLAS_HANDLE, || Cublas::new(resources.gpu))?);
        }
        announce("creating streams and buffers");
        let slots = 0..knobs.measured_streams();
        let streams = slots.clone().map(|_| MeasuredStream::new(&resources, knobs, first_uses));
        let streams = streams.collect::<CudaResult<_>>()?;
        let samples = slots.map(|slot| RawSample { slot, ..RawSample::default() }).collect();
        let mut workload = Self { streams, resources, clock, in_flight, samples };

        announce("making the warm-up launches");
        let first = workload.untimed_round()?;
        workload.verify()?;
        let mut tenth = None;
        let deadline = clock.now() + WARM_UP_LIMIT;
        for round in 2..=WARM_UP_ROUNDS {
            let call = workload.untimed_round()?;
            if round == FirstUses::COMPARED_WITH {
                tenth = Some(call);
            }
            if clock.now() > deadline && (tenth.is_some() || knobs.graph == 0) {
                break;
            }
        }
        if workload.streams[0].sequence.is_graph() {
            first_uses.note(ColdStep { step: ColdStep::GRAPH_LAUNCH.to_owned(), first, tenth });
        }
        Ok(workload)
    }

    /// The stream for work that is not measured. It is idle between rounds.
    pub fn spare_stream(&self) -> &Stream {
        &self.streams[0].stream
    }

    /// Launches on every stream, then waits for all. It never allocates, locks or formats.
    /// `submit` is a reading of the clock from just now; the result is the last `done`.
    #[inline]
    pub fn round(&mut self, due: Moment, submit: Moment) -> CudaResult<Moment> {
        self.in_flight.enter(submit, Phase::Call);
        let (mut next_due, mut now) = (due, submit);
        for (measured, sample) in self.streams.iter().zip(&mut self.samples) {
            (sample.due, sample.submit) = (next_due, now);
            measured.launch(&self.resources)?;
            now = self.clock.now();
            (sample.returned, next_due) = (now, now);
        }
        self.in_flight.enter(submit, Phase::Queue);
        self.streams.iter().try_for_each(MeasuredStream::request_result)?;
        for (measured, sample) in self.streams.iter().zip(&mut self.samples) {
            (sample.start, sample.end) = measured.await_result(self.clock)?;
            now = self.clock.now();
            sample.done = now;
            measured.clear_stamps();
        }
        self.in_flight.leave();
        Ok(now)
    }

    /// Returns how long the first launch call took.
    fn untimed_round(&mut self) -> CudaResult<Nanos> {
        let now = self.clock.now();
        self.round(now, now)?;
        Ok(self.samples[0].returned - now)
    }

    fn verify(&self) -> Result<(), Failure> {
        for measured in &self.streams {
            if let Some(mistake) =
                measured.vectors.mistake(&measured.stream, &self.resources.problem)?
            {
                return Err(Failure::gpu(format!(
                    "the GPU's result differs from the CPU's: {mistake}. Its timing would mean \
                     nothing. Try other knobs, and please report this with `gpulat doctor`"
                )));
            }
        }
        Ok(())
    }
}
