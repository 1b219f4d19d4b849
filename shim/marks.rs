//! Marks are CUDA events that the shim puts into the program's streams, to learn when the GPU got
//! there.
//!
//! Marks are read later, when the thread has nothing else to do. The driver gives only the time
//! between two events, as a 32-bit float that loses precision as it grows. So each mark is measured
//! from a recent one, the base, and each base from the one before, which makes a chain. Each mark
//! also carries bounds on its host time, with which gpulat places the chain on the host's clock.

use crate::driver::{self, Handle, NOT_READY, SUCCESS};
use crate::guard::Permit;
use crate::sys::{self, MICROSECOND, SECOND};
use crate::wire::Mark;
use crate::{event_cost, link};

const CAPACITY: usize = 64;
/// A base older than this starts a new chain: a float in milliseconds would be coarser than 1 µs.
const OLDEST_BASE: i64 = 8 * SECOND;
const NEW_BASE_AFTER: i64 = SECOND / 2;
/// The GPU's timestamp takes at most this long to become visible to the host.
const VISIBLE_WITHIN: i64 = 2 * MICROSECOND;

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The event, or 0 until one is needed and created.
    event: Handle,
    mark: Mark,
}

/// The marks that have not been read yet, oldest first. Zeroed memory is an empty queue.
pub struct Marks {
    queue: [Entry; CAPACITY],
    first: usize,
    count: usize,
    base: Entry,
    chain: u32,
}

impl Marks {
    /// Forgets the events without destroying them, since their context is gone or no longer
    /// current.
    pub fn forget(&mut self) {
        self.queue.fill(Entry::default());
        (self.first, self.count, self.base) = Default::default();
    }

    /// Whether an unread mark belongs to a launch that began before this time.
    #[inline]
    pub fn has_any_before(&self, time: i64) -> bool {
        self.count > 0 && self.queue.get(self.first).is_some_and(|entry| entry.mark.launch < time)
    }

    pub fn is_half_full(&self) -> bool {
        self.count >= CAPACITY / 2
    }

    /// Records a mark in the stream, and returns whether that worked.
    pub fn put(&mut self, _: &Permit, stream: Handle, mark: Mark) -> bool {
        let free = self.count < CAPACITY && driver::is_capturing(stream) == Some(false);
        let Some(entry) = self.queue.get_mut((self.first + self.count) % CAPACITY).filter(|_| free)
        else {
            return false;
        };
        if entry.event == 0 {
            entry.event = driver::create_event().unwrap_or(0);
        }
        let recorded = sys::now();
        entry.mark = Mark { recorded, earliest: recorded, ..mark };
        let put = entry.event != 0 && driver::record(entry.event, stream);
        event_cost::note(sys::now() - recorded);
        self.count += usize::from(put);
        put
    }

    /// Polls the newest mark for `timeout` at most, to see when the GPU reaches it. Returns the
    /// width of the interval in which that happened.
    pub fn poll_newest(&mut self, permit: &Permit, timeout: i64) -> Option<i64> {
        let newest = (self.first + self.count.checked_sub(1)?) % CAPACITY;
        let Entry { event, mark } = self.queue.get_mut(newest)?;
        let began = sys::now();
        let mut asked = began;
        while asked - began < timeout && !permit.is_wanted_back() {
            let status = driver::query(*event);
            let answered = sys::now();
            match status {
                NOT_READY => mark.earliest = mark.earliest.max(asked - VISIBLE_WITHIN),
                SUCCESS if mark.latest == 0 => {
                    mark.latest = answered;
                    return Some(mark.latest - mark.earliest);
                }
                _ => return None,
            }
            asked = answered;
        }
        None
    }

    /// Sends gpulat the marks that the GPU has passed, for launches that began before `until`.
    pub fn read(&mut self, _: &Permit, until: i64) {
        while self.has_any_before(until) {
            let Some(entry) = self.queue.get_mut(self.first) else { return };
            let age = entry.mark.recorded - self.base.mark.recorded;
            let chained = self.base.event != 0 && age < OLDEST_BASE;
            let from = if chained { self.base.event } else { entry.event };
            match driver::elapsed(from, entry.event) {
                Err(NOT_READY) => return,
                Err(_) => {}
                Ok(elapsed) => {
                    self.chain = self.chain.wrapping_add((!chained).into());
                    let mark = &mut entry.mark;
                    mark.chain = self.chain;
                    mark.gpu = if chained { self.base.mark.gpu + elapsed } else { 0 };
                    if mark.latest == 0 {
                        mark.latest = sys::now();
                    }
                    link::send(*mark);
                    if !chained || age > NEW_BASE_AFTER {
                        core::mem::swap(&mut self.base, entry);
                    }
                }
            }
            self.count -= 1;
            // Starting over keeps the same few events in use.
            self.first = if self.count == 0 { 0 } else { (self.first + 1) % CAPACITY };
        }
    }
}
