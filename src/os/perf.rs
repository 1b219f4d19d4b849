//! The registers and the stack of a running thread, which only the kernel can copy without
//! stopping it or sending it a signal.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings as perf;

use super::memory::{int_at, word_at};
use crate::model::Nanos;

pub const STACK_BYTES: usize = 16 << 10;
/// Room for seven samples. It counts against the user's limit on locked memory.
const RING_BYTES: usize = 128 << 10;

/// The kernel's numbers for the frame pointer, the stack pointer and the program counter, and on
/// aarch64 for the link register after the first. It writes them in this order.
const REGISTERS: &[u32] =
    if cfg!(target_arch = "aarch64") { &[29, 30, 31, 32] } else { &[6, 7, 8] };

/// A thread at one instant, with the top of its stack.
#[derive(Debug, Default)]
pub struct Snapshot {
    pub pc: u64,
    pub sp: u64,
    /// The kernel shows neither of these for a blocked thread.
    pub fp: Option<u64>,
    pub lr: Option<u64>,
    /// From `sp` upwards.
    pub stack: Vec<u8>,
}

impl Snapshot {
    /// The word of the stack at this address, if it was copied.
    pub fn word(&self, address: u64) -> Option<u64> {
        word_at(&self.stack, address.checked_sub(self.sp)?.try_into().ok()?)
    }
}

/// Takes a snapshot whenever a thread has run for another period, if it is then in user code.
pub struct Profile {
    ring: MmapRaw,
    /// The size of the page that comes before the ring.
    page: usize,
    tail: u64,
    _event: OwnedFd,
}

impl Profile {
    pub fn open(tid: u32, period: Nanos) -> io::Result<Self> {
        let mut wish = perf::perf_event_attr {
            type_: perf::PERF_TYPE_SOFTWARE,
            size: size_of::<perf::perf_event_attr>() as u32,
            config: perf::PERF_COUNT_SW_TASK_CLOCK.into(),
            sample_type: (perf::PERF_SAMPLE_TIME
                | perf::PERF_SAMPLE_REGS_USER
                | perf::PERF_SAMPLE_STACK_USER)
                .into(),
            sample_regs_user: REGISTERS.iter().map(|number| 1 << number).sum(),
            sample_stack_user: STACK_BYTES as u32,
            clockid: libc::CLOCK_MONOTONIC_RAW,
            ..Default::default()
        };
        wish.__bindgen_anon_1.sample_period = period.0.unsigned_abs();
        wish.set_use_clockid(1);
        // Ordinary users may sample user code only.
        wish.set_exclude_kernel(1);
        wish.set_exclude_hv(1);
        let flags = perf::PERF_FLAG_FD_CLOEXEC.into();
        // SAFETY: `wish` is a whole structure of the size that it states, and outlives the call.
        let number = unsafe {
            perf_event_open_sys::perf_event_open(&mut wish, tid.cast_signed(), -1, -1, flags)
        };
        if number < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        let event = unsafe { OwnedFd::from_raw_fd(number) };
        let page = rustix::param::page_size();
        let ring = MmapOptions::new().len(page + RING_BYTES).map_raw(&event)?;
        Ok(Self { ring, page, tail: 0, _event: event })
    }

    /// The new snapshots, oldest first, each with its reading of `CLOCK_MONOTONIC_RAW`.
    pub fn drain(&mut self) -> Vec<(i64, Snapshot)> {
        let head = self.position(std::mem::offset_of!(perf::perf_event_mmap_page, data_head));
        let (head, mut snapshots) = (head.load(Acquire), Vec::new());
        while self.tail < head {
            let header = self.copy(8);
            let size = u16::from_ne_bytes([header[6], header[7]]).max(8);
            if int_at(&header, 0) == Some(perf::PERF_RECORD_SAMPLE.cast_signed()) {
                snapshots.extend(parse(&self.copy(size.into())));
            }
            self.tail += u64::from(size);
        }
        self.position(std::mem::offset_of!(perf::perf_event_mmap_page, data_tail))
            .store(self.tail, Release);
        snapshots
    }

    fn position(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: both positions are aligned words in the first page, which lives as long as we do.
        unsafe { AtomicU64::from_ptr(self.ring.as_mut_ptr().add(offset).cast()) }
    }

    /// The bytes at the tail. A record may wrap around the ring's end.
    fn copy(&self, length: usize) -> Vec<u8> {
        let start = self.tail as usize % RING_BYTES;
        let first = length.min(RING_BYTES - start);
        let part = |start: usize, length| {
            // SAFETY: it lies in the ring, and the kernel leaves it alone until the tail passes it.
            unsafe { std::slice::from_raw_parts(self.ring.as_ptr().add(self.page + start), length) }
        };
        [part(start, first), part(0, length - first)].concat()
    }
}

/// A sample is a header, the time, the kind of registers, the registers, the room for the stack,
/// the stack, and how much of the room it fills.
fn parse(record: &[u8]) -> Option<(i64, Snapshot)> {
    let word = |index: usize| word_at(record, index * 8);
    if word(2)? != u64::from(perf::PERF_SAMPLE_REGS_ABI_64) {
        return None;
    }
    let end = 3 + REGISTERS.len();
    let (start, room) = ((end + 1) * 8, word(end)? as usize);
    let filled = word_at(record, start + room)? as usize;
    let snapshot = Snapshot {
        pc: word(end - 1)?,
        sp: word(end - 2)?,
        fp: word(3),
        lr: word(4).filter(|_| cfg!(target_arch = "aarch64")),
        stack: record.get(start..start + filled.min(room))?.to_vec(),
    };
    Some((word(1)?.cast_signed(), snapshot))
}
