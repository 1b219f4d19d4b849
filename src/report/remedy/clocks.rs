//! Fixes for clocks that drop, and for hardware that sleeps or overheats.

use super::Remedy;
use crate::model::system::Machine;
use crate::model::text::shell_word;

/// The settings are stored only once, or a second run would store the pinned ones over them. The
/// undo removes the file, so that it never goes stale, and so does a boot.
const PIN_JETSON: &str =
    "test -e /run/clocks.conf || sudo jetson_clocks --store /run/clocks.conf && sudo jetson_clocks";
const UNPIN_JETSON: &str = "`test ! -e /run/clocks.conf || { sudo jetson_clocks --restore \
                            /run/clocks.conf && sudo rm /run/clocks.conf; }`, or reboot";

impl Remedy {
    pub fn pin_jetson_clocks() -> Self {
        Self::new(format!("`{PIN_JETSON}`"))
            .costs("More power and heat; it lasts until the next boot")
            .undone_by(UNPIN_JETSON)
    }

    /// For the GPU's clock, and on a Jetson for the CPU's and the memory's too.
    pub fn pin_clocks(machine: Option<&Machine>, jetson: bool) -> Self {
        if jetson {
            return Self::pin_jetson_clocks();
        }
        let mhz = machine.and_then(|machine| machine.gpu_max_mhz);
        let mhz = mhz.map_or("MHZ".to_owned(), |mhz| mhz.to_string());
        Self::new(format!("`sudo nvidia-smi --lock-gpu-clocks={mhz},{mhz}`"))
            .costs("More power and heat while idle")
            .undone_by("`sudo nvidia-smi --reset-gpu-clocks`")
    }

    /// For a file that does not say where it was made.
    pub fn pin_clocks_on_any_machine() -> Self {
        let (jetson, other) = (Self::pin_jetson_clocks(), Self::pin_clocks(None, false));
        let either =
            |jetson: &str, other: &str| format!("On a Jetson, {jetson}; elsewhere, {other}");
        let undo = jetson.undo.as_deref().zip(other.undo.as_deref());
        Self {
            fix: either(&jetson.fix, &other.fix),
            undo: undo.map(|(jetson, other)| either(jetson, other)),
            ..jetson
        }
    }

    /// `pin` pins the clocks of the machine.
    pub fn stay_awake(pin: Self) -> Self {
        let fix = format!("Launch a tiny kernel while idle, or pin the clocks. {}", pin.fix);
        Self { fix, ..pin }
    }

    pub fn uncap_power(machine: &Machine) -> Option<Self> {
        let (fastest, present) = (machine.fastest_power_mode_id?, machine.power_mode_id?);
        let remedy = Self::new(format!("`sudo nvpmodel -m {fastest}`"))
            .costs("More power and heat, which can end in throttling; it may ask for a reboot");
        Some(remedy.undone_by(format!("`sudo nvpmodel -m {present}`")))
    }

    /// Through sysfs, since `cpupower` is seldom installed.
    pub fn fastest_governor(machine: &Machine) -> Self {
        let set = |name: &str| {
            let files = "/sys/devices/system/cpu/cpufreq/policy*/scaling_governor";
            format!("`echo {} | sudo tee {files}`", shell_word(name))
        };
        let shared = machine.cpu_governor.as_deref().filter(|names| !names.contains(','));
        Self::new(set("performance"))
            .costs("More power while idle; it lasts until the next boot")
            .undone_by(shared.map_or("Reboot".to_owned(), set))
    }

    /// The kernel honours the request (10 µs, in hexadecimal) for as long as the file is open.
    pub fn shallow_idle() -> Self {
        Self::new(
            "Leave this running: \
             `sudo sh -c '{ printf 0x0000000a; sleep infinity; } >/dev/cpu_dma_latency'`",
        )
        .costs("More power while idle")
        .undone_by("End that command")
    }

    pub fn cool(jetson: bool) -> Self {
        if !jetson {
            return Self::new(
                "Improve the cooling, and check the limits: `nvidia-smi -q -d TEMPERATURE,POWER`",
            );
        }
        Self::new(format!(
            "Improve the cooling (`{PIN_JETSON} --fan`) and the power supply, or choose a power \
             mode that the board can sustain"
        ))
        .costs("Pins the clocks too, and runs the fan at full speed")
        .undone_by(UNPIN_JETSON)
    }
}
