//! Reads JSON as a stream, and tolerates the faults that profilers write into it.

mod buffer;
mod scanner;

pub use buffer::Buffer;
pub use scanner::{ScanError, Scanner, unescaped};
