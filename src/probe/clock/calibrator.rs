//! Calibrates the GPU's clock. The host writes a number (a ping) into mapped memory, and a running
//! kernel answers with its timer's value (a pong). That value was read between the two.

use std::sync::atomic::{AtomicU64, Ordering};

use super::{DeviceTime, Exchange};
use crate::cuda::{CudaResult, Gpu, HostMemory, Kernels, Mailbox, Stream};
use crate::model::{Failure, Moment, Nanos};
use crate::os::Clock;
use crate::probe::message::{Message, Outbox};
use crate::probe::workload::poll;

const PINGS: u64 = 100;
/// The kernel gives up after this, so that it does not occupy the GPU while the host is preempted.
const TIMEOUT: Nanos = Nanos::millis(3);
/// A longer exchange means that the kernel was preempted, which spoils its count of clock cycles.
const UNDISTURBED: Nanos = Nanos::micros(100);
const SHORTEST_INTERVAL: Nanos = Nanos::millis(5);
const SHORTEST_BESIDE_A_NEIGHBOUR: Nanos = Nanos::millis(300);
const LONGEST_INTERVAL: Nanos = Nanos::secs(1);
/// The interval between calibrations, as a share of the time observed so far. The slope is known to
/// twice the error bound over that time, so this adds a sixth to the bound, and a quarter at the
/// far end of the dither.
const LOOK_AHEAD: f64 = 0.08;

pub struct Calibrator {
    mailbox: HostMemory<AtomicU64>,
    clock: Clock,
    /// When this device was first calibrated.
    since: Moment,
    random: fastrand::Rng,
    pub due: Moment,
}

impl Calibrator {
    pub fn new(gpu: Gpu, clock: Clock, since: Moment) -> CudaResult<Self> {
        let mailbox = HostMemory::pinned(gpu, Mailbox::WORDS)?;
        Ok(Self { mailbox, clock, since, random: fastrand::Rng::new(), due: since })
    }

    /// Runs one round on `stream`, sends what it saw, and returns the time at which it was over.
    pub fn run(&mut self, kernels: &Kernels, stream: &Stream, out: &Outbox) -> CudaResult<Moment> {
        let word = |index: usize| self.mailbox[index].load(Ordering::Acquire);
        self.mailbox.iter().for_each(|word| word.store(0, Ordering::Release));
        let from = self.clock.now();
        kernels.echo(stream, self.mailbox.address, TIMEOUT)?;
        let base = poll(&self.mailbox[Mailbox::BASE], stream, self.clock)?;
        // The launch itself counts as an exchange. It is imprecise, but exists even if no ping is
        // answered.
        let launch = Exchange { sent: from, read: DeviceTime(base), answered: self.clock.now() };
        let mut exchanges = [launch; PINGS as usize + 1];
        let mut count = 1;
        while let Some(exchange) = (count <= PINGS).then(|| self.ping(count, base)).flatten() {
            exchanges[count as usize] = exchange;
            count += 1;
        }
        self.mailbox[Mailbox::PING].store(Mailbox::ABORT, Ordering::Release);
        stream.synchronize()?;

        let exchanges = &exchanges[..count as usize];
        exchanges.iter().for_each(|&exchange| out.offer(Message::Exchange(exchange)));
        let whole = count > PINGS
            && exchanges.windows(2).all(|pair| pair[1].answered - pair[0].answered < UNDISTURBED);
        let cycles = whole.then(|| (word(Mailbox::CYCLES), word(Mailbox::LIFETIME)));
        let to = self.clock.now();
        out.offer(Message::Calibrated { from, to, cycles });

        let backing_off = out.signals.backing_off.load(Ordering::Relaxed);
        let shortest = if backing_off { SHORTEST_BESIDE_A_NEIGHBOUR } else { SHORTEST_INTERVAL };
        let interval = (to - self.since).scaled(LOOK_AHEAD).clamp(shortest, LONGEST_INTERVAL);
        self.due = to + interval.scaled(0.5 + self.random.f64());
        Ok(to)
    }

    fn ping(&self, number: u64, base: u64) -> Option<Exchange> {
        let sent = self.clock.now();
        self.mailbox[Mailbox::PING].store(number, Ordering::SeqCst);
        for spins in 1_u64.. {
            let pong = self.mailbox[Mailbox::PONG].load(Ordering::Acquire);
            if pong >> Mailbox::TIME_BITS == number {
                let answered = self.clock.now();
                let read = DeviceTime(base.wrapping_add(pong & ((1 << Mailbox::TIME_BITS) - 1)));
                return Some(Exchange { sent, read, answered });
            }
            if spins % 4_096 == 0 && self.clock.now() - sent > TIMEOUT {
                break;
            }
        }
        None
    }
}

/// The step of the device's timer, in its own unit.
pub fn measure_tick(gpu: Gpu, kernels: &Kernels, stream: &Stream) -> Result<u64, Failure> {
    let smallest = HostMemory::<AtomicU64>::pinned(gpu, 1)?;
    smallest[0].store(0, Ordering::Release);
    kernels.tick(stream, smallest.address)?;
    stream.synchronize()?;
    match smallest[0].load(Ordering::Acquire) {
        0 => Err(Failure::gpu(
            "the GPU's timer stands still, so launches cannot be timed. Reboot, and try again",
        )),
        tick => Ok(tick),
    }
}
