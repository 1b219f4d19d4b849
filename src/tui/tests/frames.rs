use std::sync::Arc;

use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::style::Color;

use super::sample::{changed, live, live_with};
use super::*;
use crate::model::{Failure, Knobs, Memory, Metric, Moment, Nanos, Phase, SegmentId, Subject};
use crate::report::{Blocked, Health, Recording, SegmentReport};

const EVERY_VIEW: [&str; 9] = ["1", "2", "3", "4", "5", "6", "7", "8", "?"];

fn two_segments() -> Live {
    live_with(&[(0, Knobs::default()), (0, Knobs { memory: Memory::Mapped, ..Knobs::default() })])
}

#[test]
fn the_views_look_as_they_should() {
    let mut dashboard = open(two_segments());
    insta::assert_snapshot!("overview_120x40", text(&mut dashboard, 120, 40));
    // The system view is left out: its wording is the report's.
    let views = ["1", "2", "3", "4", "5", "6↑b↓", "?"].map(|keys| {
        press(&mut dashboard, keys);
        text(&mut dashboard, 80, 24)
    });
    insta::assert_snapshot!("views_80x24", views.join("\n"));
}

#[test]
fn every_view_of_any_data_fits_any_size_and_says_simulated() {
    let empty = changed(live(), |segment| *segment = SegmentReport::default());
    let extreme = changed(live(), |segment| {
        (segment.start, segment.duration) = (Moment(i64::MIN), Nanos(i64::MAX));
        (segment.samples, segment.rate_hz) = (u64::MAX, Some(f64::NAN));
        segment.periods[0].folded = vec![(f32::NAN, Nanos(i64::MAX)), (7.0, Nanos(-1))];
        segment.stalls.recent[19].phases = [Some(Nanos(i64::MAX)); 5];
        segment.diagnosis.verdict = "long ".repeat(200);
    });
    let devices = live_with(&[0, 1, 2].map(|device| (device, Knobs::default())));
    let mut crowded = two_segments();
    crowded.health = Health::Failed(Failure::gpu("long ".repeat(200)));
    crowded.notice = Some((0, "long ".repeat(200)));
    for data in [live_with(&[]), empty, extreme, devices, crowded, program::program()] {
        for view in EVERY_VIEW {
            let mut dashboard = open(data.clone());
            press(&mut dashboard, &format!("b{view}"));
            dashboard.tell(data.notice.clone().unwrap_or_default().1);
            for (width, height) in [(1, 1), (9, 2), (59, 30), (60, 20), (80, 24), (121, 57)] {
                let screen = text(&mut dashboard, width, height);
                assert!(width < 9 || screen.contains("SIMULATED"), "{screen}");
            }
        }
    }
}

#[test]
fn a_small_window_is_told_what_it_needs() {
    assert!(text(&mut open(live()), 50, 10).contains("60x20 or larger"));
}

#[test]
fn one_stall_among_ten_million_launches_stays_visible() {
    let mut data = live();
    let charts = Arc::make_mut(data.charts.segments.get_mut(&SegmentId(0)).unwrap());
    let whole = &mut charts.get_mut(&Metric::Total).unwrap().whole;
    *whole = Default::default();
    whole.add(Nanos::micros(16));
    (0..24).for_each(|_| whole.merge(&whole.clone()));
    whole.add(Nanos::millis(1));
    let screen = text(&mut open(data), 80, 24);
    let rows = screen.lines().skip_while(|row| !row.contains("Histogram"));
    let lowest = rows.take_while(|row| !row.contains("100 µs")).last().unwrap();
    let bars: Vec<_> = lowest.chars().filter(|symbol| ('▁'..='█').contains(symbol)).collect();
    assert!(bars.len() == 2 && bars[1] >= '▃', "{screen}");
}

#[test]
fn plain_terminals_get_the_same_screen_in_ascii_with_fewer_colours() {
    for view in EVERY_VIEW {
        let mut dashboard = open(two_segments());
        press(&mut dashboard, &format!("6↑b↓{view}"));
        let rich = frame(&mut dashboard, 120, 40);
        for colours in [Colours::None, Colours::Sixteen] {
            let (look, mut plain) = (Look { colours, unicode: false, light: false }, rich.clone());
            look.fit_characters(&mut plain);
            look.fit_colours(&mut plain);
            for (plain, rich) in plain.content.iter().zip(&rich.content) {
                assert!(plain.symbol().is_ascii());
                assert!(plain.symbol() != "?" || rich.symbol() == "?", "{}", rich.symbol());
                for color in [plain.fg, plain.bg] {
                    assert!(!matches!(color, Color::Indexed(_)));
                    assert!(colours == Colours::Sixteen || color == Color::Reset);
                }
            }
        }
    }
}

