//! Of several GPUs measured together, one starts its kernels later than the others.

use itertools::Itertools;

use crate::analysis::causes::case::{Case, figures};
use crate::model::trace::OtherGpu;
use crate::model::{Metric, Nanos};
use crate::report::Confidence;
use crate::report::diagnosis::Explanation;
use crate::report::remedy::Remedy;

/// GPUs on different sockets differ by a few microseconds, so the lag must be well above that.
const LEAST_LAG: Nanos = Nanos::micros(25);
const LISTED: usize = 8;

pub fn check(case: &Case) -> Option<Explanation> {
    let (device, waits) = (case.segment.device.as_ref()?, case.idle_waits(Metric::Queue)?);
    let mut gpus = case.trace().map_or_else(|| probed_alongside(case), |it| it.other_gpus.clone());
    gpus.sort_by_key(|gpu| gpu.idle_queue);
    let middle = gpus.get(gpus.len().saturating_sub(1) / 2)?;
    if waits.p50 < middle.idle_queue * 3 + LEAST_LAG {
        return None;
    }
    let same_model = middle.name == device.name;
    let confidence = if same_model { Confidence::Likely } else { Confidence::Possible };
    let (index, wait, usual) = (device.index, waits.p50, middle.idle_queue);
    let symptom = format!("GPU {index} starts kernels {wait} after the call, the others {usual}");
    let remedy = Remedy::new(format!(
        "See what sets it apart: its clients and clocks (`nvidia-smi -q`), and its link and NUMA \
         node (`nvidia-smi topo -m`). Then probe it alone: `gpulat run --device {index}`"
    ));
    let listed = gpus.iter().take(LISTED).map(|it| format!("GPU {} {}", it.index, it.idle_queue));
    let rest = (gpus.len() > LISTED).then(|| format!("and {} slower", gpus.len() - LISTED));
    let others = format!(
        "Medians of the others at the same time, with none of their own work ahead: {}",
        listed.chain(rest).join(", ")
    );
    let explanation = Explanation::new(case.as_far_as_seen(confidence), symptom, remedy)
        .losing((wait - usual).scaled(waits.count as f64))
        .fact(others)
        .facts((!same_model).then_some("It is another model than the others"));
    Some(explanation)
}

/// The GPUs that the probe measured at the same time, with the same knobs.
fn probed_alongside(case: &Case) -> Vec<OtherGpu> {
    let segment = case.segment;
    let alongside =
        case.others.iter().filter_map(|other| {
            let (device, idle_queue) = (other.device.as_ref()?, figures(other, Metric::Queue)?.p50);
            let together = other.start < segment.start + segment.duration
                && segment.start < other.start + other.duration;
            let alike = other.knobs.as_ref()? == case.knobs()?;
            (together && alike && device.index != segment.device.as_ref()?.index)
                .then(|| OtherGpu { index: device.index, name: device.name.clone(), idle_queue })
        });
    alongside.collect()
}
