//! `gpulat disturb`: be a rival process.

use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, unbounded};

use super::flags::positive_time;
use super::output;
use crate::model::text::counted;
use crate::model::{Failure, Nanos};
use crate::os::signals::{Interrupt, interrupt_waiter};
use crate::os::{exit_at_once, name_process};
use crate::probe::disturb::Rival;
use crate::session::too_slow;

/// After an interrupt, waking up and finishing the work in flight take about a second at most.
const GRACE: Duration = Duration::from_secs(3);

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
    /// Give up, with status 3, when the driver takes longer than this to start
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = positive_time)]
    start_timeout: Nanos,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let Arguments { period, busy, duration, device, start_timeout } = arguments;
    // So that a finding does not seem to blame the gpulat that measures.
    name_process(c"gpulat-disturb");
    let interrupt = Interrupt::catch();
    if let Ok(await_interrupt) = interrupt_waiter() {
        exit_on(move || {
            await_interrupt();
            thread::sleep(GRACE);
            Some(Failure::gpu("a driver call did not return. `sudo dmesg | tail` may say why"))
        });
    }
    let (begins, steps) = unbounded();
    exit_on(move || stuck_step(&steps, start_timeout).map(|step| too_slow(start_timeout, step)));
    let rival = Rival::new(device, move |step| _ = begins.send(step))?;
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

/// Ends the process from another thread if `failure` gives one, since a driver call that hangs
/// cannot be interrupted.
fn exit_on(failure: impl FnOnce() -> Option<Failure> + Send + 'static) {
    // Without the thread, only a hang goes unnoticed.
    let _ = thread::Builder::new().name("watchdog".to_owned()).spawn(|| {
        if let Some(failure) = failure() {
            output::tell(&failure.message);
            exit_at_once(failure.kind as i32);
        }
    });
}

/// The step that is under way when the time is up. The channel closes when the set-up is over.
fn stuck_step(steps: &Receiver<&'static str>, timeout: Nanos) -> Option<&'static str> {
    let (deadline, mut step) = (Instant::now() + timeout.to_duration(), steps.recv().ok()?);
    loop {
        match steps.recv_deadline(deadline) {
            Ok(next) => step = next,
            Err(error) => return (error == RecvTimeoutError::Timeout).then_some(step),
        }
    }
}
