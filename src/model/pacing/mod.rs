//! When launches are due. The probe and the simulator follow the same rules.

mod governor;
mod pacer;

pub use governor::Governor;
pub use pacer::Pacer;
