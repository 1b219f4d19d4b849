//! A simulated world, described as the system monitor would describe a real one.

use std::collections::BTreeMap;

use super::World;
use super::noise::Noise;
use super::world::{Actor, Kind};
use crate::model::system::{
    Client, CpuQuota, FoundBy, GpuShare, GpuStack, Machine, Mps, Program, Reading, RealTimeLimit,
    Role, Temperature,
};
use crate::model::{Knobs, Moment, Nanos, Pacing, Rate};

pub fn describe(world: &World) -> Machine {
    let platform = &world.platform;
    let quota = world.disturbances.iter().find(|disturbance| disturbance.kind == Kind::Quota);
    let quota = quota.map(|quota| CpuQuota {
        quota: quota.bursts.period - quota.bursts.length,
        period: quota.bursts.period,
        cgroup_version: 2,
    });
    let pinned = platform.idle_mhz == platform.gpu_mhz;
    let common = Machine {
        board: Some(platform.board.to_owned()),
        clocks_pinned: Some(pinned),
        memory_clock_pinned: platform.jetson.then_some(pinned),
        gpu_max_mhz: Some(platform.gpu_mhz as u32),
        cores_online: Some(platform.cores),
        cores_present: Some(platform.cores),
        cpu_governor: Some("schedutil".to_owned()),
        real_time_limit: Some(RealTimeLimit {
            runtime: Some(Nanos::millis(950)),
            period: Nanos::secs(1),
            fair_server: false,
        }),
        mps: Some(Mps { client: Some(false), ..Mps::default() }),
        missing_groups: Some(Vec::new()),
        own: Program {
            pid: Some(6_990),
            name: Some("gpulat".to_owned()),
            limited: Some(quota.is_some()),
            quota,
            affinity: Some(format!("0-{}", platform.cores - 1)),
            real_time: Some(false),
            cuda_variables: Some(BTreeMap::new()),
            ..Program::default()
        },
        clients: world.actors().into_iter().map(|actor| client(world, actor)).collect(),
        hidden_processes: Some(if world.files_hidden { 61 } else { 0 }),
        ..Machine::default()
    };
    if !platform.jetson {
        return Machine {
            kernel: Some("6.8.0".to_owned()),
            driver: Some("580.65".to_owned()),
            gpu_stack: Some(GpuStack::Nvidia),
            ..common
        };
    }
    Machine {
        soc: Some("tegra234".to_owned()),
        l4t: Some("36.4.3".to_owned()),
        kernel: Some("5.15.148-tegra".to_owned()),
        gpu_stack: Some(GpuStack::Nvgpu),
        power_mode: Some("MAXN".to_owned()),
        power_mode_id: Some(0),
        fastest_power_mode_id: Some(0),
        rail_gating: Some(platform.rail_gate_delay.is_some()),
        rail_gating_delay: platform.rail_gate_delay,
        ..common
    }
}

fn client(world: &World, Actor { pid, name, role }: Actor) -> Client {
    let seen_by = match role {
        Role::Monitor => FoundBy::Name,
        Role::Desktop if world.files_hidden => FoundBy::Name,
        _ if world.platform.jetson => FoundBy::DeviceFile,
        _ => FoundBy::Driver,
    };
    Client { pid, name: name.to_owned(), compute: role == Role::Other, role, seen_by, owner: None }
}

/// `knobs` are absent while the probe does nothing.
pub fn reading(world: &World, at: Moment, knobs: Option<&Knobs>, noise: &mut Noise) -> Reading {
    let platform = &world.platform;
    let shares = world.disturbances.iter().filter_map(|disturbance| {
        let percent = match disturbance.kind {
            Kind::Saturation => 98,
            Kind::Context | Kind::ContextInCall | Kind::Loop => {
                100 * disturbance.bursts.length.0 / disturbance.bursts.period.0
            }
            _ => return None,
        };
        Some(GpuShare { pid: disturbance.by?.pid, percent: percent as u8 })
    });
    let mut gpu_shares: Vec<_> = shares.collect();
    let own_load = world.program.map(|own| 100.0 * own.gpu_work.as_f64() / own.period.as_f64());
    let gpu_load =
        gpu_shares.iter().map(|share| f64::from(share.percent)).chain(own_load).sum::<f64>();
    if platform.jetson || gpu_load < 50.0 {
        gpu_shares.clear();
    }

    let spinning = knobs.filter(|knobs| knobs.pacing == Pacing::Spin || knobs.rate == Rate::Max);
    let cpu_load =
        spinning.map_or(0.0, |knobs| f64::from(knobs.threads) / f64::from(platform.cores));
    let program_gap = world.program.map(|program| program.period);
    let idle = knobs.map_or(program_gap.unwrap_or(Nanos::secs(1)), |knobs| {
        match (knobs.experiment.idle_gap, knobs.rate) {
            (Some(gap), _) => gap,
            (None, Rate::Hertz(hertz)) => Nanos::from_f64(1e9 / hertz),
            (None, _) => Nanos::ZERO,
        }
    });
    let hot = world.throttled.is_some_and(|(from, _)| at >= from);
    let celsius = if hot { 99.0 } else { 48.0 } + noise.between(0.0, 1.0);
    let sensor = |sensor: &str| Temperature { sensor: sensor.to_owned(), celsius: celsius as f32 };
    Reading {
        at,
        cpu_load_percent: Some((100.0 * cpu_load + noise.between(0.5, 3.0)).min(100.0) as f32),
        memory_used_bytes: Some(platform.memory_bytes / 9),
        memory_total_bytes: Some(platform.memory_bytes),
        gpu_mhz: Some(world.gpu_mhz(at, idle) as u32),
        cpu_mhz: Some(platform.cpu_mhz),
        memory_mhz: Some(platform.memory_mhz),
        power_watts: Some((platform.idle_watts * (1.0 + (gpu_load / 40.0) + cpu_load)) as f32),
        gpu_load_percent: Some((gpu_load + noise.between(0.0, 1.5)) as f32),
        p_state: (!platform.jetson).then_some(0),
        rail_gated: platform.rail_gate_delay.map(|delay| noise.around(idle, 0.5) > delay),
        temperatures: vec![sensor("cpu"), sensor("gpu")],
        throttling: Some(hot.then(|| "thermal limit".to_owned()).into_iter().collect()),
        over_current_events: platform.jetson.then_some(0),
        gpu_shares,
        ..Reading::default()
    }
}
