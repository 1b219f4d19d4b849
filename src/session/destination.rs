//! The rules for a file that the user asks us to write.

use std::fs::{Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::model::Failure;

/// What is at `path` now, if we may write over it. A pipe or a terminal has nothing to lose.
pub fn check(path: &Path, force: bool) -> Result<Option<Metadata>, Failure> {
    let Ok(metadata) = path.metadata() else { return Ok(None) };
    let (kind, name) = (metadata.file_type(), path.display());
    if kind.is_dir() {
        Err(Failure::input(format!("{name} is a folder. Name a file in it")))
    } else if force || kind.is_fifo() || kind.is_char_device() {
        Ok(Some(metadata))
    } else {
        Err(Failure::input(format!("{name} already exists. Choose another name, or add --force")))
    }
}

pub fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A file that goes away unless it is given its name. It has the permissions of any new file.
pub fn draft_in(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(".gpulat-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
}

pub fn unwritable(path: &Path, error: &io::Error) -> Failure {
    let (cause, advice) = match error.kind() {
        ErrorKind::NotFound => ("its folder does not exist".to_owned(), "Create it first"),
        ErrorKind::StorageFull => ("the disk is full".to_owned(), "Free some space"),
        ErrorKind::PermissionDenied => ("permission denied".to_owned(), "Choose another place"),
        _ => (error.to_string(), "Choose another place"),
    };
    Failure::output(format!("cannot write to {}: {cause}. {advice}", path.display()))
}
