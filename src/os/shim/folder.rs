//! The private folder in which a program finds the shim.

use std::ffi::{CStr, OsStr, c_void};
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use libloading::Library;
use tempfile::TempDir;

use super::receiver::{Connection, Receiver};
use super::{bridges, image, linkable};
use crate::os::helper;

pub(super) const DRIVER: &str = "libcuda.so.1";
const PREFIX: &str = "gpulat-watch-";
const SOCKET: &str = "socket";

pub struct Driver {
    library: Library,
    path: PathBuf,
}

/// Asks the loader, since the driver's place differs between systems and Jetson releases.
pub fn find_driver() -> Option<Driver> {
    // SAFETY: the driver does nothing until it is initialised. `dladdr` fills in a name that lives
    // as long as the library.
    unsafe {
        let library = Library::new(DRIVER).ok()?;
        let function = *library.get::<*const c_void>(b"cuInit").ok()?;
        let mut place: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(function, &mut place) == 0 || place.dli_fname.is_null() {
            return None;
        }
        let path = OsStr::from_bytes(CStr::from_ptr(place.dli_fname).to_bytes());
        Some(Driver { path: std::path::absolute(path).ok()?, library })
    }
}

/// It goes when this is dropped, and also when gpulat is killed. Processes that start afterwards
/// then load the real driver.
pub struct Folder {
    folder: TempDir,
    receiver: Receiver,
    cleaner: Option<Child>,
    /// systemd ages old files out of /tmp, but not from a folder that is locked.
    _lock: fs::File,
    driver: PathBuf,
}

impl Folder {
    /// `cycle` is the name of an NVTX range. The error is that of the last place that was tried.
    pub fn create(driver: &Driver, cycle: &str) -> io::Result<Self> {
        let variable = |name| std::env::var_os(name).map(PathBuf::from);
        // The user's own places come first: the name stays in the program's search path after the
        // folder has gone, and there nobody else can create it again.
        let own = ["XDG_RUNTIME_DIR", "RUNTIME_DIRECTORY"].into_iter().filter_map(variable);
        let home = std::env::home_dir().into_iter().flat_map(|home| [home.join(".cache"), home]);
        let shared = ["/tmp", "/dev/shm", "/var/tmp"].map(PathBuf::from);
        let mut error = io::Error::from(ErrorKind::NotFound);
        for parent in own.chain(home).chain(variable("TMPDIR")).chain(shared) {
            match Self::create_in(&parent, driver, cycle) {
                Ok(folder) => return Ok(folder),
                Err(reason) => error = reason,
            }
        }
        Err(error)
    }

    fn create_in(parent: &Path, driver: &Driver, cycle: &str) -> io::Result<Self> {
        fn bytes(path: &Path) -> &[u8] {
            path.as_os_str().as_bytes()
        }
        if !parent.is_absolute() || bytes(parent).iter().any(|byte| b":;$".contains(byte)) {
            return Err(io::Error::other("its name cannot stand in a search path"));
        }
        remove_abandoned(parent);
        let private = Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        let socket = folder.path().join(SOCKET);
        // SAFETY: the symbol is only looked for.
        let has = |name: &[u8]| unsafe { driver.library.get::<*const c_void>(name) }.is_ok();
        let needed = bridges::build(folder.path(), &driver.path)?;
        let image = image::fitted(needed.as_bytes(), bytes(&socket), cycle.as_bytes(), has)
            .ok_or_else(|| io::Error::other("a path is too long"))?;
        let image = linkable::with_functions_of(&driver.path, &image).unwrap_or(image);
        fs::write(folder.path().join(DRIVER), image)?;
        check_executable(&folder.path().join(DRIVER))?;
        symlink(DRIVER, folder.path().join("libcuda.so"))?;
        let receiver = Receiver::bind(&socket)?;
        let _lock = fs::File::open(folder.path())?;
        let _ = _lock.try_lock();
        let (cleaner, driver) = (start_cleaner(folder.path()).ok(), driver.path.clone());
        Ok(Self { cleaner, folder, receiver, _lock, driver })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The real one.
    pub fn driver(&self) -> &Path {
        &self.driver
    }

    pub fn library(&self) -> PathBuf {
        self.path().join(DRIVER)
    }

    /// The processes that have opened the driver since the last call.
    pub fn accept(&mut self) -> Vec<Connection> {
        self.receiver.accept()
    }
}

/// A library that is found and cannot be mapped, as on a `noexec` mount, would stop the program.
fn check_executable(library: &Path) -> io::Result<()> {
    let (file, access) = (fs::File::open(library)?, libc::PROT_READ | libc::PROT_EXEC);
    // SAFETY: it is a new mapping, which is never used.
    unsafe {
        match libc::mmap(std::ptr::null_mut(), 1, access, libc::MAP_PRIVATE, file.as_raw_fd(), 0) {
            libc::MAP_FAILED => return Err(io::Error::last_os_error()),
            memory => libc::munmap(memory, 1),
        };
    }
    Ok(())
}

/// A power cut leaves a folder behind, and so does killing the cleaner together with gpulat.
fn remove_abandoned(parent: &Path) {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().as_bytes().starts_with(PREFIX.as_bytes()))
    {
        let (folder, user) = (entry.path(), rustix::process::geteuid().as_raw());
        let ours = entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == user);
        let refused = |error: io::Error| error.kind() == ErrorKind::ConnectionRefused;
        if ours && UnixStream::connect(folder.join(SOCKET)).is_err_and(refused) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

/// A shell that removes the folder when its input closes, which it does however gpulat ends.
fn start_cleaner(folder: &Path) -> io::Result<Child> {
    helper::shell(r#"trap '' HUP INT TERM; read _; exec rm -rf -- "$FOLDER""#)
        .env("FOLDER", folder)
        .stdin(Stdio::piped())
        .process_group(0)
        .spawn()
}

impl Drop for Folder {
    fn drop(&mut self) {
        if let Some(cleaner) = &mut self.cleaner {
            let _ = cleaner.kill().and_then(|()| cleaner.wait());
        }
    }
}
