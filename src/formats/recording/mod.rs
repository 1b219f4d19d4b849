//! gpulat's recording format. Every later version must read it.
//! `docs/recording.md` describes it byte by byte.
//!
//! ```text
//! events ─▶ Packer ─▶ Packed ─▶ BlockWriter ─▶ bytes ─▶ Scanner ─▶ payload ─▶ Recovery ─▶ events
//! ```

mod block;
mod block_writer;
mod columns;
mod context;
mod packer;
mod payload;
mod reader;
mod recovery;
mod scanner;
#[cfg(test)]
mod tests;

pub use block_writer::BlockWriter;
pub use context::Context;
pub use packer::{Packed, Packer};
pub use reader::{Reader, recognise};
