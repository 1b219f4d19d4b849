//! Streams share a work queue, so a launch waits behind the kernels of another stream.

use crate::analysis::causes::case::{Case, figures};
use crate::model::{BEHIND_A_RIVAL, Knobs, Load, Metric, Side};
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Loss};
use crate::report::remedy::Remedy;

/// The fewest and the most queues when the variable is unset: GPU, driver and MPS decide.
const DEFAULTS: (u16, u16) = (2, 8);

pub fn check(case: &Case) -> Option<Explanation> {
    let knobs = case.knobs().filter(|knobs| knobs.load == Load::Streams)?;
    let (queue, stalls) = (case.figures(Metric::Queue)?, case.trouble(Side::Gpu));
    let (symptom, lost) = if queue.p50 >= BEHIND_A_RIVAL {
        let lost = case.spent(queue.mean).max(stalls.map(|it| it.lost).unwrap_or_default());
        (format!("Most launches wait {}", queue.p50.with_digits(2)), lost)
    } else {
        let stalls = stalls.filter(|stalls| stalls.totals.count > 1)?;
        let launches = case.subject().counted(stalls.totals.count);
        (format!("{launches} waited about {}", stalls.typical.with_digits(2)), stalls.lost)
    };

    let busy = knobs.streams.saturating_sub(1).saturating_mul(knobs.threads);
    let (fewest, most) = knobs.connections.map_or(DEFAULTS, |set| (set.into(), set.into()));
    let relief = case
        .comparable(|theirs, ours| theirs.connections = ours.connections)
        .filter_map(|(other, theirs)| {
            Some((theirs.connections?, figures(other, Metric::Queue)?.mean))
        })
        .find(|&(connections, mean)| u16::from(connections) > fewest && mean * 5 < queue.mean);
    let confidence = match relief {
        _ if busy < fewest => return None,
        Some(_) => Confidence::Confirmed,
        None if busy >= most => Confidence::Likely,
        None => Confidence::Possible,
    };
    let remedy = match knobs.connections == Some(*Knobs::CONNECTIONS.end()) {
        true => Remedy::new("Keep fewer than 32 streams busy: there can be no more queues"),
        false => Remedy::more_connections(),
    };
    let setting = knobs.connections.map_or("unset".to_owned(), |count| count.to_string());
    let explanation = Explanation::new(confidence, symptom + " behind other streams", remedy)
        .losing(lost)
        .covering([Loss::Stalls(Side::Gpu), Loss::UsualWait])
        .fact(format!("Busy streams: {busy}; CUDA_DEVICE_MAX_CONNECTIONS: {setting}"))
        .facts(relief.map(|(more, mean)| {
            format!("With {more} connections the mean wait was {mean}, against {}", queue.mean)
        }));
    Some(explanation)
}
