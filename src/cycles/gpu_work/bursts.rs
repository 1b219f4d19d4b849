//! Follows each stream of one process from a launch to the wait that shows its work complete.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::kernels::{KernelId, Kernels};
use super::users::Burst;
use crate::cycles::waits::Launch;
use crate::model::quantiles::median;
use crate::model::{Moment, Nanos, push_bounded};

/// Work that nothing waits for is taken to be over this long after its last launch.
const LONGEST_UNAWAITED: Nanos = Nanos::secs(2);
/// A launch that follows a wait this closely goes on with the same burst, up to this length.
const AT_ONCE: Nanos = Nanos::micros(100);
const LONGEST_JOINED: Nanos = Nanos::millis(5);
/// A burst that another process holds up is unfinished for longer than it needs the GPU. So it
/// counts for at most so many times the usual length of the stream's bursts with as many launches.
const MOST_STRETCH: i64 = 3;
const COMPARED: usize = 15;
const FEWEST_COMPARED: usize = 3;
/// A stream that has been idle this long is forgotten.
const MEMORY: Nanos = Nanos::secs(60);

#[derive(Default)]
struct Stream {
    device: Option<u8>,
    from: Moment,
    launched: Moment,
    /// Absent while its latest burst is unfinished.
    finished: Option<Moment>,
    is_told: bool,
    launches: FxHashMap<KernelId, u32>,
    /// For its earlier bursts, the length for each launch.
    paces: VecDeque<Nanos>,
}

impl Stream {
    fn count(&self) -> i64 {
        self.launches.values().map(|&count| i64::from(count)).sum()
    }

    fn burst(&self, now: Moment, kernels: &Kernels) -> Option<Burst> {
        let pace =
            median(self.paces.iter().copied()).filter(|_| self.paces.len() >= FEWEST_COMPARED);
        let longest = pace.map_or(LONGEST_UNAWAITED, |pace| pace * self.count() * MOST_STRETCH);
        let until = self.finished.unwrap_or(now).min(self.launched + longest);
        let timed = self.launches.keys().filter(|&&id| kernels[id].takes.is_some()).count();
        let is_timed = timed * 10 >= self.launches.len() * 9 || self.launches.len() == 1;
        let cost = |(&id, &count): (&KernelId, &u32)| {
            (kernels[id].takes.filter(|_| is_timed).map(|each| each * count.into()), count, id)
        };
        let (.., id) = self.launches.iter().map(cost).max()?;
        Some(Burst { from: self.from, until, kernel: kernels[id].name.clone(), is_timed })
    }
}

/// By thread and stream.
#[derive(Default)]
pub struct Bursts {
    streams: BTreeMap<(u32, u32), Stream>,
    /// Those that have ended since they were last taken.
    ended: Vec<Told>,
}

/// A burst with its thread and stream, and its device.
pub type Told = ((u32, u32), Option<u8>, Burst);

impl Bursts {
    pub fn launch(
        &mut self,
        launch: Launch,
        device: Option<u8>,
        kernel: KernelId,
        names: &Kernels,
    ) {
        let key = (launch.tid, launch.stream);
        let stream = self.streams.entry(key).or_default();
        let is_over = match stream.finished {
            Some(at) => launch.began - at > AT_ONCE || at - stream.from > LONGEST_JOINED,
            None => launch.began - stream.launched > LONGEST_UNAWAITED,
        };
        if is_over || stream.launches.is_empty() {
            let last = stream.burst(launch.began, names);
            self.ended.extend(last.map(|burst| (key, stream.device, burst)));
            if let Some(at) = stream.finished {
                let pace = (at - stream.from) / stream.count().max(1);
                push_bounded(&mut stream.paces, pace, COMPARED);
            }
            stream.launches.clear();
            stream.from = launch.began;
        }
        (stream.device, stream.launched) = (device, launch.began);
        (stream.finished, stream.is_told) = (None, false);
        let count = stream.launches.entry(kernel).or_default();
        *count = count.saturating_add(1);
    }

    /// The launch, and all before it in its stream, are known to be complete.
    pub fn finish(&mut self, launch: Launch, at: Moment) {
        let stream = self.streams.get_mut(&(launch.tid, launch.stream));
        if let Some(stream) = stream.filter(|stream| stream.launched <= launch.began) {
            stream.finished = Some(at);
        }
    }

    /// The bursts that have ended or grown since the last call, in order for each stream.
    pub fn take(&mut self, now: Moment, kernels: &Kernels) -> Vec<Told> {
        let mut told = std::mem::take(&mut self.ended);
        self.streams.retain(|&key, stream| {
            if !stream.is_told {
                told.extend(stream.burst(now, kernels).map(|burst| (key, stream.device, burst)));
            }
            stream.is_told = stream.finished.is_some() || now - stream.launched > LONGEST_UNAWAITED;
            now - stream.launched < MEMORY
        });
        told
    }
}
