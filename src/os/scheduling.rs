//! Where and how urgently the calling thread runs.

use std::io;
use std::num::NonZeroU64;

use rustix::thread::{
    CpuSet, gettid, sched_getaffinity, sched_setaffinity, set_current_timer_slack,
};
use rustix::time::{ClockId, clock_gettime};

use crate::model::{Failure, Nanos};

pub fn thread_id() -> u32 {
    gettid().as_raw_nonzero().get().unsigned_abs()
}

/// How many cores this thread may run on.
pub fn cores() -> Option<u32> {
    sched_getaffinity(None).ok().map(|cores| cores.count())
}

pub fn pin_to(core: usize) -> Result<(), Failure> {
    let mut only = CpuSet::new();
    if core < CpuSet::MAX_CPU {
        only.set(core);
    }
    sched_setaffinity(None, &only).map_err(|_| {
        Failure::input(format!(
            "cannot run on core {core}: it is offline, absent or outside this cpuset. \
             `taskset -cp $$` lists the cores that --cpu can take"
        ))
    })
}

/// The CPU time of the calling thread.
pub fn cpu_time() -> Nanos {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    Nanos::secs(time.tv_sec) + Nanos(time.tv_nsec)
}

pub fn run_first_in_first_out(priority: u8) -> Result<(), Failure> {
    // SAFETY: all-zero bytes are a valid `sched_param`, which outlives the call; 0 is this thread.
    let status = unsafe {
        let mut parameters: libc::sched_param = std::mem::zeroed();
        parameters.sched_priority = priority.into();
        libc::sched_setscheduler(0, libc::SCHED_FIFO | libc::SCHED_RESET_ON_FORK, &parameters)
    };
    if status == 0 {
        return Ok(());
    }
    let error = io::Error::last_os_error();
    let advice = match rustix::process::geteuid().is_root() {
        true => "Even root needs CAP_SYS_NICE, and a cgroup with a real-time budget (or else \
                 `sysctl kernel.sched_rt_runtime_us=-1`). Grant those"
            .to_owned(),
        false => format!("Run gpulat by its full path with sudo, raise `ulimit -r` to {priority}"),
    };
    Err(Failure::input(format!(
        "SCHED_FIFO was refused: {error}. {advice}, or leave out --priority"
    )))
}

/// By default the kernel may end a sleep 50 µs late on purpose, which would read as latency.
pub fn wake_on_time() {
    // A failure only makes sleeps less exact.
    let _ = set_current_timer_slack(NonZeroU64::new(1));
}
