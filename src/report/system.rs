//! The machine in words, for the system view, `doctor` and comparisons.

use crate::model::Nanos;
use crate::model::system::{
    Client, GpuStack, IdleState, Machine, Mps, Program, Reading, Role, Sighting,
};
use crate::model::text::{counted, printable};

/// Waking from an idle state that declares more than this shows in a launch's latency.
const DEEP_IDLE: Nanos = Nanos::micros(200);

/// One line about the machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Fact {
    pub label: &'static str,
    pub value: Option<String>,
    /// It hurts latency.
    pub warn: bool,
}

impl Fact {
    fn plain(label: &'static str, value: Option<String>) -> Self {
        Self::judged(label, value.map(|value| (value, false)))
    }

    fn judged(label: &'static str, value: Option<(String, bool)>) -> Self {
        let warn = value.as_ref().is_some_and(|(_, warn)| *warn);
        Self { label, value: value.map(|(value, _)| printable(&value)), warn }
    }
}

/// What does not apply to this kind of machine is left out; what is unknown has no value.
pub fn facts(machine: &Machine, reading: Option<&Reading>) -> Vec<Fact> {
    let nothing = Reading::default();
    let reading = reading.unwrap_or(&nothing);
    let (jetson, nvml) = (machine.is_jetson(), machine.gpu_stack != Some(GpuStack::Nvgpu));
    let percent = |share: Option<f32>| share.map(|share| format!("{share:.0}%"));
    let all = [
        (true, Fact::plain("Board", machine.board.clone())),
        (jetson, Fact::plain("L4T", machine.l4t.clone())),
        (true, Fact::plain("Kernel", machine.kernel.clone())),
        (nvml, Fact::plain("Driver", machine.driver.clone())),
        (jetson, power_mode(machine)),
        (jetson, clocks(machine)),
        (true, Fact::plain("GPU clock", gpu_clock(machine, reading))),
        (true, Fact::plain("GPU load", percent(reading.gpu_load_percent))),
        (nvml, Fact::plain("P-state", reading.p_state.map(|state| format!("P{state}")))),
        (jetson, rail_gating(machine, reading)),
        (true, Fact::plain("Cores", cores(machine))),
        (true, Fact::plain("CPU load", percent(reading.cpu_load_percent))),
        (true, Fact::plain("Memory", memory(reading))),
        (true, governor(machine)),
        (true, idle_states(machine)),
        (true, temperatures(reading)),
        (true, throttling(reading)),
        (true, desktop(machine)),
        (true, gpu_clients(machine)),
        (true, monitors(machine)),
        (true, mps(machine)),
        (
            machine.app.is_some(),
            Fact::plain("Your program", machine.app.as_ref().and_then(program)),
        ),
        (true, cpu_quota(machine, reading)),
        (true, affinity(machine)),
        (true, real_time(machine)),
        (true, cuda_variables(machine)),
        (true, groups(machine)),
    ];
    all.into_iter().filter_map(|(applies, fact)| applies.then_some(fact)).collect()
}

pub fn power_mode(machine: &Machine) -> Fact {
    let capped = machine.fastest_power_mode_id.is_some_and(|id| Some(id) != machine.power_mode_id);
    let value = machine.power_mode.clone().map(|name| match capped {
        true => (format!("{name}, which caps the clocks"), true),
        false => (name, false),
    });
    Fact::judged("Power mode", value)
}

pub fn clocks(machine: &Machine) -> Fact {
    let words = |pinned| if pinned { "pinned" } else { "not pinned: they drop while idle" };
    Fact::judged("Clocks", machine.clocks_pinned.map(|pinned| (words(pinned).to_owned(), !pinned)))
}

fn gpu_clock(machine: &Machine, reading: &Reading) -> Option<String> {
    let of = machine.gpu_max_mhz.map(|most| format!(" of {most}")).unwrap_or_default();
    Some(format!("{}{of} MHz", reading.gpu_mhz?))
}

