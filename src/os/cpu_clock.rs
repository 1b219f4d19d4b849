//! The CPU time of another process, which is far cheaper to ask for than any file in `/proc`.

use crate::model::Nanos;

#[derive(Clone, Copy, Debug)]
pub struct CpuClock(libc::clockid_t);

impl CpuClock {
    pub fn of(pid: u32) -> Option<Self> {
        let mut clock = 0;
        // SAFETY: the pointer is to a live local of the right type.
        let status = unsafe { libc::clock_getcpuclockid(pid.try_into().ok()?, &mut clock) };
        (status == 0).then_some(Self(clock))
    }

    /// The CPU time of all the process's threads together. Absent once the process is gone.
    pub fn used(self) -> Option<Nanos> {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a live local of the right type; a stale clock only fails.
        let status = unsafe { libc::clock_gettime(self.0, &mut time) };
        (status == 0).then(|| Nanos::secs(time.tv_sec) + Nanos(time.tv_nsec))
    }
}
