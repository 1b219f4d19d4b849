//! Keeps gpulat out of a watched program's way.
//!
//! `chrt`, `taskset` and a unit's settings reach gpulat first, but they are meant for the program.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use libc::{SCHED_FIFO, SCHED_OTHER, SCHED_RESET_ON_FORK, SCHED_RR};
use rustix::process::{Pid, getpriority_process, setpriority_process};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// How gpulat was started, and from that, how it should run beside the program.
pub struct Background {
    policy: i32,
    priority: i32,
    nice: i32,
    given_cores: Option<CpuSet>,
    /// Those of the system's first process, which leave out the isolated ones.
    common_cores: Option<CpuSet>,
    /// Where to run if the program keeps the given cores.
    other_cores: Option<CpuSet>,
}

impl Background {
    /// The first call notes how the calling thread runs.
    pub fn get() -> &'static Self {
        static FIRST: OnceLock<Background> = OnceLock::new();
        FIRST.get_or_init(|| {
            // SAFETY: zeros are a valid `sched_param`, which outlives the call; 0 is this thread.
            let (policy, priority) = unsafe {
                let mut parameters: libc::sched_param = std::mem::zeroed();
                libc::sched_getparam(0, &mut parameters);
                (libc::sched_getscheduler(0).max(SCHED_OTHER), parameters.sched_priority)
            };
            let given_cores = sched_getaffinity(None).ok();
            let common_cores = sched_getaffinity(Some(Pid::INIT)).ok();
            let other_cores =
                common_cores.zip(given_cores).and_then(|(all, given)| without(&all, &[given]));
            let nice = getpriority_process(None).unwrap_or(0);
            Self { policy, priority, nice, given_cores, common_cores, other_cores }
        })
    }

    /// `None` is the calling thread. It only makes system calls, and a refusal changes nothing.
    pub(super) fn apply_to(&self, thread: Option<Pid>) {
        if self.is_real_time() {
            // Only a privileged thread may clear this flag.
            set_policy(thread, SCHED_OTHER | self.policy & SCHED_RESET_ON_FORK, 0);
        }
        if self.nice < 0 {
            let _ = setpriority_process(thread, 0);
        }
        if let Some(cores) = &self.other_cores {
            let _ = sched_setaffinity(thread, cores);
        }
    }

    /// Gives the program what gpulat was started with, and takes it from gpulat's threads. The child
    /// does both, because a program that never sleeps would not let gpulat run again to do it.
    pub fn hand_over(&'static self, program: &mut Command) {
        let threads = own_threads();
        // SAFETY: it only makes system calls, which may be made between `fork` and `exec`.
        unsafe {
            program.pre_exec(move || {
                if self.policy & SCHED_RESET_ON_FORK != 0 {
                    set_policy(None, self.policy, self.priority);
                    let _ = setpriority_process(None, self.nice);
                }
                threads.iter().for_each(|&thread| self.apply_to(Some(thread)));
                Ok(())
            });
        }
    }

    /// Moves gpulat off the cores to which these threads of the program are pinned, if others exist.
    pub fn keep_off(&self, threads: impl Iterator<Item = u32>) {
        let (Some(given), Some(common)) = (&self.given_cores, &self.common_cores) else { return };
        let pinned: Vec<_> = threads
            .filter_map(|thread| {
                sched_getaffinity(Some(Pid::from_raw(thread.try_into().ok()?)?)).ok()
            })
            .filter(|cores| without(common, &[*cores]).is_some())
            .collect();
        let free = without(given, &pinned).or_else(|| without(common, &pinned));
        if let Some(free) =
            free.filter(|free| !pinned.is_empty() && sched_getaffinity(None) != Ok(*free))
        {
            own_threads().into_iter().for_each(|thread| _ = sched_setaffinity(Some(thread), &free));
        }
    }

    fn is_real_time(&self) -> bool {
        [SCHED_FIFO, SCHED_RR].contains(&(self.policy & !SCHED_RESET_ON_FORK))
    }
}

/// Absent when no core is left.
fn without(cores: &CpuSet, taken: &[CpuSet]) -> Option<CpuSet> {
    let mut left = *cores;
    let is_taken = |&core: &usize| taken.iter().any(|cores| cores.is_set(core));
    (0..CpuSet::MAX_CPU).filter(is_taken).for_each(|core| left.unset(core));
    (left.count() > 0).then_some(left)
}

fn set_policy(thread: Option<Pid>, policy: i32, priority: i32) {
    // SAFETY: all-zero bytes are a valid `sched_param`, which outlives the call.
    unsafe {
        let mut parameters: libc::sched_param = std::mem::zeroed();
        parameters.sched_priority = priority;
        libc::sched_setscheduler(Pid::as_raw(thread), policy, &parameters);
    }
}

fn own_threads() -> Vec<Pid> {
    let entries = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)).collect()
}
