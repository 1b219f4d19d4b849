//! Reads the machine again and again, each part only as often as it is worth.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use sysinfo::{MemoryRefreshKind, System};

use super::clients::Census;
use super::nvml::{Answers, Driver};
use super::read::cgroup::Limit;
use super::read::gpu::GpuFiles;
use super::read::sensors::{self, Brakes};
use super::read::settings;
use super::tree::Tree;
use crate::model::Moment;
use crate::model::system::{Machine, Reading, Temperature};

const SETTINGS_EVERY: Duration = Duration::from_secs(10);
const TEMPERATURES_EVERY: Duration = Duration::from_secs(4);
const PROCESS_LIST_EVERY: Duration = Duration::from_secs(20);
/// NVML holds a lock that launches may need, so it gets one part in so many of the time.
const NVML_PARTS: u32 = 400;
const CENSUS_BUDGET: Duration = Duration::from_millis(3);
const URGENT_CENSUS_BUDGET: Duration = Duration::from_millis(20);

pub struct Survey {
    tree: Tree,
    app: Option<u32>,
    pub machine: Machine,
    /// Leave the GPU alone: any request would keep it awake.
    pub hands_off: bool,
    /// There are stalls to explain.
    urgent: bool,
    census: Census,
    host: System,
    brakes: Brakes,
    pub own_limit: Limit,
    app_limit: Limit,
    temperatures: Vec<Temperature>,
    driver: Option<Driver>,
    answers: Answers,
    max_mhz: Option<u32>,
    listed: BTreeMap<u32, bool>,
    due: Due,
}

#[derive(Default)]
struct Due {
    settings: Timer,
    temperatures: Timer,
    nvml: Timer,
    process_list: Timer,
    full_census: Timer,
}

#[derive(Default)]
struct Timer(Option<Instant>);

impl Timer {
    /// Whether it has run out. If so, it starts again.
    fn fires(&mut self, every: Duration) -> bool {
        let now = Instant::now();
        let fires = self.0.is_none_or(|due| now >= due);
        if fires {
            self.0 = Some(now + every.mul_f64(0.75 + fastrand::f64() / 2.0));
        }
        fires
    }
}

impl Survey {
    pub fn new(tree: Tree, app: Option<u32>) -> Self {
        Self {
            tree,
            app,
            machine: Machine::default(),
            hands_off: false,
            urgent: false,
            census: Census::default(),
            host: System::new(),
            brakes: Brakes::default(),
            own_limit: Limit::Unknown,
            app_limit: Limit::Unknown,
            temperatures: Vec::new(),
            driver: None,
            answers: Answers::default(),
            max_mhz: None,
            listed: BTreeMap::new(),
            due: Due::default(),
        }
    }

    /// Call it once the settings are read. It can take seconds.
    pub fn open_driver(&mut self) {
        self.driver = self.tree.is_live().then(|| Driver::open(&self.machine)).flatten();
        self.max_mhz = self.driver.as_ref().and_then(Driver::max_mhz);
        self.machine.driver =
            self.machine.driver.take().or_else(|| self.driver.as_ref()?.version());
        self.machine.gpu_max_mhz = self.machine.gpu_max_mhz.or(self.max_mhz);
        self.list_hidden_clients();
        self.census.describe(&self.listed, &mut self.machine);
    }

    /// The probe has started on this GPU, which may only now have powered up.
    pub fn choose_device(&mut self, pci_bus_id: Option<String>) {
        self.due.settings = Timer::default();
        if let Some(driver) = self.driver.as_mut().filter(|driver| driver.pci_bus_id != pci_bus_id)
        {
            driver.pci_bus_id = pci_bus_id;
            (self.answers, self.due.nvml) = Default::default();
            self.max_mhz = if self.hands_off { None } else { driver.max_mhz() };
        }
    }

    pub fn set_urgent(&mut self, urgent: bool) {
        if urgent && !self.urgent && self.due.full_census.fires(SETTINGS_EVERY) {
            self.census.doubt_all();
        }
        self.urgent = urgent;
    }

    pub fn read_settings(&mut self) {
        if self.due.settings.fires(SETTINGS_EVERY) {
            let earlier = std::mem::replace(&mut self.machine, settings(&self.tree, self.app));
            self.machine.driver = self.machine.driver.take().or(earlier.driver);
            self.machine.gpu_max_mhz = self.machine.gpu_max_mhz.or(self.max_mhz);
            self.brakes = Brakes::find(&self.tree);
            self.own_limit = Limit::of(&self.tree, None);
            self.app_limit =
                self.app.map_or(Limit::Unknown, |pid| Limit::of(&self.tree, Some(pid)));
        }
    }

    /// `thorough` inspects every process that is due, however long that takes.
    pub fn read_clients(&mut self, thorough: bool) {
        let budget = match (thorough, self.urgent) {
            (true, _) => Duration::MAX,
            (false, true) => URGENT_CENSUS_BUDGET,
            (false, false) => CENSUS_BUDGET,
        };
        self.census.update(&self.tree, &self.machine, budget);
        if self.urgent {
            self.list_hidden_clients();
        }
        self.census.describe(&self.listed, &mut self.machine);
    }

    fn list_hidden_clients(&mut self) {
        let blind = self.machine.as_root != Some(true) && self.machine.hidden_processes != Some(0);
        let wanted = blind && !self.hands_off;
        if let Some(driver) = self.driver.as_ref().filter(|_| wanted)
            && (!self.urgent || self.due.process_list.fires(PROCESS_LIST_EVERY))
        {
            self.listed = driver.processes();
        }
    }

    pub fn reading(&mut self, at: Moment) -> Reading {
        let tree = &self.tree;
        if self.due.temperatures.fires(TEMPERATURES_EVERY) {
            self.temperatures = sensors::temperatures(tree);
        }
        let mut reading = Reading {
            at,
            temperatures: self.temperatures.clone(),
            throttling: self.brakes.applied(tree),
            over_current_events: self.brakes.over_current_events(tree),
            own_throttled: self.own_limit.throttled(tree),
            app_throttled: self.app_limit.throttled(tree),
            ..Reading::default()
        };
        GpuFiles::find(tree).read(tree, self.hands_off, &mut reading);
        if tree.is_live() {
            self.read_host(&mut reading);
        }
        if !self.hands_off {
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
            self.answers = driver.ask();
        }
        self.answers.fill(reading);
        if fresh {
            if self.urgent && reading.gpu_load_percent.is_some_and(|load| load >= 50.0) {
                reading.gpu_shares = driver.shares(&self.machine);
            }
            let pause = (began.elapsed() * NVML_PARTS).min(Duration::from_secs(5));
            self.due.nvml = Timer(Some(began + pause));
        }
    }
}
