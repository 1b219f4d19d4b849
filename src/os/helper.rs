//! The small shells that work for gpulat beside a watched program.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use super::priority::Background;

/// It has no streams yet, and neither the program's priority nor its core.
pub fn shell(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script, "sh"]);
    shell.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let background = Background::get();
    // SAFETY: it only makes system calls, which may be made between `fork` and `exec`. All-zero
    // bytes are an empty set of signals.
    unsafe {
        shell.pre_exec(move || {
            background.apply_to(None);
            libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
            Ok(())
        });
    }
    shell
}
