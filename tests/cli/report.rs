//! The report as text: the short form, the full one and Markdown.

use std::process::Command;

use unicode_width::UnicodeWidthStr;

use crate::support::loops::{log, loop_of};
use crate::support::{fake, fixture, gpulat, json, stderr, text};

#[test]
fn the_verdict_comes_first_and_every_line_fits() {
    let analyze = || {
        let mut command = gpulat(&["analyze"]);
        command.arg(fixture("samples/rival-100ms.csv.gz"));
        command
    };
    let report = text(analyze().arg("--full"));
    let opening = report.split("\n\n").next().unwrap().replace('\n', " ");
    assert_eq!(opening, json(&mut analyze())["segments"][0]["verdict"]);
    assert!(report.contains("in queue every 100.0 ms: 80 times"), "{report}");
    assert!(report.lines().all(|line| line.width() <= 80 || line.contains('`')), "{report}");
}

#[test]
fn a_simulation_says_so_before_anything_else() {
    let report = text(&mut gpulat(&["run", "--demo", "--duration", "2s", "--full"]));
    assert!(report.starts_with("SIMULATED"), "{report}");
    for part in ["Knobs", "Clock", "Cold start", "Evidence", "Fix", "gpulat sweep idle"] {
        assert!(report.contains(part), "{part}: {report}");
    }
}

/// The short report with its lines joined. It must fit a screen, and say how to see more.
fn short(command: &mut Command) -> String {
    let report = text(command);
    assert!(report.lines().count() <= 60, "{report}");
    assert!(report.lines().all(|line| line.width() <= 80 || line.contains('`')), "{report}");
    assert!(report.contains("`--full`"), "{report}");
    joined(&report)
}

fn joined(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Checks the short report against the JSON: it has the verdict and the fix of the first segment in
/// trouble.
fn tells_what_to_do(command: impl Fn() -> Command) -> String {
    let (report, document) = (short(&mut command()), json(&mut command()));
    let mut segments = document["segments"].as_array().unwrap().iter();
    if let Some(segment) = segments.find(|segment| segment["status"] == "trouble") {
        for sentence in [&segment["verdict"], &segment["findings"][0]["fix"]] {
            let sentence = joined(sentence.as_str().unwrap_or_default());
            assert!(report.contains(&sentence), "{sentence}: {report}");
        }
    }
    report
}

#[test]
fn the_short_report_of_every_kind_of_file_fits_and_tells_what_to_do() {
    let mut files = 0;
    for folder in ["recordings", "samples", "traces"] {
        for entry in fixture(folder).read_dir().unwrap() {
            let path = entry.unwrap().path();
            tells_what_to_do(|| gpulat(&["analyze", path.to_str().unwrap()]));
            files += 1;
        }
    }
    assert!(files >= 20);
}

#[test]
fn the_probes_short_report_names_the_rival_and_the_reference() {
    let report = tells_what_to_do(|| gpulat(&["run", "--demo", "--duration", "3s", "--seed", "1"]));
    for part in ["SIMULATED", "Xorg", "launch p50", "total p50", "Is this normal?", "Undo"] {
        assert!(report.contains(part), "{part}: {report}");
    }
}

#[test]
fn each_of_several_gpus_has_its_row() {
    let run = || {
        gpulat(&["run", "--demo=late-gpu", "--device", "all", "--duration", "2s", "--seed", "1"])
    };
    let report = tells_what_to_do(run);
    let gpus = json(&mut run())["segments"].as_array().unwrap().len();
    assert!(
        gpus > 2 && (0..gpus).all(|gpu| report.contains(&format!(" {gpu} GPU {gpu} "))),
        "{report}"
    );
}

#[test]
fn a_programs_short_report_names_its_code_and_none_of_the_probes_terms() {
    let flags = ["--duration", "20s", "--deadline", "20ms", "--seed", "1"];
    let report =
        tells_what_to_do(|| gpulat(&[&["run", "--demo=program-snapshot"], &flags[..]].concat()));
    for part in ["slow-code", ".py:", "misses", " Hz ", "A usual cycle"] {
        assert!(report.contains(part), "{part}: {report}");
    }
    for term in ["reference", "Is this normal", "probe", "notify", "launch p50"] {
        assert!(!report.contains(term), "{term}: {report}");
    }
}

#[test]
fn watch_prints_the_short_report_unless_it_is_asked_for_all() {
    let report = |flags: &str| {
        let mut watch = fake::gpulat(&format!("watch {flags} --"), &[]);
        let output = watch.arg(fake::driver().join("loop")).arg("cycles=300").output().unwrap();
        stderr(&output)
    };
    let (brief, full) = (report("--no-screen"), report("--no-screen --full"));
    assert!(brief.contains("`--full`") && !brief.contains("p99.9"), "{brief}");
    assert!(full.contains("p99.9"), "{full}");
}

#[test]
fn a_log_of_many_loops_fits() {
    let row = |row: i64| format!("cam{},{},{}\n", row % 12, row / 12 * 10, 2 + row % 12);
    let file =
        log(&format!("camera,time_ms,latency_ms\n{}", (0..6_000).map(row).collect::<String>()));
    let report = short(gpulat(&["analyze"]).arg(file.path()));
    assert!(report.contains("cam11"), "{report}");
}

#[test]
fn many_files_fit_and_the_odd_one_stays() {
    let length = |file: i64| if file == 70 { 9_000 } else { 2_000 };
    let files: Vec<_> =
        (0..80).map(|file| loop_of(200, |cycle| (cycle * 10_000, length(file)))).collect();
    let report = short(gpulat(&["analyze"]).args(files.iter().map(|file| file.path())));
    assert!(report.starts_with("The odd one out is") && report.contains(" 71* "), "{report}");
}

#[test]
fn a_report_and_a_comparison_come_as_markdown_too() {
    let [rival, quiet] = ["samples/rival-100ms.csv.gz", "samples/quiet-2khz.csv.gz"].map(fixture);
    let report = text(gpulat(&["analyze", "--markdown"]).arg(&rival));
    assert!(report.contains("**Finding: gpu-contention") && report.contains("--:|"), "{report}");
    let comparison = text(gpulat(&["compare", "--markdown"]).args([rival, quiet]));
    assert!(comparison.starts_with("B is better") && comparison.contains("| A | B |"));
}
