//! A launch call with its kernels, and the launches of one process on one device.

use crate::analysis::statistics::median;
use crate::model::Reason;
use crate::model::trace::{Call, Name, Span};
use crate::model::{Moment, Nanos};

/// A wait has to exceed the usual by this much, and by twice the usual, to need explaining.
const LEAST_LATENESS: Nanos = Nanos::micros(50);

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub call: Call,
    /// From the first kernel's start to the last one's end.
    pub run: Span,
    /// The first kernel's name, stream and grid.
    pub kernel: Name,
    pub stream: u32,
    pub blocks: u32,
    pub kernels: u32,
    /// When the program's own earlier work stopped holding it up.
    pub ready: Option<Moment>,
    /// Timing alone suggests `ready`: the trace shows no dependency.
    pub inferred: bool,
    /// Other work of the program ran on the device at the same time.
    pub shared_gpu: bool,
    pub backlog: Nanos,
    /// The part of its idle wait that is normal at its place in the program.
    pub routine: Nanos,
    /// How much longer it ran than it does elsewhere, if that is far out of the ordinary.
    pub overrun: Nanos,
    /// It is the first of its kernel, stream or thread, and so is never a stall.
    pub first_use: bool,
    /// Its wait as a first use is evidence of a cold start.
    pub cold: bool,
    /// Why it was late, if it was.
    pub reason: Option<Reason>,
}

impl Launch {
    pub fn submit(&self) -> Moment {
        self.call.span.start
    }

    pub fn latency(&self) -> Nanos {
        (self.run.start - self.submit()).max(Nanos::ZERO)
    }

    pub fn queue(&self) -> Nanos {
        (self.run.start - self.call.span.end).max(Nanos::ZERO)
    }

    pub fn idle_wait(&self) -> Nanos {
        self.latency() - self.backlog
    }

    /// The idle wait, which ends when its kernel starts.
    pub fn idle_span(&self) -> Span {
        Span { start: self.submit() + self.backlog, end: self.run.start }
    }

    /// Whether most of its idle wait passed inside the call.
    pub fn waited_in_call(&self) -> bool {
        self.idle_span().overlap(self.call.span) * 2 > self.idle_wait()
    }

    /// Equal for launches that should take equally long.
    pub fn signature(&self) -> (Name, u32, u32) {
        (self.kernel, self.blocks, self.kernels)
    }
}

/// The launches of one process on one device.
#[derive(Default)]
pub struct LaunchGroup {
    pub pid: u32,
    pub device: u32,
    /// In the order of their calls.
    pub launches: Vec<Launch>,
    /// The idle wait of an undisturbed launch.
    pub usual: Nanos,
    /// How often the steps of the program's loops come round.
    pub rhythms: Vec<Nanos>,
}

impl LaunchGroup {
    pub fn find_usual(&mut self) {
        let repeats = self.launches.iter().filter(|launch| !launch.first_use);
        let fastest = || self.launches.iter().map(Launch::idle_wait).min();
        self.usual = median(repeats.map(Launch::idle_wait)).or_else(fastest).unwrap_or_default();
    }

    pub fn ends(&self) -> Moment {
        let ends = self.launches.iter().map(|launch| launch.run.end.max(launch.call.span.end));
        ends.max().unwrap_or_default()
    }

    pub fn late(&mut self) -> impl Iterator<Item = &mut Launch> {
        let late_above = self.late_above();
        self.launches.iter_mut().filter(move |launch| launch.idle_wait() > late_above)
    }

    pub fn late_above(&self) -> Nanos {
        self.usual + LEAST_LATENESS.max(self.usual * 2)
    }
}
