//! This process, and what it may use.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use sysinfo::{MemoryRefreshKind, System};

/// Takes standard output for our own use. What a library prints goes to standard error instead.
pub fn take_stdout() -> io::Result<File> {
    let private = io::stdout().as_fd().try_clone_to_owned()?;
    // SAFETY: both descriptors are open for the life of the process, and stay so.
    if unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(private.into())
}

/// Sets the name that `top` shows. Call it on the main thread.
pub fn name_process(name: &CStr) {
    // Nothing depends on the name, so a failure is ignored.
    let _ = rustix::thread::set_name(name);
}

/// Skips the libraries' exit handlers, which would wait for a driver call that hangs.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: it ends the process, and has no precondition.
    unsafe { libc::_exit(status) }
}

/// Whether the file exists and this user may not open it.
pub fn is_denied(path: &Path) -> bool {
    access(path, Access::READ_OK | Access::WRITE_OK) == Err(Errno::ACCESS)
}

/// Host memory that can be had without swapping, in bytes.
pub fn available_memory() -> Option<u64> {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    (system.total_memory() > 0).then(|| system.available_memory())
}

/// What this process may still allocate, within the host's memory, its cgroup and `ulimit`.
pub fn memory_for_data() -> Option<u64> {
    /// The program, its threads' stacks and the allocator's arenas count against `ulimit -v`.
    const ADDRESSES_IN_USE: u64 = 96 << 20;
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    // The cgroup's own figure for free memory counts the page cache as used.
    let cgroup =
        system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    let addresses = getrlimit(Resource::As).current;
    let addresses = addresses.map(|limit| limit.saturating_sub(ADDRESSES_IN_USE).max(limit / 4));
    let limits = [available_memory(), cgroup, addresses, getrlimit(Resource::Data).current];
    limits.into_iter().flatten().min()
}

/// A container's first process inherits the orphans, which stay as zombies until it asks for them.
pub fn reap_orphans(own_child: u32) {
    if std::process::id() != 1 {
        return;
    }
    // SAFETY: zeros are a valid `siginfo_t`, whose pid stays 0 when no child has ended.
    unsafe {
        let mut ended: libc::siginfo_t = std::mem::zeroed();
        let peek = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        while libc::waitid(libc::P_ALL, 0, &mut ended, peek) == 0
            && ![0, own_child].contains(&ended.si_pid().unsigned_abs())
        {
            libc::waitpid(ended.si_pid(), std::ptr::null_mut(), 0);
            ended = std::mem::zeroed();
        }
    }
}
