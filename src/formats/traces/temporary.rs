//! Temporary files, for what cannot be read as a stream.

use std::fs::File;
use std::io::{self, BufRead, Write};
use std::path::Path;

use tempfile::TempDir;

use super::advice;
use crate::model::Failure;

/// A temporary folder, removed when it is dropped.
pub fn folder() -> Result<TempDir, Failure> {
    tempfile::Builder::new().prefix("gpulat-").tempdir().map_err(unwritable)
}

/// Calls `read` with `path`, or else with a temporary copy of `bytes`.
pub fn on_disk<T>(
    path: Option<&Path>,
    mut bytes: impl BufRead,
    name: impl AsRef<Path>,
    read: impl FnOnce(&Path) -> Result<T, Failure>,
) -> Result<T, Failure> {
    if let Some(path) = path.filter(|path| path.is_file()) {
        return read(path);
    }
    let folder = folder()?;
    let copy = folder.path().join(name);
    let mut file = File::create(&copy).map_err(unwritable)?;
    loop {
        let chunk = bytes.fill_buf().map_err(|error| advice::unreadable(&error, advice::NSYS))?;
        let length = chunk.len();
        if length == 0 {
            return read(&copy);
        }
        file.write_all(chunk).map_err(unwritable)?;
        bytes.consume(length);
    }
}

fn unwritable(error: io::Error) -> Failure {
    Failure::output(format!(
        "cannot write a temporary file ({error}). Set TMPDIR to a folder with enough room"
    ))
}
