//! What things cost on a simulated machine that nothing disturbs.
//!
//! The server follows our measurements on an H200. The Orin takes its launch and graph figures
//! from public reports, and the rest are guesses.

use crate::model::{Device, Nanos};

#[derive(Clone, Debug)]
pub struct Platform {
    pub gpu: &'static str,
    pub board: &'static str,
    pub compute_capability: &'static str,
    pub cuda: &'static str,
    pub jetson: bool,
    pub gpus: u32,
    /// How many the GPU has, and the fewest that a green context can have.
    pub multiprocessors: (u32, u32),
    pub cores: u32,
    pub memory_bytes: u64,
    pub bytes_per_nano: f64,
    pub gpu_mhz: f64,
    /// Where the clock sinks to when the GPU idles. Pinned clocks stay at `gpu_mhz`.
    pub idle_mhz: f64,
    pub cpu_mhz: u32,
    pub memory_mhz: u32,
    pub idle_watts: f64,
    pub drift_ppm: f64,
    /// How much longer than the server it takes over a plain launch and over starting up.
    pub slowness: f64,
    /// Scales what memory and wait modes add.
    pub mode_cost: f64,
    pub context_switch: Nanos,
    pub time_slice: Nanos,
    /// What a graph's launch call costs for each node of one chain.
    pub graph_node_call: Nanos,
    /// What a graph's first launch, or its upload, costs for each node.
    pub graph_node_upload: Nanos,
    /// Work queues when `CUDA_DEVICE_MAX_CONNECTIONS` is unset.
    pub connections: u8,
    /// Whether streams that share a work queue wait for each other.
    pub queues_block: bool,
    /// What 100 ms of idleness adds to a launch: after the call, inside it, and inside it again
    /// when the thread slept.
    pub gpu_idle_cost: Nanos,
    pub driver_idle_cost: Nanos,
    pub cpu_idle_cost: Nanos,
    /// After this long without work the GPU powers off.
    pub rail_gate_delay: Option<Nanos>,
    /// The share of a launch call that holds the driver's lock.
    pub locked_share: f64,
    /// What each thread that allocates without a pause adds to a launch call.
    pub alloc_cost: Nanos,
    /// The share of that which affects calls to another GPU of the same process.
    pub cross_device_share: f64,
    /// What loading cuBLAS's kernels costs: at first use if lazy, with the handle if eager.
    pub library_load: Nanos,
}

impl Platform {
    pub const SERVER: Self = Self {
        gpu: "H200 (simulated)",
        board: "GPU server (simulated)",
        compute_capability: "9.0",
        cuda: "13.0",
        jetson: false,
        gpus: 1,
        multiprocessors: (132, 8),
        cores: 16,
        memory_bytes: 128 << 30,
        bytes_per_nano: 2_000.0,
        gpu_mhz: 1_980.0,
        idle_mhz: 1_980.0,
        cpu_mhz: 3_000,
        memory_mhz: 3_201,
        idle_watts: 120.0,
        drift_ppm: -2.3,
        slowness: 1.0,
        mode_cost: 1.0,
        context_switch: Nanos::micros(270),
        time_slice: Nanos::micros(2_100),
        graph_node_call: Nanos(4),
        graph_node_upload: Nanos(1_500),
        connections: 8,
        queues_block: true,
        gpu_idle_cost: Nanos::ZERO,
        driver_idle_cost: Nanos::micros(17),
        cpu_idle_cost: Nanos::micros(38),
        rail_gate_delay: None,
        locked_share: 0.6,
        alloc_cost: Nanos::micros(26),
        cross_device_share: 0.5,
        library_load: Nanos::millis(97),
    };

    /// With clocks pinned, as `jetson_clocks` leaves it.
    pub const ORIN: Self = Self {
        gpu: "Orin (simulated)",
        board: "NVIDIA Jetson AGX Orin Developer Kit (simulated)",
        compute_capability: "8.7",
        cuda: "12.6",
        jetson: true,
        multiprocessors: (16, 4),
        cores: 12,
        memory_bytes: 61 << 30,
        bytes_per_nano: 150.0,
        gpu_mhz: 1_300.0,
        idle_mhz: 1_300.0,
        cpu_mhz: 2_201,
        memory_mhz: 3_199,
        idle_watts: 12.0,
        drift_ppm: 0.1,
        slowness: 1.95,
        context_switch: Nanos::micros(220),
        time_slice: Nanos::micros(1_024),
        graph_node_call: Nanos(18),
        connections: 4,
        gpu_idle_cost: Nanos::micros(8),
        driver_idle_cost: Nanos::ZERO,
        ..Self::SERVER
    };

    pub(super) fn device(&self, index: u32) -> Device {
        Device {
            index,
            name: Some(self.gpu.to_owned()),
            cuda_driver: Some(self.cuda.to_owned()),
            compute_capability: Some(self.compute_capability.to_owned()),
            pci_bus_id: (!self.jetson).then(|| format!("0000:{:02x}:00.0", index + 1)),
            integrated: Some(self.jetson),
        }
    }
}
