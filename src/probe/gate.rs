//! Pauses, resumes and ends the threads of a group.

use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::SeqCst};
use std::thread;

use crate::model::{Moment, Pacing};
use crate::os::Clock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GateState {
    Pause,
    Run,
    Quit,
}

/// Whoever changes the state must unpark the threads.
#[derive(Debug, Default)]
pub struct Gate {
    state: AtomicU8,
    paused: AtomicUsize,
    finished: AtomicUsize,
}

impl Gate {
    pub fn set(&self, state: GateState) {
        self.state.store(state as u8, SeqCst);
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.is(GateState::Run)
    }

    /// Blocks while the gate is paused. Returns false if the thread is to quit.
    pub fn pass(&self) -> bool {
        // The state is read again after waking: if the gate was opened and paused at once, a thread
        // that was counted as paused must not get through.
        while self.is(GateState::Pause) {
            self.paused.fetch_add(1, SeqCst);
            while self.is(GateState::Pause) {
                thread::park();
            }
            self.paused.fetch_sub(1, SeqCst);
        }
        !self.is(GateState::Quit)
    }

    /// Blocks a thread whose work is done until the whole group quits. Freeing its memory sooner
    /// would stall the other threads' launches.
    pub fn finish(&self) {
        self.finished.fetch_add(1, SeqCst);
        while !self.is(GateState::Quit) {
            thread::park();
        }
    }

    pub fn finished(&self) -> usize {
        self.finished.load(SeqCst)
    }

    /// How many threads are paused or finished, and so have no work on the GPU.
    pub fn idle(&self) -> usize {
        self.paused.load(SeqCst) + self.finished()
    }

    /// Waits until `due` and returns the time, or returns `None` if the gate closes first.
    #[inline]
    pub fn wait_until(&self, due: Moment, pacing: Pacing, clock: Clock) -> Option<Moment> {
        while self.is_open() {
            let now = clock.now();
            if now >= due {
                return Some(now);
            }
            match pacing {
                Pacing::Spin => std::hint::spin_loop(),
                Pacing::Sleep => thread::park_timeout((due - now).to_duration()),
            }
        }
        None
    }

    #[inline]
    fn is(&self, state: GateState) -> bool {
        self.state.load(SeqCst) == state as u8
    }
}
