//! Turns what the system monitor saw into entries of the system's timeline.

use super::timeline::TimelineBuilder;
use crate::model::system::{Activity, Reading, Signal, is_driver_thread};
use crate::report::charts::{Gauge, Readings};

pub fn add_reading(timeline: &mut TimelineBuilder<Readings>, reading: &Reading) {
    let hottest = reading.temperatures.iter().map(|sensor| sensor.celsius).reduce(f32::max);
    let throttled = reading.throttling.as_ref().map(|reasons| !reasons.is_empty());
    let known = [
        (Gauge::GpuMhz, reading.gpu_mhz.map(f64::from)),
        (Gauge::CpuMhz, reading.cpu_mhz.map(f64::from)),
        (Gauge::MemoryMhz, reading.memory_mhz.map(f64::from)),
        (Gauge::Watts, reading.power_watts.map(f64::from)),
        (Gauge::Throttled, throttled.map(f64::from)),
        (Gauge::Celsius, hottest.map(f64::from)),
        (Gauge::GpuPercent, reading.gpu_load_percent.map(f64::from)),
        (Gauge::CpuPercent, reading.cpu_load_percent.map(f64::from)),
    ];
    let known = known.into_iter().filter_map(|(gauge, value)| Some((gauge, value?)));
    let shares = reading.gpu_shares.iter();
    let shares = shares.map(|share| (Gauge::GpuShare { pid: share.pid }, share.percent.into()));
    let column = timeline.column_at(reading.at);
    known.chain(shares).for_each(|(gauge, value)| column.add(gauge, value));
}

pub fn add_activity(timeline: &mut TimelineBuilder<Readings>, activity: &Activity) {
    for window in (0..).map_while(|index| activity.window(index)) {
        timeline.column_at(window.from).add(Gauge::Look, 1.0);
    }
    let tracks = activity.tracks.iter().filter(|track| track.signal == Signal::Woke);
    for track in tracks.filter(|track| !is_driver_thread(&track.name)) {
        for window in track.moves.iter().filter_map(|&(index, _)| activity.window(index)) {
            timeline.column_at(window.from).add(Gauge::WakeUp { pid: track.pid }, 1.0);
        }
    }
}
