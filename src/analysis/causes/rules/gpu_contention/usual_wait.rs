//! A rival that hardly rests: samples wait so often that none stands out as a stall.

use super::rivals;
use crate::analysis::causes::case::{Case, figures};
use crate::model::{BEHIND_A_RIVAL, Knobs, Memory, Metric, SHORTEST_TIME_SLICE, Subject};
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Fact, Loss, Symptom};
use crate::report::remedy::Remedy;

/// A GPU that a program uses less often than this, in hertz, may be asleep instead.
const AWAKE_RATE: f64 = 20.0;

pub fn check(case: &Case) -> Option<Explanation> {
    let own_wait = case.own_wait()?;
    let floor = BEHIND_A_RIVAL + own_wait;
    let in_call = case.on_jetson() && !case.allocates() && case.knobs().is_some_and(is_light);
    let metric = if in_call { Metric::Launch } else { Metric::Queue };
    let waits = case.idle_waits(metric).filter(|waits| waits.p90 >= floor)?;
    let most = waits.p50 >= floor.min(waits.p90.scaled(0.75));
    // Where the samples do different work, a tenth of them may wait for reasons of their own.
    if !most && !case.subject().repeats_one_workload() {
        return None;
    }
    let wait = if most { waits.p50 } else { waits.p90 };

    let earlier = case.comparable(|_, _| {}).filter_map(|(other, _)| figures(other, metric));
    let faster = earlier.map(|figures| figures.p50).min().filter(|&best| best * 4 < wait);
    // A wait well short of a time slice may just be what this GPU takes.
    let unlike_this_gpu = faster.is_some() || waits.p90 >= own_wait + SHORTEST_TIME_SLICE / 2;
    let queued = case.idle_waits(Metric::Queue).is_some_and(|queue| queue.p90 >= floor);
    // The probe's own wait allows for waking the GPU.
    let awake = case.subject() == Subject::Probe || case.segment.rate_hz >= Some(AWAKE_RATE);
    let clear = queued && unlike_this_gpu && awake && case.figures(Metric::Exec).is_some();

    let confidence = if clear { Confidence::Likely } else { Confidence::Possible };
    let load = case.evidence.counters.gpu_load_percent.get().filter(|&load| load >= 50.0);
    let mut explanation =
        Explanation::new(confidence, Symptom::UsualWait { most, wait }, Remedy::default())
            .losing(waits.mean.scaled(waits.count as f64))
            .because([Fact::UsualWait { metric, median: waits.p50 }])
            .because(faster.map(Fact::EarlierSegment))
            .because(load.map(|percent| Fact::GpuLoad { percent }));
    explanation.covers.push(Loss::UsualWait);
    rivals::name(case, &mut explanation, None, &[]);
    let in_doubt = !unlike_this_gpu && explanation.confidence != Confidence::Confirmed;
    Some(explanation.because(in_doubt.then_some(Fact::MayBeSlowGpu)))
}

/// Whether nothing but a rival could make the probe's call slow.
fn is_light(knobs: &Knobs) -> bool {
    knobs.threads == 1
        && knobs.graph == 0
        && matches!(knobs.memory, Memory::Device | Memory::Mapped)
}
