//! `gpulat disturb`: be a rival process.

use super::flags::positive_time;
use super::output;
use crate::model::text::counted;
use crate::model::{Failure, Nanos};
use crate::os::name_process;
use crate::os::signals::Interrupt;
use crate::probe::disturb::Rival;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// How often to take the GPU
    #[arg(long, value_name = "TIME", default_value = "100ms", value_parser = positive_time)]
    period: Nanos,
    /// How long to hold it each time; as long as the period, it never rests
    #[arg(long, value_name = "TIME", default_value = "1ms", value_parser = positive_time)]
    busy: Nanos,
    /// When to stop. Ctrl-C stops it sooner
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = positive_time)]
    duration: Nanos,
    /// Which GPU
    #[arg(long, value_name = "N", default_value_t = 0)]
    device: u32,
}

pub fn run(Arguments { period, busy, duration, device }: Arguments) -> Result<(), Failure> {
    // So that a finding does not seem to blame the gpulat that measures.
    name_process(c"gpulat-disturb");
    let interrupt = Interrupt::catch();
    let rival = Rival::new(device)?;
    let rhythm = if busy < period {
        format!("for {busy} every {period}")
    } else {
        "without rest".to_owned()
    };
    output::tell(&format!(
        "process {} holds GPU {device} ({}) {rhythm}, for {duration}",
        std::process::id(),
        rival.gpu_name.as_deref().unwrap_or("name unknown")
    ));
    let kernels = rival.run(period, busy, duration, &interrupt)?;
    output::tell(&format!("done after {}", counted(kernels, "kernel", "kernels")));
    Ok(())
}
