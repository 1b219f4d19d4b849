//! One line of tegrastats.

use jiff::civil;
use jiff::fmt::strtime::BrokenDownTime;

use crate::formats::text::{Date, DateKind};
use crate::model::Nanos;
use crate::model::system::{Sensor, SensorValues};

/// Such a rail feeds all the others.
const INPUTS: [&str; 3] = ["VDD_IN", "POM_5V_IN", "VIN"];
/// A sensor in a block that is powered off shows -256 °C.
const COLDEST: f32 = -100.0;

#[derive(Clone, Copy, Default)]
pub struct Line {
    /// Since 1970 in the board's time zone. JetPack 4 prints no time.
    pub at: Option<Nanos>,
    pub values: SensorValues,
    /// The GPU is powered off.
    pub is_gated: Option<bool>,
}

impl Line {
    pub fn parse(text: &str) -> Option<Self> {
        let (stamp, rest) = text.split_at(text.find("RAM ")?);
        // Temperatures follow the clocks, so a line without one may be cut inside a clock.
        let is_whole = rest.split_whitespace().any(|word| celsius(word).is_some());
        if !is_whole || !rest.contains("(lfb ") || rest.matches("CPU [").count() != 1 {
            return None;
        }
        let mut line = Self { at: time(stamp.trim()), ..Self::default() };
        let words: Vec<_> = rest.split_whitespace().collect();
        let mut rails = Vec::new();
        for pair in words.windows(2) {
            match *pair {
                ["RAM", used] => line.raise(Sensor::MemoryUsedMb, number(used.split('/').next()?)),
                ["CPU", cores] if cores.starts_with('[') => {
                    line.read_cores(cores.strip_suffix(']')?)
                }
                ["EMC_FREQ", value] => line.raise(Sensor::MemoryMhz, load_and_clock(value).1),
                ["GR3D_FREQ" | "GR3D", value] => line.read_gpu(value),
                [name, value] => rails.extend(milliwatts(value).map(|power| (name, power))),
                _ => {}
            }
            line.raise(Sensor::Celsius, celsius(pair[1]));
        }
        let input = rails.iter().find(|(name, _)| INPUTS.contains(name)).map(|rail| rail.1);
        // The memory's VDDQ is a part of VIN_SYS_5V0.
        let parts = rails.iter().filter(|(name, _)| !name.starts_with("VDDQ")).map(|rail| rail.1);
        line.raise(
            Sensor::Watts,
            input.or(parts.reduce(|sum, more| sum + more)).map(|it| it / 1e3),
        );
        Some(line)
    }

    /// Keeps the highest value that it is given.
    fn raise(&mut self, sensor: Sensor, value: Option<f32>) {
        let known = &mut self.values[sensor as usize];
        *known = known.iter().copied().chain(value).reduce(f32::max);
    }

    /// Such as "[6%@729,9%@729,off".
    fn read_cores(&mut self, cores: &str) {
        let cores: Vec<_> = cores[1..].split(',').map(load_and_clock).collect();
        cores.iter().for_each(|&(_, clock)| self.raise(Sensor::CpuMhz, clock));
        let loads: Vec<_> = cores.iter().filter_map(|&(load, _)| load).collect();
        let mean = (!loads.is_empty()).then(|| loads.iter().sum::<f32>() / loads.len() as f32);
        self.raise(Sensor::CpuLoadPercent, mean);
    }

    fn read_gpu(&mut self, value: &str) {
        let (load, clock) = load_and_clock(value);
        self.raise(Sensor::GpuLoadPercent, load);
        self.raise(Sensor::GpuMhz, clock.filter(|&mhz| mhz > 0.0));
        self.is_gated = clock.map(|mhz| mhz == 0.0);
    }
}

/// tegrastats' own stamp, or one that a tool such as `ts` has put in front.
fn time(stamp: &str) -> Option<Nanos> {
    let own = stamp.get(stamp.len().saturating_sub("MM-DD-YYYY hh:mm:ss".len())..)?;
    let Ok(parsed) = BrokenDownTime::parse("%m-%d-%Y %H:%M:%S", own) else {
        return Date::parse(stamp.as_bytes())
            .filter(|it| it.kind == DateKind::Local)
            .map(|it| it.time);
    };
    let since = parsed.to_datetime().ok()?.duration_since(civil::date(1970, 1, 1).into());
    Some(Nanos::secs(since.as_secs()))
}

