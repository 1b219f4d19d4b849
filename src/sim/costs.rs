//! What one undisturbed launch costs under a set of knobs.

use super::World;
use super::noise::Noise;
use crate::model::{Kernel, Knobs, Load, Memory, Nanos, Pacing, Rate, Wait};

/// Medians, unless a field says otherwise.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    pub call: Nanos,
    /// From submit to start. It is less than `call` when one sample makes several calls.
    pub launch: Nanos,
    pub exec: Nanos,
    pub notify: Nanos,
    /// The mean wait for the driver's lock.
    pub lock_wait: Nanos,
    /// The longest wait behind another stream's kernel.
    pub stream_wait: Nanos,
    pub page_fault_chance: f64,
    /// The chance that a thread finds no free core, when more of them spin than there are cores.
    pub crowded_chance: f64,
}

impl Costs {
    pub fn new(world: &World, knobs: &Knobs, device: u32, noise: &mut Noise) -> Self {
        let platform = &world.platform;
        // No two runs of a real machine give quite the same figures.
        let pace = platform.slowness * noise.between(0.965, 1.035);
        let micros = |micros: f64| Nanos::from_f64(micros * 1e3 * pace);
        let mode = |cost: f64| micros(cost * platform.mode_cost);

        let (rows, columns) = (f64::from(knobs.size.rows), f64::from(knobs.size.columns));
        let work = Nanos::from_f64(4.0 * rows * columns / platform.bytes_per_nano);
        let copy = |floats: f64| Nanos::from_f64(floats * 0.4);
        let (copy_in, reach, copy_out) = match knobs.memory {
            Memory::Device => (Nanos::ZERO, Nanos::ZERO, Nanos::ZERO),
            Memory::Pinned => (mode(1.5) + copy(columns), Nanos::ZERO, mode(8.4) + copy(rows)),
            Memory::Pageable => (mode(1.6) + copy(columns), Nanos::ZERO, mode(5.4) + copy(rows)),
            Memory::Mapped => (Nanos::ZERO, mode(1.1), Nanos::ZERO),
            Memory::Managed => (Nanos::ZERO, mode(1.0), Nanos::ZERO),
        };
        let waiting = match knobs.wait {
            Wait::Poll => Nanos::ZERO,
            Wait::Sync => mode(1.2),
            Wait::Block => mode(14.0),
        };
        let (library_call, library_exec) = match knobs.kernel {
            Kernel::Builtin => (Nanos::ZERO, Nanos::ZERO),
            Kernel::Cublas => (micros(8.5), micros(8.0)),
        };

        let (one_call, kernel) = (micros(3.8) + library_call, micros(0.98) + work + library_exec);
        let nodes = i64::from(knobs.graph);
        let chains = i64::from(knobs.experiment.graph_chains.unwrap_or(1)).clamp(1, nodes.max(1));
        let (call, exec) = if nodes == 0 {
            (one_call, kernel)
        } else if knobs.experiment.graph_singly {
            let later_calls = one_call.scaled(0.7) * (nodes - 1);
            (one_call + later_calls, (later_calls + kernel).max(kernel * nodes))
        } else {
            let call = micros(3.3) + micros(0.6) * (chains - 1) + platform.graph_node_call * nodes;
            (call, kernel * nodes / chains + micros(2.0) * (chains - 1))
        };
        let late = world.late_gpu.filter(|&(index, _)| index == device);
        let queues = u16::from(knobs.connections.unwrap_or(platform.connections)).max(1);
        let loaded = platform.queues_block && knobs.load == Load::Streams;
        let streams_ahead = if loaded { knobs.streams.saturating_sub(1) / queues } else { 0 };

        Self {
            call: call + copy_in,
            launch: micros(6.1) + copy_in + late.map_or(Nanos::ZERO, |(_, delay)| delay),
            exec: exec + reach,
            notify: micros(1.3) + copy_out + waiting,
            lock_wait: lock_wait(world, knobs, device, call),
            stream_wait: Nanos::millis(5) * i64::from(streams_ahead),
            page_fault_chance: if knobs.memory == Memory::Managed {
                0.015 * platform.mode_cost
            } else {
                0.0
            },
            crowded_chance: crowded_chance(knobs, platform.cores),
        }
    }
}

fn lock_wait(world: &World, knobs: &Knobs, device: u32, call: Nanos) -> Nanos {
    let (platform, experiment) = (&world.platform, &knobs.experiment);
    let held = call.scaled(platform.locked_share);
    let others = f64::from(knobs.threads.saturating_sub(1));
    let hertz = match knobs.rate {
        Rate::Max => f64::INFINITY,
        Rate::Auto => Rate::AUTO_HERTZ,
        Rate::Hertz(hertz) => hertz,
    };
    // The mean queue length at the driver's lock (M/M/1), which cannot exceed the other threads.
    let busy = (hertz * held.as_secs_f64()).min(0.999);
    let line = (busy / (1.0 - busy)).min(others);

    let elsewhere = experiment.alloc_device.is_some_and(|index| index != device);
    let reach = match (experiment.alloc_apart, elsewhere) {
        (true, _) => 0.0,
        (false, true) => platform.cross_device_share,
        (false, false) => 1.0,
    };
    held.scaled(line) + platform.alloc_cost.scaled(f64::from(experiment.alloc_threads) * reach)
}

fn crowded_chance(knobs: &Knobs, cores: u32) -> f64 {
    let sleeps = knobs.wait == Wait::Block && knobs.pacing == Pacing::Sleep;
    let cores = if knobs.cpus.is_empty() { f64::from(cores) } else { knobs.cpus.len() as f64 };
    if sleeps { 0.0 } else { (1.0 - cores / f64::from(knobs.threads)).max(0.0) }
}
