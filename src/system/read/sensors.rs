//! Temperatures, and what holds the clocks down.

use crate::model::system::Temperature;
use crate::system::tree::Tree;

const THERMAL: &str = "/sys/class/thermal";
/// A sensor in a block that is powered off may show -256 °C.
const PLAUSIBLE_MILLI_CELSIUS: std::ops::RangeInclusive<i32> = -60_000..=150_000;

pub fn temperatures(tree: &Tree) -> Vec<Temperature> {
    let zone = |zone: &String| {
        let kind = tree.line(&format!("{zone}/type"))?.to_ascii_lowercase();
        let sensor = kind.trim_end_matches("-thermal").trim_end_matches("-therm");
        // The first Nano's is a constant 100 °C, and ACPI zones are read by slow firmware.
        if ["pmic-die", "acpitz"].contains(&sensor) {
            return None;
        }
        let milli = tree.number(&format!("{zone}/temp"));
        let milli = milli.filter(|milli| PLAUSIBLE_MILLI_CELSIUS.contains(milli))?;
        Some(Temperature { sensor: sensor.to_owned(), celsius: milli as f32 / 1_000.0 })
    };
    tree.entries(THERMAL, "thermal_zone").iter().filter_map(zone).collect()
}

/// The power of a Jetson module, from the rails of its INA3221.
pub fn watts(tree: &Tree) -> Option<f32> {
    let is_meter = |chip: &String| tree.text(&format!("{chip}/name")).as_deref() == Some("ina3221");
    let meter = tree.entries("/sys/class/hwmon", "hwmon").into_iter().filter(is_meter);
    let rails = meter.flat_map(|chip| (1..=3).map(move |channel| (chip.clone(), channel)));
    let rails = rails.filter_map(|(chip, channel)| {
        Some((tree.line(&format!("{chip}/in{channel}_label"))?, chip, channel))
    });
    // VDD_IN feeds the other rails where it exists, and the memory's VDDQ is part of VIN_SYS_5V0.
    let mut rails: Vec<_> =
        rails.filter(|(label, ..)| label != "NC" && !label.starts_with("VDDQ")).collect();
    if rails.iter().any(|(label, ..)| label == "VDD_IN") {
        rails.retain(|(label, ..)| label == "VDD_IN");
    }
    let power = |(_, chip, channel): &(String, String, u8)| {
        let milli = |kind| tree.number::<u16>(&format!("{chip}/{kind}{channel}_input"));
        Some(f32::from(milli("in")?) * f32::from(milli("curr")?) / 1e6)
    };
    rails.iter().map(power).sum::<Option<f32>>().filter(|&watts| watts > 0.0)
}

/// The cooling devices that slow a clock, rather than turn a fan.
#[derive(Default)]
pub struct Throttles {
    cooling: Vec<(String, String)>,
    over_current: Option<String>,
}

impl Throttles {
    pub fn find(tree: &Tree) -> Self {
        let throttle = |device: String| {
            let kind = tree.line(&format!("{device}/type"))?;
            let slows = ["devfreq", "cpufreq", "throttle", "balanced"]
                .iter()
                .any(|word| kind.contains(word));
            slows.then(|| (format!("{device}/cur_state"), kind))
        };
        let is_counter =
            |chip: &String| tree.text(&format!("{chip}/name")).as_deref() == Some("soctherm_oc");
        Self {
            cooling: tree
                .entries(THERMAL, "cooling_device")
                .into_iter()
                .filter_map(throttle)
                .collect(),
            over_current: tree.entries("/sys/class/hwmon", "hwmon").into_iter().find(is_counter),
        }
    }

    /// The cooling devices that slow a clock now. Unknown when none can be read.
    pub fn applied(&self, tree: &Tree) -> Option<Vec<String>> {
        let mut applied: Option<Vec<String>> = None;
        for (path, kind) in &self.cooling {
            if let Some(state) = tree.number::<u32>(path) {
                applied
                    .get_or_insert_default()
                    .extend((state > 0).then(|| format!("cooling by {kind}")));
            }
        }
        applied
    }

    pub fn over_current_events(&self, tree: &Tree) -> Option<u64> {
        let chip = self.over_current.as_ref()?;
        let counts =
            (1..=3).filter_map(|line| tree.number::<u64>(&format!("{chip}/oc{line}_event_cnt")));
        counts.reduce(u64::saturating_add)
    }
}
