//! The probe process's main thread: it takes commands, and drains the workers on a timer.

mod active_plan;
mod controller;
mod link;

use std::time::Duration;

use crate::model::Failure;
use crate::os::{self, Clock};

/// How long work in flight may take to drain, before the process is ended by force.
pub const GRACE: Duration = Duration::from_secs(5);

/// Reads commands from standard input and writes packets to standard output, until it is told to
/// stop, its input closes or it gets SIGTERM.
pub fn serve(clock: Clock) -> Result<(), Failure> {
    os::name_process(c"gpulat-probe");
    let link = link::ParentLink::open()
        .map_err(|error| Failure::output(format!("the probe cannot reach its parent: {error}")))?;
    controller::run(link, clock);
    Ok(())
}