#[test]
fn trouble_shows_in_words() {
    let mut data = changed(live(), |segment| {
        (segment.dropped, segment.backing_off, segment.verified) = (1_234, true, Some(false));
        let so_far = Nanos::millis(3_200);
        segment.blocked = Some(Blocked { since: Moment::START, so_far, phase: Phase::Call });
    });
    let trouble = Some("the disk is full".into());
    data.recording = Some(Recording { path: "a.gpulat".into(), bytes: 5, trouble });
    let blocked = "blocked for 3.2 s, inside the launch call";
    let parts =
        ["1,234 dropped", "sparing a neighbour", "wrong results", blocked, "the disk is full"];
    let screen = text(&mut open(data.clone()), 80, 24);
    assert!(parts.iter().all(|part| screen.contains(part)), "{screen}");

    data.health = Health::Failed(Failure::gpu("the probe was killed"));
    shows(&mut open(data), &["STOPPED", "the probe was killed", "Histogram"]);
}

#[test]
fn what_a_file_lacks_is_not_shown_as_zero() {
    let data = changed(live(), |segment| {
        (segment.knobs, segment.device, segment.clock, segment.verified) = (None, None, None, None);
        segment.subject = Subject::Log;
        segment.metrics.retain(|&metric, _| metric == Metric::Launch);
    });
    let screen = shows(&mut open(data), &["Histogram of launch"]);
    for absent in ["Where time goes", "memory", "dropped", "clock", "verified", " 0 ns"] {
        assert!(!screen.contains(absent), "{absent} in\n{screen}");
    }
}

#[test]
fn time_that_a_file_cannot_place_is_not_drawn_as_the_one_phase_that_it_has() {
    let data = changed(live(), |segment| {
        segment.metrics.retain(|metric, _| [Metric::Wake, Metric::Total].contains(metric));
        for stall in &mut segment.stalls.recent {
            (stall.phase, stall.phases) = (None, [Some(Nanos::micros(1)), None, None, None, None]);
        }
    });
    let mut dashboard = open(data);
    for (view, rest) in [("1", "░ 16.0 µs ░"), ("4", "░ 1.02 ms together ░")] {
        press(&mut dashboard, view);
        let screen = shows(&mut dashboard, &[rest]);
        let row = |name| screen.lines().find(|row| row.contains(name)).unwrap();
        assert!(row("│ wake ").contains("▆····") && row("│ notify ").contains("░░░░"), "{screen}");
    }
}

#[test]
fn the_timeline_moves_on_without_launches_but_stands_still_during_a_halt() {
    let later = Live { now: Moment::START + Nanos::secs(60), ..live() };
    let empty = "No launches in this span";
    shows(&mut open(later.clone()), &[empty]);
    assert!(
        !shows(&mut open(Live { health: Health::Halted, ..later }), &["halt │"]).contains(empty)
    );
}

#[test]
fn a_percentile_needs_enough_launches() {
    let screen = shows(&mut open(live()), &[]);
    let row = |name| screen.lines().find(|row| row.contains(name)).unwrap();
    assert!(row("│ p99 ").contains("1.02 ms") && row("│ p99.9 ").contains("too few"));
}

#[test]
fn a_bad_verdict_gets_no_tick_even_without_stalls() {
    use crate::report::Status;
    for (status, marked) in [(Status::Fine, "✓ The verdict"), (Status::Trouble, "▲ The verdict")]
    {
        let live = sample::changed(sample::live(), |segment| {
            let verdict = "The verdict".to_owned();
            segment.diagnosis = crate::report::Diagnosis { verdict, status, ..Default::default() };
            segment.stalls.count = 0;
            segment.periods.clear();
        });
        shows(&mut open(live), &[marked]);
    }
}

#[test]
fn a_percentile_counts_the_samples_of_its_metric_in_the_baseline_and_the_table_too() {
    let mut data = two_segments();
    Arc::make_mut(&mut data.report.segments[0]).detail.metric_samples.insert(Metric::Total, 50);
    let mut dashboard = open(data);
    press(&mut dashboard, "6↑b↓");
    let screen = shows(&mut dashboard, &[]);
    let row = |name| screen.lines().find(|row| row.contains(name)).unwrap();
    assert!(row("│ p99 ").contains("too few"), "{screen}");
    assert_eq!(row("• memory device").matches("too few").count(), 2, "{screen}");
}

/// The reason for having a painter of our own. `--nocapture` prints the figures.
#[test]
fn the_painter_sends_fewer_bytes_than_ratatuis_backend() {
    let mut dashboard = open(two_segments());
    let mut shown = Buffer::empty(Rect::new(0, 0, 120, 40));
    let (mut ours, mut theirs) = (0, Vec::new());
    for keys in ["1", "t", "t", "+", "2", "+", "-", "3", "4", "↓", "5", "6", "7"] {
        press(&mut dashboard, keys);
        let next = frame(&mut dashboard, 120, 40);
        ours += paint(&shown, &next).len();
        CrosstermBackend::new(&mut theirs).draw(shown.diff_iter(&next)).unwrap();
        shown = next;
    }
    println!("{ours} bytes against {}", theirs.len());
    assert!(ours * 10 < theirs.len() * 8, "{ours} against {}", theirs.len());
}
