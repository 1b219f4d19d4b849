//! Metrics and incidents, as a user sets them up.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::service::Service;
use crate::support::{failure, fake, gpulat, json};

fn run(folder: &Path, flags: &str) -> Command {
    let mut command = gpulat(&["run"]);
    command.args(flags.split(' ')).current_dir(folder);
    command
}

/// The sum of the series of `name` that have `label`.
fn sum(metrics: &str, name: &str, label: &str) -> f64 {
    let lines = metrics.lines().filter(|line| line.starts_with(name) && line.contains(label));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

fn ask(address: &str, request: &[u8]) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(request).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

fn incidents(folder: &Path) -> Vec<Value> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let recordings = paths.filter(|path| path.extension().is_some_and(|it| it == "gpulat"));
    let reports = recordings.map(|path| {
        assert!(fs::read_to_string(path.with_extension("txt")).unwrap().starts_with("Incident: "));
        let page = fs::read_to_string(path.with_extension("html")).unwrap();
        assert!(page.contains("<title>Incident: ") && page.contains("class=\"timeline\""));
        json(gpulat(&["analyze"]).arg(path))
    });
    reports.collect()
}

#[test]
fn the_metrics_file_agrees_with_the_report() {
    let folder = tempfile::tempdir().unwrap();
    let report =
        json(&mut run(folder.path(), "--demo=rival --deadline 500us --metrics-file m.prom"));
    let (segment, metrics) =
        (&report["segments"][0], fs::read_to_string(folder.path().join("m.prom")).unwrap());
    for (name, label, reported) in [
        ("gpulat_latency_seconds_count", "metric=\"launch\"", &segment["samples"]),
        ("gpulat_stalls_total", "", &segment["stalls"]["count"]),
        ("gpulat_stalls_total", "\"queue\"", &segment["stalls"]["by_phase"]["queue"]["count"]),
        ("gpulat_deadline_misses_total", "", &segment["deadline"]["misses"]),
    ] {
        assert!(reported.as_u64() > Some(0), "{name}");
        assert_eq!(Some(sum(&metrics, name, label)), reported.as_f64(), "{name}");
    }
    let mean = sum(&metrics, "gpulat_latency_seconds_sum", "\"launch\"") * 1e9
        / segment["samples"].as_f64().unwrap();
    assert!((mean / segment["metrics"]["launch"]["mean_ns"].as_f64().unwrap() - 1.0).abs() < 0.01);
    assert_eq!(sum(&metrics, "gpulat_finding", "cause=\"gpu-contention\""), 1.0);
    assert!(sum(&metrics, "gpulat_last_sample_timestamp_seconds", "") > 1.7e9);
    assert!(metrics.lines().all(|line| line.starts_with('#') || line.contains("simulated=")));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1, "a draft was left");
}

#[test]
fn bad_clients_cost_only_their_own_connections() {
    let folder = tempfile::tempdir().unwrap();
    let mut service = Service::demo(folder.path(), "--metrics-listen 0");
    let address = service.await_log("metrics are at http://").replace("/metrics", "");
    assert!(address.starts_with("127.0.0.1:"), "{address}");
    let _idle: Vec<_> = (0..100).map(|_| TcpStream::connect(&address).unwrap()).collect();
    let mut slow = TcpStream::connect(&address).unwrap();
    slow.write_all(b"GET /metr").unwrap();
    assert!(ask(&address, b"\x00\xff nonsense\r\n\r\n").starts_with("HTTP/1.1 400"));
    assert!(ask(&address, b"GET / HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 404"));
    assert!(ask(&address, b"PUT /metrics HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 405"));
    assert!(ask(&address, b"HEAD /metrics HTTP/1.1\r\n\r\n").ends_with("\r\n\r\n"));
    let launches = || {
        let page = ask(&address, b"GET /metrics?x=1 HTTP/1.0\r\n\r\n");
        sum(&page, "gpulat_latency_seconds_count", "\"launch\"")
    };
    let before = launches();
    fake::until("more launches", || (launches() > before).then_some(()));
    service.terminate();
}

#[test]
fn run_refuses_outputs_that_cannot_work_before_it_measures() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("notes"), "precious").unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = format!("--metrics-listen {}", taken.local_addr().unwrap());
    for (flags, status, reason) in [
        (listen.as_str(), 4, "the port is in use"),
        ("--metrics-listen 127.0.0.1", 2, "give a port"),
        ("--metrics-file missing/m.prom", 4, "its folder does not exist"),
        ("--metrics-file notes", 2, "left alone"),
        ("--incidents notes/below", 4, "cannot write to notes/below"),
    ] {
        let message = failure(&mut run(folder.path(), &format!("--demo {flags}")), status);
        assert!(message.contains(reason), "{flags}: {message}");
    }
    assert_eq!(fs::read_to_string(folder.path().join("notes")).unwrap(), "precious");
}

