//! Tells a loop's first steady frame from the warm-up before it.

use super::frame::Frame;
use super::rhythm::{Rhythm, off_tick, steps};
use crate::model::Nanos;
use crate::model::program::PaceKind;
use crate::model::quantiles::{median, quantile, quantiles};

/// The first frames are cold for as long as each takes far longer than later ones, and this more.
const COLD_EXCESS: Nanos = Nanos::micros(100);
const MOST_COLD: usize = 8;
/// The share of a warm-up's frames that follow a rest, as when code is read from a disk.
const RESTS_IN_A_WARM_UP: f64 = 0.1;
/// Set-up between a warm-up and a loop without rests is sought among so many frames.
const MOST_WARM_UP: usize = 256;

/// How many of the frames came before the loop was steady. `rhythm` is that of the latest.
pub fn length(frames: &[Frame], rhythm: &Rhythm) -> usize {
    let before = match rhythm.kind {
        PaceKind::Irregular => before_the_rests(frames, rhythm),
        PaceKind::FlatOut => {
            before_the_last_set_up(frames, rhythm).max(before_the_rests(frames, rhythm))
        }
        _ => before_the_rhythm(frames, rhythm),
    };
    let spans = frames[before..].iter().map(Frame::span);
    let [usual, long] = quantiles(spans, [0.5, 0.8]).unwrap_or_default();
    let is_cold = |frame: &&Frame| frame.span() > (usual * 2).max(long.scaled(1.25)) + COLD_EXCESS;
    let length = before + frames[before..].iter().take(MOST_COLD).take_while(is_cold).count();
    // Failures that go on into the steady loop are no part of warming up.
    let failing = frames.iter().take(length + 1).rev().take_while(|frame| frame.failure.is_some());
    length - failing.count().saturating_sub(1)
}

/// A loop that waits for its input is busy for several frames on end now and then. The first frames
/// are a warm-up if they go without rests for longer than any later ones.
///
/// Each frame adds the log-likelihood ratio of being a warm-up's, as in Page's CUSUM test.
fn before_the_rests(frames: &[Frame], rhythm: &Rhythm) -> usize {
    let rests = || frames[frames.len() / 2..].iter().map(|frame| frame.gap.rest);
    let shortest = (quantile(rests(), 0.8).unwrap_or_default() / 4).max(rhythm.interval / 20);
    let share = rests().filter(|&rest| rest > shortest).count() as f64 / rests().count() as f64;
    if share < 2.0 * RESTS_IN_A_WARM_UP {
        return 0;
    }
    let evidence = |frame: &Frame| match frame.gap.rest > shortest {
        true => libm::log(RESTS_IN_A_WARM_UP / share),
        false => libm::log((1.0 - RESTS_IN_A_WARM_UP) / (1.0 - share.min(0.95))),
    };
    let (mut sum, mut strongest, mut length) = (0.0, 0.0, 0);
    for (at, frame) in frames.iter().enumerate().take(frames.len() / 2).skip(1) {
        sum += evidence(frame);
        if sum > strongest {
            (strongest, length) = (sum, at + 1);
        }
    }
    let mut later = frames.iter().skip(length + 1).scan(0.0, |sum: &mut f64, frame| {
        *sum = (*sum + evidence(frame)).max(0.0);
        Some(*sum)
    });
    if !later.all(|sum| sum < strongest) {
        return 0;
    }
    // The loop's first rests may be short by chance, but they are still not like the warm-up's.
    let usual = median(frames[..length].iter().map(|frame| frame.gap.rest)).unwrap_or_default();
    (length * 3 / 4..length).find(|&at| frames[at].gap.rest > usual * 2).unwrap_or(length)
}

/// A warm-up runs the same code as the loop, but does not rest as the loop does.
fn before_the_rhythm(frames: &[Frame], rhythm: &Rhythm) -> usize {
    let interval = |at: usize| frames[at + 1].first - frames[at].first;
    let rests_before = |at: usize| match rhythm.kind {
        PaceKind::Spinning => true,
        _ => frames[at].gap.rest * 4 >= rhythm.rest,
    };
    let is_in_time = |at: usize| {
        let is_too_short = rhythm.has_timer() && interval(at) * 2 < rhythm.interval;
        rests_before(at + 1) && !is_too_short && interval(at) * 2 <= rhythm.interval * 3
    };
    // The last frame of a warm-up has a rest after it too, but no tick of the timer began it.
    let is_in_step = |at: usize, within: Nanos| {
        let mut since = frames[at + 1..].iter().take(3).map(|later| later.first - frames[at].first);
        since.any(|time| off_tick(time, rhythm.interval).0.abs() <= within.0)
    };
    let may_be_first = |at: usize| match at == 0 || frames[at].gap.rest * 16 >= rhythm.rest {
        _ if !rhythm.has_timer() => true,
        true => frames[at].is_queued || is_in_step(at, rhythm.tolerance),
        false => is_in_step(at, rhythm.jitter * 4),
    };
    let steady = (0..frames.len().saturating_sub(2))
        .find(|&at| may_be_first(at) && is_in_time(at) && is_in_time(at + 1));
    let mut first = steady.unwrap_or_default();
    // Frames just before are the loop's too, if the same timer began them or they overran it.
    let is_on_a_tick =
        |at: usize| (at == 0 || rests_before(at)) && steps(interval(at), rhythm.interval).is_some();
    while let Some(at) = first.checked_sub(1).filter(|_| rhythm.has_timer())
        && frames[first].gap.length < rhythm.interval
        && (is_on_a_tick(at) || frames[at].span() + rhythm.work >= rhythm.interval.scaled(0.9))
    {
        first = at;
    }
    first
}

/// Without rests, a warm-up shows by what ends it: a wait for the whole device, or else the
/// loading of code or a pause, after frames that are not like the loop's.
fn before_the_last_set_up(frames: &[Frame], rhythm: &Rhythm) -> usize {
    let early = &frames[..(frames.len() / 2).min(MOST_WARM_UP)];
    let usual_calls = median(frames.iter().map(|frame| frame.calls));
    let is_unlike = |frames: &[Frame]| {
        let gap = median(frames.iter().map(|frame| frame.gap.length)).unwrap_or_default();
        let mut plain = frames.iter().filter(|frame| !frame.loads_code).peekable();
        let has_other_calls =
            plain.peek().is_some() && plain.all(|frame| Some(frame.calls) < usual_calls);
        has_other_calls || gap * 4 < rhythm.gap
    };
    let goes_on = |test: fn(&Frame) -> bool| frames[frames.len() / 2..].iter().any(test);
    let (keeps_draining, keeps_loading) =
        (goes_on(|it| it.drains_the_device), goes_on(|it| it.loads_code));
    let is_first = |&at: &usize| {
        // The loop itself loads code too, for a new shape or in a thread that is new to the work.
        let is_a_break = early[at - 1].loads_code && !keeps_loading
            || early[at].gap.length > rhythm.interval * 2;
        early[at - 1].drains_the_device && !keeps_draining || is_a_break && is_unlike(&early[..at])
    };
    (1..early.len()).rev().find(is_first).unwrap_or_default()
}
