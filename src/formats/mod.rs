//! Files: our recordings, what we import and what we export.

pub mod export;
mod json;
pub mod logs;
pub mod recording;
pub mod tegrastats;
#[cfg(test)]
pub mod testing;
pub mod text;
pub mod traces;
pub mod unsupported;
