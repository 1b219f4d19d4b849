//! Occupies the GPU periodically, so that a user can see what another process does to latency.

use crate::cuda::{Driver, Kernels, Marker, Stream};
use crate::model::{ColdStep, Failure, Nanos};
use crate::os::Clock;
use crate::os::scheduling;
use crate::os::signals::Interrupt;

/// A longer busy time is made of several kernels, so that it can be interrupted.
const LONGEST_KERNEL: Nanos = Nanos::millis(50);

pub struct Rival {
    stream: Stream,
    markers: [Marker; 2],
    kernels: Kernels,
    pub gpu_name: Option<String>,
}

impl Rival {
    /// `begins` is called with the name of each step of the set-up, as in [`ColdStep`].
    pub fn new(device: u32, begins: impl Fn(&'static str)) -> Result<Self, Failure> {
        begins(ColdStep::DRIVER);
        let driver = Driver::start()?;
        begins(ColdStep::CONTEXT);
        let gpu = driver.open(device)?;
        begins(ColdStep::MODULE);
        Ok(Self {
            stream: Stream::new(gpu)?,
            markers: [Marker::new(gpu)?, Marker::new(gpu)?],
            kernels: Kernels::load(gpu)?,
            gpu_name: gpu.describe().name,
        })
    }

    /// Holds the GPU for `busy` in every `period`, and returns how many kernels that took.
    pub fn run(
        &self,
        period: Nanos,
        busy: Nanos,
        duration: Nanos,
        interrupt: &Interrupt,
    ) -> Result<u64, Failure> {
        scheduling::wake_on_time();
        let clock = Clock::start();
        let goes_on = || clock.now().since_start() < duration && !interrupt.raised();
        let busy = if busy >= period { duration } else { busy };
        let mut launched = 0;
        while goes_on() {
            let mut left = busy;
            while left > Nanos::ZERO && goes_on() {
                let length = left.min(LONGEST_KERNEL);
                left = left - length;
                self.kernels.spin(&self.stream, length)?;
                self.stream.mark(self.marker(launched))?;
                launched += 1;
                // While more is to come, one kernel stays queued, so that the GPU never rests.
                let awaited = if left > Nanos::ZERO { launched } else { launched - 1 };
                self.marker(awaited).sleep_until_reached()?;
            }
            // Cycles start on a fixed grid, and one that was missed is skipped.
            let next = period * (clock.now().0 / period.0 + 1);
            interrupt.sleep(|| (next.min(duration) - clock.now().since_start()).to_duration());
        }
        Ok(launched)
    }

    fn marker(&self, launch: u64) -> &Marker {
        &self.markers[(launch % 2) as usize]
    }
}
