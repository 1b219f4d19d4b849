use crate::formats::testing::{doubts_of, read_log, samples_of, start_of, warnings_of};
use crate::model::plausibility::Flaw;
use crate::model::{Event, LogOptions, Metric, Nanos, TimeUnit};

const CYCLES: i64 = 40;

/// In microseconds. Cycle 25 stalls.
fn micros(cycle: i64) -> i64 {
    if cycle == 25 { 19_000 } else { 4_800 + cycle * 7_919 % 400 }
}

fn millis(micros: i64) -> String {
    format!("{}.{:03}", micros / 1_000, micros % 1_000)
}

/// Fills in a row for each cycle of a 50 Hz loop: its number `I`, its milliseconds `D` and their
/// parts `A` and `B`, and the seconds at its start `S` and its end `E`.
fn log(header: &str, row: &str, footer: &str) -> String {
    let row = |cycle: i64| {
        let (total, start) = (micros(cycle), 10_000_000 + cycle * 20_000);
        let seconds = |micros: i64| format!("{}.{:06}", micros / 1_000_000, micros % 1_000_000);
        let parts = [("{D}", total), ("{A}", 900 + cycle % 7), ("{B}", total - 900 - cycle % 7)];
        let row =
            parts.iter().fold(row.to_owned(), |row, (key, it)| row.replace(key, &millis(*it)));
        let row = row.replace("{S}", &seconds(start)).replace("{E}", &seconds(start + total));
        row.replace("{I}", &cycle.to_string()) + "\n"
    };
    format!("{header}{}{footer}", (0..CYCLES).map(row).collect::<String>())
}

fn read(file: &str, options: &LogOptions) -> Vec<Event> {
    let events = read_log(file, options).unwrap_or_else(|it| panic!("{}\n{file}", it.failure));
    let totals: Vec<_> = samples_of(&events).iter().map(|it| it.metric(Metric::Total)).collect();
    let expected: Vec<_> = (0..CYCLES).map(|cycle| Some(Nanos::micros(micros(cycle)))).collect();
    assert_eq!(totals, expected, "{file}");
    assert_eq!(doubts_of(&events), [], "{file}");
    events
}

fn as_it_is(header: &str, row: &str) -> Vec<Event> {
    read(&log(header, row, ""), &LogOptions::default())
}

#[test]
fn one_duration_is_the_cycle_however_it_is_written() {
    let forms = [
        ("latency_ms\n", "{D}"),
        ("Run 7\nmodel,resnet\nbatch,1\n\nframe,Latency (ms),fps,temp_c\n", "{I},{D},30.{I},41.5"),
        (",inferenceMs\n", "{I},{D}"),
        ("frame, jitter_ms, latency_ms, work_ms, miss\n", "{I}, {A}, {D}, {B}, 0"),
        ("frame,latency\n,ms\n", "{I},{D}"),
        ("# frame latency_ms\n", "{I}   {D}"),
        ("frame  latency (ms)\n-----  -----\n", "{I}  {D}"),
        ("| frame | took |\n|---|---|\n", "| {I} | {D} ms |"),
        ("latency_ms,deadline_ms,avg_ms\n", "{D},33,5.{I}"),
        ("Loading the model took 3.2 s\n", "run {I} took {D} ms"),
        ("", "\x1b[32mimg_{I}.jpg\x1b[0m: {D}ms (30.{I} fps)"),
        ("", "step={I} loss=0.{I} step_time_ms={D} lr=1e-4"),
        ("", "Frame {I}: latency (ms): {D}\r"),
        ("", "[{I}/40] Latency: {D} [ms], ETA 9.{I}s"),
        ("", "iter{I} {D} ms, avg 5.0 ms"),
        ("{\"model\": \"a\"}\n", "{\"frame\": {I}, \"timing\": {\"latency_ms\": {D}}}"),
    ];
    for (header, row) in forms {
        assert!(start_of(&as_it_is(header, row)).untimed, "{row}");
    }
    let options = LogOptions::default();
    read(&log("frame;latency_ms\n", "{I};{D}", "").replace('.', ","), &options);
    read(&log("", "run {I} took {D}0 ms", "").replace('.', ","), &options);
}

#[test]
fn a_time_column_may_mark_the_start_or_the_end() {
    let forms = [
        ("time_s,latency_ms\n", "{S},{D}"),
        ("time_s,latency_ms\n", "{E},{D}"),
        ("t,latency_ms\n", "{E},{D}"),
        ("timestamp,latency_ms\n", "17123456{E},{D}"),
        ("when,latency_ms\n", "2026-03-01T10:00:{S}Z,{D}"),
        ("start,end\n", "2026-03-01 10:00:{S},2026-03-01 10:00:{E}"),
        ("t_begin,t_finish\n", "17123456{S},17123456{E}"),
        ("", "[INFO] [17123456{E}] [detector]: Inference took {D} ms"),
        ("", "[node-1] [INFO] [17123456{E}] [detector]: callback duration = {D} ms"),
        ("", "I0301 10:00:{E} 4242 node.cc:88] cycle {I}: {D} ms"),
        ("", "2026-03-01 10:00:{E} - INFO - latency={D}ms"),
    ];
    for (header, row) in forms {
        let samples = samples_of(&as_it_is(header, row));
        let steps = samples.windows(2).map(|it| it[1].begins().unwrap() - it[0].begins().unwrap());
        assert!(steps.into_iter().all(|step| step == Nanos::millis(20)), "{header}{row}");
    }
}

