//! A rival that hardly rests: launches wait so often that none is an outlier.

use super::gpu_contention::{self, RIVALS};
use crate::analysis::causes::case::{Case, figures, idle_gap};
use crate::analysis::causes::evidence::{BEHIND_ANOTHER, Side};
use crate::analysis::causes::words;
use crate::analysis::stalls::SLICE_LIKE;
use crate::model::system::{Client, Role};
use crate::model::{Knobs, Load, Memory, Metric, Nanos};
use crate::report::{Cause, Confidence, Finding};

pub fn check(case: &Case) -> Option<Finding> {
    let own_wait = own_wait(case)?;
    let floor = BEHIND_ANOTHER + own_wait;
    let in_call = case.on_jetson() && !case.allocates() && case.knobs().is_some_and(is_light);
    let metric = if in_call { Metric::Launch } else { Metric::Queue };
    let waits = case.figures(metric)?;
    if waits.p90 < floor {
        return None;
    }
    let is_the_rule = waits.p50 >= floor.min(waits.p90.scaled(0.8));
    let (how_many, wait) = match is_the_rule {
        true => ("Most launches wait", waits.p50),
        false => ("One launch in ten waits", waits.p90),
    };
    let lost = case.spent(waits.mean);
    // When they stand out as stalls, the other rule has more to say about them.
    let as_stalls = case.stalls_on(Side::Gpu).lost + case.stalls_on(Side::Call).lost;
    if as_stalls >= lost / 2 && gpu_contention::check(case).is_some() {
        return None;
    }

    let busy = gpu_contention::busy_clients(case);
    let suspects: Vec<&Client> = match busy.as_slice() {
        [] => case.clients(RIVALS).collect(),
        _ => busy.iter().map(|&(client, _)| client).collect(),
    };
    let queued = case.figures(Metric::Queue).is_some_and(|queue| queue.p90 >= floor);
    let earlier = case.comparable(|_, _| {}).filter_map(|(other, _)| figures(other, metric));
    let faster = earlier.map(|figures| figures.p50).min().filter(|&best| best * 4 < wait);
    // A wait well short of a time slice may just be what this GPU takes.
    let unlike_this_gpu = faster.is_some() || waits.p90 >= own_wait + SLICE_LIKE;
    let clear = queued && unlike_this_gpu && case.figures(Metric::Exec).is_some();
    let confidence = if clear { Confidence::Likely } else { Confidence::Possible };
    let summary = format!("{how_many} {} for the GPU", wait.with_digits(2));
    let remedy = gpu_contention::remedy(case, &suspects);
    let mut finding = Finding::new(Cause::GpuContention, confidence, summary, remedy);
    finding.time_lost = Some(lost);
    finding.evidence.push(format!(
        "The wait is the rule, not an outlier, as behind a process that hardly rests: `{metric}` \
         has a median of {}",
        waits.p50
    ));
    if let Some(best) = faster {
        finding.evidence.push(format!("An earlier segment with the same knobs had {best}"));
    }
    if let Some(load) = case.evidence.counters.gpu_load_percent.get().filter(|&load| load >= 50.0) {
        finding.evidence.push(format!("The GPU's load averaged {load:.0}%"));
    }
    gpu_contention::accuse_busy(&mut finding, &busy);
    if busy.is_empty() {
        if !unlike_this_gpu {
            let caveat = "A slow or virtualised GPU can take as long with no rival at all";
            finding.evidence.push(caveat.to_owned());
        }
        let others = words::listed(case.clients(&[Role::Desktop, Role::Other, Role::App]));
        finding.evidence.extend(others.map(|who| format!("The GPU is also open in {who}")));
        finding.evidence.extend(gpu_contention::hidden(case));
    }
    Some(finding)
}

/// How long a launch may wait for the probe's own work. Absent when that has no bound.
fn own_wait(case: &Case) -> Option<Nanos> {
    let Some(knobs) = case.knobs() else {
        let backlog = case.is_trace() || case.own_gpu_share().is_some_and(|share| share >= 0.3);
        return (!backlog).then_some(Nanos::ZERO);
    };
    let experiment = &knobs.experiment;
    if knobs.load == Load::Streams || experiment.alloc_threads > 0 || case.gpu_may_power_off() {
        return None;
    }
    let lanes = i64::from(knobs.streams) * i64::from(knobs.threads);
    let kernels = case.figures(Metric::Exec)?.p90 * (lanes - 1);
    // Copies and migrations are taken to move a byte each nanosecond, which is slow.
    let matrix = Nanos(4) * knobs.size.rows.into() * knobs.size.columns.into();
    let data = match knobs.memory {
        Memory::Device | Memory::Mapped => Nanos::ZERO,
        Memory::Pinned | Memory::Pageable | Memory::Managed => matrix + Nanos::micros(30),
    };
    let each = data + Nanos::micros(10) + Nanos(100) * knobs.graph.into();
    let waking =
        if idle_gap(knobs) >= Nanos::millis(20) { BEHIND_ANOTHER * 2 } else { Nanos::ZERO };
    Some(kernels + each * lanes + waking)
}

/// Whether nothing but a rival could make the call slow.
fn is_light(knobs: &Knobs) -> bool {
    knobs.threads == 1
        && knobs.graph == 0
        && matches!(knobs.memory, Memory::Device | Memory::Mapped)
}
