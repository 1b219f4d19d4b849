//! What a blocked thread waits for, from its line in `/proc/PID/task/TID/syscall`.

use std::fs;
use std::sync::Arc;

use rustix::time::{ClockId, clock_gettime};

use crate::model::Nanos;
use crate::model::stacks::{Activity, Awaited};
use crate::os::memory::{Memory, int_at, word_at};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Line {
    Running,
    Blocked(Blocked),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blocked {
    /// Absent outside any call, as in a page fault.
    pub number: Option<i64>,
    arguments: [u64; 6],
    pub sp: u64,
    pub pc: u64,
}

/// When a wait ends by itself.
#[derive(Debug, PartialEq)]
pub enum Timeout {
    /// Counted from its beginning.
    After(Nanos),
    /// Counted from now.
    In(Nanos),
}

/// What the first argument of a call says about the wait.
#[derive(Clone, Copy)]
enum Use {
    Reads,
    Writes,
    Stores,
    /// An array of `pollfd`.
    Polls,
    Nothing(Awaited),
}

const CALLS: &[(i64, &str, Use)] = &[
    (libc::SYS_read, "read", Use::Reads),
    (libc::SYS_readv, "read", Use::Reads),
    (libc::SYS_pread64, "read", Use::Reads),
    (libc::SYS_preadv, "read", Use::Reads),
    (libc::SYS_recvfrom, "recv", Use::Reads),
    (libc::SYS_recvmsg, "recv", Use::Reads),
    (libc::SYS_recvmmsg, "recv", Use::Reads),
    (libc::SYS_accept, "accept", Use::Reads),
    (libc::SYS_accept4, "accept", Use::Reads),
    (libc::SYS_ioctl, "ioctl", Use::Reads),
    (libc::SYS_write, "write", Use::Writes),
    (libc::SYS_writev, "write", Use::Writes),
    (libc::SYS_pwrite64, "write", Use::Writes),
    (libc::SYS_pwritev, "write", Use::Writes),
    (libc::SYS_sendto, "send", Use::Writes),
    (libc::SYS_sendmsg, "send", Use::Writes),
    (libc::SYS_connect, "connect", Use::Writes),
    (libc::SYS_fsync, "fsync", Use::Stores),
    (libc::SYS_fdatasync, "fdatasync", Use::Stores),
    (libc::SYS_ftruncate, "ftruncate", Use::Stores),
    (libc::SYS_fallocate, "fallocate", Use::Stores),
    (libc::SYS_flock, "flock", Use::Stores),
    (libc::SYS_fcntl, "fcntl", Use::Stores),
    (libc::SYS_getdents64, "getdents", Use::Stores),
    (libc::SYS_close, "close", Use::Nothing(Awaited::Storage)),
    (libc::SYS_openat, "open", Use::Nothing(Awaited::Storage)),
    (libc::SYS_unlinkat, "unlink", Use::Nothing(Awaited::Storage)),
    (libc::SYS_msync, "msync", Use::Nothing(Awaited::Storage)),
    (libc::SYS_sync, "sync", Use::Nothing(Awaited::Storage)),
    (libc::SYS_ppoll, "poll", Use::Polls),
    (libc::SYS_epoll_pwait, "epoll_wait", Use::Nothing(Awaited::Input)),
    (libc::SYS_pselect6, "select", Use::Nothing(Awaited::Input)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_poll, "poll", Use::Polls),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_epoll_wait, "epoll_wait", Use::Nothing(Awaited::Input)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_select, "select", Use::Nothing(Awaited::Input)),
    (libc::SYS_mq_timedreceive, "mq_receive", Use::Nothing(Awaited::Input)),
    (libc::SYS_rt_sigtimedwait, "sigwait", Use::Nothing(Awaited::Input)),
    (libc::SYS_nanosleep, "sleep", Use::Nothing(Awaited::Timer)),
    (libc::SYS_clock_nanosleep, "sleep", Use::Nothing(Awaited::Timer)),
    (libc::SYS_futex, "futex", Use::Nothing(Awaited::Thread)),
    (libc::SYS_wait4, "wait", Use::Nothing(Awaited::Other)),
    (libc::SYS_waitid, "wait", Use::Nothing(Awaited::Other)),
    (libc::SYS_clone, "fork", Use::Nothing(Awaited::Other)),
    (libc::SYS_mmap, "mmap", Use::Nothing(Awaited::Other)),
    (libc::SYS_munmap, "munmap", Use::Nothing(Awaited::Other)),
];

