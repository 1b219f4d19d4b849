//! The file that a recording goes to.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::model::Failure;
use crate::session::destination;

pub trait Disk: Send + 'static {
    /// Returns when the bytes would survive a power loss. `NotFound` means that the file is gone.
    fn append(&mut self, bytes: &[u8]) -> io::Result<()>;

    /// How many more bytes may be written, if that is known.
    fn free_bytes(&self) -> Option<u64>;
}

pub struct RecordingFile {
    path: PathBuf,
    file: File,
    /// We made the file, and remove it again unless something gets written.
    created: bool,
    begun: bool,
    /// Not a pipe or a device.
    regular: bool,
}

impl RecordingFile {
    /// Takes `path` and locks it, so that a second run fails before it measures. A file that exists
    /// stays as it is until the first bytes come.
    pub fn reserve(path: &Path, force: bool) -> Result<Self, Failure> {
        let name = path.display();
        let in_use =
            || Failure::output(format!("{name} is being recorded to. Choose another name"));
        let existing = destination::check(path, force)?;
        let opened = match &existing {
            Some(existing) => destination::open_existing(path, existing),
            None => File::create_new(path),
        };
        let file = opened.map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists if path.exists() => in_use(),
            _ => destination::unwritable(path, &error),
        })?;
        let (created, regular) = (existing.is_none(), existing.is_none_or(|it| it.is_file()));
        if regular && is_locked(&file) {
            return Err(in_use());
        }
        let reserved = Self { path: path.to_owned(), file, created, begun: false, regular };
        if reserved.free_bytes() == Some(0) {
            return Err(Failure::output(format!(
                "cannot record to {name}: the disk is nearly full. Free some space, or use another"
            )));
        }
        Ok(reserved)
    }

    fn begin(&mut self) -> io::Result<()> {
        self.begun = true;
        if self.regular {
            self.file.set_len(0)?;
            // Errors are ignored, because some file systems cannot sync a folder.
            let _ = File::open(destination::folder(&self.path)).and_then(|it| it.sync_all());
        }
        Ok(())
    }

    fn is_deleted(&self) -> bool {
        self.regular && self.file.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
    }
}

impl Drop for RecordingFile {
    fn drop(&mut self) {
        if self.created && !self.begun && !self.is_deleted() {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

/// Takes the lock if it is free.
fn is_locked(file: &File) -> bool {
    matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

impl Disk for RecordingFile {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.is_deleted() {
            return Err(ErrorKind::NotFound.into());
        }
        if !self.begun {
            self.begin()?;
        }
        self.file.write_all(bytes)?;
        match self.file.sync_data() {
            // Pipes, devices and some network file systems cannot sync.
            Err(error)
                if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) =>
            {
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn free_bytes(&self) -> Option<u64> {
        let disk = rustix::fs::fstatvfs(&self.file).ok().filter(|_| self.regular)?;
        destination::spare_bytes(&disk)
    }
}
