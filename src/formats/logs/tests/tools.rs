use crate::formats::testing::{doubts_of, lines_of, loops_of, read_csv, samples_of, start_of};
use crate::model::{Event, Nanos};

/// The lines as they are, as Docker keeps them, and as journald exports them with colours.
fn wrapped(text: &str) -> [String; 3] {
    let each = |wrap: &dyn Fn(usize, &str) -> serde_json::Value| {
        text.lines().enumerate().map(|(row, line)| format!("{}\n", wrap(row, line))).collect()
    };
    let docker = each(&|row, line| {
        let time = format!("2026-03-04T09:15:{:02}.{:02}Z", row / 20, row % 20 * 5);
        serde_json::json!({"log": format!("{line}\n"), "stream": "stdout", "time": time})
    });
    let journald = each(&|row, line| {
        let (message, time) =
            (format!("\x1b[33m{line}\x1b[0m"), 1_750_000_000_000_000 + row * 50_000);
        serde_json::json!({"MESSAGE": message.as_bytes(), "__REALTIME_TIMESTAMP": time.to_string()})
    });
    [text.to_owned(), docker, journald]
}

/// Every loop has 40 cycles of the given milliseconds.
fn check(
    line: impl Fn(usize) -> String,
    loops: &[(Option<&str>, f64)],
    stages: &[&str],
) -> Vec<Event> {
    let expected: Vec<_> = loops.iter().map(|&(name, millis)| (name, vec![millis; 40])).collect();
    let [.., last] = wrapped(&lines_of(40, line)).map(|file| {
        let events = read_csv(file.as_str()).unwrap();
        assert_eq!((loops_of(&events), doubts_of(&events)), (expected.clone(), vec![]), "{file}");
        assert_eq!(start_of(&events).stages, stages);
        events
    });
    last
}

#[test]
fn a_message_in_an_envelope_has_the_duration_and_the_envelope_has_the_time() {
    let samples = samples_of(&check(|row| format!("frame {row} took 4.9 ms"), &[(None, 4.9)], &[]));
    assert_eq!(samples[1].begins().unwrap() - samples[0].begins().unwrap(), Nanos::millis(50));
}

#[test]
fn the_spacing_of_messages_is_never_taken_for_their_durations() {
    let [_, docker, _] = wrapped(&lines_of(40, |_| "took 4.9 ms".into()));
    let refusal = read_csv(format!("[{}]", docker.trim().replace('\n', ","))).unwrap_err();
    assert!(refusal.message.starts_with("its durations are inside the text of `log`"), "{refusal}");
}

#[test]
fn ultralytics() {
    let speed = "Speed: 3.0ms preprocess, 11.0ms inference, 2.5ms postprocess per image at shape (1, 3, 480, 640)";
    let call = |row| format!("\n0: 480x640 {row} persons, 11.0ms\n{speed}");
    check(call, &[(None, 16.5)], &["preprocess", "inference", "postprocess"]);
    let last = |row| if row == 39 { speed } else { "" };
    let video =
        |row| format!("video 1/1 (frame {row}/40) /a.mp4: 384x640 2 cars, 9.5ms\n{}", last(row));
    check(video, &[(None, 9.5)], &[]);
}

#[test]
fn holoscan() {
    let paths = |row: usize| {
        let at = |micros: usize| 1_750_000_000_000_000 + row * 33_333 + micros;
        let source = format!("(src,{},{})", at(0), at(900));
        format!(
            "{source} -> (infer,{},{})\n{source} -> (viz,{},{})",
            at(1_000),
            at(7_000),
            at(950),
            at(3_000)
        )
    };
    check(
        paths,
        &[(Some("src -> infer"), 7.0), (Some("src -> viz"), 3.0)],
        &["src", "infer", "viz"],
    );
}

#[test]
fn deepstream() {
    let line = |source, row, millis| {
        format!("Source id = {source} Frame_num = {row} Frame latency = {millis} (ms) ")
    };
    let batch = |row| {
        format!(
            "\n****BATCH-NUM = {row}****\n{}\n{}",
            line(0, row, "63.500000"),
            line(1, row, "70.250000")
        )
    };
    check(batch, &[(Some("source 0"), 63.5), (Some("source 1"), 70.25)], &[]);
}

#[test]
fn lerobot() {
    let line = "INFO 2025-06-15 15:06:40 rol_utils.py:70 dt: 3.50 (285.7hz) dtRlead: 1.60 (625.0hz) \
                dtWfoll: 0.20 (5000.0hz) dtRwrist:1000.00 (1.0hz)";
    check(
        |_| line.to_owned(),
        &[(None, 3.5), (Some("camera wrist"), 1_000.0)],
        &["dtRlead", "dtWfoll"],
    );
}

#[test]
fn a_list_deep_in_a_benchmarks_object() {
    let file = r#"{"run": {"gpu": {"name": "a", "latency_ms": {"mean": 5, "raw": [4.5, 5.5]}}, "n": 2}, "v": 1}"#;
    assert_eq!(loops_of(&read_csv(file).unwrap()), [(None, vec![4.5, 5.5])]);
}

#[test]
fn an_image_size_does_not_make_a_line_ultralytics() {
    check(|row| format!("frame {row}: 1280x720 latency=10.2ms"), &[(None, 10.2)], &[]);
    for found in ["(no detections)", "1 person, 2 traffic lights", "tabby cat 0.92, dog 0.05"] {
        let events = check(|_| format!("0: 384x640 {found}, 9.5ms"), &[(None, 9.5)], &[]);
        assert!(start_of(&events).notes[0].contains("Ultralytics"), "{found}");
    }
    for times in ["20.4ms total, 2.2ms", "20 ms total, 2.2ms"] {
        let read = read_csv(lines_of(40, |row| format!("frame {row}: 1280x720 {times}")));
        assert!(read.iter().all(|events| loops_of(events)[0].1[0] >= 20.0), "{times}");
    }
}
