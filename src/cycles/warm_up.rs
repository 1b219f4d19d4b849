//! Tells a loop's first steady frame from the warm-up before it.

use super::frame::Frame;
use super::rhythm::{Rhythm, steps};
use crate::model::Nanos;
use crate::model::program::PaceKind;
use crate::model::quantiles::median;

/// The first frames are cold for as long as each takes twice the usual time, and this more.
const COLD_EXCESS: Nanos = Nanos::micros(100);
const MOST_COLD: usize = 8;
/// Set-up between a warm-up and a loop without rests is sought among so many frames.
const MOST_WARM_UP: usize = 256;

/// How many of the frames came before the loop was steady. `rhythm` is that of the latest.
pub fn length(frames: &[Frame], rhythm: &Rhythm) -> usize {
    let before = match rhythm.kind {
        PaceKind::FlatOut => before_the_last_set_up(frames, rhythm),
        _ => before_the_rhythm(frames, rhythm),
    };
    let usual = median(frames[before..].iter().map(Frame::span)).unwrap_or_default();
    let is_cold = |frame: &&Frame| frame.span() > usual * 2 + COLD_EXCESS;
    before + frames[before..].iter().take(MOST_COLD).take_while(is_cold).count()
}

/// A warm-up runs the same code as the loop, but does not rest as the loop does.
fn before_the_rhythm(frames: &[Frame], rhythm: &Rhythm) -> usize {
    let interval = |at: usize| frames[at + 1].first - frames[at].first;
    let rests_before = |at: usize| match rhythm.kind {
        PaceKind::Spinning => true,
        PaceKind::Irregular => frames[at].gap.rest > Nanos::ZERO,
        _ => frames[at].gap.rest * 4 >= rhythm.rest,
    };
    let is_in_time = |at: usize| {
        let longest = rhythm.interval * if rhythm.kind == PaceKind::Irregular { 5 } else { 1 };
        let is_too_short = rhythm.has_timer() && interval(at) * 2 < rhythm.interval;
        rests_before(at + 1) && !is_too_short && interval(at) * 2 <= longest * 3
    };
    let steady =
        (0..frames.len().saturating_sub(2)).find(|&at| is_in_time(at) && is_in_time(at + 1));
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

/// Without rests, a warm-up shows by what ends it: a wait for the whole device, the loading of
/// code, or a pause after frames that are not like the loop's.
fn before_the_last_set_up(frames: &[Frame], rhythm: &Rhythm) -> usize {
    let early = &frames[..(frames.len() / 2).min(MOST_WARM_UP)];
    let usual_calls = median(frames.iter().map(|frame| frame.calls));
    let is_unlike = |frames: &[Frame]| {
        let gap = median(frames.iter().map(|frame| frame.gap.length)).unwrap_or_default();
        let calls = || frames.iter().map(|frame| Some(frame.calls));
        let has_other_calls = calls().all(|calls| calls < usual_calls);
        has_other_calls || gap * 4 < rhythm.gap
    };
    let goes_on = frames[frames.len() / 2..].iter().any(|frame| frame.sets_up);
    let is_first = |&at: &usize| {
        early[at - 1].sets_up && !goes_on
            || early[at].gap.length > rhythm.interval * 2 && is_unlike(&early[..at])
    };
    (1..early.len()).rev().find(is_first).unwrap_or_default()
}
