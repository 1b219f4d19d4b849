//! The loop that `selftest` runs alone and under `watch`, in the place of a user's program.

use std::io::Write;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

use super::workload::{Problem, Vectors};
use crate::cuda::{DevicePtr, Driver, Gpu, Kernels, Marker, Stamps, Stream};
use crate::model::{Device, Failure, Memory, Nanos, Size};
use crate::os::{self, Clock};

pub const COMMAND: &str = "__loop";
pub const PERIOD: Nanos = Nanos::millis(5);
/// How long each frame keeps the GPU busy.
pub const GPU_TIME: Nanos = Nanos::millis(1);
pub const LAUNCHES_A_FRAME: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    /// Pinned memory that is copied, and a wait for the stream.
    Plain,
    /// Managed memory, and a wait for the stream.
    Managed,
    /// Managed memory, and a wait for an event. A Jetson allows that only if nothing follows it.
    Events,
}

/// The loop's own measurements, which it prints as one line of JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub device: Device,
    pub has_managed_memory: bool,
    /// The median time from a frame's first call to its result. It is `None` without frames.
    pub median: Option<Nanos>,
}

/// Runs the loop, and fails at the first result that differs from the CPU's. With no frames, it
/// only opens the GPU.
pub fn run(kind: Kind, frames: u32) -> Result<(), Failure> {
    let unwritable = |error| Failure::output(format!("cannot write to standard output: {error}"));
    let mut output = os::take_stdout().map_err(unwritable)?;
    let gpu = Driver::start()?.open(0)?;
    let mut lengths = if frames > 0 { time_frames(gpu, kind, frames)? } else { Vec::new() };
    lengths.sort();
    let median = lengths.get(lengths.len() / 2).copied();
    let outcome =
        Outcome { device: gpu.describe(), has_managed_memory: gpu.has_managed_memory(), median };
    writeln!(output, "{}", serde_json::json!(outcome)).map_err(unwritable)
}

fn time_frames(gpu: Gpu, kind: Kind, frames: u32) -> Result<Vec<Nanos>, Failure> {
    let (stream, marker, kernels) = (Stream::new(gpu)?, Marker::new(gpu)?, Kernels::load(gpu)?);
    let problem = Problem::new(gpu, &stream, Size { rows: 4, columns: 2 })?;
    let memory = if kind == Kind::Plain { Memory::Pinned } else { Memory::Managed };
    let vectors = Vectors::new(gpu, &stream, memory, &problem)?;
    let none = DevicePtr::NULL;
    let sgemv = kernels
        .prepare(&vectors.operands(&problem), Stamps { start: none, end: none, grid_state: none });
    vectors.reset(&stream, &problem)?;

    let (clock, mut lengths) = (Clock::start(), Vec::new());
    for frame in 0..frames {
        let next = PERIOD * (clock.now().0 / PERIOD.0 + 1);
        std::thread::sleep((next - clock.now().since_start()).to_duration());
        vectors.spoil_result();
        let began = clock.now();
        vectors.send(&stream, &problem)?;
        kernels.sgemv(&stream, &sgemv)?;
        kernels.spin(&stream, GPU_TIME)?;
        vectors.request_result(&stream)?;
        match kind {
            Kind::Events => stream.mark(&marker).and_then(|()| marker.sleep_until_reached())?,
            Kind::Plain | Kind::Managed => stream.synchronize()?,
        }
        lengths.push(clock.now() - began);
        if let Some(mistake) = vectors.mistake(&stream, &problem)? {
            return Err(Failure::gpu(format!("frame {frame} has a wrong result: {mistake}")));
        }
    }
    Ok(lengths)
}
