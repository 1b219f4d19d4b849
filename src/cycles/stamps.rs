//! Gives frames the GPU's two instants, from the stamps around their launches.

use rustc_hash::FxHashMap;

use super::frame::Frame;
use super::gpu_clock::GpuClock;
use super::turn::LaunchCall;
use crate::model::facts::Stamp;
use crate::model::{ClockFit, Moment, Nanos, Point, Sample};

/// Stamps that no frame has asked for in this time are forgotten.
const MEMORY: Nanos = Nanos::secs(30);
/// Stamps that cannot be placed more closely are left out.
const WORST_BOUND: Nanos = Nanos::micros(50);
/// A mark that is put this long after the last launch, and stamped at once, says nothing of it.
const LATE_MARK: Nanos = Nanos::micros(100);
const AT_ONCE: Nanos = Nanos::micros(30);

#[derive(Default)]
pub struct Stamps {
    /// By thread, launch and side.
    all: FxHashMap<(u32, Moment, bool), Stamp>,
    /// With the time of their latest stamp.
    clocks: FxHashMap<u64, (GpuClock, Moment)>,
    next_sweep: Moment,
}

impl Stamps {
    pub fn add(&mut self, stamp: Stamp) {
        let (clock, used) = self.clocks.entry(stamp.clock).or_default();
        clock.learn(stamp.gpu, stamp.earliest, stamp.latest);
        *used = stamp.latest;
        self.all.insert((stamp.tid, stamp.launch, stamp.is_end), stamp);
        if stamp.latest > self.next_sweep {
            self.next_sweep = stamp.latest + MEMORY / 8;
            self.all.retain(|_, old| stamp.latest - old.recorded < MEMORY);
            self.clocks.retain(|_, (_, used)| stamp.latest - *used < MEMORY);
        }
    }

    /// Sets `start` and `end`, as far as they are known, and says how well.
    pub fn apply(&mut self, frame: &Frame, sample: &mut Sample) -> Option<ClockFit> {
        // An idle GPU takes the stamp at once, and starts only when the launch has reached it.
        let start = frame.first_launch.and_then(|launch| {
            self.take(launch, false).map(|(at, _, fit)| (at.max(launch.returned), fit))
        });
        let ends = frame.last_launches.iter().map(|&launch| {
            let (at, recorded, fit) = self.take(launch, true)?;
            let says_nothing = recorded - launch.returned > LATE_MARK && at - recorded <= AT_ONCE;
            (!says_nothing).then_some((at, fit))
        });
        let end = ends.reduce(|one, other| Some(std::cmp::max_by_key(one?, other?, |end| end.0)));
        // The clocks can be a little off. Work that ends much later is not this frame's.
        let end = end.flatten().filter(|&(at, _)| frame.is_awaited && at - frame.done < AT_ONCE);
        let end_at = end.map(|(at, _)| at.min(frame.done));
        end_at.inspect(|&at| sample.set(Point::End, at));
        start.inspect(|&(at, _)| sample.set(Point::Start, end_at.map_or(at, |end| end.min(at))));
        start.or(end).map(|(_, fit)| fit)
    }

    /// The host's time at the stamp, when it was put into the stream, and the clock's fit.
    fn take(&mut self, launch: LaunchCall, is_end: bool) -> Option<(Moment, Moment, ClockFit)> {
        let stamp = self.all.remove(&(launch.tid, launch.began, is_end))?;
        let (at, fit) = self.clocks.get(&stamp.clock)?.0.place(stamp.gpu)?;
        (fit.error_bound <= WORST_BOUND).then_some((at, stamp.recorded, fit))
    }
}
