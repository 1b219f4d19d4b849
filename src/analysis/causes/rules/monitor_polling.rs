//! A monitoring tool holds a driver lock, or a core, each time that it polls.

use crate::analysis::causes::blame;
use crate::analysis::causes::case::Case;
use crate::analysis::causes::stall_group::StallGroup;
use crate::model::Reason;

use crate::model::{Nanos, Side};
use crate::report::diagnosis::{Explanation, Processes};
use crate::report::remedy::Remedy;
use crate::report::{Confidence, Process};

/// Monitors poll five times a second at most.
const FASTEST_POLL: Nanos = Nanos::millis(190);
/// One poll holds things up for a few milliseconds.
const LONGEST_POLL: Nanos = Nanos::millis(20);

pub fn check(case: &Case) -> Option<Explanation> {
    let caught: Vec<_> = case.troubles().filter_map(caught).collect();
    let covers = caught.iter().flat_map(|one| one.covers.clone()).collect();
    let time_lost = Some(caught.iter().filter_map(|one| one.time_lost).sum());
    match caught.into_iter().max_by_key(|one| one.time_lost) {
        Some(worst) => Some(Explanation { covers, time_lost, ..worst }),
        None => case.troubles().find_map(|stalls| suspected(case, stalls)),
    }
}

/// A monitor wakes with the stalls.
fn caught(stalls: &StallGroup) -> Option<Explanation> {
    let sources = stalls.sources(true);
    let share = sources.first()?[0].explains;
    let mut explanation = stalls.explained(Confidence::Likely, Remedy::poll_less());
    if !stalls.is_by_monitors() {
        (explanation.time_lost, explanation.covers) = (Some(stalls.lost.scaled(share)), Vec::new());
    }
    Some(blame::assign_periods(blame::name_sources(explanation, &sources), stalls, &sources))
}

/// A monitor is running, and the period would suit it.
fn suspected(case: &Case, stalls: &StallGroup) -> Option<Explanation> {
    let fits = stalls.side != Side::Gpu
        && stalls.interval()? >= FASTEST_POLL
        && stalls.typical <= LONGEST_POLL
        && stalls.outcome.ranking.sources.is_empty()
        && !stalls.has_a_shown_reason()
        && stalls.kind() != Some(Reason::Computing)
        && !stalls.stopped;
    let machine = case.machine?;
    let monitors = || machine.polling_monitors().filter(|it| !stalls.clears(it));
    let who = Processes::of(monitors()).filter(|_| fits)?;
    let mut explanation = stalls
        .explained(Confidence::Possible, Remedy::poll_less())
        .fact(format!("The period would suit a monitor, and these are running: {who}"));
    explanation.processes = monitors().map(Process::from).collect();
    // A mere suspect gets the lost time only where nothing else could have slowed the call.
    if stalls.side != Side::Call || !case.is_lone_probe() || case.unexplained(Side::Call).is_none()
    {
        (explanation.time_lost, explanation.covers) = (None, Vec::new());
    }
    Some(explanation)
}
