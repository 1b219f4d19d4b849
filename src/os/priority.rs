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

    fn is_real_time(&self) -> bool {
        [SCHED_FIFO, SCHED_RR].contains(&(self.policy & !SCHED_RESET_ON_FORK))
    }
}

/// Keeps gpulat off the cores to which a program's threads are pinned. The thread that holds it
/// wakes most often, so that one also leaves the cores on which they merely run.
#[derive(Default)]
pub struct Seat {
    /// The cores that it last gave to all of gpulat's threads, and to its holder.
    shared: Option<CpuSet>,
    own: Option<CpuSet>,
}

impl Seat {
    /// Each thread comes with the core on which it last ran. Returns whether the calling thread now
    /// has other cores than those.
    pub fn keep_off(&mut self, threads: &[(u32, usize)]) -> bool {
        let background = Background::get();
        let Some(given) = background.given_cores else { return false };
        let common = background.common_cores.unwrap_or(given);
        let allowed = |tid: u32| sched_getaffinity(Some(Pid::from_raw(tid.try_into().ok()?)?)).ok();
        let pinned = threads.iter().filter_map(|&(tid, _)| allowed(tid));
        let pinned: Vec<_> = pinned.filter(|cores| without(&common, &[*cores]).is_some()).collect();
        let free = without(&given, &pinned).or_else(|| without(&common, &pinned));
        let shared = free.filter(|_| !pinned.is_empty()).or(self.shared);
        if let Some(cores) = shared.filter(|_| shared != self.shared) {
            own_threads()
                .into_iter()
                .for_each(|thread| _ = sched_setaffinity(Some(thread), &cores));
            (self.shared, self.own) = (shared, shared);
        }
        let mut busy = CpuSet::new();
        threads.iter().filter(|it| it.1 < CpuSet::MAX_CPU).for_each(|it| busy.set(it.1));
        let all = shared.or(background.other_cores).unwrap_or(given);
        let spare = without(&all, &[busy]);
        let own = spare.unwrap_or(all);
        if self.own.replace(own) != Some(own) {
            let _ = sched_setaffinity(None, &own);
        }
        spare.is_some()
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
