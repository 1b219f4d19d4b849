//! Streams share a work queue, so a launch waits behind the kernels of another stream.

use crate::analysis::causes::case::{Case, figures};
use crate::model::{BEHIND_A_RIVAL, Knobs, Load, Metric, Side};
use crate::report::Confidence;
use crate::report::diagnosis::{Explanation, Fact, Loss, Symptom};
use crate::report::remedy::Remedy;

/// The fewest and the most queues when the variable is unset: GPU, driver and MPS decide.
const DEFAULTS: (u16, u16) = (2, 8);

pub fn check(case: &Case) -> Option<Explanation> {
    let knobs = case.knobs().filter(|knobs| knobs.load == Load::Streams)?;
    let (queue, stalls) = (case.figures(Metric::Queue)?, case.trouble(Side::Gpu));
    let (symptom, lost) = if queue.p50 >= BEHIND_A_RIVAL {
        let lost = case.spent(queue.mean).max(stalls.map(|it| it.lost).unwrap_or_default());
        (Symptom::BehindStreams { count: None, wait: queue.p50 }, lost)
    } else {
        let stalls = stalls.filter(|stalls| stalls.totals.count > 1)?;
        let count = Some(stalls.totals.count);
        (Symptom::BehindStreams { count, wait: stalls.typical }, stalls.lost)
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
    let at_the_limit = knobs.connections == Some(*Knobs::CONNECTIONS.end());
    let remedy =
        if at_the_limit { Remedy::fewer_busy_streams() } else { Remedy::more_connections() };
    let explanation = Explanation::new(confidence, symptom, remedy)
        .losing(lost)
        .because([Fact::OwnStreams { busy, connections: knobs.connections }])
        .because(relief.map(|(connections, mean)| Fact::WithConnections {
            connections,
            mean,
            against: queue.mean,
        }));
    Some(Explanation { covers: vec![Loss::Stalls(Side::Gpu), Loss::UsualWait], ..explanation })
}
