//! Gives frames the GPU's two instants and their kernels' times, from the stamps around launches.

use rustc_hash::FxHashMap;

use super::frame::Frame;
use super::gpu_clock::GpuClock;
use super::turn::LaunchCall;
use crate::model::facts::Stamp;
use crate::model::{ClockFit, Moment, Nanos, Point, Sample};

/// Stamps that no frame has asked for in this time are forgotten.
const MEMORY: Nanos = Nanos::secs(30);
/// Stamps that cannot be placed more closely give no instants.
const WORST_BOUND: Nanos = Nanos::micros(50);
/// A mark that is put this long after its launch, and stamped at once, says nothing of it.
const LATE_MARK: Nanos = Nanos::micros(100);
const AT_ONCE: Nanos = Nanos::micros(30);
/// Two marks lie this much further apart than the kernel between them runs, by CUPTI on an H100.
const COST_OF_A_PAIR: Nanos = Nanos::micros(3);
/// An idle GPU takes this much longer again to start a kernel.
const COST_OF_WAKING: Nanos = Nanos(1_500);
const SHORTEST_KERNEL: Nanos = Nanos::micros(1);

/// A stamp on the host's clock.
#[derive(Clone, Copy)]
pub struct Placed {
    pub at: Moment,
    stamp: Stamp,
    fit: ClockFit,
}

impl Placed {
    fn is_close(&self) -> bool {
        self.fit.error_bound <= WORST_BOUND
    }
}

/// The stamps on the two sides of one launch.
#[derive(Clone, Copy, Default)]
pub struct Marked {
    pub start: Option<Placed>,
    pub end: Option<Placed>,
}

impl Marked {
    /// An idle GPU takes the first stamp at once, and starts only when the launch call has
    /// `returned`. That wait is no longer than the host took from one mark to the other.
    pub fn kernel_time(&self, returned: Moment) -> Option<Nanos> {
        let (start, end) = self.start.zip(self.end)?;
        let on_the_gpu = Nanos(end.stamp.gpu.checked_sub(start.stamp.gpu)?);
        let on_the_host = (end.stamp.recorded - start.stamp.recorded).max(Nanos::ZERO);
        let idle = (returned - start.at).clamp(Nanos::ZERO, on_the_host);
        let idle = idle + idle.min(COST_OF_WAKING);
        // Other work may have entered the stream before a late mark.
        let is_a_pair =
            start.stamp.clock == end.stamp.clock && end.stamp.recorded - returned < LATE_MARK;
        // A long wait can be taken off only if the first stamp's place on the host's clock is known.
        let is_known = on_the_host < LATE_MARK || start.is_close();
        (is_a_pair && is_known).then_some((on_the_gpu - idle - COST_OF_A_PAIR).max(SHORTEST_KERNEL))
    }
}

#[derive(Default)]
pub struct Stamps {
    /// By thread and launch: the one before it, and the one after it.
    all: FxHashMap<(u32, Moment), [Option<Stamp>; 2]>,
    /// With the time of their latest stamp.
    clocks: FxHashMap<u64, (GpuClock, Moment)>,
    next_sweep: Moment,
}

impl Stamps {
    pub fn add(&mut self, stamp: Stamp) {
        let (clock, used) = self.clocks.entry(stamp.clock).or_default();
        clock.learn(stamp.gpu, stamp.earliest, stamp.latest);
        *used = stamp.latest;
        self.all.entry((stamp.tid, stamp.launch)).or_default()[usize::from(stamp.is_end)] =
            Some(stamp);
        if stamp.latest > self.next_sweep {
            self.next_sweep = stamp.latest + MEMORY / 8;
            self.all.retain(|&(_, launch), _| stamp.latest - launch < MEMORY);
            self.clocks.retain(|_, (_, used)| stamp.latest - *used < MEMORY);
        }
    }

    /// The stamps of each of the frame's launches. The list is empty if none has any.
    pub fn take(&mut self, frame: &Frame) -> Vec<Marked> {
        let mut marked = Vec::new();
        for (index, launch) in frame.launched.iter().enumerate() {
            let Some(stamps) = self.all.remove(&(launch.tid, launch.began)) else { continue };
            let [start, end] = stamps.map(|stamp| {
                let (at, fit) = self.clocks.get(&stamp?.clock)?.0.place(stamp?.gpu)?;
                Some(Placed { at, stamp: stamp?, fit })
            });
            let says_nothing = |end: &Placed| {
                let recorded = end.stamp.recorded;
                recorded - launch.returned > LATE_MARK && end.at - recorded <= AT_ONCE
            };
            marked.resize(frame.launched.len(), Marked::default());
            marked[index] = Marked { start, end: end.filter(|end| !says_nothing(end)) };
        }
        marked
    }
}

/// Sets `start` and `end`, as far as they are known, and says how well.
pub fn apply(frame: &Frame, marked: &[Marked], sample: &mut Sample) -> Option<ClockFit> {
    let marks_of = |launch: LaunchCall| {
        let mut launches = frame.launched.iter().zip(marked);
        Some(launches.find(|(it, _)| (it.tid, it.began) == (launch.tid, launch.began))?.1)
    };
    // An idle GPU takes the stamp at once, and starts only when the launch has reached it.
    let start = frame.first_launch.and_then(|launch| {
        let start = marks_of(launch)?.start.filter(Placed::is_close)?;
        Some((start.at.max(launch.returned), start.fit))
    });
    let ends = frame
        .last_launches
        .iter()
        .map(|&launch| marks_of(launch)?.end.filter(Placed::is_close).map(|end| (end.at, end.fit)));
    let end = ends.reduce(|one, other| Some(std::cmp::max_by_key(one?, other?, |end| end.0)));
    // The clocks can be a little off. Work that ends much later is not this frame's.
    let end = end.flatten().filter(|&(at, _)| frame.is_awaited && at - frame.done < AT_ONCE);
    let end_at = end.map(|(at, _)| at.min(frame.done));
    end_at.inspect(|&at| sample.set(Point::End, at));
    start.inspect(|&(at, _)| sample.set(Point::Start, end_at.map_or(at, |end| end.min(at))));
    start.or(end).map(|(_, fit)| fit)
}
