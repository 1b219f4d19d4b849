use super::sample::{beside, changed, live, live_with};
use super::*;
use crate::model::{Failure, Kernel, Knobs, Load, Memory, Rate, SegmentId};
use crate::report::{Health, Playback};

fn asked(action: Option<Action>) -> Knobs {
    match action {
        Some(Action::Measure(knobs)) => *knobs,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_knob_steps_on_from_what_is_pending_and_shows_at_once() {
    let mut dashboard = open(live());
    let knobs = asked(press(&mut dashboard, "mms"));
    assert_eq!((knobs.memory, knobs.streams), (Memory::Pageable, 2));
    shows(&mut dashboard, &["memory→pageable", "streams→2"]);
    assert_eq!(asked(press(&mut dashboard, "M")).memory, Memory::Pinned);
}

#[test]
fn a_refusal_is_shown_and_the_key_steps_past_it() {
    let mut dashboard = open(live());
    assert_eq!(asked(press(&mut dashboard, "km")).memory, Memory::Pinned);
    assert!(dashboard.update(Live { notice: Some((0, "no pinned memory".into())), ..live() }));
    shows(&mut dashboard, &["no pinned memory", "memory device"]);
    let knobs = asked(press(&mut dashboard, "m"));
    assert_eq!((knobs.memory, knobs.kernel), (Memory::Pageable, Kernel::Builtin));

    // With two values, the only way on is to try again.
    for _ in 0..2 {
        dashboard.update(live());
        assert_eq!(asked(press(&mut dashboard, "k")).kernel, Kernel::Cublas);
    }
}

#[test]
fn heavy_load_beside_a_computing_process_needs_a_yes() {
    let backing_off = changed(live(), |segment| segment.backing_off = true);
    for keys in ["l", "L", "R", "rrr", "G", "S", "sss"] {
        for busy in [beside(live(), "detector", true), backing_off.clone()] {
            let mut dashboard = open(busy);
            assert_eq!(press(&mut dashboard, keys), None, "{keys}");
            shows(&mut dashboard, &["would slow down"]);
            asked(press(&mut dashboard, "y"));
        }
        asked(press(&mut open(beside(live(), "Xorg", false)), keys));
    }
}

#[test]
fn a_question_can_be_declined_or_stepped_past_and_lighter_load_needs_none() {
    let mut dashboard = open(beside(live(), "detector", true));
    press(&mut dashboard, "l");
    assert!(text(&mut dashboard, 100, 10).contains("detector (PID 77)"));
    assert_eq!(press(&mut dashboard, "ny"), None);
    assert_eq!(asked(press(&mut dashboard, "ly")).load, Load::Streams);
    assert_eq!(asked(press(&mut dashboard, "L")).load, Load::None);
    assert_eq!(asked(press(&mut dashboard, "RRR")).rate, Rate::Hertz(200.0));
    assert_eq!(press(&mut dashboard, "lh"), Some(Action::Halt(true)));
}

#[test]
fn a_frozen_view_keeps_its_data_and_still_zooms() {
    let mut dashboard = open(live());
    press(&mut dashboard, " ");
    dashboard.update(changed(live(), |segment| segment.diagnosis.verdict = "Newer".into()));
    shows(&mut dashboard, &["FROZEN", "Stalls of 1.0 ms", "25 ms a column"]);
    press(&mut dashboard, "--");
    shows(&mut dashboard, &["100 ms a column"]);
    press(&mut dashboard, " 0");
    shows(&mut dashboard, &["Newer", "25 ms a column"]);
}

#[test]
fn metric_and_window_can_be_chosen() {
    let mut dashboard = open(live());
    press(&mut dashboard, "Ta");
    shows(&mut dashboard, &["Histogram of launch", "last 10 s"]);
    press(&mut dashboard, "T");
    shows(&mut dashboard, &["Histogram of notify"]);
}

#[test]
fn a_chosen_stall_stays_after_it_has_left_the_log() {
    let mut dashboard = open(live());
    press(&mut dashboard, "\t\t\t↓↓");
    let mut later = changed(live(), |segment| drop(segment.stalls.recent.drain(..19)));
    dashboard.update(later.clone());
    shows(&mut dashboard, &["1.700 s into the run"]);

    later.report.source.started_unix_ns = Some(1_800_000_000_000_123_000);
    dashboard.update(later);
    press(&mut dashboard, "\x1b");
    shows(&mut dashboard, &["2027-01-1", ":01.900123 "]);
}

#[test]
fn devices_stand_side_by_side_and_d_chooses_one() {
    let mut dashboard = open(live_with(&[0, 1].map(|device| (device, Knobs::default()))));
    let screen = shows(&mut dashboard, &[]);
    assert!(screen.lines().any(|row| row.contains("▸ GPU 0") && row.contains(" GPU 1")));
    press(&mut dashboard, "d");
    shows(&mut dashboard, &["▸ GPU 1"]);

    let mut second_is_late = live_with(&[0, 1].map(|device| (device, Knobs::default())));
    std::sync::Arc::make_mut(&mut second_is_late.report.segments[0]).diagnosis.findings.clear();
    shows(&mut open(second_is_late), &["▸ GPU 1"]);
}

#[test]
fn the_segment_table_names_the_turned_knob_first() {
    let knobs = |count| Knobs { streams: 9, connections: Some(count), ..Knobs::default() };
    let mut dashboard = open(live_with(&[(0, knobs(1)), (0, knobs(32))]));
    shows(&mut dashboard, &["0  connections 1, ", "1  connections 32, "]);
}

#[test]
fn long_pages_scroll_to_their_end_and_no_further() {
    let notes = (0..60).map(|n| format!("note {n}.")).collect();
    let mut dashboard = open(changed(live(), |segment| segment.notes = notes));
    press(&mut dashboard, "5");
    assert!(!shows(&mut dashboard, &["stop the renderer", "↓ more"]).contains("note 59."));
    press(&mut dashboard, &"↓".repeat(200));
    shows(&mut dashboard, &["note 59."]);
    press(&mut dashboard, "↑");
    assert!(!shows(&mut dashboard, &["note 58."]).contains("note 59."));
}

#[test]
fn without_a_gpu_only_its_own_key_starts_the_demo() {
    let health = Health::Failed(Failure::gpu("no NVIDIA driver was found"));
    let mut dashboard = open(Live { health, ..live_with(&[]) });
    shows(&mut dashboard, &["No NVIDIA driver was found", "d try the demo"]);
    for key in ["m", " ", "h", "\t", "y"] {
        assert_eq!(press(&mut dashboard, key), None);
    }
    assert_eq!(press(&mut dashboard, "d"), Some(Action::StartDemo));
    assert_eq!(press(&mut open(live()), "d"), None);
}

#[test]
fn a_replay_selects_the_stall_that_it_jumped_to() {
    let mut data = live();
    let stalls = &data.report.segments[0].stalls.recent;
    let (earlier, focus) = (stalls[2], (SegmentId(0), stalls[3].at));
    let (name, end) = ("a.gpulat".to_owned(), data.now);
    data.playback =
        Some(Playback { name, end, speed: 1.0, paused: true, focus: Some(focus), progress: None });
    let mut dashboard = open(data);
    press(&mut dashboard, "4↓");
    assert_eq!(dashboard.selection.stall, Some(earlier));
}

#[test]
fn a_jump_to_another_gpus_stall_shows_that_gpu() {
    let data = live_with(&[0, 1].map(|device| (device, Knobs::default())));
    let mut playback = Playback { end: data.now, ..Playback::default() };
    let mut dashboard = open(Live { playback: Some(playback.clone()), ..data.clone() });
    press(&mut dashboard, "ddn");
    playback.focus = Some((SegmentId(1), data.report.segments[1].stalls.recent[0].at));
    dashboard.update(Live { playback: Some(playback), ..data });
    shows(&mut dashboard, &["▸ GPU 1"]);
}
