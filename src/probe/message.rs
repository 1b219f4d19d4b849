//! What a submitting thread shares with the collector, without ever waiting for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};

use crossbeam_channel::Sender;
use strum::VariantArray;

use super::clock::{DeviceTime, Exchange};
use crate::model::{Moment, Phase};

/// A launch whose device stamps are not on the host's clock yet.
#[derive(Clone, Copy, Debug, Default)]
pub struct RawSample {
    pub due: Moment,
    pub submit: Moment,
    pub returned: Moment,
    pub start: DeviceTime,
    pub end: DeviceTime,
    pub done: Moment,
    pub thread: u16,
    pub slot: u16,
}

#[derive(Clone, Copy, Debug)]
pub enum Message {
    Sample(RawSample),
    Exchange(Exchange),
    Rested {
        from: Moment,
        to: Moment,
    },
    /// Ends a round of exchanges. `cycles` is the kernel's life in core cycles and in device time.
    Calibrated {
        from: Moment,
        to: Moment,
        cycles: Option<(u64, u64)>,
    },
}

/// Shared by the threads of one device and its collector.
#[derive(Debug, Default)]
pub struct Signals {
    pub dropped: AtomicU64,
    /// The interval between rounds that `--rate auto` allows, in nanoseconds.
    pub auto_interval: AtomicI64,
    /// The moment, in nanoseconds, before which `--rate auto` allows no round.
    pub rest_until: AtomicI64,
    /// Whether `--rate auto` has slowed down for another process. Calibration then slows down too.
    pub backing_off: AtomicBool,
    /// Asks for a calibration, because the GPU's timestamps no longer fit the clock map.
    pub recalibrate: AtomicBool,
}

#[derive(Clone)]
pub struct Outbox {
    pub channel: Sender<Message>,
    pub signals: Arc<Signals>,
}

impl Outbox {
    #[inline]
    pub fn offer(&self, message: Message) {
        if self.channel.try_send(message).is_err() && matches!(message, Message::Sample(_)) {
            self.signals.dropped.fetch_add(1, Relaxed);
        }
    }
}

/// The launch that a thread is in, so that a call that blocks can be shown while it blocks. It is
/// aligned to a cache line, so that threads do not slow each other.
#[derive(Debug, Default)]
#[repr(align(128))]
pub struct InFlight(AtomicI64);

impl InFlight {
    const PHASE_BITS: u32 = 3;

    #[inline]
    pub fn enter(&self, since: Moment, phase: Phase) {
        self.0.store(since.0 << Self::PHASE_BITS | phase as i64, Relaxed);
    }

    #[inline]
    pub fn leave(&self) {
        self.0.store(0, Relaxed);
    }

    pub fn now(&self) -> Option<(Moment, Phase)> {
        let packed = Some(self.0.load(Relaxed)).filter(|&packed| packed != 0)?;
        let phase = Phase::VARIANTS.get((packed & ((1 << Self::PHASE_BITS) - 1)) as usize)?;
        Some((Moment(packed >> Self::PHASE_BITS), *phase))
    }
}
