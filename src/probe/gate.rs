//! Lets a crew's threads run, holds them, or sends them home.

use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::SeqCst};
use std::thread;

use crate::model::{Moment, Pacing};
use crate::os::Clock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Hold,
    Run,
    Quit,
}

/// Whoever changes the order must unpark the threads.
#[derive(Debug, Default)]
pub struct Gate {
    order: AtomicU8,
    resting: AtomicUsize,
    retired: AtomicUsize,
}

impl Gate {
    pub fn order(&self, order: Order) {
        self.order.store(order as u8, SeqCst);
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.is(Order::Run)
    }

    /// Waits while the gate holds. False means quit.
    pub fn pass(&self) -> bool {
        // The order is read again after waking, since a thread that counts as resting must not
        // slip through a gate that was opened and shut at once.
        while self.is(Order::Hold) {
            self.resting.fetch_add(1, SeqCst);
            while self.is(Order::Hold) {
                thread::park();
            }
            self.resting.fetch_sub(1, SeqCst);
        }
        !self.is(Order::Quit)
    }

    /// A thread whose work is done keeps its memory until all quit: freeing would stall the rest.
    pub fn retire(&self) {
        self.retired.fetch_add(1, SeqCst);
        while !self.is(Order::Quit) {
            thread::park();
        }
    }

    pub fn retired(&self) -> usize {
        self.retired.load(SeqCst)
    }

    /// How many threads are certainly off the GPU.
    pub fn idle(&self) -> usize {
        self.resting.load(SeqCst) + self.retired()
    }

    /// Returns the first reading at or after `due`, or nothing if the gate shuts before.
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
    fn is(&self, order: Order) -> bool {
        self.order.load(SeqCst) == order as u8
    }
}
