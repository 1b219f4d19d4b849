use std::fmt::Write;
use std::sync::Arc;

use super::PlayerCommand::{Faster, NextStall, PreviousStall, SeekBy, SeekTo, TogglePause};
use super::*;
use crate::model::{Metric, Moment, Nanos, SegmentId};
use crate::session::{input, pipeline};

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

fn player(path: &Path) -> PlayerState {
    let (filter, options) = (TraceFilter::default(), Options::default());
    PlayerState::new(AnalysedFile::read(path, &filter, options, Arc::new(|_| {})).unwrap())
}

fn settled(player: &mut PlayerState) -> Live {
    while player.has_work() {
        player.work();
    }
    player.live()
}

fn after(player: &mut PlayerState, command: PlayerCommand) -> Live {
    player.control(command);
    settled(player)
}

fn notice(player: &mut PlayerState, command: PlayerCommand) -> String {
    after(player, command).notice.unwrap().1
}

fn at(millis: i64) -> Moment {
    Moment::START + Nanos::millis(millis)
}

/// The index and the cycles of each column that the 1 ms level has up to the position.
fn finest(live: &Live) -> Vec<(i64, u64)> {
    let columns = &live.charts.timelines.values().next().unwrap().levels[0].columns;
    let cycles =
        columns.iter().map(|(index, it)| (*index, it.metrics[Metric::Total as usize].count()));
    cycles.filter(|&(index, _)| at(index) < live.now).collect()
}

fn recent(live: &Live) -> u64 {
    live.charts.segments.values().next().unwrap()[&Metric::Total].recent.count()
}

#[test]
fn it_opens_paused_on_the_whole_file_as_analyze_reports_it() {
    let file = log(3_000, |cycle| cycle % 100 == 50);
    let opening = player(file.path()).live();
    let events = input::open(file.path(), &TraceFilter::default(), Arc::new(|_| {})).unwrap();
    assert_eq!(
        opening.report,
        pipeline::analyze_with(events, Options::default(), &mut ()).unwrap()
    );
    let playback = opening.playback.unwrap();
    assert!(playback.paused && playback.end == opening.now && playback.progress.is_none());
}

#[test]
fn time_passes_at_the_chosen_speed_and_not_in_a_pause() {
    let file = log(3_000, |_| false);
    let mut player = player(file.path());
    let mut cycles_after = |command: Option<PlayerCommand>| {
        command.inspect(|&command| player.control(command));
        player.pass(Nanos::millis(500));
        recent(&settled(&mut player))
    };
    assert_eq!(cycles_after(Some(TogglePause)), 500);
    assert_eq!(cycles_after(Some(Faster)), 1_500);
    assert_eq!(cycles_after(Some(TogglePause)), 1_500);
    assert_eq!(cycles_after(Some(TogglePause)), 2_500);
    assert_eq!(cycles_after(None), 3_000);
    assert_eq!(cycles_after(Some(TogglePause)), 1_000, "from the start again");
}

#[test]
fn a_moment_looks_the_same_from_either_side_and_each_cycle_is_charted_once() {
    // Long enough for several bookmarks.
    let file = log(120_000, |cycle| cycle % 10_000 == 5_000);
    let mut player = player(file.path());
    for target in (1..120).step_by(7).map(|seconds| seconds * 1_000 + 100) {
        let forwards = after(&mut player, SeekTo(at(target)));
        after(&mut player, SeekBy(Nanos::secs(3_600)));
        let backwards = after(&mut player, SeekTo(at(target)));
        let expected: Vec<_> = (target - 400..target).map(|index| (index, 1)).collect();
        for live in [&forwards, &backwards] {
            assert_eq!(finest(live), expected);
            assert_eq!(recent(live), target.min(10_100) as u64);
            assert_eq!(
                live.report.segments[0].stalls.recent.len() as i64,
                (target + 5_000) / 10_000
            );
        }
        assert_eq!(forwards.report, backwards.report);
    }
    assert_eq!(after(&mut player, SeekBy(Nanos::secs(-3_600))).now, Moment::START);
}

#[test]
fn a_seek_shows_its_progress_and_reads_only_what_is_near() {
    let file = log(200_000, |_| false);
    let mut player = player(file.path());
    player.control(SeekTo(at(190_000)));
    assert_eq!(player.live().playback.unwrap().progress.map(|share| share < 0.1), Some(true));
    while player.is_seeking() {
        player.work();
    }
    let charted = player.live().charts.timelines.into_values().next().unwrap();
    let oldest = charted.levels[4].columns[0].0 * 50;
    assert!(oldest > 130_000, "{oldest} ms");
    assert_eq!(settled(&mut player).playback.unwrap().progress, None);
}

#[test]
fn jumps_visit_each_stall_in_both_directions() {
    let file = log(4_000, |cycle| [700, 710, 3_500].contains(&cycle));
    let mut player = player(file.path());
    let stall = |time: &str| format!("Stall of 800 µs at {time} s");
    for time in ["0.700", "0.710", "3.500"] {
        assert_eq!(notice(&mut player, NextStall), stall(time));
    }
    let shown = player.live();
    assert_eq!(shown.report.segments[0].stalls.recent.len(), 3);
    let playback = shown.playback.unwrap();
    assert_eq!(playback.focus, Some((SegmentId(0), at(3_500))));
    assert!(playback.paused && shown.now < at(3_800), "{:?}", shown.now);
    assert_eq!(notice(&mut player, NextStall), "No later stall");
    for time in ["0.710", "0.700"] {
        assert_eq!(notice(&mut player, PreviousStall), stall(time));
    }
    assert_eq!(notice(&mut player, PreviousStall), "No earlier stall");

    // A jump starts from where an unfinished seek is heading.
    player.control(SeekTo(at(3_900)));
    assert_eq!(notice(&mut player, PreviousStall), stall("3.500"));
    player.control(SeekTo(at(705)));
    assert_eq!(notice(&mut player, NextStall), stall("0.710"));
}

#[test]
fn jumps_and_the_log_reach_stalls_that_the_final_report_has_dropped() {
    let file = log(30_000, |cycle| cycle >= 2_000 && cycle % 25 == 0);
    let mut player = player(file.path());
    for cycle in (2_000..9_000).step_by(25) {
        player.control(NextStall);
        assert_eq!(player.live().playback.unwrap().focus, Some((SegmentId(0), at(cycle))));
    }
    let log = settled(&mut player).report.segments[0].stalls.recent.clone();
    assert!(log.len() >= 256 && log.last().unwrap().at == at(8_975));
    assert!(log.windows(2).all(|pair| pair[1].at - pair[0].at == Nanos::millis(25)));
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
    let next = || player.updates().recv_timeout(Duration::from_secs(60)).unwrap();
    let arrived =
        |live: &Live| live.now == at(1_950) && live.playback.as_ref().unwrap().progress.is_none();
    assert_eq!(recent(&std::iter::repeat_with(next).find(arrived).unwrap()), 1_950);
}
