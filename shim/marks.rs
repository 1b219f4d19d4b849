//! Marks: events of ours in the program's streams, which tell when the GPU got there.
//!
//! They are read later, when the thread has nothing else to do. The driver gives only the time
//! between two events, as a float, so each is measured from a young base, and the bases form a
//! chain. gpulat places a chain on the host's clock by the bounds that each mark carries.

use crate::driver::{self, Handle, NOT_READY, SUCCESS};
use crate::guard::Permit;
use crate::sys::{self, MICROSECOND, SECOND};
use crate::wire::Mark;
use crate::{event_cost, link};

const CAPACITY: usize = 64;
/// After this, a float in milliseconds is coarser than a microsecond.
const OLDEST_BASE: i64 = 8 * SECOND;
const NEW_BASE_AFTER: i64 = SECOND / 2;
/// A stamp takes this long at most to become visible to the host.
const TRAVEL: i64 = 2 * MICROSECOND;

#[derive(Clone, Copy, Default)]
struct Entry {
    /// 0 until it is first needed.
    event: Handle,
    mark: Mark,
}

/// All zeros is its first state.
pub struct Marks {
    queue: [Entry; CAPACITY],
    first: usize,
    count: usize,
    base: Entry,
    chain: u32,
}

impl Marks {
    /// The events went with their context.
    pub fn forget(&mut self) {
        self.queue.fill(Entry::default());
        (self.first, self.count, self.base) = Default::default();
    }

    /// Whether a mark that has not been read stands beside a launch before this time.
    #[inline]
    pub fn has_any_before(&self, time: i64) -> bool {
        self.count > 0 && self.queue.get(self.first).is_some_and(|entry| entry.mark.launch < time)
    }

    pub fn is_half_full(&self) -> bool {
        self.count >= CAPACITY / 2
    }

    /// Returns whether the mark is in the stream.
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

    /// Polls the newest mark for `patience` at most, to see when the GPU stamps it. Returns how
    /// closely that is now known.
    pub fn pin_down(&mut self, permit: &Permit, patience: i64) -> Option<i64> {
        let newest = (self.first + self.count.checked_sub(1)?) % CAPACITY;
        let Entry { event, mark } = self.queue.get_mut(newest)?;
        let began = sys::now();
        let mut asked = began;
        while asked - began < patience && !permit.is_wanted_back() {
            let status = driver::query(*event);
            let answered = sys::now();
            match status {
                NOT_READY => mark.earliest = mark.earliest.max(asked - TRAVEL),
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

    /// Sends the marks that the GPU has passed, as far as their launches came before `until`.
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
