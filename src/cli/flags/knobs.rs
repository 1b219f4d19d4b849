//! The knobs as flags.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::one_of;
use crate::model::text::index_list;
use crate::model::{Experiment, Kernel, Knobs, Load, Memory, Pacing, Rate, Size, Wait};

#[derive(clap::Args)]
#[command(next_help_heading = "Knobs")]
pub struct KnobFlags {
    /// Where the vectors live; pinned and pageable copy in and out at every launch
    #[arg(long, default_value_t, value_parser = one_of::<Memory>())]
    memory: Memory,
    /// A round launches on each stream, then waits for all (1 to 64)
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = within(Knobs::STREAMS))]
    streams: u16,
    /// CUDA_DEVICE_MAX_CONNECTIONS for the measuring process (1 to 32) [default: inherited]
    #[arg(long, value_name = "N", value_parser = within(Knobs::CONNECTIONS))]
    connections: Option<u8>,
    /// Our own sgemv, or cublasSgemv between two stamp kernels
    #[arg(long, default_value_t, value_parser = one_of::<Kernel>())]
    kernel: Kernel,
    /// The matrix
    #[arg(long, value_name = "MxN", default_value = "4x2")]
    size: Size,
    /// Launch a graph with a chain of this many nodes (up to 10000); 0 is a plain launch
    #[arg(long, value_name = "NODES", default_value_t = 0, value_parser = within(Knobs::GRAPH))]
    graph: u32,
    /// Poll the kernel's stamp, spin in the driver, or sleep in the driver
    #[arg(long, default_value_t, value_parser = one_of::<Wait>())]
    wait: Wait,
    /// Rounds a second: auto (2 kHz, resting beside a fast neighbour), max, or a number
    #[arg(long, value_name = "HZ", default_value = "auto")]
    rate: Rate,
    /// How to pass the time between launches; spinning hides the CPU's wake-up cost
    #[arg(long, default_value_t, value_parser = one_of::<Pacing>())]
    pacing: Pacing,
    /// Long kernels on all streams but the measured one, or a thread that allocates and frees
    #[arg(long, default_value_t, value_parser = one_of::<Load>())]
    load: Load,
    /// Submitting threads for each GPU (1 to 256)
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = within(Knobs::THREADS))]
    threads: u16,
    /// One GPU, a list such as 0,1, or all
    #[arg(long, value_name = "LIST", default_value = "0", value_parser = devices)]
    device: List<u32>,
    /// Pin submitting threads to these cores, such as 3 or 2,4-7
    #[arg(long, value_name = "LIST", value_parser = cores)]
    cpu: Option<List<usize>>,
    /// Run submitting threads under SCHED_FIFO at this priority (1 to 99)
    #[arg(long, value_name = "N", value_parser = within(Knobs::PRIORITY))]
    priority: Option<u8>,
}

impl KnobFlags {
    pub fn knobs(&self) -> Knobs {
        Knobs {
            memory: self.memory,
            streams: self.streams,
            connections: self.connections,
            kernel: self.kernel,
            size: self.size,
            graph: self.graph,
            wait: self.wait,
            rate: self.rate,
            pacing: self.pacing,
            load: self.load,
            threads: self.threads,
            devices: self.device.0.clone(),
            cpus: self.cpu.clone().map_or_else(Vec::new, |list| list.0),
            priority: self.priority,
            experiment: Experiment::default(),
        }
    }
}

/// A list in one argument. To clap, a bare `Vec` would be a flag that can be repeated.
#[derive(Clone)]
struct List<T>(Vec<T>);

pub fn within<T>(range: RangeInclusive<T>) -> impl Fn(&str) -> Result<T, String> + Clone
where
    T: FromStr + PartialOrd + Display + Clone,
{
    move |text| {
        let value = text.trim().parse().ok().filter(|value| range.contains(value));
        value
            .ok_or_else(|| format!("give a whole number from {} to {}", range.start(), range.end()))
    }
}

fn devices(text: &str) -> Result<List<u32>, String> {
    if text == "all" {
        return Ok(List(Vec::new()));
    }
    let list = index_list(text).ok_or("give a GPU's number, a list such as 0,1, or all")?;
    Ok(List(list.into_iter().map(u32::from).collect()))
}

fn cores(text: &str) -> Result<List<usize>, String> {
    let list = index_list(text).ok_or("give a core's number or a list such as 2,4-7")?;
    Ok(List(list.into_iter().map(usize::from).collect()))
}
