//! The rules for a file that the user asks us to write.

use std::fs::{Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::StatVfs;
use tempfile::NamedTempFile;

use crate::model::Failure;

/// Left free for the rest of the system, or a twentieth of a small disk.
const RESERVE_BYTES: u64 = 256 << 20;

/// Fails unless `path` may be written, and returns what is there now. A pipe or a terminal needs no
/// `force`, because writing to it destroys nothing.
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

/// Not even `--force` lets an export take the place of its own input.
pub fn check_apart(path: &Path, input: &Path) -> Result<(), Failure> {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    if identity(path).is_some() && identity(path) == identity(input) {
        return Err(Failure::input(format!(
            "{} is the input. Choose another name",
            path.display()
        )));
    }
    Ok(())
}

pub fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A hidden file that is deleted unless it is persisted. Its mode follows the umask.
pub fn draft_in(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(".gpulat-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
}

/// How much we may write to this disk without filling it, if it has a size.
pub fn spare_bytes(disk: &StatVfs) -> Option<u64> {
    let (free, reserve) = free_and_reserve(disk)?;
    Some(free.saturating_sub(reserve))
}

/// How much must be freed before we may write `wanted` bytes to this disk.
pub fn lacking_bytes(disk: &StatVfs, wanted: u64) -> u64 {
    free_and_reserve(disk).map_or(0, |(free, reserve)| (reserve + wanted).saturating_sub(free))
}

fn free_and_reserve(disk: &StatVfs) -> Option<(u64, u64)> {
    let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
    (disk.f_blocks > 0)
        .then(|| (bytes(disk.f_bavail), RESERVE_BYTES.min(bytes(disk.f_blocks) / 20)))
}

pub fn unwritable(path: &Path, error: &io::Error) -> Failure {
    // The bare error, because tempfile adds the name of a draft, which differs each time.
    let text = error.to_string();
    let bare = text.split(" at path ").next().unwrap_or_default();
    let (cause, advice) = match error.kind() {
        ErrorKind::NotFound => ("its folder does not exist".to_owned(), "Create it first"),
        ErrorKind::StorageFull => ("the disk is full".to_owned(), "Free some space"),
        ErrorKind::FileTooLarge => ("the file is too large".to_owned(), "Raise `ulimit -f`"),
        ErrorKind::PermissionDenied => ("permission denied".to_owned(), "Choose another place"),
        _ => (bare.to_owned(), "Choose another place"),
    };
    Failure::output(format!("cannot write to {}: {cause}. {advice}", path.display()))
}
