//! Facts about clocks, power and heat.

use super::{Fact, list};
use crate::model::Nanos;
use crate::model::system::{IdleState, Machine, Reading};
use crate::model::text::counted;

/// Waking from an idle state that declares more than this shows in a launch's latency.
const DEEP_IDLE: Nanos = Nanos::micros(200);

pub fn power_mode(machine: &Machine) -> Fact {
    let capped = machine.fastest_power_mode_id.is_some_and(|id| Some(id) != machine.power_mode_id);
    let value = machine.power_mode.clone().map(|name| match capped {
        true => (format!("{name}, which caps the clocks"), true),
        false => (name, false),
    });
    Fact::judged("Power mode", value)
}

pub fn clocks(machine: &Machine) -> Fact {
    let words = |pinned| match (pinned, machine.memory_clock_pinned) {
        (true, Some(_)) => "GPU, CPU and memory are pinned",
        (true, None) if machine.as_root == Some(true) => {
            "GPU and CPU are pinned; the memory clock is unknown"
        }
        (true, None) => "GPU and CPU are pinned; the memory clock is unknown without root",
        (false, _) => "not pinned: they drop while idle",
    };
    Fact::judged("Clocks", machine.clocks_pinned.map(|pinned| (words(pinned).to_owned(), !pinned)))
}

pub fn numa_balancing(machine: &Machine) -> Fact {
    let value = machine.numa_balancing.map(|mode| match mode {
        0 => ("off".to_owned(), false),
        _ => ("on: moving a program's pages can stall it for milliseconds".to_owned(), true),
    });
    Fact::judged("NUMA balancing", value)
}

pub fn gpu_clock(machine: &Machine, reading: &Reading) -> Option<String> {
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

pub fn cores(machine: &Machine) -> Option<String> {
    let online = machine.cores_online?;
    let of = machine.cores_present.filter(|&present| present > online);
    Some(format!(
        "{online}{} online",
        of.map(|present| format!(" of {present}")).unwrap_or_default()
    ))
}

pub fn memory(reading: &Reading) -> Option<String> {
    let (used, total) = (reading.memory_used_bytes?, reading.memory_total_bytes?);
    Some(format!("{} of {} used", bytesize::ByteSize(used), bytesize::ByteSize(total)))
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
