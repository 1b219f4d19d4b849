//! One reader for each part of procfs and sysfs.

mod board;
pub mod cgroup;
pub mod cpu;
pub mod gpu;
mod groups;
pub mod identity;
pub mod memory_clock;
pub mod program;
pub mod sensors;
mod tools;

use self::gpu::GpuFiles;
use super::tree::{Tree, field};
use crate::model::system::Machine;

/// The settings of a machine: everything but its GPU clients, and what NVML knows.
pub fn settings(tree: &Tree, app: Option<u32>) -> Machine {
    let mut machine = Machine::default();
    board::read(tree, &mut machine);
    let cores_pinned = cpu::read(tree, &mut machine);
    let gpu_pinned = GpuFiles::find(tree).settings(tree, &mut machine);
    machine.memory_clock_pinned = memory_clock::is_pinned(tree);
    machine.clocks_pinned = match (gpu_pinned, cores_pinned) {
        _ if machine.memory_clock_pinned == Some(false) => Some(false),
        (Some(true), Some(true)) => Some(true),
        // Elsewhere the cores' clocks say nothing about the GPU's.
        (Some(false), _) | (_, Some(false)) if machine.is_jetson() => Some(false),
        _ => None,
    };
    let status = tree.text("/proc/self/status").unwrap_or_default();
    let user = field(&status, "Uid:").and_then(|ids| ids.split_whitespace().nth(1));
    machine.as_root = user.map(|id| id == "0");
    machine.missing_groups = groups::missing(tree, &machine);
    if tree.is_live() {
        (machine.tools, machine.gpulat_path) = (Some(tools::installed()), tools::own_path(tree));
    }
    machine.own = program::read(tree, None);
    machine.app = app.map(|pid| program::read(tree, Some(pid)));
    machine
}

/// The folder of a process, or of our own.
fn folder(pid: Option<u32>) -> String {
    pid.map_or("/proc/self".to_owned(), |pid| format!("/proc/{pid}"))
}

/// The fields of a `stat` file from the state onwards. The name before them can hold anything.
pub fn stat_fields(stat: &str) -> Vec<&str> {
    stat.rsplit_once(')').map_or(Vec::new(), |(_, rest)| rest.split_whitespace().collect())
}
