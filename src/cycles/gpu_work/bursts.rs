//! Finds the bursts of each stream of one process. A burst lasts from a launch into an idle stream
//! until the wait that shows its work complete.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::kernels::{KernelId, Kernels};
use super::users::Burst;
use crate::cycles::waits::Launch;
use crate::model::quantiles::median;
use crate::model::{Moment, Nanos, push_bounded};

/// Work that nothing waits for is taken to be over this long after its last launch.
const LONGEST_UNAWAITED: Nanos = Nanos::secs(2);
/// A launch this soon after a wait continues the same burst, unless that is already longer than
/// `LONGEST_JOINED`.
const AT_ONCE: Nanos = Nanos::micros(100);
const LONGEST_JOINED: Nanos = Nanos::millis(5);
/// A burst that another process delays stays unfinished for longer than it uses the GPU. So it is
/// cut off at this many times the usual length of the stream's bursts with as many launches.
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
    /// When the stream's latest burst finished, or `None` while it has not.
    finished: Option<Moment>,
    is_reported: bool,
    launches: FxHashMap<KernelId, u32>,
    /// For each recent burst, its length divided by its number of launches.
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

/// The bursts of one process, by thread and stream.
#[derive(Default)]
pub struct Bursts {
    streams: BTreeMap<(u32, u32), Stream>,
    /// The bursts that have ended since `take` was last called.
    ended: Vec<StreamBurst>,
}

/// A burst with its thread and stream, and its device.
pub type StreamBurst = ((u32, u32), Option<u8>, Burst);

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
        (stream.finished, stream.is_reported) = (None, false);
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
    pub fn take(&mut self, now: Moment, kernels: &Kernels) -> Vec<StreamBurst> {
        let mut bursts = std::mem::take(&mut self.ended);
        self.streams.retain(|&key, stream| {
            if !stream.is_reported {
                bursts.extend(stream.burst(now, kernels).map(|burst| (key, stream.device, burst)));
            }
            stream.is_reported =
                stream.finished.is_some() || now - stream.launched > LONGEST_UNAWAITED;
            now - stream.launched < MEMORY
        });
        bursts
    }
}
