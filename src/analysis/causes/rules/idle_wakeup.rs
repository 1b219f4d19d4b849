//! The GPU or the CPU has gone to sleep by the time of the next launch.

use crate::analysis::causes::case::{Case, figures};
use crate::model::Reason;
use crate::model::Side;
use crate::model::text::grouped;
use crate::model::{Knobs, Metric, Nanos, Pacing};
use crate::report::diagnosis::{Explanation, Loss};
use crate::report::remedy::Remedy;
use crate::report::trace::example;
use crate::report::{AfterPauses, Confidence};

/// Shorter gaps leave everything awake.
const GAP: Nanos = Nanos::millis(2);
/// With nothing busier to compare with, a launch after a gap must be this slow.
const SLOW: Nanos = Nanos::micros(150);
/// Fewer stalls may follow pauses by chance.
const SEVERAL: u64 = 5;

const POWERED_OFF: &str = "The GPU was seen powered off between launches";
const CPU_SLEEPS: &str = "The CPU sleeps too: `--pacing spin` leaves the GPU's share";
const NO_BUSIER: &str =
    "There is no busier segment to compare with: `gpulat sweep idle` makes some";

pub fn check(case: &Case) -> Option<Explanation> {
    stalls_after_pauses(case).or_else(|| after_pauses(case)).or_else(|| after_every_gap(case))
}

/// `gap` is the idle time before a slow launch. A trace gives none, since its pauses vary.
fn explained(
    case: &Case,
    confidence: Confidence,
    gap: Option<Nanos>,
    always: bool,
    takes: Nanos,
) -> Explanation {
    let when = gap.map(|gap| format!("about {gap} of idleness, a"));
    let when = when.as_deref().unwrap_or("the program pauses, its next");
    let (noun, verb) = (case.subject().noun(), if always { "takes" } else { "often takes" });
    let symptom = format!("After {when} {noun} {verb} {}", takes.with_digits(2));
    Explanation::new(confidence, symptom, Remedy::stay_awake(case.pin_clocks()))
}

/// A loop's stalls come after its pauses.
fn stalls_after_pauses(case: &Case) -> Option<Explanation> {
    let AfterPauses { pauses, slow, pause, length, time_lost } = case.segment.after_pauses?;
    let on_the_host = case.evidence.stalls[Side::Host as usize].lost;
    if case.code_explains_the_host() && on_the_host * 2 > case.segment.stalls.time_lost {
        return None;
    }
    let clear = slow >= SEVERAL && slow * 10 >= pauses * 8;
    let confidence = match (clear, case.evidence.counters.rail_gated) {
        (true, true) => Confidence::Confirmed,
        (true, false) => Confidence::Likely,
        (false, _) => Confidence::Possible,
    };
    // It leaves the other stalls of a side to other rules, unless they are the lesser part.
    let most = time_lost * 2 >= case.segment.stalls.time_lost;
    let own = case.troubles().filter(|group| most && group.lost * 2 >= time_lost);
    let [some, all, stalls] = [slow, pauses, case.segment.stalls.count].map(grouped);
    let explanation = explained(case, confidence, Some(pause), clear, length)
        .losing(time_lost)
        .covering(own.map(|group| Loss::Stalls(group.side)))
        .fact(format!(
            "A stall follows {some} of the {all} pauses; there are {stalls} stalls in all"
        ))
        .facts(case.evidence.counters.rail_gated.then_some(POWERED_OFF));
    (time_lost >= SLOW * slow as i64).then_some(explanation)
}

/// The source shows that the launches which follow the program's pauses are the slow ones.
fn after_pauses(case: &Case) -> Option<Explanation> {
    // Any machine is a little slow after the odd pause.
    let late = case.late(Reason::AfterPause);
    let late = late.filter(|it| it.launches * 50 >= case.segment.samples || it.typical >= SLOW)?;
    let routine = format!(
        "It happens nearly every time ({}), so it follows the program and is no stall",
        case.subject().counted(late.launches)
    );
    let explanation = explained(case, Confidence::Possible, None, true, late.typical);
    Some(explanation.losing(late.time_lost).facts([routine, example(late)]))
}

/// The probe leaves a gap before each launch, and is slower than with shorter gaps.
fn after_every_gap(case: &Case) -> Option<Explanation> {
    let knobs = case.knobs()?;
    let (gap, launches) = (knobs.idle_gap(), case.figures(Metric::Launch)?);
    if gap < GAP || case.covered.contains(&Loss::UsualWait) {
        return None;
    }
    // Around the delay of rail gating, only the longer gaps pay.
    let cliff = case.gpu_may_power_off() && launches.p90 >= launches.p50 * 10;
    let takes = if cliff { launches.p90 } else { launches.p50 };
    let busier = case
        .comparable(|theirs, ours| {
            (theirs.rate, theirs.experiment.idle_gap) = (ours.rate, ours.experiment.idle_gap);
        })
        .filter(|(_, theirs)| theirs.idle_gap() * 4 <= gap)
        .filter_map(|(other, theirs)| {
            Some((figures(other, Metric::Launch)?.p50, theirs.idle_gap()))
        })
        .min();
    let gated = case.evidence.counters.rail_gated;
    let light = knobs.graph == 0 && knobs.streams == 1 && knobs.size == Knobs::default().size;
    let confidence = match busier {
        Some((awake, _)) if takes < awake * 2 + Nanos::micros(5) => return None,
        None if takes < SLOW || !light || case.allocates() => return None,
        _ if gated => Confidence::Confirmed,
        Some(_) => Confidence::Likely,
        None => Confidence::Possible,
    };
    let when_busier = match busier {
        Some((median, Nanos::ZERO)) => format!("Back to back, it took {median}"),
        Some((median, gap)) => format!("With gaps of {gap}, it took {median}"),
        None => NO_BUSIER.to_owned(),
    };
    let explanation = explained(case, confidence, Some(gap), !cliff, takes)
        .losing(case.spent(launches.mean - busier.map_or(Nanos::ZERO, |(awake, _)| awake)))
        .fact(when_busier)
        .facts(gated.then_some(POWERED_OFF))
        .facts((knobs.pacing == Pacing::Sleep).then_some(CPU_SLEEPS));
    Some(explanation)
}
