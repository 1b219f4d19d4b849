use strum::VariantArray;

use super::*;
use crate::analysis::sweep::Loading;
use crate::model::{Metric, Pacing, Wait};
use crate::sim::Scenario;

const SERVER: Platform = Platform::SERVER;

fn on(platform: Platform, request: &Request) -> SweepReport {
    sweep(World::quiet(platform), request)
}

fn memory() -> Request {
    request(
        Axes::Memory { modes: Memory::VARIANTS.to_vec(), waits: vec![Wait::Poll, Wait::Block] },
        200,
    )
}

pub fn graph() -> Request {
    request(Axes::Graph { nodes: vec![1_000, 10, 701, 100], chains: 4 }, 10)
}

pub fn idle() -> Request {
    let gaps = [1, 10, 300, 1_000].map(Nanos::millis).to_vec();
    let pacings = Pacing::VARIANTS.to_vec();
    request(Axes::Idle { gaps, pacings, keep_alive: Nanos::micros(500) }, 30)
}

pub fn connections() -> Request {
    request(
        Axes::Connections { values: vec![Some(2), Some(8), Some(32)], busy: vec![1, 4, 8] },
        100,
    )
}

pub fn threads(counts: &[u16]) -> Request {
    let knobs = Knobs { wait: Wait::Block, pacing: Pacing::Sleep, ..Knobs::default() };
    Request { knobs, ..request(Axes::Threads { counts: counts.to_vec(), alloc_threads: None }, 10) }
}

pub fn cold() -> Request {
    request(Axes::Cold { loadings: Loading::VARIANTS.to_vec() }, 5)
}

#[test]
fn sharing_advises_the_easiest_way_that_is_not_clearly_beaten() {
    let blocks = [5, 500].map(Nanos::micros).to_vec();
    let report = on(SERVER, &request(Axes::Sharing { blocks }, 700));
    let said = [
        "blocks of 5 µs: give the urgent kernel a high-priority stream",
        "blocks of 500 µs: reserve multiprocessors",
        "and the bulk keeps 80%",
        "In a separate process instead of a stream of its own, the total is longer",
    ];
    concludes(&report, &said, &["Under MPS", "Nothing here"]);
    assert!(report.notes.concat().contains("no MPS daemon"), "{:?}", report.notes);
}

#[test]
fn memory_ranks_the_median_and_the_tail() {
    let said = [
        "median, the best cannot be told apart: device/poll",
        "pinned/block is clearly slower",
        "managed/",
    ];
    let report = on(SERVER, &memory());
    concludes(&report, &said, &["no difference"]);
    concludes(&report, &["worse tail, in the median, mapped/poll is best"], &[]);
}

#[test]
fn memory_modes_that_cost_the_same_have_no_winner() {
    for seed in 1..=4 {
        let report = on(Platform { mode_cost: 0.0, ..SERVER }, &Request { seed, ..memory() });
        concludes(
            &report,
            &["In the median, there is no difference"],
            &["clearly slower", "hides"],
        );
    }
}

#[test]
fn graph_recovers_the_cost_of_a_node_and_of_the_first_launch() {
    let report = on(Platform::ORIN, &graph());
    let fit = &report.findings.fits[0];
    assert_eq!((fit.shape.as_str(), fit.metric), ("chain", Metric::Call));
    assert!(
        (fit.per_node_ns / Platform::ORIN.graph_node_call.as_f64() - 1.0).abs() < 0.1,
        "{fit:?}"
    );
    let said = [
        "With 701 nodes in one graph",
        "first launch call is longer",
        "Uploading it beforehand",
        "instead of 4x2, the launch call is no different",
    ];
    concludes(&report, &said, &["does not grow"]);
}

#[test]
fn graph_finds_no_costs_where_there_are_none() {
    let free = Platform {
        graph_node_call: Nanos::ZERO,
        graph_node_upload: Nanos::ZERO,
        bytes_per_nano: 1e9,
        ..SERVER
    };
    let said =
        ["call does not grow", "first launch call is no different", "result is no different"];
    concludes(&on(free, &graph()), &said, &["Uploading"]);
}

