//! What sysfs says about the GPU of a Jetson.

use crate::model::Nanos;
use crate::model::system::{GpuStack, Machine, Reading};
use crate::system::tree::{Tree, field};

const NVGPU_FOLDERS: [&str; 4] = [
    "/sys/devices/platform/gpu.0",
    "/sys/devices/gpu.0",
    "/sys/devices/platform/bus@0/gpu.0",
    "/sys/devices/platform/bus@0/17000000.gpu",
];
const NVGPU_CLOCKS: [&str; 5] = [".gpu", ".ga10b", ".gv11b", ".gp10b", ".gm20b"];
const NVGPU_SOCS: [&str; 4] = ["tegra210", "tegra186", "tegra194", "tegra234"];
const THOR_CLOCK: &str = "/gpu-gpc-0";
const THOR_POWER: &str = "/sys/bus/pci/devices/0000:01:00.0/power/control";

/// The GPU's sysfs folders. They are looked up for each reading, since the clock's folder appears
/// only once the GPU has powered up.
pub struct GpuFiles {
    nvgpu: Option<String>,
    devfreq: Option<String>,
}

impl GpuFiles {
    pub fn find(tree: &Tree) -> Self {
        let is_gpu = |path: &String| {
            path.ends_with(THOR_CLOCK) || NVGPU_CLOCKS.iter().any(|end| path.ends_with(end))
        };
        let devfreq = tree.entries("/sys/class/devfreq", "").into_iter().find(is_gpu);
        let owner = devfreq.as_ref().filter(|path| !path.ends_with(THOR_CLOCK));
        let owner = owner.map(|path| format!("{path}/device"));
        let mut folders = NVGPU_FOLDERS.into_iter().map(str::to_owned).chain(owner);
        Self { nvgpu: folders.find(|folder| tree.exists(folder)), devfreq }
    }

    /// Returns whether the GPU is pinned to one clock.
    pub fn settings(&self, tree: &Tree, machine: &mut Machine) -> Option<bool> {
        let thor = self.devfreq.as_ref().is_some_and(|path| path.ends_with(THOR_CLOCK))
            || machine.soc.as_deref() == Some("tegra264");
        let nvgpu_soc = machine.soc.as_deref().is_some_and(|soc| NVGPU_SOCS.contains(&soc));
        // Orin loads nvidia.ko too, but only for its display.
        if !thor && (nvgpu_soc || self.nvgpu.is_some() || self.devfreq.is_some()) {
            machine.gpu_stack = Some(GpuStack::Nvgpu);
            machine.driver = None;
        } else if thor || tree.exists("/proc/driver/nvidia") || tree.exists("/dev/nvidiactl") {
            machine.gpu_stack = Some(GpuStack::Nvidia);
        } else if tree.exists("/dev/dxg") {
            machine.gpu_stack = Some(GpuStack::Wsl);
        }

        if thor {
            machine.rail_gating = thor_rail_gating(tree);
        } else if let Some(folder) = &self.nvgpu {
            machine.rail_gating = tree.flag(&format!("{folder}/railgate_enable"));
            let delay = tree.number::<u32>(&format!("{folder}/railgate_delay"));
            machine.rail_gating_delay = delay.map(|millis| Nanos::millis(millis.into()));
        }
        machine.gpu_max_mhz = self.megahertz(tree, "max");
        Some(self.hertz(tree, "min")? == self.hertz(tree, "max")?)
    }

    /// Reading the load restarts the timer that powers an idle GPU off, so `let_gpu_sleep` skips it.
    pub fn read(&self, tree: &Tree, let_gpu_sleep: bool, reading: &mut Reading) {
        reading.gpu_mhz = self.megahertz(tree, "cur");
        let Some(folder) = &self.nvgpu else { return };
        reading.rail_gated = tree.flag(&format!("{folder}/is_railgated"));
        if !let_gpu_sleep {
            let tenths =
                tree.number::<u16>(&format!("{folder}/load")).filter(|&load| load <= 1_000);
            reading.gpu_load_percent = tenths.map(|tenths| f32::from(tenths) / 10.0);
        }
    }

    fn hertz(&self, tree: &Tree, which: &str) -> Option<u64> {
        let hertz = tree.number(&format!("{}/{which}_freq", self.devfreq.as_ref()?));
        hertz.filter(|hertz| (1_000_000..100_000_000_000).contains(hertz))
    }

    fn megahertz(&self, tree: &Tree, which: &str) -> Option<u32> {
        self.hertz(tree, which).map(|hertz| (hertz / 1_000_000) as u32)
    }
}

fn thor_rail_gating(tree: &Tree) -> Option<bool> {
    let by_driver = || {
        let gpu = tree.entries("/proc/driver/nvidia/gpus", "").into_iter().next()?;
        let power = tree.text(&format!("{gpu}/power"))?;
        Some(field(&power, "Rail-Gating:")?.to_ascii_lowercase())
    };
    match tree.text(THOR_POWER).or_else(by_driver)?.as_str() {
        "auto" | "enabled" => Some(true),
        "on" | "disabled" => Some(false),
        _ => None,
    }
}
