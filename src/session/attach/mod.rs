//! How `gpulat attach` finds and follows a measurement that is under way.
//!
//! The measuring process listens on a Unix socket. To each viewer it writes a [`Greeting`] as a
//! line of JSON, and then a recording: its recent history, and each new block as it comes. It never
//! reads from the socket, so a viewer can change nothing. The viewer does its own analysis.

mod instances;
mod socket;
mod source;

use serde::{Deserialize, Serialize};

pub use self::instances::{Instance, find};
pub use self::socket::{FOLDER_VARIABLE, Socket};
pub use self::source::AttachedSource;
use crate::model::{Moment, Nanos};

/// `version` keeps its name for ever, so that any two versions can tell that they differ.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Greeting {
    pub version: String,
    /// The arguments of the measuring process.
    pub command: String,
    pub now: Moment,
    pub stall_threshold: Option<Nanos>,
    pub deadline: Option<Nanos>,
    /// No recording follows, because there are too many viewers already.
    pub full: bool,
}