#[test]
fn a_time_of_day_goes_on_past_midnight() {
    let file = "time,latency_ms\n23:59:59.980,4\n23:59:59.990,5\n00:00:00.000,4\n00:00:00.010,5\n";
    let samples = samples_of(&read_log(file, &LogOptions::default()).unwrap());
    assert_eq!(samples[3].begins().unwrap() - samples[0].begins().unwrap(), Nanos::millis(30));
}

#[test]
fn stamps_in_whole_seconds_give_way_to_the_period() {
    let file = log("", "2026-03-01 10:00:07 took {D} ms", "");
    let period = Some(Nanos::millis(20));
    let events = read(&file, &LogOptions { period, ..LogOptions::default() });
    assert_eq!(samples_of(&events)[30].begins().unwrap().since_start(), Nanos::millis(600));
    assert!(start_of(&events).notes.concat().contains("too coarse"));
}

#[test]
fn the_sum_of_the_others_is_the_cycle_and_they_are_its_stages() {
    let forms = [
        ("pre_ms,all_ms,infer_ms\n", "{A},{D},{B}"),
        ("start_s,end_s,pre_ms,infer_ms\n", "{S},{E},{A},{B}"),
        ("", "pre: {A} ms | infer: {B} ms | total: {D} ms"),
        ("", "pre {A} ms\ninfer {B} ms\nframe {D} ms"),
        ("", "Speed: {A}ms pre, {B}ms infer, {D}ms total per image at shape (1, 3, 480, 640)"),
    ];
    for (header, row) in forms {
        assert_eq!(start_of(&as_it_is(header, row)).stages, ["pre", "infer"], "{row}");
    }
}

#[test]
fn an_ambiguous_log_is_refused_with_options_that_settle_it() {
    let cases = [
        ("pre_ms,infer_ms\n", "{A},{B}", "Its columns are `pre_ms`, `infer_ms`", 0),
        ("", "camera took {D} ms\nlidar took 2.{I} ms", "`camera took`, `lidar took`", 0),
        ("frame,latency\n", "{I},{D}", "the column `latency` has no unit", 0),
        ("", "{D}", "has no unit", 0),
        ("timestamp,value\n", "17123456{S},{D}", "it is not clear which column", 0),
        ("latency_ns\n", "{D}", "so the unit is wrong", 0),
    ];
    for (header, row, expected, remedy) in cases {
        let file = log(header, row, "");
        let refusal = read_log(file.as_str(), &LogOptions::default()).unwrap_err();
        assert!(refusal.failure.message.contains(expected), "{}", refusal.failure);
        read(&file, &refusal.remedies[remedy]);
    }
}

#[test]
fn a_json_list_of_numbers_needs_only_its_unit() {
    let options = LogOptions { unit: Some(TimeUnit::Millis), ..LogOptions::default() };
    read(&log("[", "{D},", "]").replace(",\n]", "]").replace('\n', " "), &options);
}

