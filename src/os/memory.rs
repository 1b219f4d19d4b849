//! Reads another process's memory without stopping it, and maps the files of its code.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use memmap2::Mmap;

#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pid: libc::pid_t,
}

impl Memory {
    pub fn of(pid: u32) -> Self {
        Self { pid: pid.cast_signed() }
    }

    /// Returns how many bytes it read. That is fewer than asked for where a mapping ends.
    pub fn read_some(self, address: u64, into: &mut [u8]) -> io::Result<usize> {
        let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
        let remote = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: into.len() };
        // SAFETY: the kernel writes only into `into`, and checks the other process's address.
        let count = unsafe { libc::process_vm_readv(self.pid, &local, 1, &remote, 1, 0) };
        usize::try_from(count).map_err(|_| io::Error::last_os_error())
    }

    /// Whether the kernel refuses all reading, as opposed to reading at a bad address.
    pub fn is_refused(self) -> bool {
        let error = self.read_some(0, &mut [0]).err().and_then(|error| error.raw_os_error());
        matches!(error, Some(libc::EPERM | libc::EACCES | libc::ENOSYS))
    }

    pub fn array<const N: usize>(self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        (self.read_some(address, &mut bytes).ok()? == N).then_some(bytes)
    }

    pub fn word(self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_ne_bytes)
    }

    /// Up to `length` bytes, and none at a bad address.
    pub fn up_to(self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let count = self.read_some(address, &mut bytes).unwrap_or(0);
        bytes.truncate(count);
        bytes
    }
}

pub fn word_at(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub fn int_at(bytes: &[u8], offset: usize) -> Option<i32> {
    Some(i32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// A binary that a running program has loaded. Only the pages that are read take memory.
pub struct MappedFile {
    file: File,
    bytes: Mmap,
    stamp: (u64, i64, i64),
}

impl MappedFile {
    pub fn open(path: &str) -> Option<Self> {
        let file = File::open(path).ok()?;
        let stamp = size_and_time(&file)?;
        // SAFETY: linkers and installers write a new file. `cp` writes in place, which soon crashes
        // the program too, and `is_unchanged` is asked before each use.
        let bytes = unsafe { Mmap::map(&file) }.ok()?;
        Some(Self { file, bytes, stamp })
    }

    /// Reading a file that has been cut short would raise SIGBUS.
    pub fn is_unchanged(&self) -> bool {
        size_and_time(&self.file) == Some(self.stamp)
    }

    /// It leads to this very file, also after another has taken its name.
    pub fn path(&self) -> String {
        format!("/proc/self/fd/{}", self.file.as_raw_fd())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

fn size_and_time(file: &File) -> Option<(u64, i64, i64)> {
    file.metadata().ok().map(|it| (it.size(), it.mtime(), it.mtime_nsec()))
}
