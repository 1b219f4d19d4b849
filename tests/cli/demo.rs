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
    let cases: [(&str, &str, &[&str]); 11] = [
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
