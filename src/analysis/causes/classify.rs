//! Sorts a segment's stalls into groups, once, before any rule looks at them.

use itertools::Itertools;

use super::case::{Case, HOST_NOISE};
use super::stall_group::StallGroup;
use crate::analysis::evidence::StallTotals;
use crate::analysis::statistics::median;
use crate::model::Reason;
use crate::model::program::PaceKind;
use crate::model::system::{Client, Signal};
use crate::model::{Metric, Nanos, Side};
use crate::report::cycle::Difference;
use crate::report::{Confidence, Period, Stall};

/// No control loop can ignore even one stall of this length.
pub const GRAVE: Nanos = Nanos::millis(10);
/// In a shorter segment, one burst of jitter would pass for a large share of the time.
const BRIEF: Nanos = Nanos::secs(2);
/// A GPU with a single client has next to no jitter, so a tenth of the host's share matters.
const GPU_NOISE: f64 = HOST_NOISE / 10.0;
const SIGNS_OF_A_LOST_CORE: [Signal; 4] =
    [Signal::Stopped, Signal::Preempted, Signal::RunQueueUs, Signal::Throttled];

pub fn stall_groups<'a>(case: &Case<'a>) -> Vec<StallGroup<'a>> {
    let notable =
        case.segment.periods.iter().filter(|it| !it.harmless && it.stall >= Stall::NOTABLE);
    let mut periods = notable.into_group_map_by(|period| side_of(case, period));
    let [host, call, gpu, unknown] =
        Side::ALL.map(|side| group(case, side, periods.remove(&side).unwrap_or_default()));
    if host_stalls_hit_calls(case, &host, &call) {
        vec![as_one_host_group(host, call), gpu, unknown]
    } else {
        vec![host, call, gpu, unknown]
    }
}

fn group<'a>(case: &Case<'a>, side: Side, periods: Vec<&'a Period>) -> StallGroup<'a> {
    let evidence = case.evidence;
    let (totals, outcome) = (evidence.stalls[side as usize], evidence.attribution.outcome(side));
    let lost = totals.lost.max(periods.iter().map(|period| period.time_lost).sum());
    let recent = case.segment.stalls.recent.iter().filter(|stall| stall.side() == side);
    let sizes = recent.map(|stall| stall.excess).filter(|&size| size >= Stall::NOTABLE);
    let typical = periods.first().map(|period| period.stall).or_else(|| median(sizes));
    let seen_stopped = evidence.stopped.count > 0
        && evidence.stopped.lost * 4 >= evidence.stalls[Side::Host as usize].lost;
    let mut group = StallGroup {
        side,
        subject: case.subject(),
        totals,
        periods,
        lost,
        typical: typical.unwrap_or(totals.longest),
        outcome,
        named_earlier: Vec::new(),
        stopped: seen_stopped || outcome.signals.contains_key(&Signal::Stopped),
        reason: main_reason(case, side, lost),
        difference: main_difference(case, side, totals.lost),
        after_pauses: case.segment.after_pauses.is_some_and(|it| it.time_lost * 2 > lost),
        within_own_wait: false,
        matters: false,
    };
    group.within_own_wait = side == Side::Gpu
        && group.periods.is_empty()
        && outcome.ranking.sources.is_empty()
        && case.knobs().is_some_and(|knobs| knobs.streams > 1)
        && case.own_wait() >= Some(totals.longest);
    group.named_earlier = named_earlier(case, &group);
    group.matters = matters(case, &group);
    group
}

fn matters(case: &Case, group: &StallGroup) -> bool {
    let noise = if group.side == Side::Gpu { GPU_NOISE } else { HOST_NOISE };
    let costly = group.lost >= case.segment.duration.max(BRIEF).scaled(noise);
    let has_a_source = !group.outcome.ranking.sources.is_empty()
        || group.has_a_shown_reason()
        || (group.side == Side::Call && case.allocates());
    let is_jitter = group.side != Side::Gpu && is_absorbed(case, group.totals);
    group.period().is_some()
        || group.totals.longest >= GRAVE
        || (group.is_pattern() && (costly && !is_jitter || has_a_source))
}

