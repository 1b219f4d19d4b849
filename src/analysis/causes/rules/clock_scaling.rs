//! A governor lowers the clocks because the work leaves the hardware idle, and so slows the work.

use itertools::Itertools;
use strum::VariantArray;

use crate::analysis::causes::case::Case;
use crate::analysis::causes::reference;
use crate::analysis::evidence::{Clock, ClockLink};
use crate::model::system::{Sensor, SensorRange, Tegrastats};
use crate::model::text::counted;
use crate::model::{Metric, Nanos, Subject};
use crate::report::diagnosis::{Explanation, Fact, Loss, Normality, Standing, Symptom};
use crate::report::{Confidence, Shift};

/// A loop whose pace the host sets wanders by a tenth with no help from the clocks.
const LEAST_SLOWDOWN: f64 = 1.15;
/// A Jetson's clocks have a range of about four to one.
const MOST_SLOWDOWN: f64 = 5.0;
/// A governor reacts within seconds, and heat takes minutes.
const PROMPT: Nanos = Nanos::secs(10);
/// A loop that idles for less of its time than this keeps a governor at full speed.
const LEAST_IDLE: f64 = 0.1;
/// Clocks confirm it if chance would line them up with the latency less often than once in so many.
const ODDS: f64 = 20.0;

const LIKE_A_GOVERNOR: &str = "as when a governor lowers the clocks between cycles";
const NOT_PINNED: &str = "The clocks of this machine are not pinned";
const NO_TIMES: &str =
    "That needs idle time between cycles, which the file does not show: give --period";
const NO_CLOCKS: &str = "A log has no clocks. To be sure, log again beside `sudo tegrastats --logfile FILE`, and give that file too";
const NO_ROOT: &str = "tegrastats shows the clocks of the GPU and the memory only to root";

pub fn check(case: &Case) -> Option<Explanation> {
    if case.covered.contains(&Loss::UsualWait) {
        return None;
    }
    let seen = seen_in_clocks(case);
    let explanation = match pinned(case) {
        Some(true) => seen,
        _ => seen.or_else(|| slows_down(case)).or_else(|| above_the_reference(case)),
    }?;
    Some(explanation.facts((pinned(case) == Some(false)).then_some(NOT_PINNED)))
}

/// Live readings show a clock that moves with the latency.
fn seen_in_clocks(case: &Case) -> Option<Explanation> {
    let links = Clock::VARIANTS.iter().filter_map(|&clock| case.evidence.clocks.link(clock));
    let links: Vec<ClockLink> = links.collect();
    let &ClockLink { latency: [slow, fast], readings: [low, high], .. } =
        links.iter().max_by(|one, other| odds(one).total_cmp(&odds(other)))?;
    let confidence = match links.iter().any(|link| odds(link) >= ODDS) {
        true => Confidence::Confirmed,
        false if signature(case).is_some() => Confidence::Likely,
        false => return None,
    };
    let (noun, clocks) = (case.subject().noun(), links.iter().map(|link| link.clock).join(" and "));
    let are = if links.len() > 1 { "clocks are" } else { "clock is" };
    let summary =
        format!("In total, a {noun} takes {slow} instead of {fast} while the {clocks} {are} low");
    let symptom = Symptom::Shift { instead_of_the_shift: summary.clone(), summary };
    let explanation = Explanation::new(confidence, symptom, case.pin_clocks())
        .losing(case.spent((slow - fast).scaled(low as f64 / (low + high) as f64)));
    Some(explanation.facts(links.iter().map(link_in_words)))
}

fn link_in_words(link: &ClockLink) -> String {
    let [low, high] = [0, 1].map(|at| {
        let readings = counted(link.readings[at], "reading", "readings");
        format!("{} at about {:.0} MHz ({readings})", link.latency[at], link.mhz[at])
    });
    format!("The latency goes with the {} clock: {high}, and {low}", link.clock)
}

/// In how many ways the low readings could have been spread among all of them.
fn odds(&ClockLink { readings: [low, high], .. }: &ClockLink) -> f64 {
    (1..=low.min(high).min(8)).map(|drawn| (low + high + 1 - drawn) as f64 / drawn as f64).product()
}

/// Fast at first, then settling slower, and not for want of the GPU.
fn signature(case: &Case) -> Option<Shift> {
    let is_open =
        |shift: &Shift| shift.lasted && shift.times == 1 && !case.covered.contains(&Loss::Shift);
    let shift = case.segment.shift.filter(is_open)?;
    let rise = shift.after - shift.before;
    let waits = case.figures(Metric::Queue).is_some_and(|queue| queue.p90 > rise / 2);
    let ratio = shift.after.as_f64() / shift.before.as_f64();
    let plausible = (LEAST_SLOWDOWN..=MOST_SLOWDOWN).contains(&ratio);
    let prompt =
        shift.settled_at? - case.segment.start <= (PROMPT * 3).min(case.segment.duration / 2);
    (plausible && prompt && !waits).then_some(shift)
}

