//! Each panel is a function of the scene and its area on the screen.

pub mod breakdown;
pub mod cards;
pub mod findings;
pub mod footer;
pub mod header;
pub mod help;
pub mod histogram;
mod knobs;
mod late_cycle;
pub mod output;
mod parts;
pub mod percentiles;
pub mod periods;
mod phases;
mod program;
pub mod segments;
pub mod splash;
pub mod stalls;
pub mod system;
pub mod timeline;
mod verdict;
mod waterfall;
