//! Drives the real binary. One test program for all topics, because each one more costs a link.
#![allow(clippy::unwrap_used, dead_code)]

mod support;
mod sweep;
