//! Reads settings, sensors and GPU clients repeatedly, each at an interval that suits its cost.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use sysinfo::{MemoryRefreshKind, System};

use super::clients::ProcessTable;
use super::nvml::{Driver, NvmlReading};
use super::read::cgroup::Limit;
use super::read::gpu::GpuFiles;
use super::read::sensors::{self, Throttles};
use super::read::{cpu, memory_clock, program, settings};
use super::tree::Tree;
use crate::model::Moment;
use crate::model::system::{Machine, Reading};

const SETTINGS_EVERY: Duration = Duration::from_secs(10);
/// Temperatures, power and the memory clock: on a Jetson each is a request to firmware or to I²C.
const SLOW_SENSORS_EVERY: Duration = Duration::from_secs(4);
const PROCESS_LIST_EVERY: Duration = Duration::from_secs(20);
/// NVML holds a lock that launches may need, so it runs for at most 1/400 of the time.
const NVML_PARTS: u32 = 400;
const SCAN_BUDGET: Duration = Duration::from_millis(3);
const URGENT_SCAN_BUDGET: Duration = Duration::from_millis(20);

pub struct MachineReader {
    tree: Tree,
    app: Option<u32>,
    /// The watched process whose limits count as our own.
    followed: Option<u32>,
    pub machine: Machine,
    /// Ask the GPU nothing, since any request would keep it awake.
    pub let_gpu_sleep: bool,
    /// There are stalls to explain, so GPU clients are looked for more often.
    urgent: bool,
    processes: ProcessTable,
    host: System,
    throttles: Throttles,
    pub own_limit: Limit,
    app_limit: Limit,
    /// The latest values of the slow sensors.
    slow_sensors: Reading,
    driver: Option<Driver>,
    nvml_reading: NvmlReading,
    max_mhz: Option<u32>,
    listed: BTreeMap<u32, bool>,
    due: Due,
}

#[derive(Default)]
struct Due {
    settings: Timer,
    slow_sensors: Timer,
    nvml: Timer,
    process_list: Timer,
    full_scan: Timer,
}

#[derive(Default)]
struct Timer(Option<Instant>);

impl Timer {
    /// Whether the timer has run out. If so it restarts, dithered so that reads have no period.
    fn fires(&mut self, every: Duration) -> bool {
        let now = Instant::now();
        let fires = self.0.is_none_or(|due| now >= due);
        if fires {
            self.0 = Some(now + every.mul_f64(0.75 + fastrand::f64() / 2.0));
        }
        fires
    }
}

impl MachineReader {
    pub fn new(tree: Tree, app: Option<u32>) -> Self {
        Self {
            tree,
            app,
            followed: None,
            machine: Machine::default(),
            let_gpu_sleep: false,
            urgent: false,
            processes: ProcessTable::default(),
            host: System::new(),
            throttles: Throttles::default(),
            own_limit: Limit::Unknown,
            app_limit: Limit::Unknown,
            slow_sensors: Reading::default(),
            driver: None,
            nvml_reading: NvmlReading::default(),
            max_mhz: None,
            listed: BTreeMap::new(),
            due: Due::default(),
        }
    }

    /// Names processes only as the kernel does, so that no command line gets into what is shared.
    pub fn anonymous(mut self) -> Self {
        self.processes.anonymous = true;
        self
    }

    /// Starts NVML, which can take seconds. The settings must have been read, to know if it
    /// applies.
    pub fn open_driver(&mut self) {
        self.driver = self.tree.is_live().then(|| Driver::open(&self.machine)).flatten();
        self.max_mhz = self.driver.as_ref().and_then(Driver::max_mhz);
        self.machine.driver =
            self.machine.driver.take().or_else(|| self.driver.as_ref()?.version());
        self.machine.gpu_max_mhz = self.machine.gpu_max_mhz.or(self.max_mhz);
        self.list_hidden_clients();
        self.processes.describe(&self.listed, &mut self.machine);
    }

    /// The probe has started on this GPU, which may only now have powered up.
    pub fn choose_device(&mut self, pci_bus_id: Option<String>) {
        self.due.settings = Timer::default();
        if let Some(driver) = self.driver.as_mut().filter(|driver| driver.pci_bus_id != pci_bus_id)
        {
            driver.pci_bus_id = pci_bus_id;
            (self.nvml_reading, self.due.nvml) = Default::default();
            self.max_mhz = if self.let_gpu_sleep { None } else { driver.max_mhz() };
        }
    }

