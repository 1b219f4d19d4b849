//! The clocks that a governor sets, and how the latency went with them.

use std::fmt::{self, Formatter};

use strum::{Display, VariantArray};

use crate::model::Nanos;
use crate::model::text::counted;

#[derive(Clone, Copy, Debug, PartialEq, Display, VariantArray)]
pub enum Clock {
    #[strum(to_string = "CPU")]
    Cpu,
    #[strum(to_string = "GPU")]
    Gpu,
    #[strum(to_string = "memory")]
    Memory,
}

/// Each pair is for the readings with the clock low, and for those with it high.
#[derive(Clone, Copy)]
pub struct ClockLink {
    pub clock: Clock,
    pub mhz: [f64; 2],
    pub latency: [Nanos; 2],
    pub readings: [u64; 2],
}

impl fmt::Display for ClockLink {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let [low, high] = [0, 1].map(|at| {
            let readings = counted(self.readings[at], "reading", "readings");
            format!("{} at about {:.0} MHz ({readings})", self.latency[at], self.mhz[at])
        });
        write!(f, "The latency goes with the {} clock: {high}, and {low}", self.clock)
    }
}