/// Whether the loop has time for these stalls: each is less than a usual cycle, and no cycle
/// has outlasted the timer's period or the deadline.
pub fn is_absorbed(case: &Case, stalls: StallTotals) -> bool {
    let segment = case.segment;
    let timer = segment.paces.last().filter(|it| it.pace.kind == PaceKind::Timer);
    let room = timer.and_then(|it| it.pace.period).zip(segment.stalls.usual);
    segment.deadline.is_none_or(|deadline| deadline.misses == 0)
        && room.is_some_and(|(period, usual)| stalls.longest < usual.min(period - usual))
}

/// A period has the side of the stalls that are like its own.
fn side_of(case: &Case, period: &Period) -> Side {
    // Only waits for the GPU have a beat. Its size is not that of the stalls that gave the phase.
    if period.beat.is_some() {
        return Side::Gpu;
    }
    let sizes = period.stall / 2..=period.stall * 2;
    let recent = case.segment.stalls.recent.iter();
    let alike = recent.filter(|stall| stall.phase == period.phase && sizes.contains(&stall.excess));
    median(alike.map(Stall::side)).unwrap_or(Side::of(period.phase))
}

fn main_difference(case: &Case, side: Side, lost: Nanos) -> Option<(Difference, u64)> {
    let of_this_side = case.evidence.differences.iter().filter(|(kind, _)| kind.side() == side);
    let main = of_this_side.map(|(_, totals)| totals).find(|totals| totals.lost * 2 > lost)?;
    Some((main.worst_difference?, main.count))
}

fn main_reason(case: &Case, side: Side, lost: Nanos) -> Option<Reason> {
    let kinds = Reason::HOLDING_THE_CALL.into_iter().filter_map(|reason| case.late(reason));
    let main = kinds.max_by_key(|late| late.time_lost)?;
    (side == Side::Call && main.time_lost * 2 >= lost).then_some(main.reason)
}

/// Turning a knob opens a new segment, and the stalls that go on through it keep their culprit.
fn named_earlier<'a>(case: &Case<'a>, group: &StallGroup) -> Vec<&'a Client> {
    let is_same = |period: &Period| group.repeats_every(period.period);
    let mut earlier = case.on_this_device().filter(|other| other.start < case.segment.start);
    let named = earlier.find(|other| other.periods.iter().any(is_same)).into_iter();
    let findings = named.flat_map(|other| other.diagnosis.findings.first());
    let confirmed = findings.filter(|finding| finding.confidence == Confidence::Confirmed);
    let still_there = |pid| case.machine?.client(pid).filter(|client| !group.clears(client));
    let processes = confirmed.flat_map(|finding| &finding.processes);
    processes.map(|process| still_there(process.pid)).collect::<Option<_>>().unwrap_or_default()
}

/// A host stall strikes wherever the thread is, and so now and then inside the call.
fn host_stalls_hit_calls(case: &Case, host: &StallGroup, call: &StallGroup) -> bool {
    let mut signs = SIGNS_OF_A_LOST_CORE.into_iter().filter_map(|signal| call.signal(signal));
    let lost_core = signs.any(|sign| sign.explains() >= 0.6);
    let median = case.figures(Metric::Call).map_or(0.0, |call| call.p50.as_secs_f64());
    let in_call = (median * case.segment.rate_hz.unwrap_or(0.0)).min(0.9);
    let due_to_chance = host.totals.lost.scaled((3.0 * in_call / (1.0 - in_call)).max(0.15));
    let by_chance =
        call.totals.lost <= due_to_chance && call.totals.longest <= host.totals.longest * 2;
    let own_period = call.period().is_some() && in_call < 0.1;
    call.totals.count > 0
        && !case.allocates()
        && !call.has_a_shown_reason()
        && (lost_core || (by_chance && !own_period))
}

/// The merged group takes its figures from the part that matters, has a period or lost more.
fn as_one_host_group<'a>(host: StallGroup<'a>, call: StallGroup<'a>) -> StallGroup<'a> {
    let lost = call.lost + if host.matters { host.lost } else { Nanos::ZERO };
    let shows = |group: &StallGroup| (group.matters, group.period().is_some(), group.lost);
    let main = if call.matters && shows(&call) >= shows(&host) { call } else { host };
    let difference = main.difference.filter(|(one, _)| one.kind.side() == Side::Host);
    StallGroup { side: Side::Host, lost, difference, ..main }
}
