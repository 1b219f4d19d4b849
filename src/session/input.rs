//! Opens any file that gpulat reads as a stream of events.

use std::path::Path;

use crate::model::trace::TraceFilter;
use crate::model::{Event, Failure};

pub type Events = Box<dyn Iterator<Item = Result<Event, Failure>> + Send>;

/// The format is told by content. `-` is standard input.
pub fn open(_path: &Path, _filter: &TraceFilter) -> Result<Events, Failure> {
    Err(Failure::input("unknown format"))
}
