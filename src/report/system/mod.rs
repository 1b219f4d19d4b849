//! The machine in words, for the system view, `doctor` and comparisons.

mod hardware;
mod processes;

pub use self::hardware::{
    clocks, governor, idle_states, numa_balancing, power_mode, rail_gating, temperatures,
    throttling,
};
use self::hardware::{cores, gpu_clock, memory};
use self::processes::program;
pub use self::processes::{
    affinity, cpu_quota, cuda_variables, desktop, gpu_clients, groups, harmful_variables, monitors,
    mps, real_time,
};
use crate::model::system::{GpuStack, Machine, Reading};
use crate::model::text::printable;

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
        (true, Fact::plain("Memory clock", reading.memory_mhz.map(|mhz| format!("{mhz} MHz")))),
        (true, Fact::plain("GPU load", percent(reading.gpu_load_percent))),
        (nvml, Fact::plain("P-state", reading.p_state.map(|state| format!("P{state}")))),
        (jetson, rail_gating(machine, reading)),
        (true, Fact::plain("Cores", cores(machine))),
        (true, Fact::plain("CPU load", percent(reading.cpu_load_percent))),
        (true, Fact::plain("Memory", memory(reading))),
        (true, governor(machine)),
        (true, idle_states(machine)),
        (machine.numa_balancing.is_some(), numa_balancing(machine)),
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

fn list(items: impl Iterator<Item = String>, when_empty: &str) -> String {
    items.reduce(|all, next| format!("{all}, {next}")).unwrap_or_else(|| when_empty.to_owned())
}
