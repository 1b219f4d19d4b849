//! The file that a recording goes to.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::model::Failure;
use crate::session::destination;

/// Left free for the rest of the system, or a twentieth of a small disk.
const RESERVE_BYTES: u64 = 256 << 20;

pub trait Disk: Send + 'static {
    /// Returns when the bytes would survive a power loss.
    fn append(&mut self, bytes: &[u8]) -> io::Result<()>;

    /// How many more bytes may be written, if that is known.
    fn free_bytes(&self) -> Option<u64>;
}

pub struct RecordingFile {
    path: PathBuf,
    /// A new file is created only with the first bytes; one that exists is opened at once.
    file: Option<File>,
    begun: bool,
    /// Not a pipe or a device.
    regular: bool,
}

impl RecordingFile {
    /// Makes sure that `path` can be written, and leaves it as it is.
    pub fn reserve(path: &Path, force: bool) -> Result<Self, Failure> {
        let unwritable = |error| destination::unwritable(path, &error);
        let existing = destination::check(path, force)?;
        let file = if existing.is_some() {
            Some(File::options().write(true).open(path).map_err(unwritable)?)
        } else {
            File::create_new(path).and_then(|_| std::fs::remove_file(path)).map_err(unwritable)?;
            None
        };
        let regular = existing.is_none_or(|metadata| metadata.is_file());
        if regular && file.as_ref().is_some_and(is_locked) {
            let path = path.display();
            return Err(Failure::output(format!(
                "{path} is being recorded to. Choose another name"
            )));
        }
        let reserved = Self { path: path.to_owned(), file, begun: false, regular };
        if reserved.free_bytes() == Some(0) {
            return Err(Failure::output(format!(
                "cannot record to {}: the disk is nearly full. Free some space, or use another",
                path.display()
            )));
        }
        Ok(reserved)
    }

    fn begin(&mut self) -> io::Result<()> {
        match &self.file {
            Some(file) if self.regular => file.set_len(0)?,
            Some(_) => {}
            None => {
                let file = self.file.insert(File::create_new(&self.path)?);
                // Errors are ignored, because some file systems cannot lock or sync a folder.
                let _ = file.try_lock();
                let _ = File::open(destination::folder(&self.path)).and_then(|it| it.sync_all());
            }
        }
        self.begun = true;
        Ok(())
    }
}

/// Takes the lock if it is free.
fn is_locked(file: &File) -> bool {
    matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

impl Disk for RecordingFile {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if !self.begun {
            self.begin()?;
        }
        let file = self.file.as_mut().ok_or(ErrorKind::NotFound)?;
        file.write_all(bytes)?;
        match file.sync_data() {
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
        let disk = match &self.file {
            _ if !self.regular => return None,
            Some(file) => rustix::fs::fstatvfs(file),
            None => rustix::fs::statvfs(destination::folder(&self.path)),
        };
        let disk = disk.ok().filter(|disk| disk.f_blocks > 0)?;
        let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
        Some(bytes(disk.f_bavail).saturating_sub(RESERVE_BYTES.min(bytes(disk.f_blocks) / 20)))
    }
}