/// The line is `running`, or the call's number, its six arguments, `sp` and `pc`. Outside a call
/// the number is -1 and the arguments are left out.
pub fn parse(line: &[u8]) -> Option<Line> {
    let mut words = std::str::from_utf8(line).ok()?.split_ascii_whitespace();
    let number: i64 = match words.next()? {
        "running" => return Some(Line::Running),
        number => number.parse().ok()?,
    };
    let hex = words.map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    let values: Vec<_> = hex.collect::<Option<_>>()?;
    let (arguments, &[sp, pc]) = values.split_last_chunk()?;
    let arguments = arguments.try_into().unwrap_or_default();
    Some(Line::Blocked(Blocked { number: (number >= 0).then_some(number), arguments, sp, pc }))
}

impl Blocked {
    /// The address that it sleeps on, if it is in `futex`.
    pub fn futex(&self) -> Option<u64> {
        (self.number == Some(libc::SYS_futex)).then_some(self.arguments[0])
    }

    /// The id in the place where a glibc mutex keeps its owner. It may be any number, since other
    /// things sleep in the same way.
    pub fn mutex_owner(&self, memory: Memory) -> Option<u32> {
        /// The value of a mutex that is locked and awaited.
        const CONTENDED: u32 = 2;
        let operation = self.arguments[1] as i32 & libc::FUTEX_CMD_MASK;
        let is_mutex = operation == libc::FUTEX_LOCK_PI || self.arguments[2] as u32 == CONTENDED;
        let mutex = memory.array::<12>(self.futex().filter(|_| is_mutex)?)?;
        int_at(&mutex, 8)?.try_into().ok()
    }

