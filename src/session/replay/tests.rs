use std::fmt::Write;
use std::sync::Arc;

use super::PlayerCommand::{Faster, NextStall, PreviousStall, SeekBy, SeekTo, TogglePause};
use super::*;
use crate::analysis::Analyzer;
use crate::report::Report;

/// A loop at 1 kHz whose cycles take 10 µs, or 800 µs when they stall.
fn log(cycles: i64, stalls: impl Fn(i64) -> bool) -> tempfile::NamedTempFile {
    let mut text = "due_us,done_us\n".to_owned();
    for cycle in 0..cycles {
        let took = if stalls(cycle) { 800 } else { 10 };
        writeln!(text, "{},{}", cycle * 1_000, cycle * 1_000 + took).unwrap();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn state(path: &Path) -> PlayerState {
    let (stream, range) =
        EventStream::load(path, &TraceFilter::default(), Arc::new(|_| {})).unwrap();
    PlayerState::new("log".to_owned(), stream, range, Options::default())
}

fn settled(state: &mut PlayerState) -> Live {
    while state.is_busy() {
        state.work();
    }
    state.live()
}

fn after(state: &mut PlayerState, command: PlayerCommand) -> Live {
    state.control(command);
    settled(state)
}

fn notice(state: &mut PlayerState, command: PlayerCommand) -> String {
    after(state, command).notice.unwrap().1
}

fn analyzed(path: &Path) -> Report {
    let mut analyzer = Analyzer::new(Options::default());
    let events = input::open(path, &TraceFilter::default(), Arc::new(|_| {})).unwrap();
    events.for_each(|event| analyzer.ingest(&event.unwrap()));
    analyzer.finish();
    analyzer.report()
}

fn at(millis: i64) -> Moment {
    Moment::START + Nanos::millis(millis)
}

#[test]
fn time_passes_at_the_chosen_speed_and_not_in_a_pause() {
    let file = log(3_000, |_| false);
    let mut state = state(file.path());
    let mut samples_after = |command: Option<PlayerCommand>| {
        command.inspect(|&command| state.control(command));
        settled(&mut state);
        state.pass(Nanos::millis(500));
        settled(&mut state).report.segments[0].samples
    };
    assert_eq!(samples_after(None), 500);
    assert_eq!(samples_after(Some(Faster)), 1_500);
    assert_eq!(samples_after(Some(TogglePause)), 1_500);
    assert_eq!(samples_after(Some(TogglePause)), 2_500);
    assert_eq!(samples_after(None), 3_000);
    assert_eq!(samples_after(Some(TogglePause)), 1_000, "from the start again");
}

#[test]
fn a_moment_looks_the_same_from_either_side_and_the_end_is_the_analysis() {
    // Long enough for a checkpoint.
    let file = log(120_000, |cycle| cycle % 10_000 == 5_000);
    let mut state = state(file.path());
    let forwards = after(&mut state, SeekTo(at(115_000)));
    assert_eq!(forwards.report.segments[0].samples, 115_000);
    let end = after(&mut state, SeekBy(Nanos::secs(3_600)));
    assert!(end.playback.unwrap().paused);
    assert_eq!(end.report, analyzed(file.path()));
    assert_eq!(after(&mut state, SeekTo(at(115_000))).report, forwards.report);
    assert_eq!(after(&mut state, SeekBy(Nanos::secs(-3_600))).now, Moment::START);
}

#[test]
fn jumps_visit_each_stall_in_both_directions() {
    let file = log(4_000, |cycle| [700, 710, 3_500].contains(&cycle));
    let mut state = state(file.path());
    let stall = |time: &str| format!("Stall of 800 µs at {time} s");
    for time in ["0.700", "0.710", "3.500"] {
        assert_eq!(notice(&mut state, NextStall), stall(time));
    }
    let shown = state.live();
    assert_eq!(shown.report.segments[0].stalls.count, 3);
    let playback = shown.playback.unwrap();
    assert_eq!(playback.focus, Some(at(3_500)));
    assert!(playback.paused && shown.now < at(3_800), "{:?}", shown.now);
    assert_eq!(notice(&mut state, NextStall), "No later stall");
    for time in ["0.710", "0.700"] {
        assert_eq!(notice(&mut state, PreviousStall), stall(time));
    }
    assert_eq!(notice(&mut state, PreviousStall), "No earlier stall");

    // A jump starts from where an unfinished seek is heading.
    state.control(SeekTo(at(3_900)));
    assert_eq!(notice(&mut state, PreviousStall), stall("3.500"));
    state.control(SeekTo(at(705)));
    assert_eq!(notice(&mut state, NextStall), stall("0.710"));
}

#[test]
fn the_next_stall_is_the_first_of_more_than_the_log_holds() {
    let file = log(14_000, |cycle| cycle >= 2_000 && cycle % 25 == 0);
    assert_eq!(notice(&mut state(file.path()), NextStall), "Stall of 800 µs at 2.000 s");
}

#[test]
fn the_player_answers_on_its_own_thread() {
    let file = log(2_000, |_| false);
    let setup = Setup {
        filter: TraceFilter::default(),
        options: Options::default(),
        frame_interval: Duration::from_millis(10),
    };
    let player = Player::open(file.path(), setup, Arc::new(|_| {})).unwrap();
    player.control(SeekTo(at(1_950)));
    let next = || player.frames().recv_timeout(Duration::from_secs(60)).unwrap();
    let last = std::iter::repeat_with(next).find(|live| live.playback.as_ref().unwrap().paused);
    assert_eq!(last.unwrap().report.segments[0].samples, 2_000);
}
