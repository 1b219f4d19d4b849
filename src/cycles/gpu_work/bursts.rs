//! Finds the bursts of each stream of one process. A burst lasts from a launch into an idle stream
//! until the wait that shows its work complete.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::kernels::{KernelId, Kernels};
use super::users::Burst;
use crate::cycles::waits::Launch;
use crate::model::facts::{Action, DriverCall};
use crate::model::quantiles::median;
use crate::model::{Moment, Nanos, push_bounded};

/// Work that nothing waits for is taken to be over this long after its last launch.
const LONGEST_UNAWAITED: Nanos = Nanos::secs(2);
/// A launch begins a new burst after a pause of this length, even if nothing has waited for the last.
const LONGEST_PAUSE: Nanos = Nanos::millis(100);
/// A launch this soon after a wait continues the same burst, unless that is already longer than
/// `LONGEST_JOINED`.
const AT_ONCE: Nanos = Nanos::micros(100);
const LONGEST_JOINED: Nanos = Nanos::millis(5);
/// A wait that returns sooner than this found the work complete, and does not tell since when.
const BLOCKED: Nanos = Nanos::micros(50);
/// A burst is stretched beyond this many times the usual length of one with as many launches.
const STRETCHED: i64 = 3;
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
    /// Until when a wait of the program's has shown the burst to be at work.
    waited_until: Moment,
    /// The burst before was not waited for while it ran, so this one may not be either.
    is_left_alone: bool,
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
        let over = self.finished.unwrap_or(now).min(self.launched + LONGEST_UNAWAITED);
        let times =
            self.launches.iter().map(|(&id, &count)| Some(kernels[id].takes? * count.into()));
        let seen = self.waited_until.max(self.launched).max(self.from + times.flatten().sum());
        let until =
            if self.finished.is_some() || self.is_left_alone { seen.min(over) } else { over };
        let pace =
            median(self.paces.iter().copied()).filter(|_| self.paces.len() >= FEWEST_COMPARED);
        let is_stretched =
            pace.is_some_and(|pace| until - self.from > pace * self.count() * STRETCHED);
        let timed = self.launches.keys().filter(|&&id| kernels[id].takes.is_some()).count();
        let has_a_graph = self.launches.contains_key(&KernelId::GRAPH);
        let is_timed =
            timed * 10 >= self.launches.len() * 9 || self.launches.len() == 1 || has_a_graph;
        let cost = |(&id, &count): (&KernelId, &u32)| {
            let time = kernels[id].takes.filter(|_| is_timed).map(|each| each * count.into());
            (id.is_a_graph(), time, count, id)
        };
        let (.., id) = self.launches.iter().map(cost).max()?;
        Some(Burst {
            from: self.from,
            until,
            kernel: kernels[id].name.clone(),
            is_timed,
            is_stretched,
        })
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
            None => launch.began - stream.launched.max(stream.waited_until) > LONGEST_PAUSE,
        };
        if is_over || stream.launches.is_empty() {
            stream.is_left_alone =
                !stream.launches.is_empty() && stream.waited_until < stream.launched;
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

    /// `finished` are the launches that the call shows to be complete, each with all before it in
    /// its stream.
    pub fn follow(&mut self, call: &DriverCall, stream: u32, finished: &[Launch]) {
        let has_blocked = call.returned - call.began >= BLOCKED;
        // A download into ordinary memory does the waiting, and the wait after it returns at once.
        let own = self.streams.get_mut(&(call.tid, stream));
        if let Some(own) = own.filter(|_| call.action == Action::Download && has_blocked) {
            own.waited_until = call.returned;
        }
        for launch in finished {
            let Some(stream) = self.streams.get_mut(&(launch.tid, launch.stream)) else { continue };
            stream.finished =
                stream.finished.or((stream.launched <= launch.began).then_some(call.returned));
            if has_blocked {
                stream.waited_until = call.returned;
            }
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
