//! Finds the measurement to attach to.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use rustix::net::sockopt::socket_peercred;
use rustix::process::{Uid, geteuid};

use super::{Greeting, socket};
use crate::model::Failure;
use crate::model::text::printable;

const GREETING_WAIT: Duration = Duration::from_secs(5);
const LONGEST_GREETING: u64 = 1 << 16;

/// A measuring process that has greeted us.
pub struct Instance {
    pub pid: u32,
    pub greeting: Greeting,
    /// Its user, as the kernel tells it.
    uid: Uid,
    pub(super) stream: BufReader<UnixStream>,
}

/// The instance with this process id, or else the only one. Stale sockets are removed.
pub fn find(wanted: Option<u32>) -> Result<Instance, Failure> {
    let (mut found, mut stale) = (Vec::new(), None);
    let sockets = socket::list().into_iter();
    for (pid, path) in sockets.filter(|(pid, _)| wanted.is_none_or(|wanted| wanted == *pid)) {
        match greet(pid, &path) {
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                let _ = std::fs::remove_file(path);
                stale = Some(pid);
            }
            greeted => found.push((pid, greeted)),
        }
    }
    if found.iter().any(|(_, greeted)| greeted.is_ok()) {
        // A service's socket, which only root may open, is no second choice.
        let is_denied = |error: &io::Error| error.kind() == ErrorKind::PermissionDenied;
        found.retain(|(_, greeted)| !greeted.as_ref().is_err_and(is_denied));
    }
    if found.len() > 1 {
        let lines = found.iter().map(|(pid, greeted)| match greeted {
            Ok(instance) => format!("\n{pid:>9}  {}", printable(&instance.greeting.command)),
            Err(_) => format!("\n{pid:>9}  (does not answer)"),
        });
        let list: String = lines.collect();
        return Err(Failure::input(format!(
            "several measurements are under way. Name one: gpulat attach PID{list}"
        )));
    }
    match found.pop() {
        Some((_, Ok(instance))) => instance.checked(),
        Some((pid, Err(error))) => Err(unanswered(pid, &error)),
        None => Err(none_found(wanted, stale)),
    }
}

fn greet(pid: u32, path: &Path) -> io::Result<Instance> {
    let mut stream = BufReader::new(socket::connect(path)?);
    let uid = socket_peercred(stream.get_ref())?.uid;
    // Anyone can make a folder in /tmp under our name, and serve invented data from it.
    if uid != geteuid() && !uid.is_root() && !geteuid().is_root() {
        return Err(ErrorKind::PermissionDenied.into());
    }
    stream.get_ref().set_read_timeout(Some(GREETING_WAIT))?;
    let mut line = Vec::new();
    stream.by_ref().take(LONGEST_GREETING).read_until(b'\n', &mut line)?;
    stream.get_ref().set_read_timeout(None)?;
    Ok(Instance { pid, uid, greeting: serde_json::from_slice(&line)?, stream })
}

impl Instance {
    fn checked(self) -> Result<Self, Failure> {
        let (pid, theirs) = (self.pid, printable(&self.greeting.version));
        let ours = env!("CARGO_PKG_VERSION");
        if theirs != ours {
            // Root must not be advised to run another user's program with its own rights.
            let sudo = geteuid().is_root().then(|| format!("sudo -u '#{}' ", self.uid.as_raw()));
            let sudo = sudo.unwrap_or_default();
            return Err(Failure::input(format!(
                "process {pid} is gpulat {theirs}, and this is version {ours}. Attach with its own \
                 version: {sudo}/proc/{pid}/exe attach {pid}"
            )));
        }
        if self.greeting.full {
            return Err(Failure::input(format!("process {pid} has too many viewers. Close one")));
        }
        Ok(self)
    }
}

fn unanswered(pid: u32, error: &io::Error) -> Failure {
    Failure::input(match error.kind() {
        ErrorKind::PermissionDenied => format!("process {pid} is another user's. Attach with sudo"),
        ErrorKind::InvalidData => {
            format!("process {pid} does not answer as gpulat does. It may be another version")
        }
        _ => format!("process {pid} does not answer. It may be stopped: see `ps -o stat {pid}`"),
    })
}

fn none_found(wanted: Option<u32>, stale: Option<u32>) -> Failure {
    let what = match (stale, wanted) {
        (Some(pid), _) => format!("process {pid} has ended, and its stale socket was removed"),
        (None, Some(pid)) => format!("process {pid} is no `gpulat run` or `gpulat watch` of yours"),
        (None, None) => "no `gpulat run` or `gpulat watch` of yours is under way".to_owned(),
    };
    Failure::input(format!(
        "{what}. Start one, or use sudo for a service's or another user's. If it was started with \
         {}, set that here too",
        socket::FOLDER_VARIABLE
    ))
}
