//! A file that appears whole or not at all, and until then leaves an older one alone.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat};
use tempfile::NamedTempFile;

use super::destination::{check, draft_in, folder, open_existing, unwritable};
use crate::model::Failure;

pub struct Replacement {
    draft: Draft,
    path: PathBuf,
    force: bool,
}

enum Draft {
    /// It has no name until it is complete, so nothing is left behind if the process is killed.
    Unnamed(File),
    /// For a file system that cannot make unnamed files.
    Hidden(NamedTempFile),
    /// A pipe or a device, which can only be written to.
    Direct(File),
}

impl Replacement {
    pub fn begin(path: &Path, force: bool) -> Result<Self, Failure> {
        let existing = check(path, force)?;
        // A symbolic link stays, and its target is replaced.
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let draft = match &existing {
            Some(existing) if !existing.is_file() => {
                open_existing(path, existing).map(Draft::Direct)
            }
            _ => Draft::in_folder(folder(&target)),
        };
        let draft = draft.map_err(|error| unwritable(path, &error))?;
        let mut replacement = Self { draft, path: target, force };
        replacement.keep_mode_of(existing);
        Ok(replacement)
    }

    /// Replaces whatever has this name by then, and follows no link that has appeared there.
    pub fn of_name(path: &Path) -> Result<Self, Failure> {
        let draft = Draft::in_folder(folder(path)).map_err(|error| unwritable(path, &error))?;
        let mut replacement = Self { draft, path: path.to_owned(), force: true };
        replacement.keep_mode_of(path.symlink_metadata().ok());
        Ok(replacement)
    }

    fn keep_mode_of(&mut self, existing: Option<Metadata>) {
        if let Some(existing) = existing.filter(|existing| existing.is_file()) {
            // A file system without modes, such as FAT, refuses this, and has nothing to keep.
            let _ = self.writer().set_permissions(existing.permissions());
        }
    }

    pub fn writer(&mut self) -> &mut File {
        match &mut self.draft {
            Draft::Hidden(draft) => draft.as_file_mut(),
            Draft::Unnamed(file) | Draft::Direct(file) => file,
        }
    }

    pub fn commit(self) -> io::Result<()> {
        let Self { draft, path, force } = self;
        let hidden = match draft {
            Draft::Direct(_) => return Ok(()),
            Draft::Hidden(draft) => draft.into_temp_path(),
            Draft::Unnamed(file) if !force => return link(&file, &path),
            // A link cannot replace a file, so it gets a hidden name for a moment.
            Draft::Unnamed(file) => {
                let named = tempfile::Builder::new()
                    .prefix(".gpulat-")
                    .make_in(folder(&path), |name| link(&file, name));
                named?.into_temp_path()
            }
        };
        let named = if force { hidden.persist(path) } else { hidden.persist_noclobber(path) };
        named.map_err(|refused| refused.error)
    }
}

/// Writes a file that must not exist yet. It is whole and on the disk, or absent.
pub fn write_new(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file =
        Replacement { draft: Draft::in_folder(folder(path))?, path: path.into(), force: false };
    file.writer().write_all(bytes)?;
    file.writer().sync_all()?;
    file.commit()
}

impl Draft {
    fn in_folder(folder: &Path) -> io::Result<Self> {
        unnamed_in(folder).map(Self::Unnamed).or_else(|_| draft_in(folder).map(Self::Hidden))
    }
}

/// Its mode follows the umask.
fn unnamed_in(folder: &Path) -> io::Result<File> {
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666))?);
    // Naming it later needs /proc.
    in_proc(&file).symlink_metadata().map(|_| file)
}

fn in_proc(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn link(file: &File, name: &Path) -> io::Result<()> {
    Ok(linkat(CWD, in_proc(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
}
