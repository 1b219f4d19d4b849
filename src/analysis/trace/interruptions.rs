//! Finds another process's turns on a GPU that the program keeps busy.
//!
//! There, a rival seldom delays a kernel's start. It suspends one that is running, which the
//! trace shows as a longer kernel. Kernels also vary by themselves, so overruns count only when
//! they follow the clock rather than the program.

use super::launch::{Group, Launch, median, quantile};
use crate::model::trace::{Culprit, Interruptions, Names};
use crate::model::{Moment, Nanos};

/// Switching to another context and back takes about this long.
const LEAST_OVERRUN: Nanos = Nanos::micros(200);
const FEWEST_VISITS: usize = 12;
const FEWEST_OVERRUNS: usize = 4;
/// On a GPU that is busy for less of the time than this, a rival runs in the gaps.
const LEAST_BUSY_SHARE: f64 = 0.3;
/// The tolerance on an interval, as a part of it.
const TOLERANCE: f64 = 0.05;
const LEAST_SIGNIFICANCE: f64 = 5.0;
/// Periods are guessed from the first intervals between delays.
const GUESSES: usize = 48;

struct Delay {
    at: Moment,
    launch: usize,
    /// Zero for a launch that started late instead.
    overrun: Nanos,
}

pub fn find(group: &mut Group, places: &[Vec<u32>], names: &Names) {
    let mut delays = overruns(&group.launches, places, names);
    let lost: Nanos = delays.iter().map(|delay| delay.overrun).sum();
    if delays.len() < FEWEST_OVERRUNS || busy_share(&group.launches, lost) < LEAST_BUSY_SHARE {
        return;
    }
    let (count, typical) = (delays.len(), median(delays.iter().map(|delay| delay.overrun)));
    let typical = typical.unwrap_or_default();
    let late = group.launches.iter().enumerate().filter(|(_, launch)| {
        launch.culprit == Some(Culprit::Queue) && launch.idle_wait() > typical / 2
    });
    delays.extend(late.map(|(launch, late)| Delay {
        at: late.idle_span().start,
        launch,
        overrun: Nanos::ZERO,
    }));
    delays.sort_by_key(|delay| delay.at);
    let Some((period, significance)) = regularity(&delays) else { return };
    let (first, last) = (delays[0].at, delays[delays.len() - 1].at);
    let count = count as u64;
    group.interruptions =
        Some(Interruptions { count, period, typical, time_lost: lost, first, last, significance });
    for delay in delays.iter().filter(|delay| delay.overrun > Nanos::ZERO) {
        charge_the_next(&mut group.launches, delay);
    }
}

fn overruns(launches: &[Launch], places: &[Vec<u32>], names: &Names) -> Vec<Delay> {
    let mut delays = Vec::new();
    for visits in places {
        // Collectives wait for other GPUs, for any length of time.
        let waits_for_peers =
            names[launches[visits[0] as usize].kernel].to_lowercase().contains("nccl");
        if visits.len() < FEWEST_VISITS || waits_for_peers {
            continue;
        }
        let visits = || visits.iter().map(|&index| (index as usize, &launches[index as usize]));
        let mut lengths: Vec<_> = visits().map(|(_, launch)| launch.run.length()).collect();
        let [low, usual] =
            [0.1, 0.5].map(|share| quantile(&mut lengths, share).unwrap_or_default());
        let least = LEAST_OVERRUN.max((usual - low) * 4);
        delays.extend(visits().filter_map(|(index, launch)| {
            let overrun = launch.run.length() - usual;
            let delay = Delay { at: launch.run.start + usual / 2, launch: index, overrun };
            (overrun > least && !launch.shared_gpu && !launch.first_use).then_some(delay)
        }));
    }
    delays
}

fn busy_share(launches: &[Launch], lost: Nanos) -> f64 {
    let busy = launches.iter().map(|launch| launch.run.length()).sum::<Nanos>() - lost;
    // Start-up and long pauses say nothing about the loop.
    let idle = launches.windows(2).map(|pair| pair[1].run.start - pair[0].run.end);
    let idle: Nanos = idle.map(|gap| gap.clamp(Nanos::ZERO, Nanos::millis(100))).sum();
    busy.as_f64() / (busy + idle).as_f64().max(1.0)
}

/// The interval that most surely separates the delays, unless a count of launches does so too.
fn regularity(delays: &[Delay]) -> Option<(Nanos, f64)> {
    let near = |step| {
        delays.windows(step).take(GUESSES).map(move |run: &[Delay]| run[step - 1].at - run[0].at)
    };
    let guesses = (2..=4).flat_map(near).filter(|&guess| guess >= Nanos::millis(2));
    let scored = guesses.map(|guess| (guess, significance(delays, guess)));
    let (guess, significance) = scored.max_by(|one, other| one.1.total_cmp(&other.1))?;
    let mut steps: Vec<_> =
        pairs(delays, guess).map(|(one, next)| next.launch.abs_diff(one.launch)).collect();
    steps.sort_unstable();
    let commonest = steps.chunk_by(|one, other| one == other).map(<[_]>::len).max()?;
    let follows_program = commonest * 20 >= steps.len() * 19;
    let mean = |guess| {
        let gaps = || pairs(delays, guess).map(|(one, next)| next.at - one.at);
        gaps().sum::<Nanos>() / gaps().count().max(1) as i64
    };
    (significance >= LEAST_SIGNIFICANCE && !follows_program)
        .then(|| (mean(mean(guess)), significance))
}

/// Delays that have another one about `interval` later.
fn pairs(delays: &[Delay], interval: Nanos) -> impl Iterator<Item = (&Delay, &Delay)> {
    let slack = interval.scaled(TOLERANCE);
    delays.iter().filter_map(move |delay| {
        let due = delay.at + interval;
        let next = delays.get(delays.partition_point(|other| other.at < due - slack))?;
        (next.at <= due + slack).then_some((delay, next))
    })
}

/// By the Chernoff bound on as many pairs among delays at random times.
fn significance(delays: &[Delay], interval: Nanos) -> f64 {
    let count = delays.len() as f64;
    // The median gap gives the rate within bursts, where chance pairs are likeliest.
    let gap = median(delays.windows(2).map(|pair| pair[1].at - pair[0].at)).unwrap_or_default();
    let chance = 1.0 - libm::exp(-2.0 * TOLERANCE * interval.as_f64() / gap.as_f64().max(1.0));
    let share = pairs(delays, interval).count() as f64 / count;
    if share <= chance.max(0.4) {
        return 0.0;
    }
    let term = |seen: f64, expected: f64| seen * libm::log10(seen / expected);
    count * (term(share, chance) + term(1.0 - share, 1.0 - chance))
}

/// The launch that queued behind an interrupted kernel waited that much for the rival.
fn charge_the_next(launches: &mut [Launch], delay: &Delay) {
    const LOOK_AHEAD: usize = 64;
    let ended = launches[delay.launch].run.end;
    let mut later = launches[delay.launch + 1..].iter_mut().take(LOOK_AHEAD);
    if let Some(next) = later.find(|next| next.ready >= Some(ended) && next.backlog > Nanos::ZERO) {
        next.backlog = (next.backlog - delay.overrun).max(Nanos::ZERO);
        next.culprit = Some(Culprit::Interruption);
    }
}
