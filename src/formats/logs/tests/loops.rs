use crate::formats::testing::{doubts_of, lines_of, loops_of, read_csv, read_log, warnings_of};
use crate::model::LogOptions;

/// Two loops take turns: `N` is 0 or 1, `W` a name, and `D` 4 or 9 milliseconds.
fn log(header: &str, form: &str) -> String {
    let line = |row: usize| {
        let line =
            form.replace("{N}", ["0", "1"][row % 2]).replace("{W}", ["rear", "front"][row % 2]);
        line.replace("{D}", ["4.0", "9.0"][row % 2]).replace("{S}", &format!("{}.5", 10 + row / 2))
    };
    header.to_owned() + &lines_of(40, line)
}

#[test]
fn rows_of_several_cameras_or_models_are_several_loops() {
    let forms = [
        ("", "2026-03-04 09:15:{S} cam={W} took {D} ms", ["cam rear", "cam front"]),
        ("", "[cam{N}] inference: {D} ms", ["cam0", "cam1"]),
        ("", "[INFO] [net{N}x]: took {D} ms", ["net0x", "net1x"]),
        ("", "model: {W}, latency: {D} ms", ["model rear", "model front"]),
        ("", "camera {N} took {D} ms", ["camera 0", "camera 1"]),
        ("", "[{W}_camera] took {D} ms", ["rear_camera", "front_camera"]),
        ("time_s,model,latency_ms\n", "{S},{W},{D}", ["model rear", "model front"]),
        ("source_id,latency_ms\n", "{N},{D}", ["source_id 0", "source_id 1"]),
        ("who,latency_ms\n", "{W},{D}", ["who rear", "who front"]),
        ("", r#"{"camera": "{W}", "latency_ms": {D}}"#, ["camera rear", "camera front"]),
    ];
    for (header, form, [one, other]) in forms {
        let events = read_csv(log(header, form)).unwrap();
        assert_eq!(loops_of(&events), [(Some(one), vec![4.0; 20]), (Some(other), vec![9.0; 20])]);
        assert_eq!(doubts_of(&events), [], "{form}");
    }
}

#[test]
fn models_that_follow_one_another_stay_apart_also_when_the_time_is_named() {
    let rows = lines_of(1_400, |row| if row < 700 { "a,4" } else { "b,9" }.to_owned());
    let file = format!("model,latency_ms\n{rows}");
    let named = LogOptions { total: Some("latency_ms".into()), ..LogOptions::default() };
    let events = read_log(file.as_str(), &named).unwrap();
    assert_eq!(
        loops_of(&events),
        [(Some("model a"), vec![4.0; 700]), (Some("model b"), vec![9.0; 700])]
    );
    let merged = read_log(file, &LogOptions { by: Some("none".into()), ..named }).unwrap();
    assert_eq!(loops_of(&merged)[0].1.len(), 1_400);
}

#[test]
fn a_status_is_no_loop_and_stages_are_loops_only_on_request() {
    let rows = lines_of(100, |row| if row % 10 == 3 { "late,9" } else { "ok,4" }.to_owned());
    assert_eq!(loops_of(&read_csv(format!("status,latency_ms\n{rows}")).unwrap()).len(), 1);
    let stages = log("stage,latency_ms\n", "{W},{D}");
    let refusal = read_log(stages.as_str(), &LogOptions::default()).unwrap_err();
    assert_eq!(loops_of(&read_log(stages, &refusal.remedies[0]).unwrap()).len(), 2);
}

#[test]
fn too_many_loops_are_pooled_unless_they_were_asked_for() {
    let rows = lines_of(7_000, |row| format!("clip{}.mp4,4.5", row / 100));
    let file = format!("source,latency_ms\n{rows}");
    let events = read_csv(file.as_str()).unwrap();
    assert_eq!(loops_of(&events)[64..], [(Some("all others"), vec![4.5; 600])]);
    assert!(warnings_of(&events)[0].contains("over 64 loops"));
    let by = LogOptions { by: Some("source".into()), ..LogOptions::default() };
    assert!(read_log(file, &by).is_err());
}
