//! Starting this binary again, in another role.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

pub const PROBE_COMMAND: &str = "__probe";
pub const ALLOCATOR_COMMAND: &str = "__allocate";
pub const BULK_COMMAND: &str = "__bulk";
pub const CONNECTIONS_VARIABLE: &str = "CUDA_DEVICE_MAX_CONNECTIONS";

/// Names a program to start instead of ours, such as a script that adds an emulator.
const PROGRAM_VARIABLE: &str = "GPULAT_PROBE_PROGRAM";

/// The command that starts this binary in a role. Closing its standard input tells it to end. It
/// has its own process group, so that Ctrl-C does not kill it with work in flight.
pub fn own_command(role: &str) -> Command {
    // `/proc/self/exe` still leads to this binary after an upgrade has replaced the file.
    let mut command = Command::new(stand_in().unwrap_or_else(|| "/proc/self/exe".into()));
    command.arg0("gpulat").arg(role).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

/// A name by which another process can start this binary, while this one lives.
pub fn own_program() -> PathBuf {
    stand_in().unwrap_or_else(|| format!("/proc/{}/exe", std::process::id()).into())
}

fn stand_in() -> Option<PathBuf> {
    std::env::var_os(PROGRAM_VARIABLE).map(PathBuf::from)
}
