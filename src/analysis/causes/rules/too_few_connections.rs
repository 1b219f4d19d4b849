//! Streams share a work queue, so a launch waits behind the kernels of another stream.

use crate::analysis::causes::case::{Case, figures};
use crate::analysis::causes::evidence::Side;
use crate::model::text::grouped;
use crate::model::{Knobs, Load, Metric, Nanos};
use crate::report::remedy::Remedy;
use crate::report::{Cause, Confidence, Finding};

const WAIT: Nanos = Nanos::micros(200);
/// Unset, the number of queues depends on the GPU, the driver and MPS.
const DEFAULTS: (u16, u16) = (2, 8);

pub fn check(case: &Case) -> Option<Finding> {
    let knobs = case.knobs().filter(|knobs| knobs.load == Load::Streams)?;
    let queue = case.figures(Metric::Queue)?;
    let (summary, lost) = if queue.p50 >= WAIT {
        let wait = queue.p50.with_digits(2);
        (
            format!("Most launches wait {wait} behind other streams"),
            case.spent(queue.mean).max(case.stalls_on(Side::Gpu).lost),
        )
    } else {
        let trouble = case.trouble(Side::Gpu).filter(|trouble| trouble.tally.count > 1)?;
        let (stalls, typical) = (grouped(trouble.tally.count), trouble.typical().with_digits(2));
        (format!("{stalls} launches waited about {typical} behind other streams"), trouble.lost)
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
    let mut finding = Finding::new(Cause::TooFewConnections, confidence, summary, remedy(knobs));
    finding.time_lost = Some(lost);
    let setting = knobs.connections.map_or("unset".to_owned(), |count| count.to_string());
    finding.evidence.push(format!("Busy streams: {busy}; CUDA_DEVICE_MAX_CONNECTIONS: {setting}"));
    finding.evidence.extend(relief.map(|(connections, mean)| {
        format!("With {connections} connections the mean wait was {mean}, against {}", queue.mean)
    }));
    Some(finding)
}

fn remedy(knobs: &Knobs) -> Remedy {
    if knobs.connections == Some(*Knobs::CONNECTIONS.end()) {
        return Remedy::new("Keep fewer than 32 streams busy: there can be no more queues");
    }
    Remedy::more_connections()
}
