//! Logs of durations, from the file to the verdict. The forms of files are tested with the readers.

use std::io::Write;
use std::process::Command;

use tempfile::NamedTempFile;

use crate::support::{failure, gpulat, json, text};

/// 3,000 cycles of about `usual` milliseconds. Every 100th loses 6 ms in `copy`.
fn log(usual: f64, with_total: bool) -> NamedTempFile {
    let (mut file, mut random) = (NamedTempFile::new().unwrap(), fastrand::Rng::with_seed(1));
    let mut rows = format!("copy_ms,Model (ms){}\n", if with_total { ",frame_ms" } else { "" });
    for cycle in 1..=3_000 {
        let copy = if cycle % 100 == 0 { 6.5 } else { 0.5 };
        let model = usual - 0.5 + random.f64() * 0.1;
        let total = if with_total { format!(",{:.3}", copy + model) } else { String::new() };
        rows += &format!("{copy},{model:.3}{total}\n");
    }
    file.write_all(rows.as_bytes()).unwrap();
    file
}

fn analyze(file: &NamedTempFile) -> Command {
    let mut command = gpulat(&["analyze"]);
    command.arg(file.path());
    command
}

#[test]
fn without_times_it_counts_in_cycles_and_names_the_stage() {
    let segment = json(&mut analyze(&log(4.0, true)))["segments"][0].take();
    assert_eq!(segment["periods"][0]["every_launches"], 100);
    let stages = segment["stages"].as_array().unwrap().iter();
    let stalls: Vec<_> = stages.map(|it| (it["name"].as_str(), it["stalls"].as_u64())).collect();
    assert_eq!(stalls, [(Some("copy"), Some(30)), (Some("Model"), Some(0))]);
    let worst = &segment["stalls"]["worst"][0];
    assert_eq!((&worst["stage"], worst["cycle"].as_u64().unwrap() % 100), (&"copy".into(), 0));
    let verdict = segment["verdict"].as_str().unwrap();
    assert!(verdict.contains("every 100 cycles") && verdict.contains("`copy`"), "{verdict}");
    assert!(segment["rate_hz"].is_null());
}

#[test]
fn a_period_puts_the_cycles_on_a_clock_and_a_range_keeps_their_stages() {
    let flags = ["--period", "20ms", "--from", "10s", "--to", "49.99s"];
    let segment = json(analyze(&log(4.0, true)).args(flags))["segments"][0].take();
    assert!(segment["periods"][0]["period_ns"].as_i64().unwrap().abs_diff(2_000_000_000) < 100_000);
    assert_eq!([&segment["samples"], &segment["stages"][0]["samples"]], [2_000, 2_000]);
}

#[test]
fn every_command_that_an_ambiguous_log_prints_works_as_typed() {
    let file = log(4.0, false);
    let message = failure(analyze(&file).args(["--total", "nothing"]), 2);
    let commands: Vec<_> = message.lines().skip(1).collect();
    assert_eq!(commands.len(), 3, "{message}");
    for command in commands {
        assert!(text(Command::new("sh").args(["-c", command])).contains("3,000 cycles"));
    }
}

#[test]
fn no_budget_passes_on_a_log_with_rows_that_cannot_be_true() {
    let mut file = log(4.0, true);
    text(analyze(&file).args(["--budget", "total.max=1s"]));
    writeln!(file, "0.5,3.5,-4").unwrap();
    assert!(failure(analyze(&file).args(["--budget", "total.max=1s"]), 1).contains("in doubt"));
    assert!(text(&mut analyze(&file)).starts_with("In doubt: 1 of 3,001 cycles was left out"));
}

#[test]
fn of_several_files_the_odd_one_is_named() {
    let files = [4.0, 4.02, 5.0, 3.99].map(|usual| log(usual, true));
    let some = |indices: &[usize]| {
        let mut command = gpulat(&["analyze"]);
        command.args(indices.iter().map(|&index| files[index].path()));
        command
    };
    let document = json(&mut some(&[0, 1, 2, 3]));
    assert_eq!(document["reports"][2]["segments"], json(&mut some(&[2]))["segments"]);
    let odd = document["odd_ones_out"].as_array().unwrap();
    assert_eq!((odd.len(), &odd[0]["index"]), (1, &2.into()));
    assert!(text(&mut some(&[0, 1, 3])).starts_with("No file stands out"));
    let message = failure(some(&[0, 2]).args(["--budget", "total.p50=4.5ms"]), 1);
    assert!(message.contains(files[2].path().to_str().unwrap()) && message.lines().count() == 1);
}

#[test]
fn of_two_stages_with_one_name_the_slow_one_gets_the_stalls() {
    let mut file = NamedTempFile::new().unwrap();
    writeln!(file, "copy_ms,infer_ms,copy_ms,total_ms").unwrap();
    for cycle in 1..=1_000 {
        let (infer, back) =
            (3.0 + f64::from(cycle % 7) / 100.0, if cycle % 100 == 0 { 6.5 } else { 0.5 });
        writeln!(file, "0.25,{infer:.2},{back},{:.2}", 0.25 + infer + back).unwrap();
    }
    let stages = json(&mut analyze(&file))["segments"][0]["stages"].take();
    assert_eq!([0, 1, 2].map(|stage| stages[stage]["stalls"].as_u64().unwrap()), [0, 0, 10]);
}
