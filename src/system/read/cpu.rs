//! The cores: which are online, how they are clocked, how deeply they sleep.
//!
//! Never read `cpuinfo_cur_freq`: on a Jetson it makes the core spin for 500 µs.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::Nanos;
use crate::model::system::{IdleState, Machine, RealTimeLimit};
use crate::model::text::index_list;
use crate::system::tree::Tree;

const CPUS: &str = "/sys/devices/system/cpu";

/// Returns whether every online core is pinned to one clock.
pub fn read(tree: &Tree, machine: &mut Machine) -> Option<bool> {
    machine.real_time_limit = fair_server(tree, machine).or_else(|| real_time_limit(tree));
    machine.numa_balancing = tree.number("/proc/sys/kernel/numa_balancing");
    let listed = |name| index_list(&tree.text(&format!("{CPUS}/{name}"))?);
    let online = listed("online");
    machine.cores_online = online.as_ref().map(|cores| cores.len() as u32);
    machine.cores_present = listed("present").map(|cores| cores.len() as u32);
    // Offline cores keep stale settings, or answer EBUSY.
    let cores: Vec<String> = match online {
        Some(cores) => cores.iter().map(|core| format!("{CPUS}/cpu{core}")).collect(),
        None => {
            tree.entries(CPUS, "cpu").into_iter().filter(|core| is_online(tree, core)).collect()
        }
    };

    let governor = |core: &String| tree.line(&format!("{core}/cpufreq/scaling_governor"));
    let governors: BTreeSet<String> = cores.iter().filter_map(governor).collect();
    machine.cpu_governor = governors.into_iter().reduce(|all, next| format!("{all}, {next}"));
    machine.idle_states = idle_states(tree, &cores);

    let pinned: Vec<Option<bool>> = cores.iter().map(|core| is_pinned(tree, core)).collect();
    if pinned.contains(&Some(false)) {
        return Some(false);
    }
    (!pinned.is_empty() && !pinned.contains(&None)).then_some(true)
}

/// The clock of the fastest core, from the value that the governor has cached.
pub fn megahertz(tree: &Tree, machine: &Machine) -> Option<u32> {
    // Older x86 kernels interrupt the core to answer, and a large server has too many to ask.
    let cached = machine.is_jetson() || machine.kernel_release() >= Some((5, 19));
    let cores = index_list(&tree.text(&format!("{CPUS}/online"))?)?;
    let kilohertz =
        |core| tree.number::<u32>(&format!("{CPUS}/cpu{core}/cpufreq/scaling_cur_freq"));
    let cores = Some(cores).filter(|cores| cached && cores.len() <= 32)?;
    cores.into_iter().filter_map(kilohertz).max().map(|khz| khz / 1_000).filter(|&mhz| mhz > 0)
}

fn is_online(tree: &Tree, core: &str) -> bool {
    core.ends_with(|c: char| c.is_ascii_digit())
        && tree.flag(&format!("{core}/online")) != Some(false)
}

fn is_pinned(tree: &Tree, core: &str) -> Option<bool> {
    let bound = |end| tree.number::<u64>(&format!("{core}/cpufreq/scaling_{end}_freq"));
    Some(bound("min")? == bound("max").filter(|&khz| khz > 0)?)
}

fn idle_states(tree: &Tree, cores: &[String]) -> Option<Vec<IdleState>> {
    let mut enabled = None;
    for state in cores.iter().flat_map(|core| tree.entries(&format!("{core}/cpuidle"), "state")) {
        let Some(disabled) = tree.flag(&format!("{state}/disable")) else { continue };
        let enabled: &mut BTreeMap<_, _> = enabled.get_or_insert_default();
        if !disabled && let Some(name) = tree.line(&format!("{state}/name")) {
            let latency = || tree.number::<u32>(&format!("{state}/latency"));
            enabled.entry(name).or_insert_with(|| latency().map(|us| Nanos::micros(us.into())));
        }
    }
    let states = enabled?.into_iter().map(|(name, wake_latency)| IdleState { name, wake_latency });
    let mut states: Vec<_> = states.collect();
    states.sort_by_key(|state| state.wake_latency);
    Some(states)
}

fn real_time_limit(tree: &Tree) -> Option<RealTimeLimit> {
    let micros = |name| tree.number::<i64>(&format!("/proc/sys/kernel/sched_rt_{name}_us"));
    let (runtime, period) = (micros("runtime")?, micros("period").filter(|&us| us > 0)?);
    let runtime = (runtime >= 0).then(|| Nanos::micros(runtime));
    Some(RealTimeLimit { runtime, period: Nanos::micros(period), fair_server: false })
}

/// Only root can read the fair server's settings, so others get its defaults. A kernel with
/// real-time budgets for cgroups still throttles the old way.
fn fair_server(tree: &Tree, machine: &Machine) -> Option<RealTimeLimit> {
    if machine.kernel_release() < Some((6, 12)) || super::cgroup::has_real_time_budgets(tree) {
        return None;
    }
    let setting = |name| tree.number(&format!("/sys/kernel/debug/sched/fair_server/cpu0/{name}"));
    let period = setting("period").map_or(Nanos::secs(1), Nanos);
    let pause = setting("runtime").map_or(Nanos::millis(50), Nanos);
    Some(RealTimeLimit { runtime: Some(period - pause), period, fair_server: true })
}
