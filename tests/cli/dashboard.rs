//! The dashboard's keys and files, in a real terminal.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::terminal::{self, Terminal};
use crate::support::{failure, fixture, gpulat, json};

pub fn demo(more: &[&str]) -> Terminal {
    let mut terminal = Terminal::open(&[&["--demo"], more].concat());
    terminal.wait_for("p99.99");
    terminal
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

#[test]
fn without_a_terminal_it_points_to_the_command_that_needs_none() {
    assert!(failure(&mut gpulat(&["--demo"]), 2).contains("gpulat run"));
    assert!(failure(&mut gpulat(&["replay", "any.csv"]), 2).contains("gpulat analyze"));
    assert!(failure(&mut gpulat(&["--fps", "0"]), 2).contains("1..=60"));
}

#[test]
fn a_knob_starts_a_segment_beside_the_old_one_and_q_leaves_a_summary() {
    let mut terminal = demo(&[]);
    terminal.press("m6");
    terminal.wait_until("both segments", |screen| {
        screen.contains("0  memory device") && screen.contains("1  memory pinned")
    });
    terminal.press("M");
    terminal.wait_for("2  memory device");
    terminal.press("q");
    assert_eq!(terminal.finish(), 0);
    terminal.assert_restored();
    assert!(terminal.text().contains("SIMULATED"), "{}", terminal.text());
}

#[test]
fn the_summary_has_the_metric_on_screen_and_the_baseline_however_old() {
    let mut terminal = demo(&["--deadline", "500us"]);
    terminal.wait_for("▾deadline");
    terminal.press("bt6");
    for segment in 1..=9 {
        terminal.press("m");
        terminal.wait_for(&format!(" {segment}  memory "));
    }
    terminal.press("q");
    assert_eq!(terminal.finish(), 0);
    let summary = terminal.text();
    assert!(summary.contains("wake p50") && summary.contains("0 (baseline)"), "{summary}");
}

#[test]
fn h_halts_and_knobs_wait_until_it_resumes() {
    let mut terminal = demo(&[]);
    terminal.press("h");
    terminal.wait_for("HALTED");
    terminal.press("m");
    assert!(terminal.wait_for("memory→pinned").contains("HALTED"));
    terminal.press("h");
    terminal.wait_until("work again", |s| s.contains("memory pinned") && !s.contains("HALTED"));
}

#[test]
fn pasted_text_presses_no_keys() {
    let mut terminal = demo(&[]);
    terminal.press("\x1b[200~make quiet\x1b[201~?");
    assert!(terminal.wait_for("this help").contains("memory device"));
}

#[test]
fn p_saves_text_and_a_picture_and_f_the_last_minute() {
    let folder = tempfile::tempdir().unwrap();
    let mut terminal = demo(&["--snapshot-dir", folder.path().to_str().unwrap()]);
    terminal.press("p");
    let screen = terminal.wait_for(".svg and .txt");
    let saved = files(folder.path());
    assert_eq!(saved.len(), 2);
    assert!(screen.contains(saved[0].to_str().unwrap()));
    for path in &saved {
        assert!(fs::read_to_string(path).unwrap().contains("SIMULATED"));
    }

    terminal.wait_for(" above ");
    terminal.press("f");
    terminal.wait_for("Saved the last minute");
    let recording = files(folder.path()).into_iter().find(|path| !saved.contains(path)).unwrap();
    let report = json(gpulat(&["analyze"]).arg(recording));
    assert!(report["segments"][0]["samples"].as_u64().unwrap() > 0);
}

#[test]
fn a_folder_that_cannot_be_written_is_explained_and_measuring_goes_on() {
    // Nobody may create a file here, not even root.
    let mut terminal = demo(&["--snapshot-dir", "/proc/self"]);
    terminal.press("p");
    assert!(terminal.wait_for("--snapshot-dir").contains("Not saved"));
    terminal.press("m");
    terminal.wait_for("memory pinned");
}

#[test]
fn a_plain_terminal_gets_only_ascii_and_no_colour() {
    let mut command = terminal::gpulat(&["--demo"]);
    command.env("LC_ALL", "C");
    command.env("NO_COLOR", "1");
    let mut terminal = Terminal::run(command, 80, 24);
    terminal.wait_for("10 us");
    let cells = (0..24).flat_map(|row| (0..80).map(move |column| (row, column)));
    let mut cells = cells.filter_map(|(row, column)| terminal.screen().cell(row, column));
    assert!(cells.all(|cell| cell.fgcolor() == vt100::Color::Default));
    terminal.press("q");
    assert_eq!(terminal.finish(), 0);
    assert!(terminal.output.is_ascii());
}

#[test]
fn a_baseline_file_is_drawn_beside_the_live_figures() {
    let file = fixture("samples/rival-saturating.csv.gz");
    let mut terminal = demo(&["--baseline", file.to_str().unwrap()]);
    terminal.wait_for("baseline: rival-saturating.csv.gz");

    let mut terminal = Terminal::open(&["--demo", "--baseline", "missing.gpulat"]);
    assert_eq!(terminal.finish(), 2);
    assert!(terminal.text().contains("missing.gpulat"));
    terminal.assert_restored();
}

#[test]
fn knobs_that_cannot_start_are_explained_and_the_demo_is_only_offered() {
    let mut terminal = Terminal::open(&["--demo", "--device", "99"]);
    assert!(terminal.wait_for("try the demo").contains("GPU 99"));
    terminal.press("q");
    assert_eq!(terminal.finish(), 2);
    terminal.assert_restored();
}

#[test]
fn replay_pauses_seeks_and_finds_stalls() {
    let file = fixture("samples/rival-100ms.csv.gz");
    let mut terminal = Terminal::open(&["replay", file.to_str().unwrap()]);
    let opening = terminal.wait_for("space play");
    let parts = ["rival-100ms.csv.gz", " end 0:", "every 100.0 ms", "all cycles"];
    assert!(parts.iter().all(|part| opening.contains(part)), "{opening}");
    terminal.press(" ");
    terminal.wait_for("▶ 0:");
    terminal.press(" \x1b[H");
    terminal.wait_for("paused 0:00");
    terminal.press(">");
    terminal.wait_for("×2");
    terminal.press("n4");
    terminal.wait_until("a stall", |s| s.contains("Stall of") && s.contains("Time budget"));
    terminal.press("\x1b[F3");
    terminal.wait_until("the period", |s| s.contains(" end 0:") && s.contains("Folded on"));
    terminal.press("q");
    assert_eq!(terminal.finish(), 0);
    terminal.assert_restored();
}
