//! A frame's data, written by hand so that no test here depends on the simulator or the analysis.

use std::sync::Arc;

use strum::VariantArray;

use crate::analysis::charts::ChartBuilder;
use crate::model::system::{Client, Machine, Reading};
use crate::model::*;
use crate::report::*;

const USUAL: [i64; 5] = [100, 7_000, 4_000, 2_000, 3_000];
const STALL: Nanos = Nanos::millis(1);
const LENGTH: Nanos = Nanos::secs(2);
const LAUNCHES: i64 = 400;

/// Two seconds with a stall of 1 ms in `queue` every 100 ms.
pub fn live() -> Live {
    live_with(&[(0, Knobs::default())])
}

/// Such a segment for each device and knobs, one after the other.
pub fn live_with(segments: &[(u32, Knobs)]) -> Live {
    let mut builder = ChartBuilder::default();
    let segments = (0..).zip(segments).map(|(id, (device, knobs))| {
        let segment = segment(id, *device, knobs.clone());
        chart(&segment, &mut builder);
        Arc::new(segment)
    });
    let segments: Vec<_> = segments.collect();
    let system = Reading {
        cpu_load_percent: Some(12.0),
        memory_used_bytes: Some(1 << 30),
        memory_total_bytes: Some(4 << 30),
        ..Reading::default()
    };
    let machine = Machine { board: Some("Test board".into()), ..Machine::default() };
    Live {
        now: Moment::START + LENGTH * segments.len() as i64,
        report: Report {
            missing: Vec::new(),
            programs: Vec::new(),
            source: RunInfo::new(SourceKind::Simulated, None, None),
            machine: Some(machine),
            system: Some(system),
            segments,
            ..crate::analysis::Analyzer::new(Default::default()).report()
        },
        charts: builder.charts(),
        health: Health::Measuring,
        pending: None,
        notice: None,
        recording: None,
        playback: None,
        has_knobs: true,
        child: None,
    }
}

pub fn changed(mut live: Live, change: impl FnOnce(&mut SegmentReport)) -> Live {
    change(Arc::make_mut(live.report.segments.last_mut().unwrap()));
    live
}

pub fn beside(mut live: Live, name: &str, compute: bool) -> Live {
    let client = Client { pid: 77, name: name.into(), compute, ..Client::default() };
    live.report.machine.as_mut().unwrap().clients.push(client);
    live
}

fn launch(at: Moment, stalled: bool) -> Sample {
    let mut instants = [at; 6];
    for (phase, usual) in USUAL.into_iter().enumerate() {
        let excess = if stalled && phase == Phase::Queue as usize { STALL } else { Nanos::ZERO };
        instants[phase + 1] = instants[phase] + Nanos(usual) + excess;
    }
    Sample::complete(instants)
}

fn chart(segment: &SegmentReport, builder: &mut ChartBuilder) {
    let (id, device) = (segment.id, segment.device.clone());
    let start = SegmentStart { id, device, subject: segment.subject, ..SegmentStart::default() };
    builder.ingest(&Event::SegmentStart(Box::new(start)));
    let samples = (0..LAUNCHES).map(|n| launch(segment.start + LENGTH / LAUNCHES * n, n % 20 == 0));
    builder.ingest(&Event::Samples { segment: id, samples: samples.collect() });
}

fn figures(metric: Metric) -> Figures {
    let [usual, max] =
        [false, true].map(|late| launch(Moment::START, late).metric(metric).unwrap());
    Figures {
        min: usual,
        p50: usual,
        p90: usual,
        p99: max,
        p99_9: max,
        p99_99: max,
        max,
        mean: usual,
    }
}

fn stalls(start: Moment) -> Stalls {
    let late = launch(start, true);
    let stall = |n| Stall {
        difference: None,
        at: start + Nanos::millis(100) * n,
        length: late.metric(Metric::Total).unwrap(),
        excess: STALL,
        phase: Some(Phase::Queue),
        phases: std::array::from_fn(|phase| late.metric(Phase::VARIANTS[phase].metric())),
        stage: None,
        cycle: None,
    };
    let (count, time_lost) = (20, STALL * 20);
    Stalls {
        count,
        time_lost,
        threshold: Some(Nanos::micros(60)),
        usual: Some(figures(Metric::Total).p50),
        by_phase: [(Phase::Queue, Share { count, time_lost })].into(),
        recent: (0..20).map(stall).collect(),
        ..Stalls::default()
    }
}

fn segment(id: u32, device: u32, knobs: Knobs) -> SegmentReport {
    let start = Moment::START + LENGTH * id.into();
    let period = Period {
        period: Nanos::millis(100),
        phase: Some(Phase::Queue),
        stall: STALL,
        count: 20,
        time_lost: STALL * 20,
        significance: 12.0,
        folded: vec![(0.5, STALL), (0.5, STALL), (0.51, STALL), (0.9, STALL / 4)],
        ..Period::default()
    };
    let finding = Finding {
        kernels: Vec::new(),
        code: Vec::new(),
        cause: Cause("gpu-contention"),
        confidence: Confidence::Confirmed,
        summary: "A renderer takes the GPU.".into(),
        time_lost: Some(STALL * 20),
        processes: vec![Process { pid: 42, name: "renderer".into() }],
        evidence: vec!["It woke with every stall.".into(), "They wait in queue.".into()],
        fix: "stop the renderer".into(),
        side_effects: Some("Nothing is rendered.".into()),
        undo: Some("start it again".into()),
    };
    let clock = ClockFit {
        error_bound: Nanos(1_100),
        tick: Nanos(32),
        drift_ppm: Some(-2.4),
        gpu_mhz: None,
    };
    SegmentReport {
        id: SegmentId(id),
        start,
        duration: LENGTH,
        device: Some(Device { index: device, name: Some("Test GPU".into()), ..Device::default() }),
        subject: Subject::Probe,
        knobs: Some(knobs),
        verified: Some(true),
        clock: Some(clock),
        samples: LAUNCHES as u64,
        rate_hz: Some(200.0),
        metrics: Metric::VARIANTS.iter().map(|&metric| (metric, figures(metric))).collect(),
        stalls: stalls(start),
        periods: vec![period],
        diagnosis: Diagnosis {
            verdict: "Stalls of 1.0 ms every 100.0 ms".into(),
            findings: vec![finding],
            status: crate::report::Status::Trouble,
            ..Diagnosis::default()
        },
        running: true,
        ..SegmentReport::default()
    }
}