#[test]
fn watch_goes_on_without_its_outputs_and_takes_the_port_once_it_is_free() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), "").unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let flags = "--metrics-file missing/m.prom --incidents file/below --json --report report.json";
    let mut command = fake::gpulat(&format!("watch --metrics-listen {address} {flags} --"), &[]);
    command.arg(fake::driver().join("loop")).args(["period=10000", "cycles=100000"]);
    let mut service = Service::start(folder.path(), command);
    service.await_log("the port is in use");
    drop(taken);
    service.await_log("metrics are at");
    fake::until("the program's cycles", || {
        let page = ask(&address, b"GET /metrics HTTP/1.1\r\n\r\n");
        (sum(&page, "gpulat_latency_seconds_count", "program=\"loop\"") > 0.0).then_some(())
    });
    fake::send(service.pid(), Signal::TERM);
    let report =
        fake::until("the report", || fs::read_to_string(folder.path().join("report.json")).ok());
    for trouble in ["the port is in use", "missing/m.prom", "file/below"] {
        assert!(report.contains(trouble), "{trouble}");
    }
}

#[test]
fn a_metrics_folder_that_goes_away_stops_nothing_and_is_used_again() {
    let folder = tempfile::tempdir().unwrap();
    let (here, away) = (folder.path().join("here"), folder.path().join("away"));
    fs::create_dir(&here).unwrap();
    let mut service = Service::demo(folder.path(), "--metrics-file here/m.prom");
    fake::until("the file", || here.join("m.prom").exists().then_some(()));
    fs::rename(&here, away).unwrap();
    service.await_log("its folder does not exist");
    fs::create_dir(&here).unwrap();
    service.await_log("is being written again");
    assert!(service.terminate()["warnings"].to_string().contains("m.prom"));
}

#[test]
fn each_incident_names_the_rival_when_it_is_analysed_alone() {
    let folder = tempfile::tempdir().unwrap();
    let whole =
        json(&mut run(folder.path(), "--demo=rival --rate 400 --duration 130s --incidents ."));
    let culprit = |report: &Value| report["segments"][0]["findings"][0]["processes"][0].clone();
    assert!(culprit(&whole)["name"].is_string());
    let reports = incidents(folder.path());
    assert!((4..=6).contains(&reports.len()), "{}", reports.len());
    for report in reports {
        assert_eq!(culprit(&report), culprit(&whole));
        assert_eq!(report["warnings"], serde_json::json!([]));
    }
}

#[test]
fn an_incident_that_is_under_way_at_sigterm_is_saved() {
    let folder = tempfile::tempdir().unwrap();
    let flags = "--deadline 500us --incidents saved --metrics-file m.prom";
    let mut service = Service::demo(folder.path(), flags);
    fake::until("a miss", || {
        let metrics = fs::read_to_string(folder.path().join("m.prom")).ok()?;
        (sum(&metrics, "gpulat_deadline_misses_total", "") > 0.0).then_some(())
    });
    let whole = service.terminate();
    let samples = |report: &Value| report["segments"][0]["samples"].clone();
    let saved = incidents(&folder.path().join("saved"));
    assert!(saved.iter().any(|report| samples(report) == samples(&whole)));
}

#[test]
fn a_file_size_limit_stops_the_recording_and_not_the_report() {
    let folder = tempfile::tempdir().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", "ulimit -f 20; exec \"$0\" run --demo --json --record r.gpulat"]);
    let output = shell.arg(env!("CARGO_BIN_EXE_gpulat")).current_dir(&folder).output().unwrap();
    assert_eq!(output.status.code(), Some(4));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(report["warnings"].to_string().contains("ulimit -f"), "{}", report["warnings"]);
}

#[test]
fn a_fifo_without_a_reader_is_not_waited_for_for_ever() {
    let folder = tempfile::tempdir().unwrap();
    assert!(Command::new("mkfifo").arg(folder.path().join("fifo")).status().unwrap().success());
    assert!(failure(&mut run(folder.path(), "--demo --record fifo"), 4).contains("nobody reads"));
    let mut watch = gpulat(&["watch", "--report", "fifo", "--", "true"]);
    assert!(failure(watch.current_dir(folder.path()), 4).contains("nobody reads"));
}