pub fn rail_gating(machine: &Machine, reading: &Reading) -> Fact {
    let after = machine
        .rail_gating_delay
        .map_or("when idle".to_owned(), |delay| format!("after {delay} idle"));
    let now = if reading.rail_gated == Some(true) { "; it is off now" } else { "" };
    let value = machine.rail_gating.map(|allowed| match allowed {
        true => (format!("on: the GPU may power off {after}{now}"), true),
        false => ("off".to_owned(), false),
    });
    Fact::judged("Rail gating", value)
}

fn cores(machine: &Machine) -> Option<String> {
    let online = machine.cores_online?;
    let of = machine.cores_present.filter(|&present| present > online);
    Some(format!(
        "{online}{} online",
        of.map(|present| format!(" of {present}")).unwrap_or_default()
    ))
}

fn memory(reading: &Reading) -> Option<String> {
    let gib = |bytes: u64| bytes as f64 / f64::from(1 << 30);
    Some(format!(
        "{:.1} of {:.1} GiB used",
        gib(reading.memory_used_bytes?),
        gib(reading.memory_total_bytes?)
    ))
}

pub fn governor(machine: &Machine) -> Fact {
    // Pinning leaves the governor's name as it was, and leaves it nothing to choose.
    let pinned = machine.clocks_pinned == Some(true);
    let value = machine.cpu_governor.clone().map(|name| {
        let scales = name != "performance" && !pinned;
        (name, scales)
    });
    Fact::judged("CPU governor", value)
}

pub fn idle_states(machine: &Machine) -> Fact {
    let describe = |state: &IdleState| match state.wake_latency {
        Some(latency) if latency > Nanos::ZERO => format!("{} ({latency} to wake)", state.name),
        _ => state.name.clone(),
    };
    let value = machine.idle_states.as_ref().map(|states| {
        let deep = states.iter().any(|state| state.wake_latency > Some(DEEP_IDLE));
        (list(states.iter().map(describe), "all disabled"), deep)
    });
    Fact::judged("Idle states", value)
}

pub fn temperatures(reading: &Reading) -> Fact {
    const HOT: f32 = 90.0;
    let all = &reading.temperatures;
    let words = all.iter().map(|zone| format!("{} {:.0} °C", zone.sensor, zone.celsius));
    let hot = all.iter().any(|zone| zone.celsius >= HOT);
    Fact::judged("Temperatures", (!all.is_empty()).then(|| (list(words, ""), hot)))
}

pub fn throttling(reading: &Reading) -> Fact {
    let now = reading.throttling.as_ref();
    // The counter runs from boot, so it does not say that anything is wrong now.
    let events = reading.over_current_events.filter(|&events| events > 0);
    let events = events
        .map(|events| counted(events, "over-current event", "over-current events") + " since boot");
    let words =
        now.map(|reasons| list(reasons.iter().cloned(), "none now")).into_iter().chain(events);
    let applied = now.is_some_and(|reasons| !reasons.is_empty());
    Fact::judged(
        "Throttling",
        words.reduce(|now, ever| format!("{now}; {ever}")).map(|words| (words, applied)),
    )
}

pub fn desktop(machine: &Machine) -> Fact {
    clients("Desktop", machine, Role::Desktop)
}

pub fn monitors(machine: &Machine) -> Fact {
    clients("Monitors", machine, Role::Monitor)
}

pub fn gpu_clients(machine: &Machine) -> Fact {
    let mut fact = clients("Other GPU clients", machine, Role::Other);
    if let (Some(value), Some(hidden @ 1..)) = (&mut fact.value, machine.hidden_processes) {
        let seen = if fact.warn { value } else { "none seen" };
        let processes = counted(hidden.into(), "process", "processes");
        fact.value = Some(format!("{seen}; the files of {processes} are hidden from this user"));
    }
    fact
}

