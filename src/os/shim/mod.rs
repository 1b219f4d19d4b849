//! gpulat's side of the shim, the library that `watch` puts inside a program.

mod bridges;
mod folder;
mod image;
mod linkable;
mod receiver;
#[path = "../../../shim/wire.rs"]
pub mod wire;

pub use folder::{Folder, find_driver};
pub use receiver::Connection;

/// A C string in a record.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
