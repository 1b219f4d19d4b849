//! What the timeline and the histogram show of a loop and of the machine.

use super::sample::{changed, live, live_with};
use super::*;
use crate::analysis::Options;
use crate::model::system::{Reading, SystemEvent};
use crate::model::*;
use crate::report::Playback;

/// A 100 Hz loop of 20 s, with a reading of the GPU's clock each second.
fn a_loop(deadline: Option<Nanos>, at_cycle: impl Fn(i64) -> (Nanos, u32)) -> Live {
    let mut events = vec![Event::SegmentStart(Box::default())];
    for cycle in 0..2_000 {
        let (at, (took, mhz)) = (Moment::START + Nanos::millis(10 * cycle), at_cycle(cycle));
        if cycle % 100 == 0 {
            let reading = Reading { at, gpu_mhz: Some(mhz), ..Reading::default() };
            events.push(Event::System(SystemEvent::Reading(Box::new(reading))));
        }
        let mut sample = Sample::EMPTY;
        sample.set(Point::Due, at);
        sample.set(Point::Done, at + took);
        events.push(Event::Samples { segment: SegmentId(0), samples: vec![sample] });
    }
    let mut analyzer = crate::analysis::Analyzer::new(Options { deadline, ..Options::default() });
    let mut builder = crate::analysis::charts::ChartBuilder::default();
    for event in &events {
        analyzer.ingest(event);
        builder.ingest(event);
    }
    analyzer.finish();
    let now = Moment::START + Nanos::secs(20);
    let playback = Playback { name: "loop.csv".into(), end: now, ..Playback::default() };
    let (report, charts) = (analyzer.report(), builder.charts());
    Live { report, charts, now, playback: Some(playback), has_knobs: false, ..live() }
}

fn slowing(cycle: i64) -> (Nanos, u32) {
    if cycle < 1_000 { (Nanos::millis(4), 1_300) } else { (Nanos::millis(7), 306) }
}

/// The columns of a row of the timeline, right of its axis.
fn plotted(screen: &str, label: &str) -> Vec<char> {
    let rows = screen.lines().skip_while(|row| !row.contains("╭ Timeline"));
    let row = rows.into_iter().find(|row| row.contains(label)).expect(screen);
    let mut columns: Vec<_> = row.chars().skip(1).skip_while(|it| !"│┤".contains(*it)).collect();
    columns.truncate(columns.len() - 2);
    columns.split_off(1)
}

#[test]
fn latency_climbs_in_the_column_in_which_the_clock_falls() {
    let mut dashboard = open(a_loop(None, slowing));
    press(&mut dashboard, "2");
    let screen = shows(&mut dashboard, &["GPU   306 MHz", "peak 1300 MHz", "5 ms ┤", "10 s"]);
    let climbs = plotted(&screen, "6 ms ┤").iter().position(|&it| it != ' ').unwrap();
    let falls = plotted(&screen, "306 MHz").iter().position(|&it| it == ' ').unwrap();
    assert!(climbs.abs_diff(falls) <= 1 && (48..54).contains(&climbs), "{screen}");
    assert!(!plotted(&screen, "4 ms ┤").contains(&' '), "the file fills the width:\n{screen}");
    press(&mut dashboard, "7");
    shows(&mut dashboard, &["Readings", "GPU   306 MHz"]);
}

#[test]
fn a_long_first_cycle_is_named_and_does_not_flatten_the_loop() {
    let warming_up = |cycle| if cycle == 0 { (Nanos::secs(2), 1_300) } else { slowing(cycle) };
    let screen = shows(&mut open(a_loop(None, warming_up)), &["max 2.00 s▸", "↑ 2.00 s", "6 ms ┤"]);
    assert!(screen.contains("all cycles") && !screen.contains("launches"), "{screen}");
}

#[test]
fn the_deadline_is_drawn_and_its_misses_counted() {
    let mut dashboard = open(a_loop(Some(Nanos::millis(5)), slowing));
    shows(&mut dashboard, &["▾deadline", "╌ deadline 5.00 ms ╌", "1,000 missed the deadline"]);
}

#[test]
fn in_a_small_terminal_a_miss_reaches_above_the_deadline_and_nothing_else_does() {
    for (usual, miss) in [(12, 61), (3, 61), (1, 34), (12, 34), (32, 34), (5, 400)] {
        let took = |cycle| match cycle {
            1_900 => miss,
            1_950 => 33,
            _ => usual,
        };
        let mut live = a_loop(Some(Nanos::millis(33)), |cycle| (Nanos::millis(took(cycle)), 1_300));
        live.charts.system = Default::default();
        let mut dashboard = open(live);
        for view in ["1", "2"] {
            press(&mut dashboard, view);
            let screen = text(&mut dashboard, 80, 24);
            let rows: Vec<_> = screen.lines().skip_while(|it| !it.contains("╭ Timeline")).collect();
            let line = rows.iter().position(|row| row.contains("╌ deadline")).expect(&screen);
            let width = rows[line].chars().collect::<Vec<_>>().iter().rposition(|&it| it == '╌');
            let above = rows[line - 1].chars().take(width.unwrap() + 1);
            let marks = above.filter(|&it| "▁▂▃▄▅▆▇█░↑".contains(it)).count();
            assert!(line > 1 && marks == 1, "{usual} ms and {miss} ms:\n{screen}");
        }
    }
}

#[test]
fn the_timeline_keeps_repeating_stalls_apart_however_long_the_run() {
    let mut dashboard = open(changed(live(), |segment| {
        (segment.start, segment.rate_hz) = (Moment::START - Nanos::secs(3_600), Some(10.0));
    }));
    press(&mut dashboard, "2");
    shows(&mut dashboard, &["25 ms a column"]);
}

#[test]
fn a_knob_is_named_below_the_times_and_hides_none() {
    let knobs = [Knobs::default(), Knobs { memory: Memory::Mapped, ..Knobs::default() }];
    let mut dashboard = open(live_with(&knobs.map(|knobs| (0, knobs))));
    press(&mut dashboard, "2");
    shows(&mut dashboard, &["↑memory mapped─", "-2 s", "-1.5 s"]);
}

#[test]
fn the_first_gpus_clock_is_not_drawn_under_another_gpu() {
    let mut data = live_with(&[0, 1].map(|device| (device, Knobs::default())));
    data.charts.system = a_loop(None, slowing).charts.system;
    let mut dashboard = open(data);
    press(&mut dashboard, "2");
    shows(&mut dashboard, &["MHz"]);
    press(&mut dashboard, "d");
    assert!(!shows(&mut dashboard, &["Timeline"]).contains("MHz"));
}