    /// For `watch`, whose program descends from us as the probe does.
    pub fn counting_family(mut self) -> Self {
        self.processes.family_counts = true;
        self
    }

    pub fn follow(&mut self, pid: u32) {
        (self.followed, self.due.settings) = (Some(pid), Timer::default());
    }

    pub fn set_urgent(&mut self, urgent: bool) {
        if urgent && !self.urgent && self.due.full_scan.fires(SETTINGS_EVERY) {
            self.processes.rescan_all();
        }
        self.urgent = urgent;
    }

    pub fn read_settings(&mut self) {
        if self.due.settings.fires(SETTINGS_EVERY) {
            let earlier = std::mem::replace(&mut self.machine, settings(&self.tree, self.app));
            self.machine.driver = self.machine.driver.take().or(earlier.driver);
            self.machine.gpu_max_mhz = self.machine.gpu_max_mhz.or(self.max_mhz);
            self.throttles = Throttles::find(&self.tree);
            self.own_limit = Limit::of(&self.tree, self.followed);
            if self.followed.is_some() {
                self.machine.own = program::read(&self.tree, self.followed);
            }
            self.app_limit =
                self.app.map_or(Limit::Unknown, |pid| Limit::of(&self.tree, Some(pid)));
        }
    }

    /// `thorough` inspects every process that is due, however long that takes.
    pub fn read_clients(&mut self, thorough: bool) {
        let budget = match (thorough, self.urgent) {
            (true, _) => Duration::MAX,
            (false, true) => URGENT_SCAN_BUDGET,
            (false, false) => SCAN_BUDGET,
        };
        self.processes.update(&self.tree, &self.machine, budget);
        if self.urgent {
            self.list_hidden_clients();
        }
        self.processes.describe(&self.listed, &mut self.machine);
    }

    fn list_hidden_clients(&mut self) {
        let blind = self.machine.as_root != Some(true) && self.machine.hidden_processes != Some(0);
        let wanted = blind && !self.let_gpu_sleep;
        if let Some(driver) = self.driver.as_ref().filter(|_| wanted)
            && (!self.urgent || self.due.process_list.fires(PROCESS_LIST_EVERY))
        {
            self.listed = driver.processes();
        }
    }

    pub fn reading(&mut self, at: Moment) -> Reading {
        let tree = &self.tree;
        if self.due.slow_sensors.fires(SLOW_SENSORS_EVERY) {
            self.slow_sensors = Reading {
                temperatures: sensors::temperatures(tree),
                power_watts: sensors::watts(tree),
                memory_mhz: memory_clock::megahertz(tree),
                ..Reading::default()
            };
        }
        let mut reading = Reading {
            at,
            cpu_mhz: cpu::megahertz(tree, &self.machine),
            throttling: self.throttles.applied(tree),
            over_current_events: self.throttles.over_current_events(tree),
            own_throttled: self.own_limit.throttled(tree),
            app_throttled: self.app_limit.throttled(tree),
            ..self.slow_sensors.clone()
        };
        GpuFiles::find(tree).read(tree, self.let_gpu_sleep, &mut reading);
        if tree.is_live() {
            self.read_host(&mut reading);
        }
        if !self.let_gpu_sleep {
            self.ask_driver(&mut reading);
        }
        reading
    }

    fn read_host(&mut self, reading: &mut Reading) {
        // The load is a difference, so the first refresh gives none.
        let primed = !self.host.cpus().is_empty();
        self.host.refresh_cpu_usage();
        reading.cpu_load_percent =
            Some(self.host.global_cpu_usage()).filter(|load| primed && load.is_finite());
        self.host.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        reading.memory_total_bytes = Some(self.host.total_memory()).filter(|&bytes| bytes > 0);
        reading.memory_used_bytes = reading.memory_total_bytes.map(|_| self.host.used_memory());
    }

    pub fn ask_driver(&mut self, reading: &mut Reading) {
        let Some(driver) = &mut self.driver else { return };
        let began = Instant::now();
        let fresh = self.due.nvml.fires(Duration::ZERO);
        if fresh {
            self.nvml_reading = driver.ask();
        }
        self.nvml_reading.fill(reading);
        if fresh {
            if self.urgent && reading.gpu_load_percent.is_some_and(|load| load >= 50.0) {
                reading.gpu_shares = driver.shares(&self.machine);
            }
            let pause = (began.elapsed() * NVML_PARTS).min(Duration::from_secs(5));
            self.due.nvml = Timer(Some(began + pause));
        }
    }
}
