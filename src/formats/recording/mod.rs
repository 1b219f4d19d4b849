//! Our own file format, which is for ever. `docs/recording.md` gives it byte by byte.
//!
//! ```text
//! events ─▶ Packer ─▶ Packed ─▶ Framer ─▶ bytes ─▶ Scanner ─▶ payload ─▶ Mender ─▶ events
//! ```

mod block;
mod columns;
mod context;
mod framer;
mod mender;
mod packer;
mod payload;
mod reader;
mod scanner;
#[cfg(test)]
mod tests;

pub use framer::Framer;
pub use packer::{Packed, Packer};
pub use reader::{Reader, recognise};