    /// For the waits with which a loop may keep its own time.
    pub fn timeout(&self, memory: Memory) -> Option<Timeout> {
        let millis = |index: usize| {
            let millis = self.arguments[index] as i32;
            (millis >= 0).then(|| Nanos::millis(millis.into()))
        };
        // A `timespec` or a `timeval`: seconds, and then a count of this unit.
        let stored = |index: usize, unit: Nanos| {
            let bytes = memory.array::<16>(Some(self.arguments[index]).filter(|&at| at != 0)?)?;
            let [seconds, rest] = [0, 8].map(|at| u32::try_from(word_at(&bytes, at)?).ok());
            Some(Nanos::secs(seconds?.into()) + unit * i64::from(rest?))
        };
        let operation = self.arguments[1] as i32;
        let time = match self.number? {
            libc::SYS_futex if operation & libc::FUTEX_CMD_MASK == libc::FUTEX_WAIT_BITSET => {
                let by_wall = operation & libc::FUTEX_CLOCK_REALTIME != 0;
                let now =
                    clock_gettime(if by_wall { ClockId::Realtime } else { ClockId::Monotonic });
                let left = stored(3, Nanos(1))? - Nanos::secs(now.tv_sec) - Nanos(now.tv_nsec);
                return Some(Timeout::In(left));
            }
            libc::SYS_futex => stored(3, Nanos(1)),
            libc::SYS_epoll_pwait => millis(3),
            libc::SYS_ppoll => stored(2, Nanos(1)),
            libc::SYS_pselect6 => stored(4, Nanos(1)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_epoll_wait => millis(3),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll => millis(2),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_select => stored(4, Nanos::micros(1)),
            _ => None,
        };
        time.map(Timeout::After)
    }

    pub fn activity(&self, pid: u32, memory: Memory) -> Activity {
        let Some(number) = self.number else { return Activity::Faulting };
        let [first, second, ..] = self.arguments;
        let (call, usage): (Arc<str>, _) = match CALLS.iter().find(|call| call.0 == number) {
            // Python sleeps like this up to 3.10.
            Some((_, "select", _)) if first as i32 == 0 => {
                ("sleep".into(), Use::Nothing(Awaited::Timer))
            }
            Some((_, "poll", _)) if second == 0 => ("sleep".into(), Use::Nothing(Awaited::Timer)),
            Some(&(_, name, usage)) => (name.into(), usage),
            None => (format!("system call {number}").into(), Use::Nothing(Awaited::Other)),
        };
        let descriptor = match usage {
            Use::Nothing(_) => None,
            Use::Polls => memory.array(first).filter(|_| second == 1).map(i32::from_ne_bytes),
            _ => Some(first as i32),
        };
        let link = descriptor.map(|descriptor| format!("/proc/{pid}/fd/{descriptor}"));
        let target = link.and_then(|link| fs::read_link(link).ok());
        let target = target.map(|path| Arc::<str>::from(path.to_string_lossy()));
        let on = awaited(usage, target.as_deref(), pid);
        Activity::Blocked { call, on, target, timed_out: false }
    }
}

fn awaited(usage: Use, target: Option<&str>, pid: u32) -> Awaited {
    let is_a_file = |path: &str| {
        let about = || fs::metadata(format!("/proc/{pid}/root{path}"));
        // A file that has been deleted is no longer at its path.
        path.starts_with('/') && about().map_or(true, |about| about.is_file())
    };
    match usage {
        Use::Nothing(awaited) => awaited,
        Use::Stores => Awaited::Storage,
        _ if target.is_some_and(is_a_file) => Awaited::Storage,
        Use::Reads if target == Some("anon_inode:[timerfd]") => Awaited::Timer,
        Use::Reads | Use::Polls => Awaited::Input,
        Use::Writes => Awaited::Output,
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;

    use super::*;

    fn activity(line: &str) -> Activity {
        let Some(Line::Blocked(blocked)) = parse(line.as_bytes()) else { panic!("{line}") };
        blocked.activity(std::process::id(), Memory::of(std::process::id()))
    }

    #[test]
    fn a_timeout_counts_from_the_waits_beginning_or_is_a_time_of_day() {
        let timeout = |number: i64, operation: i32, fourth: u64| {
            let arguments = [0, operation as u64, 0, fourth, 0, 0];
            let blocked = Blocked { number: Some(number), arguments, sp: 0, pc: 0 };
            blocked.timeout(Memory::of(std::process::id()))
        };
        let soon = [clock_gettime(ClockId::Realtime).tv_sec + 1_000, 0];
        let (soon, brief) = (std::hint::black_box(&soon), std::hint::black_box(&[0_i64, 5_000]));
        let after = |time| Some(Timeout::After(time));
        assert_eq!(timeout(libc::SYS_epoll_pwait, 0, 7), after(Nanos::millis(7)));
        assert_eq!(timeout(libc::SYS_epoll_pwait, 0, u64::MAX), None);
        assert_eq!(timeout(libc::SYS_futex, 0, brief.as_ptr() as u64), after(Nanos::micros(5)));
        let until = libc::FUTEX_WAIT_BITSET | libc::FUTEX_CLOCK_REALTIME;
        assert_eq!(timeout(libc::SYS_futex, until, 0), None);
        let left = timeout(libc::SYS_futex, until, soon.as_ptr() as u64);
        assert!(
            matches!(left, Some(Timeout::In(left)) if (900..=1_000).contains(&(left.0 / 1_000_000_000)))
        );
    }

    #[test]
    fn a_read_waits_for_storage_or_for_input_by_what_it_reads() {
        let (file, (pipe, _writer)) = (tempfile::tempfile().unwrap(), std::io::pipe().unwrap());
        let on = |descriptor: i32| {
            let line =
                format!("{} {descriptor:#x} 0x1 0x1 0x0 0x0 0x0 0x7f 0x40\n", libc::SYS_read);
            let Activity::Blocked { on, target, .. } = activity(&line) else { panic!() };
            (on, target.unwrap().starts_with("pipe:"))
        };
        assert_eq!(on(file.as_raw_fd()), (Awaited::Storage, false));
        assert_eq!(on(pipe.as_raw_fd()), (Awaited::Input, true));
        assert_eq!(activity("-1 0x7f 0x40\n"), Activity::Faulting);
        assert_eq!(parse(b"running\n"), Some(Line::Running));
        assert_eq!([parse(b""), parse(b"0 0x1"), parse(b"0 x y")], [None; 3]);
    }
}
