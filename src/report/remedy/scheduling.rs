//! Fixes for a thread that is kept from running.

use super::Remedy;
use crate::model::system::{CpuQuota, Machine, Owner, Program, RealTimeLimit, Tool};
use crate::model::text::{index_list, shell_word};

const NO_REAL_TIME_LIMIT: &str = "sudo sysctl kernel.sched_rt_runtime_us=-1";

/// The start of a command that runs gpulat as root. sudo has a path of its own, which lacks
/// `~/.cargo/bin`.
pub fn with_sudo(machine: Option<&Machine>) -> String {
    let path = machine.and_then(|machine| machine.gpulat_path.as_deref());
    let path = match path.map(|path| (path, path.strip_prefix("~/"))) {
        Some((_, Some(in_home))) => format!("~/{}", shell_word(in_home)),
        Some((path, None)) => shell_word(path),
        None => "\"$(command -v gpulat)\"".to_owned(),
    };
    // Root may have become so through sudo, and paste this into the user's shell.
    let lacks_sudo = |own: &Machine| own.as_root == Some(true) && own.has(Tool::Sudo) != Some(true);
    if machine.is_some_and(lacks_sudo) { path } else { format!("sudo {path}") }
}

/// How to run a probe that the scheduler leaves alone.
pub fn pinned_run(machine: Option<&Machine>) -> String {
    let own = machine.map(|machine| &machine.own);
    let core = own.and_then(|own| last_cores(own, 1)).map(|core| format!(" --cpu {core}"));
    let run = format!(
        "{} run{} --priority 80 --pacing sleep",
        with_sudo(machine),
        core.unwrap_or_default()
    );
    match own.and_then(|own| real_time_permit(machine, own)) {
        Some((permit, restore)) => format!("`{permit}; {run}; {restore}`"),
        None => format!("`{run}`"),
    }
}

/// How to find the interrupts and the firmware that hold a core, where a tool for that exists.
pub fn trace_host(machine: Option<&Machine>) -> Option<&'static str> {
    // JetPack's kernels are built without the timerlat tracer.
    let usable = machine.is_some_and(|own| !own.is_jetson() && own.has(Tool::Rtla) == Some(true));
    usable.then_some("`sudo rtla timerlat top`")
}

/// In a cgroup without a real-time budget even root is refused SCHED_FIFO, unless the limit is
/// lifted. These are the commands that lift it and that put it back.
fn real_time_permit(
    machine: Option<&Machine>,
    program: &Program,
) -> Option<(&'static str, String)> {
    let runtime = machine?.real_time_limit?.runtime.filter(|_| program.no_real_time_budget)?;
    let restore = format!("sudo sysctl kernel.sched_rt_runtime_us={}", runtime.0 / 1_000);
    Some((NO_REAL_TIME_LIMIT, restore))
}

/// The highest of the cores that a program may use, since the first take most interrupts.
fn last_cores(program: &Program, count: usize) -> Option<String> {
    let cores = index_list(program.affinity.as_deref()?)?;
    let last: Vec<_> = cores.rchunks(count).next()?.iter().map(u16::to_string).collect();
    Some(last.join(","))
}

impl Remedy {
    /// For a limit that the probe reaches by its own spinning.
    pub fn after_letting_the_probe_sleep(self) -> Self {
        let fix = format!(
            "Measure with `--pacing sleep`. If your program spins too, it needs the same fix. {}",
            self.fix
        );
        Self { fix, ..self }
    }

    pub fn pin_and_raise(machine: Option<&Machine>) -> Self {
        let program = machine.map(Machine::subject);
        // The second core is for the driver's threads, which a spinning thread would starve.
        let cores = program.and_then(|own| last_cores(own, 2)).unwrap_or("CORES".to_owned());
        let running = program.filter(|own| own.name.as_deref() != Some("gpulat"));
        let pid = running.and_then(|own| own.pid);
        let undo = running.filter(|own| own.real_time == Some(false)).and_then(|own| {
            let (pid, cores) = (pid?, shell_word(own.affinity.as_deref()?));
            Some(format!(
                "`sudo chrt -a -o -p 0 {pid} && sudo taskset -a -pc {cores} {pid}` (restart a \
                 program that pins its own threads)"
            ))
        });
        let mut undo = undo.unwrap_or("Restart the program".to_owned());
        let pid = pid.map_or("PID".to_owned(), |pid| pid.to_string());
        let mut fix = format!("`sudo taskset -a -pc {cores} {pid} && sudo chrt -a -f -p 80 {pid}`");
        if let Some((permit, restore)) = program.and_then(|own| real_time_permit(machine, own)) {
            fix = format!("`{permit}` (its cgroup has no real-time budget), then {fix}");
            undo = format!("{undo}, then `{restore}`");
        }
        Self::new(format!(
            "Give the program fixed cores and a real-time priority: {fix}. Try it first with {}",
            pinned_run(machine)
        ))
        .costs("A real-time thread that never sleeps starves its core, and is throttled for it")
        .undone_by(undo)
    }

