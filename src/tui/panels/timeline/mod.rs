//! Latency over time, as bars with the machine's readings below them, and as a heat map.

mod axis;
mod bars;
mod chart;
mod gauges;
mod heat_map;

pub use self::axis::Fit;
pub use self::bars::render as bars;
pub use self::chart::Chart;
pub use self::gauges::{Gauges, render as gauges};
pub use self::heat_map::render as heat_map;
