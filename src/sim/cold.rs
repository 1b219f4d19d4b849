//! What setting up a simulated segment costs, step by step.

use super::Platform;
use super::noise::Noise;
use crate::model::{ColdStep, Kernel, Knobs, Nanos};

/// `call` is the usual launch call under these knobs.
pub fn steps(
    platform: &Platform,
    knobs: &Knobs,
    new_process: bool,
    call: Nanos,
    noise: &mut Noise,
) -> Vec<ColdStep> {
    let experiment = &knobs.experiment;
    let micros = |micros: i64| Nanos::micros(micros).scaled(platform.slowness);
    let mut steps = Vec::new();
    let mut step = |name: &str, first: Nanos, tenth: Option<Nanos>| {
        let tenth = tenth.map(|tenth| noise.around(tenth, 0.12));
        steps.push(ColdStep { tenth, ..ColdStep::once(name, noise.around(first, 0.12)) });
    };
    if new_process {
        let again = |tenth: i64| experiment.cold_steps.then(|| micros(tenth));
        // Loading eagerly loads every kernel of the library, and not only the one in use.
        let (with_handle, at_first_use) = match experiment.eager_loading {
            Some(true) => (platform.library_load * 6, Nanos::ZERO),
            _ => (Nanos::ZERO, platform.library_load),
        };
        step(ColdStep::DRIVER, micros(60_000), None);
        step(ColdStep::CONTEXT, micros(210_000), None);
        step(ColdStep::MODULE, micros(2_500), again(180));
        step(ColdStep::ALLOCATION, micros(220), again(4));
        step(ColdStep::COPY, micros(45), again(8));
        step(ColdStep::LAUNCH, micros(70), again(9));
        if experiment.cold_steps || knobs.kernel == Kernel::Cublas {
            step(ColdStep::CUBLAS_HANDLE, micros(18_000) + with_handle, again(300));
            step(ColdStep::CUBLAS_SGEMV, micros(150) + at_first_use, again(14));
        }
    }
    if knobs.graph > 0 && !experiment.graph_singly {
        let nodes = i64::from(knobs.graph);
        let upload = platform.graph_node_upload.scaled(platform.slowness) * (nodes + 12);
        step(ColdStep::GRAPH_INSTANTIATE, micros(40 + 3 * nodes), None);
        if experiment.graph_upload {
            step(ColdStep::GRAPH_UPLOAD, micros(2) + upload, None);
        }
        let first = if experiment.graph_upload { call } else { call + upload };
        step(ColdStep::GRAPH_LAUNCH, first, Some(call));
    }
    steps
}
