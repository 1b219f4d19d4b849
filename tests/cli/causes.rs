//! The causes found in launches that were recorded on a real GPU, with nothing else to go by.

use std::fmt::Write;

use serde_json::Value;

use crate::support::generated::periods;
use crate::support::{fixture, gpulat, json};

fn causes(report: &Value) -> Vec<&str> {
    let findings = report["segments"][0]["findings"].as_array().unwrap();
    assert!(findings.iter().all(|f| f["confidence"] != "confirmed" && f["processes"][0].is_null()));
    findings.iter().map(|finding| finding["cause"].as_str().unwrap()).collect()
}

#[test]
fn each_recorded_trace_gives_its_cause_and_no_other() {
    let traces: [(&str, &[&str]); 7] = [
        ("quiet-2khz", &[]),
        ("rival-100ms-mps", &[]),
        ("rival-100ms", &["gpu-contention"]),
        ("rival-60hz", &["gpu-contention"]),
        ("rival-saturating", &["gpu-contention"]),
        ("alloc-thread", &["slow-call"]),
        ("host-frozen-100ms", &["host-stall"]),
    ];
    for (name, expected) in traces {
        let report = json(gpulat(&["analyze"]).arg(fixture(&format!("samples/{name}.csv.gz"))));
        assert_eq!(causes(&report), expected, "{name}");
    }
}

/// A launch every millisecond. `spans` gives each one's call, queue and exec, in microseconds.
fn analyzed(launches: i64, spans: impl Fn(i64) -> [i64; 3]) -> Value {
    let mut csv = "submit_ns,return_ns,start_ns,end_ns\n".to_owned();
    let mut submit = 0;
    for launch in 0..launches {
        let [call, queue, exec] = spans(launch).map(|micros| micros * 1_000);
        let start = submit + call + queue;
        writeln!(csv, "{submit},{},{start},{}", submit + call, start + exec).unwrap();
        submit += call + 1_000_000;
    }
    analyzed_csv(&csv, &[])
}

fn analyzed_csv(csv: &str, flags: &[&str]) -> Value {
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(&file, csv).unwrap();
    json(gpulat(&["analyze"]).arg(file.path()).args(flags))
}

/// A loop at 100 Hz. `row` gives each cycle's instants after it was due, in microseconds.
fn cycles<const N: usize>(columns: &str, flags: &[&str], row: impl Fn(i64) -> [i64; N]) -> Value {
    let mut csv = format!("due_ns,{columns}\n");
    for cycle in 0..1_500 {
        let due = cycle * 10_000_000;
        let instants = row(cycle).map(|micros| (due + micros * 1_000).to_string());
        writeln!(csv, "{due},{}", instants.join(",")).unwrap();
    }
    analyzed_csv(&csv, flags)["segments"][0].take()
}

#[test]
fn missed_deadlines_are_the_verdict_though_no_cycle_stands_out() {
    let verdict = |limit| cycles("done_ns", &["--deadline", limit], |_| [6_000])["verdict"].take();
    assert_eq!(verdict("5ms"), "1,500 of 1,500 cycles missed the deadline of 5.00 ms");
    assert_eq!(verdict("7ms"), "The file shows no stalls");
}

#[test]
fn growth_and_a_hole_are_the_verdict() {
    let growing = cycles("done_ns", &[], |cycle| [2_000 + 4 * cycle])["verdict"].to_string();
    assert!(growing.contains("The usual cycle rose from 2."), "{growing}");

    let due = (0..1_500_i64).map(|cycle| cycle * 10_000 + cycle / 1_000 * 60_000_000);
    let rows = due
        .fold("due_us,done_us\n".to_owned(), |csv, due| csv + &format!("{due},{}\n", due + 2_000));
    let verdict = &analyzed_csv(&rows, &[])["segments"][0]["verdict"];
    assert_eq!(verdict, "There is no cycle for 60.0 s from 10.0 s on");
}

#[test]
fn one_stall_of_a_millisecond_is_no_jitter() {
    let report = analyzed(2_000, |launch| [5, if launch == 900 { 895 } else { 2 }, 1]);
    let verdict = &report["segments"][0]["verdict"];
    assert_eq!(verdict, "The file shows one stall of 901 µs, waiting for the GPU");
}

