//! Each panel is a function of the scene and its area on the screen.

pub mod cards;
pub mod findings;
pub mod footer;
pub mod header;
pub mod help;
pub mod histogram;
mod knobs;
mod parts;
pub mod percentiles;
pub mod periods;
pub mod phases;
pub mod segments;
pub mod splash;
pub mod stalls;
pub mod system;
pub mod timeline;
mod verdict;
mod waterfall;
