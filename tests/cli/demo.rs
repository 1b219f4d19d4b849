//! Each scenario of the simulator, through the real analysis.

use serde_json::Value;

use crate::support::{gpulat, json, text};

fn segments(flags: &str) -> Vec<Value> {
    let report = json(gpulat(&["run"]).args(flags.split(' ')));
    assert_eq!(report["source"]["kind"], "simulated");
    report["segments"].as_array().unwrap().clone()
}

#[test]
fn each_scenario_gives_its_cause_and_names_no_decoy() {
    let cases: [(&str, &str, &[&str]); 14] = [
        ("--demo", "gpu-contention", &["Xorg"]),
        ("--demo=desktop-hidden", "gpu-contention", &["Xorg"]),
        ("--demo=rival", "gpu-contention", &["detector"]),
        ("--demo=saturating", "gpu-contention", &["detector"]),
        ("--demo=slow-call", "slow-call", &[]),
        ("--demo=host-stall", "host-stall", &[]),
        ("--demo=cpu-quota", "cpu-quota", &[]),
        ("--demo=rt-throttle", "rt-throttle", &[]),
        ("--demo=monitor-polling", "monitor-polling", &["jtop"]),
        ("--demo=idle-wakeup", "idle-wakeup", &[]),
        ("--demo=throttling", "throttling", &[]),
        ("--demo=program-snapshot", "slow-code", &[]),
        ("--demo=clock-scaling", "clock-scaling", &[]),
        ("--demo=unpinned", "clock-scaling", &[]),
    ];
    for (flags, cause, culprits) in cases {
        let finding = &segments(flags)[0]["findings"][0];
        let names = finding["processes"].as_array().into_iter().flatten().map(|one| &one["name"]);
        assert_eq!(finding["cause"], cause, "{flags}");
        assert_eq!(names.collect::<Vec<_>>(), culprits, "{flags}");
    }
}

#[test]
fn two_rivals_have_a_period_each() {
    let segment = &segments("--demo=two-rivals")[0];
    let millis = |period: &Value| (period["period_ns"].as_f64().unwrap() / 1e6).round() as i64;
    let mut periods: Vec<_> = segment["periods"].as_array().unwrap().iter().map(millis).collect();
    periods.sort_unstable();
    assert_eq!(periods, [33, 100]);
    assert_eq!(segment["findings"][0]["cause"], "gpu-contention");
}

#[test]
fn neither_of_two_rivals_is_blamed_for_the_others_period() {
    for seed in 1..=6 {
        let segment = &segments(&format!("--demo=two-rivals --seed {seed}"))[0];
        let evidence = segment["findings"][0]["evidence"].to_string();
        let verdict = segment["verdict"].as_str().unwrap();
        assert!(evidence.contains("ms go with detector"), "{evidence}");
        assert!(!evidence.contains("every 100.0 ms go with detector"), "{evidence}");
        assert_eq!(verdict.contains("partly"), !verdict.contains("mapper"), "{verdict}");
    }
}

#[test]
fn only_the_late_gpu_is_pointed_out() {
    let late = |segment: &Value| segment["findings"][0]["cause"] == "late-gpu";
    let pointed: Vec<_> = segments("--demo=late-gpu --duration 3s").iter().map(late).collect();
    assert_eq!(pointed, [false, false, true, false]);
}

#[test]
fn the_fixes_in_the_manual_end_the_stalls() {
    for flags in [
        "--demo=quiet",
        "--demo=host-stall --priority 50 --pacing sleep",
        "--demo=cpu-quota --pacing sleep",
        "--demo=rt-throttle --pacing sleep",
        "--demo=idle-wakeup --rate 100",
    ] {
        assert_eq!(segments(&format!("{flags} --duration 3s"))[0]["stalls"]["count"], 0, "{flags}");
    }
}

#[test]
fn a_seed_repeats_a_run() {
    let run = |seed| text(&mut gpulat(&["run", "--demo", "--duration", "1s", "--seed", seed]));
    assert_eq!(run("7"), run("7"));
    assert_ne!(run("7"), run("8"));
}

fn verdict(flags: &str) -> String {
    segments(flags)[0]["verdict"].as_str().unwrap().to_owned()
}

#[test]
fn the_verdict_never_denies_a_limit_that_the_user_gave() {
    let stopped = verdict("--demo --rate 100 --stop-on 500us");
    assert_eq!(stopped, "Stopped by a launch that took 569 µs, waiting for the GPU");

    let segment = &segments("--demo=quiet --duration 400ms --stall-threshold 10us")[0];
    let counted = format!("The probe saw {} stalls over 10.0 µs", segment["stalls"]["count"]);
    assert!(segment["verdict"].as_str().unwrap().starts_with(&counted), "{segment:#}");

    let missed = verdict("--demo --duration 4s --deadline 500us");
    assert!(missed.contains("Xorg") && missed.ends_with("the deadline of 500 µs"), "{missed}");
}

#[test]
fn a_run_that_stops_at_one_stall_lists_the_gpus_other_clients() {
    let steps = segments("--demo --stop-on 500us")[0]["next_steps"].to_string();
    assert!(steps.contains("without --stop-on") && steps.contains("Xorg (PID 1731)"), "{steps}");
}

#[test]
fn a_probe_too_slow_to_meet_the_stalls_says_so() {
    let segment = &segments("--demo --rate 20 --duration 6s --seed 3")[0];
    assert!(segment["verdict"].as_str().unwrap().starts_with("The rate is too low to judge"));
    assert!(segment["next_steps"].to_string().contains("--rate 1000"));
}

#[test]
fn a_median_far_above_its_reference_is_the_verdict() {
    let segment = &segments("--demo=late-gpu --device 2 --duration 1s")[0];
    assert!(segment["verdict"].as_str().unwrap().ends_with("times the reference for this GPU"));
    assert!(segment["next_steps"].to_string().contains("gpulat doctor"));
    assert!(verdict("--demo=late-gpu --device 1 --duration 1s").starts_with("The probe saw"));
}

#[test]
fn a_probe_that_allocates_nothing_is_not_told_to_allocate_once() {
    let findings = &segments("--demo=monitor-polling --rate 100")[0]["findings"];
    assert_eq!(findings[0]["processes"][0]["name"], "jtop");
    assert!(findings[1].is_null(), "{findings:#}");
}
