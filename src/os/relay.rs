//! Passes signals on to a child, so that it gets each of them once.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

use super::signals::is_ignored;

/// Time for a signal that went to the whole group to end the witness, on a busy machine.
const WITNESS_PATIENCE: Duration = Duration::from_millis(150);

/// Signals that gpulat cannot leave as it got them, and whether each was ignored. Rust ignores
/// SIGPIPE, and with SIGCHLD ignored a child's status would be lost.
static INHERITED: [(i32, AtomicBool); 2] =
    [(libc::SIGPIPE, AtomicBool::new(false)), (libc::SIGCHLD, AtomicBool::new(false))];

/// It runs before `main`, and so before Rust has changed anything.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_INHERITED: extern "C" fn() = {
    extern "C" fn note() {
        for (signal, ignored) in &INHERITED {
            ignored.store(is_ignored(*signal), Ordering::Relaxed);
        }
        // SAFETY: the default action is no code of ours.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    }
    note
};

/// Gives the child its signals as gpulat got them. systemd starts services with SIGPIPE ignored.
pub fn inherit_signals(command: &mut Command) {
    // SAFETY: `signal` may be called between `fork` and `exec`, and ignoring is no code of ours.
    unsafe {
        command.pre_exec(|| {
            for (signal, _) in INHERITED.iter().filter(|it| it.1.load(Ordering::Relaxed)) {
                libc::signal(*signal, libc::SIG_IGN);
            }
            Ok(())
        });
    }
}

/// Catches the signals that would end this process. Start it before the child.
///
/// Ctrl-C and `kill -- -GROUP` reach a child in our group by themselves; `kill PID` does not.
/// Nothing in a signal tells them apart, so an idle process in the group serves as a witness.
pub struct Relay {
    signals: Signals,
    witness: Option<Child>,
}

impl Relay {
    pub fn catch() -> io::Result<Self> {
        let relay = Self::for_another_group()?;
        Ok(Self { witness: start_witness(), ..relay })
    }

    /// For a child outside our process group, which gets no signal by itself.
    pub fn for_another_group() -> io::Result<Self> {
        // The child inherits an ignored signal, as under `nohup`, only if we leave it so.
        let all = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
        let signals = Signals::new(all.into_iter().filter(|&signal| !is_ignored(signal)))?;
        Ok(Self { signals, witness: None })
    }

    /// Calls `send`, on a thread of its own, with each signal and whether our whole group had it.
    pub fn pass_on(self, send: impl Fn(i32, bool) + Send + 'static) -> io::Result<()> {
        let Self { mut signals, mut witness } = self;
        let relay = move || {
            for signal in signals.forever() {
                let ending = witness.as_mut().and_then(await_ending);
                if ending.is_some() {
                    witness = start_witness();
                }
                send(signal, ending == Some(signal));
            }
        };
        thread::Builder::new().name("signals".to_owned()).spawn(relay).map(drop)
    }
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

/// It ends when its input closes, so with gpulat at the latest.
fn start_witness() -> Option<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "ulimit -c 0; read _"]).stdin(Stdio::piped());
    shell.stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
}

/// The signal that ended the witness, or 0 for any other end.
fn await_ending(witness: &mut Child) -> Option<i32> {
    const LOOKS: u32 = 30;
    (0..LOOKS).find_map(|_| {
        thread::sleep(WITNESS_PATIENCE / LOOKS);
        witness.try_wait().ok()?.map(|status| status.signal().unwrap_or(0))
    })
}
