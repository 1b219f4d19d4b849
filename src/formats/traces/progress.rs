//! How a reader of traces tells how far it has got.

/// Told how much of a database has been read, from 0 to 1. For text, the caller counts the bytes.
pub type Progress<'a> = &'a (dyn Fn(f64) + Sync);