#[test]
fn a_benchmarks_object_gives_its_one_list_or_the_one_that_is_named() {
    let list = |row| log("[", row, "]").replace(",\n]", "]");
    let (total, pre, records) = (list("{D},"), list("{A},"), list("{\"latency_ms\": {D}},"));
    let options = LogOptions::default();
    read(&format!(r#"{{"sizes": [1, 3], "latencies_ms": {total}, "mean_ms": 5}}"#), &options);
    read(&format!(r#"{{"board": {{"name": "a"}}, "cycles": {records}}}"#), &options);
    let two = format!(r#"{{"pre_ms": {pre}, "total_ms": {total}}}"#);
    assert!(read_log(two.as_str(), &options).unwrap_err().failure.message.contains("`total_ms`"));
    read(&two, &LogOptions { total: Some("total_ms".into()), ..options });
}

#[test]
fn rows_that_take_turns_and_columns_that_are_no_cycle_are_refused() {
    let cases = [
        ("stage,ms\n", "pre,{A}\ninfer,{B}", "it mixes several things"),
        ("", "FPS: 30.{I}", "it is not clear"),
        ("latency_us,count\n", "10{I},7", "it is not clear"),
        ("time_s,latency_ms\n", "{S},", "it is not clear"),
    ];
    for (header, row, expected) in cases {
        let refusal = read_log(log(header, row, ""), &LogOptions::default()).unwrap_err();
        assert!(refusal.failure.message.starts_with(expected), "{}", refusal.failure);
    }
}

#[test]
fn times_alone_give_the_intervals_between_them() {
    let events = read_log(log("frame,stamp_s\n", "{I},{S}", ""), &LogOptions::default()).unwrap();
    let totals: Vec<_> = samples_of(&events).iter().map(|it| it.metric(Metric::Total)).collect();
    assert_eq!(totals, [Some(Nanos::millis(20)); CYCLES as usize - 1]);
}

#[test]
fn summaries_are_left_out_and_said() {
    let forms = [
        ("frame,latency_ms\n", "{I},{D}", "Total,214.0\n"),
        ("name,latency_ms\n", "consumer,{D}", "mean,5.3\n"),
        ("frame,latency_ms\n", "{I},{D}", ",214.0\n"),
        ("frame,latency_ms\n", "{I},{D}", "Finished after 40 frames\n"),
        ("", "inference time: {D} ms", "Average inference time: 5.3 ms\n"),
    ];
    for (header, row, footer) in forms {
        let events = read(&log(header, row, footer), &LogOptions::default());
        assert!(warnings_of(&events).concat().starts_with("1 line was left out"), "{footer}");
    }
}

#[test]
fn a_slow_cycle_that_is_logged_in_other_words_still_counts() {
    let file = log("", "[INFO] frame took {D} ms", "")
        .replace("[INFO] frame took 19", "[WARN] slow frame took 19");
    read(&file, &LogOptions::default());
}

#[test]
fn slow_lines_that_were_left_out_are_a_doubt_unless_the_label_is_named() {
    let file = log("", "frame {I} took {D} ms", "").replace("frame 25 took", "overrun:");
    let doubts = |options| doubts_of(&read_log(file.as_str(), &options).unwrap());
    assert_eq!(doubts(LogOptions::default()), [(Flaw::Unreadable, 1)]);
    assert_eq!(
        doubts(LogOptions { total: Some("frame took".into()), ..LogOptions::default() }),
        []
    );
}

#[test]
fn the_cycles_stay_in_order_when_the_clock_wraps_restarts_or_is_set() {
    type Stamp = fn(i64) -> String;
    let clocks: [(&str, Stamp); 3] = [
        ("sec,nanosec", |at| format!("{},{}", 1_712_345_678 + at / 10, at % 10 * 100_000_000)),
        ("time_s", |at| format!("{:.1}", (at % 20) as f64 / 10.0)),
        ("time_s", |at| format!("{:.1}", at as f64 / 10.0 + if at < 30 { 600.0 } else { 1.7e9 })),
    ];
    for (heading, stamp) in clocks {
        let rows: String =
            (0..CYCLES).map(|at| format!("{},{}\n", stamp(at), millis(micros(at)))).collect();
        let samples =
            samples_of(&read(&format!("{heading},latency_ms\n{rows}"), &LogOptions::default()));
        let length = samples[39].begins().unwrap() - samples[0].begins().unwrap();
        assert!((Nanos::millis(3_750)..Nanos::millis(3_950)).contains(&length), "{length}");
    }
}

#[test]
fn a_time_that_is_printed_twice_counts_once() {
    let file = log("", "0: 2 cars, {B}ms\nSpeed: {A}ms pre, {B}ms infer", "");
    let refusal = read_log(file.as_str(), &LogOptions::default()).unwrap_err();
    read(&file, refusal.remedies.last().unwrap());
}

#[test]
fn rows_that_cannot_be_true_are_set_aside_with_a_doubt() {
    let cases = [
        ("11.0,NaN", Flaw::Unreadable),
        ("11.0,4.x", Flaw::Unreadable),
        ("11.0", Flaw::Unreadable),
        ("11.0,-3.5", Flaw::ImpossibleDuration),
        ("11.0,1712345678000", Flaw::ImpossibleDuration),
        ("0,4.9", Flaw::ZeroStamp),
    ];
    for (row, flaw) in cases {
        let file = log("time_s,latency_ms\n", "{S},{D}", row);
        let events = read_log(file, &LogOptions::default()).unwrap();
        assert_eq!((samples_of(&events).len(), doubts_of(&events)), (40, vec![(flaw, 1)]), "{row}");
    }
    let broken = read_log(
        log("time_s,latency_ms\n", "{S},{D}", &"11.0,4.x\n".repeat(5)),
        &LogOptions::default(),
    );
    assert!(broken.unwrap_err().failure.message.starts_with("line 42: `latency_ms` \"4.x\""));
}

#[test]
fn durations_far_longer_than_their_spacing_question_the_unit() {
    let events = read_log(log("time_s,latency_s\n", "{S},{D}", ""), &LogOptions::default());
    assert_eq!(doubts_of(&events.unwrap())[0].0, Flaw::WrongUnit);
}

#[test]
fn a_log_of_overruns_alone_is_a_doubt() {
    let doubts =
        |row| doubts_of(&read_log(log("", row, "").as_str(), &LogOptions::default()).unwrap());
    for row in [
        "[WARN] [ctl]: Control loop missed its desired rate... the loop actually took {D} ms",
        "ERROR: deadline exceeded, frame took {D} ms",
    ] {
        assert_eq!(doubts(row), [(Flaw::OnlyOverruns, CYCLES as u64)], "{row}");
    }
    for row in ["WARNING:root:frame took {D} ms", "[INFO] none missed, frame took {D} ms"] {
        assert_eq!(doubts(row), [], "{row}");
    }
}
