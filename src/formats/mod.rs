//! Files: our recordings, what we import and what we export.

pub mod export;
pub mod recording;
pub mod samples;
#[cfg(test)]
pub mod testing;
pub mod text;
pub mod traces;
