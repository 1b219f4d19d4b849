//! Files: our recordings, what we import and what we export.

pub mod traces;
