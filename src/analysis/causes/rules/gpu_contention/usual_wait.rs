//! A rival that hardly rests: samples wait so often that none stands out as a stall.

use super::rivals;
use crate::analysis::causes::case::{Case, figures};
use crate::model::{BEHIND_A_RIVAL, Knobs, Memory, Metric, Nanos, SHORTEST_TIME_SLICE, Subject};
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Loss};
use crate::report::remedy::Remedy;

/// A GPU that a program uses less often than this, in hertz, may be asleep instead.
const AWAKE_RATE: f64 = 20.0;

const THE_RULE: &str =
    "The wait is the rule, not an outlier, as behind a process that hardly rests";
const SLOW_GPU: &str = "A slow or virtualised GPU can take as long with no rival at all";

pub fn check(case: &Case) -> Option<Explanation> {
    let own_wait = case.own_wait().filter(|_| !case.covered.contains(&Loss::UsualWait))?;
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
    let found =
        Explanation::new(confidence, symptom(case.subject(), most, wait), Remedy::default())
            .losing(waits.mean.scaled(waits.count as f64))
            .covering([Loss::UsualWait])
            .fact(format!("{THE_RULE}: `{metric}` has a median of {}", waits.p50))
            .facts(
                faster.map(|median| format!("An earlier segment with the same knobs had {median}")),
            )
            .facts(load.map(|percent| format!("The GPU's load averaged {percent:.0}%")));
    let found = rivals::name(case, found, None, &[]);
    let in_doubt = !unlike_this_gpu && found.confidence != Confidence::Confirmed;
    Some(found.facts(in_doubt.then_some(SLOW_GPU)))
}

fn symptom(subject: Subject, most: bool, wait: Nanos) -> String {
    let (one, many) = (subject.noun(), subject.plural());
    let who = if most { format!("Most {many} wait") } else { format!("One {one} in ten waits") };
    let idle =
        (subject == Subject::Trace).then_some(" when none of the program's own work is on it");
    format!("{who} {} for the GPU{}", wait.with_digits(2), idle.unwrap_or_default())
}

/// Whether nothing but a rival could make the probe's call slow.
fn is_light(knobs: &Knobs) -> bool {
    knobs.threads == 1
        && knobs.graph == 0
        && matches!(knobs.memory, Memory::Device | Memory::Mapped)
}