    /// `set_by` is the container or the unit whose cgroup has the quota.
    pub fn lift_quota(quota: CpuQuota, set_by: Option<&Owner>) -> Self {
        let (cores, percent) = (quota.cores(), quota.cores() * 100.0);
        let docker = "run the container with `--cpuset-cpus` in place of `--cpus`";
        let set = |systemctl: &str, unit: &str| {
            let set = format!("{systemctl} set-property --runtime {} CPUQuota=", shell_word(unit));
            (format!("`{set}`"), format!("`{set}{percent:.0}%`"))
        };
        let (fix, undo) = match set_by {
            Some(Owner::Unit { name, user: true }) => set("systemctl --user", name),
            Some(Owner::Unit { name, user: false }) => set("sudo systemctl", name),
            Some(Owner::Container { .. }) => (docker.to_owned(), format!("`--cpus {cores:.2}`")),
            None => (
                format!("{docker}, or for a service {}", set("sudo systemctl", "UNIT").0),
                format!("`--cpus {cores:.2}`, or `CPUQuota={percent:.0}%`"),
            ),
        };
        Self::new(format!("Lift the quota: {fix}"))
            .costs("The program can then take CPU time from its neighbours")
            .undone_by(undo)
    }

    pub fn let_real_time_sleep(limit: RealTimeLimit) -> Self {
        // The shell runs under sudo too, since only root can expand a pattern in debugfs.
        let fair_server = |nanos: i64| {
            format!(
                "sudo sh -c 'echo {nanos} | tee /sys/kernel/debug/sched/fair_server/cpu*/runtime'"
            )
        };
        let micros = limit.runtime.map_or(-1, |runtime| runtime.0 / 1_000);
        let (lift, restore) = match limit.pause().filter(|_| limit.fair_server) {
            Some(pause) => (fair_server(0), fair_server(pause.0)),
            None => (
                NO_REAL_TIME_LIMIT.to_owned(),
                format!("sudo sysctl kernel.sched_rt_runtime_us={micros}"),
            ),
        };
        Self::new(format!("Let the thread sleep or block between launches. Failing that: `{lift}`"))
            .costs("Without the limit, a real-time thread that spins can lock up its core")
            .undone_by(format!("`{restore}`"))
    }

    pub fn stop_numa_balancing(mode: u8) -> Self {
        Self::new("`sudo sysctl kernel.numa_balancing=0`")
            .costs("Memory stays on the node that first used it; it lasts until the next boot")
            .undone_by(format!("`sudo sysctl kernel.numa_balancing={mode}`"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Nanos;

    #[test]
    fn pinning_reaches_every_thread_and_its_undo_restores_cores_and_limit() {
        let app = Program {
            pid: Some(42),
            affinity: Some("0-5".to_owned()),
            real_time: Some(false),
            no_real_time_budget: true,
            ..Program::default()
        };
        let (runtime, period) = (Some(Nanos::millis(950)), Nanos::secs(1));
        let machine = Machine {
            app: Some(app),
            gpulat_path: Some("~/.cargo/bin/gpulat".to_owned()),
            real_time_limit: Some(RealTimeLimit { runtime, period, fair_server: false }),
            ..Machine::default()
        };
        let Remedy { fix, undo, .. } = Remedy::pin_and_raise(Some(&machine));
        for part in ["runtime_us=-1", "taskset -a -pc 4,5 42", "`sudo ~/.cargo/bin/gpulat run "] {
            assert!(fix.contains(part), "{fix}");
        }
        assert_eq!(
            undo.unwrap(),
            "`sudo chrt -a -o -p 0 42 && sudo taskset -a -pc 0-5 42` (restart a program that pins its \
             own threads), then \
             `sudo sysctl kernel.sched_rt_runtime_us=950000`"
        );
    }
}
