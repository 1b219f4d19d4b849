//! Activity sampling: which scheduler counters moved, and between which two looks at them.
//!
//! Looks come 1 to 4 ms apart, at random. One window says little about when a thread woke, but
//! many stalls cut by different windows place it to a fraction of a millisecond.
//!
//! ```text
//! look 0      look 1   look 2         look 3
//!   ▐▌──────────▐▌───────▐▌─────────────▐▌
//!   └─ window 0 ─┘       └── window 2 ───┘
//!               └ window 1┘
//! ```

use serde::{Deserialize, Serialize};

use crate::model::{Moment, Nanos};

/// A batch of windows. While sampling goes on, each batch begins with the last look of the one
/// before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    /// When the first look began.
    pub at: Moment,
    /// For each look: when it began, counted from `at`, and how long it took.
    looks_us: Vec<(u32, u32)>,
    /// The signals that could be read. For any other, the absence of a track proves nothing.
    pub watched: Vec<Signal>,
    /// The clients of which some threads, or all, could not be read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unwatched: Vec<u32>,
    /// Only the counters that moved.
    pub tracks: Vec<Track>,
}

/// One counter of one thread.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Track {
    pub pid: u32,
    pub tid: u32,
    /// The thread's name.
    pub name: String,
    pub signal: Signal,
    /// The index of a window, and how far the counter moved in it. In order.
    pub moves: Vec<(u32, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// A thread of a client went back to sleep, having woken: its voluntary context switches.
    /// One that submits work and waits for it does so as the work begins, and again as it ends.
    Woke,
    /// With `Woke`: for how many microseconds the thread had run, when that is long. A thread that
    /// spins while it waits for the GPU sleeps only once, as its work ends.
    RanUs,
    /// A thread of a client did not sleep from one look to the next. It may have submitted work at
    /// any time, and `Woke` would not show it.
    Awake,
    /// A submitting thread of the probe lost its core: its involuntary context switches.
    Preempted,
    /// A submitting thread was ready to run and had no core, for so many microseconds.
    RunQueueUs,
    /// A submitting thread was stopped by a signal or a debugger at the look that ends the window.
    Stopped,
    /// The probe's cgroup ran out of quota: `nr_throttled`. The thread is 0.
    Throttled,
    /// A signal that a later version of gpulat recorded.
    #[serde(other)]
    Unknown,
}

impl Signal {
    pub fn is_the_probes(self) -> bool {
        matches!(self, Self::Preempted | Self::RunQueueUs | Self::Stopped | Self::Throttled)
    }
}

/// From the start of one look to the end of the next: whatever moved, moved in here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub from: Moment,
    pub to: Moment,
}

/// Whether a thread is one that the CUDA driver starts in each of its processes. When they wake
/// says nothing about their own process: they do so ten times a second, and all at once whenever
/// any process on the GPU has waited for a kernel.
pub fn is_driver_thread(name: &str) -> bool {
    let numbered = |id: &str| id.len() == 11 && id.chars().all(|digit| digit.is_ascii_hexdigit());
    name.strip_prefix("cuda").is_some_and(|rest| rest == "-EvtHandlr" || numbered(rest))
}

impl Activity {
    /// Opens a batch with a look that only sets the counters' starting values.
    pub fn begin(began: Moment, ended: Moment, watched: Vec<Signal>) -> Self {
        let mut activity = Self { at: began, watched, ..Self::default() };
        activity.look(began, ended);
        activity
    }

    /// Closes a window. What moved in it is noted next.
    pub fn look(&mut self, began: Moment, ended: Moment) {
        let micros = |length: Nanos| (length.0 / 1_000).clamp(0, u32::MAX.into()) as u32;
        let from = micros(began - self.at);
        let to = micros(ended - self.at + Nanos(999));
        self.looks_us.push((from, to.saturating_sub(from)));
    }

    /// Notes that a counter moved in the window that was closed last.
    pub fn note(&mut self, pid: u32, tid: u32, name: &str, signal: Signal, amount: u32) {
        let Some(window) = self.looks_us.len().checked_sub(2) else { return };
        let moved = (window as u32, amount);
        let same = |track: &&mut Track| (track.pid, track.tid, track.signal) == (pid, tid, signal);
        match self.tracks.iter_mut().find(same) {
            Some(track) => track.moves.push(moved),
            None => {
                let name = name.to_owned();
                self.tracks.push(Track { pid, tid, name, signal, moves: vec![moved] });
            }
        }
    }

    /// Hands over the batch, and goes on with one that begins at its last look.
    pub fn take(&mut self) -> Self {
        let last = self.looks_us.last().map_or((self.at, self.at), |&look| self.times(look));
        std::mem::replace(self, Self::begin(last.0, last.1, self.watched.clone()))
    }

    pub fn window(&self, index: u32) -> Option<Window> {
        let looks = self.looks_us.get(index as usize..)?;
        Some(Window { from: self.times(*looks.first()?).0, to: self.times(*looks.get(1)?).1 })
    }

    /// All the windows together; absent when there is none.
    pub fn span(&self) -> Option<Window> {
        let last = self.looks_us.get(1..)?.last()?;
        Some(Window { from: self.at, to: self.times(*last).1 })
    }

    fn times(&self, (began, took): (u32, u32)) -> (Moment, Moment) {
        let began = self.at + Nanos::micros(began.into());
        (began, began + Nanos::micros(took.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_reach_from_one_look_to_the_end_of_the_next_across_batches() {
        let mut activity = Activity::begin(Moment(1_000), Moment(11_000), vec![Signal::Woke]);
        activity.look(Moment(2_001_000), Moment(2_020_500));
        activity.note(7, 8, "Xorg", Signal::Woke, 2);
        let first = activity.take();
        assert_eq!(first.window(0), Some(Window { from: Moment(1_000), to: Moment(2_021_000) }));
        assert_eq!((first.window(1), activity.span()), (None, None));
        assert_eq!(activity.at, Moment(2_001_000));
        assert_eq!(
            serde_json::to_string(&first).unwrap(),
            r#"{"at":1000,"looks_us":[[0,10],[2000,20]],"watched":["woke"],"tracks":[{"pid":7,"tid":8,"name":"Xorg","signal":"woke","moves":[[0,2]]}]}"#
        );
    }
}