/// A loop with idle gaps shows the signature. A log without times may have such gaps.
fn slows_down(case: &Case) -> Option<Explanation> {
    let (segment, shift) = (case.segment, signature(case)?);
    let idle = segment.detail.idle?;
    let idle_share = idle.as_f64() / (idle + shift.after).as_f64();
    // Clocks that were read, and stood still, are not the cause.
    let stood_still = case.evidence.clocks.stood_still();
    if case.tegrastats().is_some_and(Tegrastats::has_steady_clocks) {
        return None;
    }
    let settled = shift.settled_at? - segment.start;
    // The clocks may have dropped before the first reading.
    let before_any_reading = settled <= Nanos::secs(2);
    if !segment.untimed && idle_share < LEAST_IDLE || stood_still && !before_any_reading {
        return None;
    }
    // Anything can cause one step. A governor's is among the first things that happen.
    let at_once = settled <= PROMPT.min(segment.duration / 4);
    let confidence = match (at_once && !segment.untimed, shift.step_at) {
        (true, None) => Confidence::Likely,
        (true, Some(_)) if pinned(case) == Some(false) => Confidence::Likely,
        (false, Some(_)) if !at_once => return None,
        _ => Confidence::Possible,
    };
    let (cycles, Shift { before, after, .. }) = (case.subject().plural(), shift);
    let symptom = Symptom::Shift {
        summary: format!("The {cycles} start at {before} and settle at {after}, {LIKE_A_GOVERNOR}"),
        instead_of_the_shift: format!("{}, {LIKE_A_GOVERNOR}", segment.shift_in_words()?),
    };
    let idles = format!(
        "The loop is idle {:.0}% of the time, which a governor takes for spare speed",
        idle_share * 100.0
    );
    let slowed = 1.0 - settled.as_f64() / segment.duration.as_f64();
    let explanation = Explanation::new(confidence, symptom, case.pin_clocks())
        .losing(case.spent((after - before).scaled(slowed)))
        .fact(if segment.untimed { NO_TIMES } else { &idles })
        .facts(clocks_in_words(case));
    Some(explanation)
}

/// What is known of a log's clocks, where that does not settle it.
fn clocks_in_words(case: &Case) -> Vec<String> {
    let Some(board) = case.tegrastats() else {
        return Vec::from_iter((case.subject() == Subject::Log).then(|| NO_CLOCKS.to_owned()));
    };
    let moved =
        Sensor::CLOCKS.into_iter().zip(["GPU", "CPU", "memory"]).filter_map(|(clock, name)| {
            let SensorRange { min, max, .. } = board.range(clock).filter(|it| !it.is_steady())?;
            Some(format!("The {name} clock moved between {min:.0} and {max:.0} MHz"))
        });
    moved.chain(board.range(Sensor::GpuMhz).is_none().then(|| NO_ROOT.to_owned())).collect()
}

/// The probe is slower than its reference, on clocks that are free to drop.
fn above_the_reference(case: &Case) -> Option<Explanation> {
    pinned(case).filter(|pinned| !pinned)?;
    let Normality::Compared { median, reference, standing } = reference::normality(case, &[])?
    else {
        return None;
    };
    let comparable =
        matches!(standing, Standing::Above(_) | Standing::Unexplained(_) | Standing::OtherBoard);
    let ratio = median.as_f64() / reference.high_ns.as_f64();
    let top = case.machine?.gpu_max_mhz.map(f64::from);
    let read = case.evidence.clocks.range(Clock::Gpu).map(|(_, highest)| highest);
    let low = read.zip(top).filter(|&(mhz, top)| mhz < 0.75 * top);
    // A server's clocks are hardly ever pinned, and its hosts differ for other reasons.
    let suspect = low.is_some() || case.on_jetson();
    if !(comparable && suspect && (reference::NORMAL..=MOST_SLOWDOWN).contains(&ratio)) {
        return None;
    }
    // A smaller board than the reference's is slower even with its clocks pinned.
    let board = case.machine?.board.as_deref().unwrap_or_default();
    let same_board = reference.pinned_board.as_deref().is_none_or(|name| board.contains(name));
    let confidence =
        if low.is_some() && same_board { Confidence::Likely } else { Confidence::Possible };
    let symptom = format!(
        "The median {} takes {median}, {ratio:.1} times the reference, on clocks that are not pinned",
        reference.metric
    );
    let explanation = Explanation::new(confidence, symptom, case.pin_clocks())
        .losing(case.spent(median - reference.high_ns));
    Some(explanation.facts(low.map(|(mhz, top)| Fact::GpuClock { mhz, top })))
}

fn pinned(case: &Case) -> Option<bool> {
    let machine = case.machine?;
    machine.memory_clock_pinned.filter(|pinned| !pinned).or(machine.clocks_pinned)
}