fn clients(label: &'static str, machine: &Machine, role: Role) -> Fact {
    const MOST: usize = 12;
    let describe = |client: &Client| {
        let guessed = role == Role::Desktop && client.seen_by == Sighting::Name;
        format!("{} (PID {}{})", client.name, client.pid, if guessed { ", by name" } else { "" })
    };
    let count = machine.clients_in(role).count();
    let rest = (count > MOST).then(|| format!("{} more", count - MOST));
    let names = machine.clients_in(role).take(MOST).map(describe).chain(rest);
    let known = count > 0 || machine.hidden_processes.is_some();
    Fact::judged(label, known.then(|| (list(names, "none"), count > 0)))
}

pub fn mps(machine: &Machine) -> Fact {
    let value =
        machine.mps.map(|Mps { daemon, server, client }| match (daemon || server, client) {
            (_, Some(true)) => ("running, and the probe is its client", false),
            (true, Some(false)) => ("running, but the probe is not its client", true),
            (true, None) => {
                ("running; `gpulat run` tells whether a program becomes its client", false)
            }
            (false, _) => ("not running", false),
        });
    Fact::judged("MPS", value.map(|(words, warn)| (words.to_owned(), warn)))
}

fn program(app: &Program) -> Option<String> {
    Some(format!("{} (PID {})", app.name.as_ref()?, app.pid?))
}

pub fn cpu_quota(machine: &Machine, reading: &Reading) -> Fact {
    let subject = machine.subject();
    let throttled =
        if machine.app.is_some() { reading.app_throttled } else { reading.own_throttled };
    let so_far =
        throttled.map(|so_far| format!("; ran out {}", counted(so_far.periods, "time", "times")));
    let value = match subject.quota {
        Some(limit) => {
            let (quota, period, version) = (limit.quota, limit.period, limit.cgroup_version);
            Some((
                format!("{quota} every {period} (cgroup v{version}){}", so_far.unwrap_or_default()),
                true,
            ))
        }
        None => subject.limited.map(|_| ("none".to_owned(), false)),
    };
    Fact::judged("CPU quota", value)
}

pub fn affinity(machine: &Machine) -> Fact {
    Fact::plain("Allowed cores", machine.subject().affinity.clone())
}

pub fn real_time(machine: &Machine) -> Fact {
    let applies = machine.subject().real_time == Some(true);
    let value = machine.real_time_limit.map(|limit| match limit.pause() {
        Some(pause) => {
            let whom =
                if applies { "this program's real-time threads" } else { "real-time threads" };
            (format!("stops {whom} for {pause} every {} if they spin", limit.period), applies)
        }
        None => ("off".to_owned(), false),
    });
    Fact::judged("Real-time limit", value)
}

pub fn cuda_variables(machine: &Machine) -> Fact {
    let value = machine.subject().cuda_variables.as_ref().map(|variables| {
        let words = variables.iter().map(|(name, value)| format!("{name}={value}"));
        (list(words, "none set"), !harmful_variables(machine).is_empty())
    });
    Fact::judged("CUDA variables", value)
}

/// The variables that hurt, and how.
pub fn harmful_variables(machine: &Machine) -> Vec<(&str, &'static str)> {
    let variables = machine.subject().cuda_variables.iter().flatten();
    let harm = |name: &str, value: &str| match (name, value) {
        ("CUDA_LAUNCH_BLOCKING", "1") => Some("makes every launch wait for its kernel"),
        ("CUDA_DEVICE_MAX_CONNECTIONS", "1") => Some("puts all streams in one queue"),
        ("CUDA_SCALE_LAUNCH_QUEUES", _) if machine.is_jetson() => Some("has hung Jetson boards"),
        _ => None,
    };
    variables.filter_map(|(name, value)| Some((name.as_str(), harm(name, value)?))).collect()
}

pub fn groups(machine: &Machine) -> Fact {
    let value = machine.missing_groups.as_ref().map(|missing| match missing.as_slice() {
        [] => ("this user may open the GPU".to_owned(), false),
        _ => (format!("not in {}, so CUDA will find no GPU", missing.join(" and ")), true),
    });
    Fact::judged("Groups", value)
}

fn list(items: impl Iterator<Item = String>, when_empty: &str) -> String {
    items.reduce(|all, next| format!("{all}, {next}")).unwrap_or_else(|| when_empty.to_owned())
}
