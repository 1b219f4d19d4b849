//! The rules for a file that the user asks us to write.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{OFlags, StatVfs};
use rustix::io::Errno;
use tempfile::NamedTempFile;

use crate::model::Failure;

/// Left free for the rest of the system, or a twentieth of a small disk.
const RESERVE_BYTES: u64 = 256 << 20;
/// A FIFO's reader may be started a little after us.
const WAIT_FOR_READER: Duration = Duration::from_secs(5);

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

/// Opens what [`check`] found, for writing.
pub fn open_existing(path: &Path, existing: &Metadata) -> io::Result<File> {
    if existing.file_type().is_fifo() {
        open_fifo(path)
    } else {
        File::options().write(true).open(path)
    }
}

/// A plain `open` would wait for a reader for ever.
fn open_fifo(path: &Path) -> io::Result<File> {
    let deadline = Instant::now() + WAIT_FOR_READER;
    while Instant::now() < deadline {
        match File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::NXIO) => {
                std::thread::sleep(Duration::from_millis(20));
            }
            opened => {
                let file = opened?;
                rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
                return Ok(file);
            }
        }
    }
    Err(ErrorKind::TimedOut.into())
}

/// Fails if an output is also an input or another output. Not even `--force` allows that.
pub fn check_apart<'a>(
    outputs: impl IntoIterator<Item = &'a Path>,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<(), Failure> {
    let inputs: Vec<_> = inputs.into_iter().filter_map(Identity::of).collect();
    let mut earlier = Vec::new();
    for path in outputs {
        let (Some(identity), name) = (Identity::of(path), path.display()) else { continue };
        if inputs.contains(&identity) {
            return Err(Failure::input(format!("{name} is the input. Choose another name")));
        }
        if earlier.contains(&identity) {
            return Err(Failure::input(format!(
                "two outputs would be written to {name}. Give each a file of its own"
            )));
        }
        earlier.push(identity);
    }
    Ok(())
}

/// The same for all paths that lead to one file.
#[derive(PartialEq)]
enum Identity {
    Existing { device: u64, inode: u64 },
    New(PathBuf),
}

impl Identity {
    /// `-`, a terminal and `/dev/null` have none, because they hold nothing that could be lost.
    fn of(path: &Path) -> Option<Self> {
        match path.metadata() {
            _ if path == Path::new("-") => None,
            Ok(file) if file.file_type().is_char_device() => None,
            Ok(file) => Some(Self::Existing { device: file.dev(), inode: file.ino() }),
            Err(_) => Some(Self::New(folder(path).canonicalize().ok()?.join(path.file_name()?))),
        }
    }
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
        ErrorKind::TimedOut if path.metadata().is_ok_and(|it| it.file_type().is_fifo()) => {
            ("it is a FIFO that nobody reads".to_owned(), "Start its reader first")
        }
        ErrorKind::FileTooLarge => ("the file is too large".to_owned(), "Raise `ulimit -f`"),
        ErrorKind::PermissionDenied => ("permission denied".to_owned(), "Choose another place"),
        _ => (bare.to_owned(), "Choose another place"),
    };
    Failure::output(format!("cannot write to {}: {cause}. {advice}", path.display()))
}
