//! A profiler trace of the user's own program, whatever its file format.

/// What a trace shows about a segment beyond its samples. It follows them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TraceFacts {}

/// Which launches of a trace to look at.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TraceFilter {}
