//! NVIDIA's management library, for discrete GPUs and Thor. It is loaded at run time.
//!
//! On Orin it answers with errors, or with zeros and junk, so it is not even loaded there.

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::os::unix::fs::MetadataExt;

use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::{Device, Nvml};

use crate::model::system::{GpuShare, GpuStack, Machine, Reading, Temperature};

/// The kernel gives the first PID namespace this fixed number.
const HOST_PID_NAMESPACE: u64 = 0xEFFF_FFFC;
const THROTTLE_REASONS: [(ThrottleReasons, &str); 5] = [
    (ThrottleReasons::SW_POWER_CAP, "power cap"),
    (ThrottleReasons::SW_THERMAL_SLOWDOWN, "heat"),
    (ThrottleReasons::HW_THERMAL_SLOWDOWN, "heat, in hardware"),
    (ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, "power brake"),
    (ThrottleReasons::HW_SLOWDOWN, "hardware slowdown"),
];

pub struct Driver {
    /// Never shut down: on its own thread, that would race with the exit of the process.
    nvml: ManuallyDrop<Nvml>,
    /// The GPU to read, or else the first. CUDA and NVML may number devices differently.
    pub pci_bus_id: Option<String>,
    shares_until: Option<u64>,
}

/// NVML's values before they are checked.
#[derive(Clone, Debug, Default)]
pub struct NvmlReading {
    mhz: Option<u32>,
    memory_mhz: Option<u32>,
    milliwatts: Option<u32>,
    load_percent: Option<u32>,
    celsius: Option<u32>,
    p_state: Option<u32>,
    reasons: Option<ThrottleReasons>,
}

impl Driver {
    pub fn open(machine: &Machine) -> Option<Self> {
        machine.gpu_stack.filter(|&stack| stack != GpuStack::Nvgpu)?;
        let driver = Self {
            nvml: ManuallyDrop::new(Nvml::init().ok()?),
            pci_bus_id: None,
            shares_until: None,
        };
        let name = driver.device()?.name().unwrap_or_default();
        (!name.contains("nvgpu")).then_some(driver)
    }

    fn device(&self) -> Option<Device<'_>> {
        match &self.pci_bus_id {
            Some(id) => self.nvml.device_by_pci_bus_id(id.as_str()).ok(),
            None => self.nvml.device_by_index(0).ok(),
        }
    }

    pub fn version(&self) -> Option<String> {
        self.nvml.sys_driver_version().ok().filter(|version| !version.is_empty())
    }

    pub fn max_mhz(&self) -> Option<u32> {
        self.device()?.max_clock_info(Clock::SM).ok().filter(|&mhz| mhz > 0)
    }

    pub fn ask(&self) -> NvmlReading {
        let Some(device) = self.device() else { return NvmlReading::default() };
        NvmlReading {
            mhz: device.clock_info(Clock::SM).ok(),
            memory_mhz: device.clock_info(Clock::Memory).ok(),
            milliwatts: device.power_usage().ok(),
            load_percent: device.utilization_rates().ok().map(|rates| rates.gpu),
            celsius: device.temperature(TemperatureSensor::Gpu).ok(),
            p_state: device.performance_state().ok().map(|state| state.as_c()),
            reasons: device.current_throttle_reasons().ok(),
        }
    }

    /// The GPU's processes, and whether each uses CUDA. Of NVML's requests, this one delays
    /// launches the most. It is skipped in a container, where the driver may give the host's PIDs.
    pub fn processes(&self) -> BTreeMap<u32, bool> {
        let on_host =
            std::fs::metadata("/proc/self/ns/pid").is_ok_and(|ns| ns.ino() == HOST_PID_NAMESPACE);
        let Some(device) = self.device().filter(|_| on_host) else { return BTreeMap::new() };
        let lists = [
            (device.running_graphics_processes(), false),
            (device.running_compute_processes(), true),
        ];
        let pids = lists.into_iter().flat_map(|(list, computes)| {
            list.unwrap_or_default().into_iter().map(move |process| (process.pid, computes))
        });
        pids.collect()
    }

    /// Each known client's share of the GPU's time since the last call.
    pub fn shares(&mut self, machine: &Machine) -> Vec<GpuShare> {
        let samples = self
            .device()
            .and_then(|device| device.process_utilization_stats(self.shares_until).ok());
        let mut samples = samples.unwrap_or_default();
        samples.sort_by_key(|sample| sample.timestamp);
        self.shares_until = self.shares_until.max(samples.last().map(|sample| sample.timestamp));
        samples.retain(|sample| sample.sm_util <= 100 && machine.client(sample.pid).is_some());
        let latest: BTreeMap<u32, u8> = samples.iter().map(|s| (s.pid, s.sm_util as u8)).collect();
        latest.into_iter().map(|(pid, percent)| GpuShare { pid, percent }).collect()
    }
}

impl NvmlReading {
    /// Adds what sysfs did not give.
    pub fn fill(&self, reading: &mut Reading) {
        let mhz = self.mhz.filter(|mhz| (1..100_000).contains(mhz));
        let celsius = self.celsius.filter(|celsius| (1..=150).contains(celsius));
        // With neither a clock nor a temperature, NVML is answering 0 to everything.
        if mhz.is_none() && celsius.is_none() {
            return;
        }
        reading.gpu_mhz = reading.gpu_mhz.or(mhz);
        let memory_mhz = self.memory_mhz.filter(|mhz| (1..100_000).contains(mhz));
        reading.memory_mhz = reading.memory_mhz.or(memory_mhz);
        let watts = self.milliwatts.filter(|&power| power > 0).map(|power| power as f32 / 1e3);
        reading.power_watts = reading.power_watts.or(watts);
        let load = self.load_percent.filter(|&percent| percent <= 100);
        reading.gpu_load_percent = reading.gpu_load_percent.or(load.map(|percent| percent as f32));
        reading.p_state = self.p_state.filter(|&state| state < 16).map(|state| state as u8);
        if let Some(celsius) =
            celsius.filter(|_| reading.temperatures.iter().all(|t| t.sensor != "gpu"))
        {
            reading
                .temperatures
                .insert(0, Temperature { sensor: "gpu".to_owned(), celsius: celsius as f32 });
        }
        if let Some(reasons) = self.reasons {
            let applied =
                THROTTLE_REASONS.iter().filter(|(throttle, _)| reasons.contains(*throttle));
            reading
                .throttling
                .get_or_insert_default()
                .extend(applied.map(|(_, words)| (*words).to_owned()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(mhz: u32, celsius: u32, reasons: ThrottleReasons) -> Reading {
        let (mhz, celsius) = (Some(mhz), Some(celsius));
        let nvml_reading = NvmlReading {
            mhz,
            celsius,
            memory_mhz: Some(0),
            milliwatts: Some(0),
            load_percent: Some(0),
            p_state: Some(0),
            reasons: Some(reasons),
        };
        let mut reading = Reading::default();
        nvml_reading.fill(&mut reading);
        reading
    }

    #[test]
    fn a_library_that_answers_zeros_tells_nothing() {
        assert_eq!(filled(0, 0, ThrottleReasons::NONE), Reading::default());
    }

    #[test]
    fn an_idle_gpu_is_not_throttled() {
        let idle = filled(345, 31, ThrottleReasons::GPU_IDLE);
        assert_eq!((idle.gpu_load_percent, idle.throttling), (Some(0.0), Some(Vec::new())));
        let capped = filled(1_400, 80, ThrottleReasons::SW_POWER_CAP);
        assert_eq!(capped.throttling, Some(vec!["power cap".to_owned()]));
    }
}
