//! Where the sockets are, and who may open them.
//!
//! They are not in `XDG_RUNTIME_DIR`: a service has none, and a login's is removed at logout.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::geteuid;

pub const FOLDER_VARIABLE: &str = "GPULAT_SOCKET_DIR";
/// Each service has a folder of its own there, whose name begins like this.
const SERVICE_FOLDERS: (&str, &str) = ("/run", "gpulat");
const USER_FOLDERS: (&str, &str) = ("/tmp", "gpulat-");

/// This process's listener. Dropping it removes its file.
pub struct Socket {
    pub listener: UnixListener,
    path: PathBuf,
}

impl Socket {
    /// The error is advice for the user.
    pub fn bind() -> Result<Self, String> {
        let folder = chosen_folder().unwrap_or_else(own_folder);
        Self::bind_in(&folder).map_err(|error| {
            format!(
                "`gpulat attach` cannot reach this process: {}: {error}. Set {FOLDER_VARIABLE} to \
                 a folder of your own",
                folder.display()
            )
        })
    }

    /// False once its file has been removed, as a cleaner of `/tmp` may do.
    pub fn is_reachable(&self) -> bool {
        self.path.exists()
    }

    fn bind_in(folder: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // Anyone can create a name in /tmp, and must not get our socket that way.
        let metadata = folder.symlink_metadata()?;
        if metadata.uid() != geteuid().as_raw() || folder.metadata()?.mode() & 0o022 != 0 {
            return Err(io::Error::other("another user can write to it"));
        }
        let path = folder.join(format!("{}.sock", std::process::id()));
        if connect(&path).is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused) {
            fs::remove_file(&path)?;
        }
        // The mode is set before listening, so there is no moment at which others can connect.
        let socket = new_socket()?;
        rustix::net::bind(&socket, &SocketAddrUnix::new(&path)?)?;
        let this = Self { listener: socket.into(), path };
        fs::set_permissions(&this.path, Permissions::from_mode(0o600))?;
        rustix::net::listen(&this.listener, 16)?;
        Ok(this)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Fails instead of waiting when the listener has stopped accepting.
pub fn connect(path: &Path) -> io::Result<UnixStream> {
    let socket = new_socket()?;
    rustix::net::connect(&socket, &SocketAddrUnix::new(path)?)?;
    let stream = UnixStream::from(socket);
    stream.set_nonblocking(false)?;
    Ok(stream)
}

/// The sockets that this user can see, with the ids of their processes. Root sees every user's.
pub fn list() -> Vec<(u32, PathBuf)> {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let of_services = entries(Path::new(SERVICE_FOLDERS.0))
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(SERVICE_FOLDERS.1))
        .map(|entry| entry.path());
    let folders = match chosen_folder() {
        Some(folder) => vec![folder],
        None if geteuid().is_root() => {
            let (parent, prefix) = USER_FOLDERS;
            let of_users = entries(Path::new(parent)).filter(|entry| {
                let name = entry.file_name();
                name.to_str()
                    .and_then(|name| name.strip_prefix(prefix)?.parse::<u32>().ok())
                    .is_some()
            });
            of_users.map(|entry| entry.path()).chain(of_services).collect()
        }
        None => of_services.chain([own_folder()]).collect(),
    };
    let sockets = folders.iter().flat_map(|folder| entries(folder)).filter_map(|entry| {
        let pid = entry.file_name().to_str()?.strip_suffix(".sock")?.parse().ok()?;
        entry.file_type().is_ok_and(|kind| kind.is_socket()).then(|| (pid, entry.path()))
    });
    let mut sockets: Vec<_> = sockets.collect();
    sockets.sort();
    sockets
}

fn new_socket() -> io::Result<std::os::fd::OwnedFd> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    Ok(rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?)
}

fn chosen_folder() -> Option<PathBuf> {
    std::env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

fn own_folder() -> PathBuf {
    let (parent, prefix) = USER_FOLDERS;
    Path::new(parent).join(format!("{prefix}{}", geteuid().as_raw()))
}
