//! What `tegrastats` prints on a Jetson, from JetPack 4 to 7. `docs/logs.md` describes its use.

mod beside;
mod line;
mod readings;

pub use self::beside::{Beside, RunClock};
pub use self::readings::{Readings, recognise};
