//! What the sender and the writing thread share. Nobody holds the lock while using the disk.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::formats::recording::{Packed, Packer};
use crate::model::Event;

/// The queue holds seven minutes of launches at 2 kHz, or seven seconds flat out.
pub const CAPACITY_BYTES: usize = 7 << 20;
/// A write that takes longer breaks the promise that a crash costs only the last second.
const SLOW: Duration = Duration::from_secs(1);
const GIVE_UP: Duration = Duration::from_secs(15);

pub enum Item {
    Block(Packed),
    /// Blocks were left out here, because the queue was full.
    Lost,
}

/// Why nothing more is written.
#[derive(Clone)]
pub enum End {
    Finished,
    /// `--max-size` was reached.
    Limit(String),
    Fault(String),
}

#[derive(Default)]
struct State {
    packer: Packer,
    items: Vec<Item>,
    queued_bytes: usize,
    writing_since: Option<Instant>,
    measured: bool,
    closing: bool,
    lost_any: bool,
    written_bytes: u64,
    end: Option<End>,
}

pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    capacity: usize,
}

impl Queue {
    pub fn new(packer: Packer, capacity: usize) -> Self {
        Self {
            state: Mutex::new(State { packer, ..State::default() }),
            changed: Condvar::new(),
            capacity,
        }
    }

    pub fn offer(&self, event: &Event) {
        self.push(self.lock(), event, self.capacity);
    }

    pub fn push_or_wait(&self, event: &Event) {
        self.push(self.wait_for_disk(|state| self.is_filling(state)), event, usize::MAX);
    }

    fn push(&self, mut state: MutexGuard<'_, State>, event: &Event, capacity: usize) {
        if state.end.is_some() {
            return;
        }
        state.measured |= matches!(event, Event::SegmentStart(_) | Event::Facts { .. });
        let mut full = Vec::new();
        state.packer.push(event, |packed| full.push(packed));
        for packed in full {
            state.enqueue(packed, capacity);
        }
        if self.is_filling(&state) {
            self.changed.notify_all();
        }
    }

    /// The bytes on disk, and what the user should know.
    pub fn status(&self) -> (u64, Option<String>) {
        let state = self.lock();
        let trouble = match &state.end {
            Some(End::Limit(why) | End::Fault(why)) => Some(why.clone()),
            _ if state.lost_any => Some(LOST.to_owned()),
            _ if state.busy_for() > SLOW => {
                Some("the disk is slow, so the recording waits in memory".to_owned())
            }
            _ => None,
        };
        (state.written_bytes, trouble)
    }

    /// Waits for the rest to be written, and returns why the recording is incomplete, if it is.
    pub fn close(&self) -> Option<String> {
        self.lock().closing = true;
        self.changed.notify_all();
        let state = self.wait_for_disk(|_| true);
        match &state.end {
            Some(End::Fault(why)) => Some(why.clone()),
            _ => state.lost_any.then(|| LOST.to_owned()),
        }
    }

    /// Waits until `timeout`, the close or a filling queue. Returns the items, and whether they are
    /// the last.
    pub fn take(&self, timeout: Duration) -> (Vec<Item>, bool) {
        let idle = |state: &mut State| !state.closing && !self.is_filling(state);
        let waited = self.changed.wait_timeout_while(self.lock(), timeout, idle);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner).0;
        if !state.measured {
            return (Vec::new(), state.closing);
        }
        if let Some(packed) = state.packer.seal() {
            state.enqueue(packed, usize::MAX);
        }
        state.queued_bytes = 0;
        state.writing_since = Some(Instant::now());
        self.changed.notify_all();
        (std::mem::take(&mut state.items), state.closing)
    }

    pub fn wrote(&self, total_bytes: u64, end: Option<End>) {
        let mut state = self.lock();
        state.written_bytes = total_bytes;
        state.writing_since = None;
        state.end = state.end.take().or(end);
        self.changed.notify_all();
    }

    fn is_filling(&self, state: &State) -> bool {
        state.measured && state.queued_bytes > self.capacity / 4
    }

    /// Gives up on a disk that hangs, so that the program can always end.
    fn wait_for_disk(&self, waits: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let mut state = self.lock();
        while state.end.is_none() && waits(&state) {
            if state.busy_for() > GIVE_UP {
                let why = "the disk stopped answering, so the recording lacks its end";
                state.end = Some(End::Fault(why.to_owned()));
                break;
            }
            let waited = self.changed.wait_timeout(state, SLOW);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        state
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

const LOST: &str =
    "the disk was too slow, so the recording has gaps. Record to a faster disk, or lower --rate";

impl State {
    fn enqueue(&mut self, packed: Packed, capacity: usize) {
        if self.queued_bytes < capacity {
            self.queued_bytes += packed.bytes();
            self.items.push(Item::Block(packed));
        } else if !matches!(self.items.last(), Some(Item::Lost)) {
            self.lost_any = true;
            self.items.push(Item::Lost);
        }
    }

    fn busy_for(&self) -> Duration {
        self.writing_since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}