#[test]
fn a_steady_wait_well_short_of_a_time_slice_is_only_possibly_a_rival() {
    let finding = |queue: i64| {
        analyzed(1_000, |launch| [5, queue + launch % 61, 5])["segments"][0]["findings"][0].take()
    };
    assert_eq!(finding(210)["confidence"], "possible");
    assert_eq!(finding(210)["summary"], "Most cycles wait 239 µs for the GPU");
    assert_eq!(finding(2_100)["confidence"], "likely");
}

#[test]
fn advice_on_a_file_follows_the_columns_that_it_has() {
    let done = |cycle| if cycle % 100 == 50 { 7_000 } else { 2_000 };
    let bare = cycles("done_ns", &[], |cycle| [done(cycle)]);
    assert!(bare["next_steps"].to_string().contains("Log submit_ns and return_ns too"));
    assert!(bare["ruled_out"][0].is_null());

    let submit = cycles("submit_ns,done_ns", &[], |cycle| [70, done(cycle)]);
    assert!(submit["next_steps"].to_string().contains("Log return_ns too"));
    assert!(submit["ruled_out"][0].as_str().unwrap().starts_with("`wake`"));

    let call = cycles("submit_ns,return_ns,done_ns", &[], |cycle| [70, 80, done(cycle)]);
    assert!(call["next_steps"].to_string().contains("Log start_ns and end_ns too"), "{call:#}");
}

#[test]
fn a_program_that_waits_for_its_own_kernels_has_no_rival() {
    assert_eq!(causes(&analyzed(2_000, |_| [5, 4_000, 990])), ["backlog"]);
}

#[test]
fn a_slow_first_launch_is_a_cold_start() {
    let report = analyzed(2_000, |launch| [if launch == 0 { 97_000 } else { 5 }, 2, 1]);
    assert_eq!(causes(&report), ["cold-start"]);
}

#[test]
fn a_handful_of_launches_gets_no_verdict() {
    let verdict = &analyzed(5, |_| [5, 2, 1])["segments"][0]["verdict"];
    assert_eq!(verdict, "Too few samples to judge: 5");
}

#[test]
fn a_recording_holds_the_evidence_that_names_the_culprit() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("desktop.gpulat");
    let live = json(gpulat(&["run", "--demo=desktop", "--duration", "4s", "--record"]).arg(&file));
    let findings = &live["segments"][0]["findings"];
    assert_eq!(findings[0]["processes"], serde_json::json!([{ "pid": 1731, "name": "Xorg" }]));
    assert_eq!(&json(gpulat(&["analyze"]).arg(&file))["segments"][0]["findings"], findings);
}

/// Recorded on an H100. In the first, three more CUDA processes only wake on the CPU, one of them
/// at the rival's period. The driver's thread in each of them wakes with every stall.
#[test]
fn real_rivals_are_named_and_bystanders_are_not() {
    for (name, rivals) in [("four-processes", &[1411][..]), ("two-periods", &[1355, 1361])] {
        let file = fixture(&format!("recordings/v1-h100-{name}.gpulat"));
        let report = json(gpulat(&["analyze"]).arg(file));
        let [finding] = &report["segments"][0]["findings"].as_array().unwrap()[..] else {
            panic!("{report:#}")
        };
        let processes = finding["processes"].as_array().unwrap().iter();
        let mut pids: Vec<_> = processes.map(|process| process["pid"].as_u64().unwrap()).collect();
        pids.sort_unstable();
        assert_eq!((&pids[..], finding["confidence"].as_str()), (rivals, Some("confirmed")));
    }
}

#[test]
fn a_real_loop_that_spins_at_1_khz_has_its_period_and_is_not_ruled_out() {
    let file = fixture("recordings/v1-h100-1khz-neighbour.gpulat");
    let report = json(gpulat(&["analyze"]).arg(file));
    let segment = &report["segments"][0];
    let [period] = periods(segment)[..] else { panic!("{segment:#}") };
    assert!((period - 1_000.0).abs() < 1.0, "{period}");
    let [finding] = &segment["findings"].as_array().unwrap()[..] else { panic!("{segment:#}") };
    assert_eq!([&finding["cause"], &finding["confidence"]], ["gpu-contention", "likely"]);
    // Timing cannot test it, but it is the only client that is awake often enough.
    assert_eq!(finding["processes"][0]["name"], "nb");
    assert!(finding["evidence"].to_string().contains("name or clear: nb"));
    assert!(!segment["ruled_out"].to_string().contains("nb ("));
}

