use crate::formats::testing::{read_csv, samples_of, start_of, warnings_of};
use crate::model::{Event, Metric, Nanos};

fn stage_times(events: &[Event]) -> Vec<i64> {
    let batches = events.iter().filter_map(|event| match event {
        Event::Stages { times, .. } => Some(&times.times),
        _ => None,
    });
    batches.flatten().map(|time| time.unwrap().0 / 1_000).collect()
}

#[test]
fn trtexec_gives_its_latency_and_three_stages() {
    let new = r#"[
  { "startEnqMs" : 2.5, "endEnqMs" : 2.52, "startComputeMs" : 2.4, "h2dMs" : 0.1, "computeMs" : 0.8, "d2hMs" : 0.02, "latencyMs" : 0.92 }
, { "startEnqMs" : 2.6, "endEnqMs" : 2.62, "startComputeMs" : 3.3, "h2dMs" : 0.1, "computeMs" : 0.9, "d2hMs" : 0.03, "latencyMs" : 1.03 }
]"#;
    for file in [new.to_owned(), new.replace("h2dMs", "inMs").replace("d2hMs", "outMs")] {
        let events = read_csv(file).unwrap();
        let last = samples_of(&events)[1];
        let metrics = [Metric::Total, Metric::Exec, Metric::Launch].map(|it| last.metric(it));
        assert_eq!(metrics, [Some(Nanos::micros(1_030)), Some(Nanos::micros(900)), None]);
        assert_eq!(stage_times(&events), [100, 800, 20, 100, 900, 30]);
        assert!(warnings_of(&events)[0].starts_with("1 inference starts up to 100 µs before"));
    }
}

#[test]
fn onnx_runtime_gives_each_run_with_its_own_threads_operators() {
    let event = |name: &str, tid: u32, ts: u32, dur: u32, operator: &str| {
        let category = if operator.is_empty() { "Session" } else { "Node" };
        format!(
            r#"{{"cat" : "{category}","tid" :{tid},"dur" :{dur},"ts" :{ts},"ph" : "X","name" :"{name}","args" : {{"op_name" : "{operator}"}}}}"#
        )
    };
    let events = [
        event("session_initialization", 1, 0, 900, ""),
        event("a_kernel_time", 1, 1_000, 300, "Conv"),
        event("a_kernel_time", 2, 1_100, 310, "Conv"),
        event("b_kernel_time", 1, 1_300, 200, "Conv"),
        event("c_kernel_time", 1, 1_500, 40, "Relu"),
        event("model_run", 1, 990, 600, ""),
        event("c_kernel_time", 2, 1_700, 50, "Relu"),
        event("model_run", 2, 1_090, 700, ""),
    ];
    let events = read_csv(format!("[\n{}\n]\n", events.join(",\n"))).unwrap();
    let totals: Vec<_> = samples_of(&events).iter().map(|it| it.metric(Metric::Total)).collect();
    assert_eq!(totals, [600, 700].map(|micros| Some(Nanos::micros(micros))));
    assert_eq!(start_of(&events).stages, ["Conv", "Relu"]);
    assert_eq!(stage_times(&events), [500, 40, 310, 50]);
}
