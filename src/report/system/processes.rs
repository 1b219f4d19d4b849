//! Facts about the GPU's clients, and the limits on the program in question.

use super::{Fact, list};
use crate::model::system::{Client, FoundBy, Machine, Mps, Program, Reading, Role};
use crate::model::text::counted;

pub fn desktop(machine: &Machine) -> Fact {
    clients("Desktop", machine, machine.clients_in(Role::Desktop).collect())
}

pub fn monitors(machine: &Machine) -> Fact {
    clients("Monitors", machine, machine.polling_monitors().collect())
}

pub fn gpu_clients(machine: &Machine) -> Fact {
    let mut fact = clients("Other GPU clients", machine, machine.clients_in(Role::Other).collect());
    if let (Some(value), Some(hidden @ 1..)) = (&mut fact.value, machine.hidden_processes) {
        let seen = if fact.warn { value } else { "none seen" };
        let processes = counted(hidden.into(), "process", "processes");
        fact.value = Some(format!("{seen}; the files of {processes} are hidden from this user"));
    }
    fact
}

fn clients(label: &'static str, machine: &Machine, clients: Vec<&Client>) -> Fact {
    const MOST: usize = 12;
    let describe = |client: &Client| {
        let guessed = client.role == Role::Desktop && client.seen_by == FoundBy::Name;
        format!("{} (PID {}{})", client.name, client.pid, if guessed { ", by name" } else { "" })
    };
    let count = clients.len();
    let rest = (count > MOST).then(|| format!("{} more", count - MOST));
    let names = clients.into_iter().take(MOST).map(describe).chain(rest);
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

pub fn program(app: &Program) -> Option<String> {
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