fn number(text: &str) -> Option<f32> {
    text.parse().ok().filter(|value: &f32| value.is_finite())
}

/// Such as "14%@2188", "0%", or "@[1300,1300]", of whose clocks the highest counts.
fn load_and_clock(value: &str) -> (Option<f32>, Option<f32>) {
    let (load, clocks) = value.split_once('@').unwrap_or((value, ""));
    let clock = clocks.trim_matches(['[', ']']).split(',').filter_map(number).reduce(f32::max);
    (load.strip_suffix('%').and_then(number), clock)
}

/// Such as "gpu@47.6C", or with its mean after a slash. A Nano's PMIC always reads 100 °C.
fn celsius(word: &str) -> Option<f32> {
    let (_, value) = word.split_once('@').filter(|(name, _)| !name.starts_with("PMIC"))?;
    number(value.split('/').next()?.strip_suffix('C')?).filter(|&value| value > COLDEST)
}

/// The first of "5299mW/5299mW", or on JetPack 4 of "2830/1483".
fn milliwatts(value: &str) -> Option<f32> {
    let mut figures = value.split('/').map(|figure| number(figure.trim_end_matches("mW")));
    figures.next()?.filter(|_| figures.next().flatten().is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lines_of_jetpack_4_to_7_with_and_without_root() {
        let cases = [
            (
                "RAM 900/3957MB (lfb 4x4MB) IRAM 0/252kB(lfb 252kB) CPU [10%@1428,30%@1428] EMC_FREQ \
                 2%@1600 GR3D_FREQ 9%@76 APE 25 CPU@24.5C PMIC@100C POM_5V_IN 2500/1400 POM_5V_GPU 41/31",
                [Some(76.0), Some(1428.0), Some(1600.0), Some(24.5), Some(2.5), Some(9.0)],
            ),
            (
                "01-02-2025 03:04:05 RAM 900/15388MB (lfb 1x4MB) SWAP 4/7694MB (cached 0MB) CPU \
                 [10%@729,30%@1190,off] EMC_FREQ 0%@2133 GR3D_FREQ 5%@611 GR3D2_FREQ 0%@0 CV0@-256C \
                 tj@48.5C VDD_IN 5250mW/5000mW VDD_SOC 1424mW/1424mW",
                [Some(611.0), Some(1190.0), Some(2133.0), Some(48.5), Some(5.25), Some(5.0)],
            ),
            (
                "01-02-2025 03:04:05 RAM 900/62841MB (lfb 1x4MB) CPU [10%@2201,30%@1267] GR3D_FREQ 40% \
                 cpu@52.5C/60C VDD_GPU_SOC 2000mW/1mW/9mW VIN_SYS_5V0 4500mW/1mW VDDQ_VDD2_1V8AO 7mW/7mW",
                [None, Some(2201.0), None, Some(52.5), Some(6.5), Some(40.0)],
            ),
            (
                "01-02-2025 03:04:05 RAM 900/125773MB (lfb 3x4MB) CPU [10%@972,30%@972] EMC_FREQ 0%@665 \
                 GR3D_FREQ @[0,0,0] NVENC0_FREQ @0 tj@34.5C VDD_GPU 0mW/0mW VIN_SYS_5V0 4000mW/4000mW",
                [None, Some(972.0), Some(665.0), Some(34.5), Some(4.0), None],
            ),
        ];
        for (index, (text, expected)) in cases.into_iter().enumerate() {
            let line = Line::parse(text).unwrap();
            assert_eq!(line.values[..6], expected, "{text}");
            assert_eq!(line.values[6..], [Some(20.0), Some(900.0)], "{text}");
            assert_eq!(line.at, (index > 0).then_some(Nanos::secs(1_735_787_045)));
        }
    }
}