#[test]
fn a_stall_soon_after_the_warm_up_is_no_part_of_it() {
    let report = analyzed(2_000, |cycle| match cycle {
        0 => [2_000, 2, 1],
        12 => [500_000, 2, 1],
        _ => [5, 2, 1],
    });
    assert_eq!(report["segments"][0]["verdict"], "One stall of 500 ms, inside the launch call");
}

#[test]
fn one_huge_stall_outranks_many_small_ones() {
    let report = analyzed(4_000, |cycle| match cycle {
        3_950 => [2_000_000, 2, 1],
        _ => [5, if cycle % 100 == 7 { 900 } else { 2 }, 1],
    });
    assert_eq!(report["segments"][0]["verdict"], "One stall of 2.0 s, inside the launch call");
}

#[test]
fn a_cycle_that_waits_behind_the_one_before_has_no_rival() {
    let (mut csv, mut random) =
        ("submit_us,return_us,start_us,end_us\n".to_owned(), fastrand::Rng::with_seed(1));
    for at in (0..2_000).map(|cycle| cycle * 10_000) {
        writeln!(csv, "{at},{},{},{}", at + 5, at + 8, at + 4_008).unwrap();
        if random.u8(..20) == 0 {
            writeln!(csv, "{},{},{},{}", at + 10, at + 15, at + 4_010, at + 8_010).unwrap();
        }
    }
    let report = analyzed_csv(&csv, &[]);
    assert!(report["segments"][0]["stalls"]["count"].as_u64().unwrap() > 50);
    assert!(!causes(&report).contains(&"gpu-contention"));
}

#[test]
fn a_real_neighbour_stays_found_through_a_minute_of_rests() {
    let file = fixture("recordings/h200-resting-beside-200hz.gpulat");
    for until in ["5s", "1h"] {
        let report = json(gpulat(&["analyze", "--to", until]).arg(&file));
        let segment = &report["segments"][0];
        let [period] = periods(segment)[..] else { panic!("{segment:#}") };
        assert!((period - 5_000.0).abs() < 5.0, "{period}");
        let verdict = segment["verdict"].as_str().unwrap();
        assert!(verdict.contains("probably from python3 neighbour.py"), "{verdict}");
    }
}

/// As measured on an H200: the first cycle after each of a rival's turns is 135 µs longer.
#[test]
fn a_rival_that_costs_a_third_of_the_cycles_a_switch_is_found() {
    let random = std::cell::RefCell::new(fastrand::Rng::with_seed(2));
    let segment = cycles("submit_ns,return_ns,start_ns,end_ns,done_ns", &[], |cycle| {
        let mut random = random.borrow_mut();
        let switch = if cycle * 10 % 33 < 10 { 135 } else { 0 };
        let submit = random.i64(20..120);
        let start = submit + random.i64(80..140);
        let end = start + random.i64(402..418) + switch;
        [submit, submit + random.i64(240..400), start, end, end + 14]
    });
    assert!(segment["stalls"]["count"].as_u64().unwrap() > 400, "{}", segment["stalls"]);
    assert_eq!(segment["stalls"]["pattern"], "periodic");
}

#[test]
fn a_period_that_costs_little_does_not_stand_for_larger_stalls() {
    let random = std::cell::RefCell::new(fastrand::Rng::with_seed(3));
    let report = analyzed(8_000, |cycle| {
        let large = random.borrow_mut().u8(..200) == 0;
        [
            if large {
                30_000
            } else if cycle % 100 == 50 {
                400
            } else {
                5
            },
            2,
            1,
        ]
    });
    let verdict = report["segments"][0]["verdict"].as_str().unwrap();
    assert!(verdict.contains("to 30 ms"), "{verdict}");
}

/// ResNet-18 at 100 Hz under `watch`, beside `gpulat disturb` and a decoy with the same period.
#[test]
fn a_real_watched_loop_names_its_rival_and_not_the_decoy() {
    for (name, rival) in [("eager", 649), ("graph", 751)] {
        let file = fixture(&format!("recordings/v1-h200-watched-{name}.gpulat"));
        let report = json(gpulat(&["analyze"]).arg(file));
        let finding = &report["segments"][0]["findings"][0];
        let named = serde_json::json!([{ "pid": rival, "name": "gpulat-disturb" }]);
        assert_eq!((&finding["processes"], &finding["confidence"]), (&named, &"confirmed".into()));
        assert_eq!(report["warnings"], serde_json::json!([]));
    }
}