#[test]
fn idle_tells_the_cpu_from_the_gpu() {
    let cpu = Platform { driver_idle_cost: Nanos::ZERO, ..SERVER };
    let driver = Platform { cpu_idle_cost: Nanos::ZERO, ..SERVER };
    let neither = Platform { cpu_idle_cost: Nanos::ZERO, ..cpu.clone() };
    let gpu = Platform { gpu_idle_cost: Nanos::micros(17), ..neither.clone() };
    let said = ["CPU waking up", "driver's time on the CPU", "stays near 1980 MHz"];
    concludes(&on(SERVER, &idle()), &said, &["jumps", "falls", "no longer helps"]);
    concludes(&on(cpu, &idle()), &["CPU waking up", "no measurable difference"], &["remains"]);
    concludes(&on(driver, &idle()), &["does not avoid", "driver's time"], &["it is the GPU's"]);
    concludes(&on(gpu, &idle()), &["it is the GPU's", "removes the penalty"], &["CPU"]);
    concludes(&on(neither, &idle()), &["no lasting penalty"], &["rises", "keep-alive"]);
}

#[test]
fn idle_finds_the_cliff_of_rail_gating_and_the_fallen_clock() {
    let said =
        ["jumps between 300 ms and 1 s", "falls from 1300 to 306 MHz", "removes the penalty"];
    let report = sweep(Scenario::IdleWakeup.world(), &idle());
    concludes(&report, &said, &["driver's time"]);
    concludes(&report, &["powering the GPU up", "From 1 s on it no longer helps"], &[]);
}

#[test]
fn connections_finds_each_limit() {
    let said = ["4 busy streams, and not behind 1", "8 busy streams, and not behind 4", "=32"];
    concludes(&on(SERVER, &connections()), &said, &["no difference"]);
}

#[test]
fn connections_blames_no_queue_for_a_rival() {
    for scenario in [Scenario::Rival, Scenario::Saturating] {
        let world =
            World { platform: Platform { queues_block: false, ..SERVER }, ..scenario.world() };
        concludes(&sweep(world, &connections()), &["no difference"], &["MAX_CONNECTIONS"]);
    }
}

#[test]
fn threads_finds_the_lock_and_the_allocations() {
    let said = ["hold each other up in the driver", "same process slows", "processes cure it"];
    concludes(&on(SERVER, &threads(&[2, 8])), &said, &["waiting for a core", "blocked"]);
    let lockless = Platform { locked_share: 0.0, alloc_cost: Nanos::ZERO, ..SERVER };
    let said = ["do not hold each other up", "same process does not slow"];
    concludes(&on(lockless, &threads(&[2, 8])), &said, &["cure", "Allocate once"]);
}

#[test]
fn threads_beyond_the_cores_are_no_evidence_of_a_lock() {
    let report = on(Platform { cores: 2, ..SERVER }, &threads(&[2, 8]));
    concludes(&report, &["leave none of 2 cores free"], &["hold each other up"]);
}

#[test]
fn threads_tells_whether_load_crosses_gpus() {
    let mut request = threads(&[2]);
    request.knobs.devices = Vec::new();
    let crossing = Platform { gpus: 2, ..SERVER };
    let separate = Platform { cross_device_share: 0.0, ..crossing.clone() };
    let said = ["GPU 1 in the same process slows", "GPU 1 in another process does not slow"];
    concludes(&on(crossing, &request), &said, &[]);
    concludes(&on(separate, &request), &["GPU 1 in the same process does not slow"], &[]);
}

#[test]
fn cold_tells_what_eager_loading_moves() {
    let said = ["longest are context", "shortens cublas-sgemv", "lengthens cublas-handle"];
    concludes(&on(SERVER, &cold()), &said, &[]);
    let report = on(Platform { library_load: Nanos::ZERO, ..SERVER }, &cold());
    concludes(&report, &["whole start is no different"], &["shortens", "lengthens"]);
}

#[test]
fn further_streams_do_not_hide_the_idle_penalty() {
    let request = Request { knobs: Knobs { streams: 8, ..Knobs::default() }, ..idle() };
    concludes(&on(SERVER, &request), &["CPU waking up", "remains when spinning"], &[]);
}

#[test]
fn a_saturating_rival_is_said_to_hide_differences() {
    let report = sweep(Scenario::Saturating.world(), &memory());
    concludes(&report, &["there is no difference", "hides smaller differences"], &[]);
}

#[test]
fn threads_mentions_single_calls_that_block() {
    let mut request = Request { duration: Some(Nanos::millis(100)), ..threads(&[8]) };
    request.axes = Axes::Threads { counts: vec![8], alloc_threads: Some(0) };
    let report = on(Platform { locked_share: 100.0, ..SERVER }, &request);
    concludes(&report, &["with 8 threads, a call blocked for up to"], &[]);
}
