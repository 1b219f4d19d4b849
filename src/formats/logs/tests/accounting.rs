//! No slow cycle may vanish in silence.

use proptest::prelude::*;

use crate::formats::testing::{doubts_of, lines_of, loops_of, read_csv, seeded, start_of};
use crate::model::plausibility::Flaw;

const CYCLES: usize = 60;

/// A header, and a line with the cycle's number `I`, its milliseconds `D`, its seconds `S`, and its
/// start and end in microseconds `F` and `T`.
const FORMS: [(&str, &str); 13] = [
    ("", "frame {I} took {D} ms"),
    ("", "[INFO] [17500000{S}] [detector]: frame {I} inference took {D} ms"),
    ("", "2026-03-04 09:15:{S} cam=front took={D}ms"),
    ("", "forward {I}: {D} ms"),
    ("", "pre: 0.5 ms | total: {D} ms"),
    ("", "Speed: 0.5ms preprocess, 1.0ms inference, {D}ms postprocess per image at shape (1, 3)"),
    ("", "Source id = 0 Frame_num = {I} Frame latency = {D} (ms) "),
    ("", "(a,{F},{F}) -> (b,{F},{F}) -> (c,{F},{T})"),
    ("", r#"{"frame": {I}, "latency_ms": {D}}"#),
    ("", r#"{"log":"frame {I} took {D} ms\n","time":"2026-03-04T09:15:{S}Z"}"#),
    ("frame,latency_ms\n", "{I},{D}"),
    ("time_s,latency_ms,ok\n", "{S},{D},1"),
    ("due_us,done_us\n", "{F},{T}"),
];

fn line(form: &str, cycle: usize, is_slow: bool) -> String {
    let micros = if is_slow { 94_919 } else { 4_801 + cycle * 7_919 % 400 };
    let from = 1_750_000_000_000_000 + cycle * 100_000;
    let values = [
        ("{I}", cycle.to_string()),
        ("{D}", format!("{}.{:03}", micros / 1_000, micros % 1_000)),
        ("{S}", format!("{}.{}00", 10 + cycle / 10, cycle % 10)),
        ("{F}", from.to_string()),
        ("{T}", (from + micros).to_string()),
    ];
    values.iter().fold(form.to_owned(), |line, (key, value)| line.replace(key, value))
}

/// The log, with `change` made to the line of its one slow cycle.
fn log((header, form): (&str, &str), slow: usize, change: impl Fn(&str) -> String) -> String {
    let text = |cycle| match cycle == slow {
        true => change(&line(form, cycle, true)),
        false => line(form, cycle, false),
    };
    header.to_owned() + &lines_of(CYCLES, text)
}

/// A budget is met only by a log that is read without a doubt.
fn meets_a_budget_of_20_ms(file: &str) -> bool {
    read_csv(file).is_ok_and(|events| {
        let is_fast = |(_, cycles): &(_, Vec<f64>)| cycles.iter().all(|&millis| millis <= 20.0);
        doubts_of(&events).is_empty() && loops_of(&events).iter().all(is_fast)
    })
}

#[test]
fn the_forms_are_read_without_a_doubt_while_they_are_whole() {
    for form in FORMS {
        assert!(meets_a_budget_of_20_ms(&log(form, CYCLES, str::to_owned)), "{form:?}");
        assert!(!meets_a_budget_of_20_ms(&log(form, 30, str::to_owned)), "{form:?}");
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_changed_or_torn_line_lets_a_slow_cycle_pass_a_budget(
        form in proptest::sample::select(&FORMS),
        slow in prop_oneof![Just(0), Just(CYCLES - 1), 0..CYCLES],
        place in any::<proptest::sample::Index>(),
        damage in 0..7,
        letter in proptest::sample::select(&["x", "?", "\0", "_"]),
        value in proptest::sample::select(&["inf", "nan", "None", "1.5 min", "1m2.5s", "N/A", "-1", ""]),
    ) {
        let file = log(form, slow, |line| {
            let (start, end) = line.split_at(1 + place.index(line.len() - 1));
            match damage {
                0 => format!("{start}\n{end}"),
                1 => format!("{start}heartbeat ok\n{end}"),
                2 => format!("{start}2026-03-04 09:15:15.000 heartbeat ok\n{end}"),
                3 => format!("{start}{letter}{}", &end[1..]),
                4 => format!("{start}{letter}{end}"),
                5 => line.replace("94.919", value),
                _ => format!("{start}\u{1}"),
            }
        });
        // The program was killed in the middle of its last line.
        let file = file.split('\u{1}').next().unwrap_or_default();
        prop_assume!(damage < 6 || slow > 20);
        prop_assert!(!meets_a_budget_of_20_ms(file), "{}", file.lines().skip(slow).take(3).collect::<Vec<_>>().join("\n"));
    }
}

/// A form, and other ways in which it may tell of a slow cycle.
const REWORDED: [(usize, &str); 9] = [
    (0, "frame {I} finished after {D} ms"),
    (0, "one was late by {D} ms"),
    (1, "[WARN] [17500000{S}] [detector]: frame {I} was done in {D} ms"),
    (8, r#"{"event": "slow", "elapsed_ms": {D}}"#),
    (8, r#"{"message": "a frame needed {D} ms"}"#),
    (8, r#"{"duration": {D}}"#),
    (9, r#"{"log":"frame {I} finished after {D} ms\n","time":"2026-03-04T09:15:{S}Z"}"#),
    (10, "a frame needed {D} ms"),
    (10, "late,{D}"),
];

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_line_in_other_words_lets_a_slow_cycle_pass_a_budget(
        (form, words) in proptest::sample::select(&REWORDED),
        slow in prop_oneof![Just(CYCLES - 1), 1..CYCLES],
    ) {
        let file = log(FORMS[form], slow, |_| line(words, slow, true));
        prop_assert!(!meets_a_budget_of_20_ms(&file));
    }

    #[test]
    fn no_remark_and_no_long_list_lets_a_slow_cycle_pass_a_budget(
        slow in prop_oneof![Just(0), Just(CYCLES - 1), 0..CYCLES],
        remark in proptest::sample::select(&["max", "Total", "mean"]),
        item in proptest::sample::select(&["7, ", "0.25, ", "1 us, "]),
        items in 0..4_000_usize,
    ) {
        let table = log(("frame,latency_ms,note\n", "{I},{D},"), slow, |row| format!("{row}{remark}"));
        prop_assert!(!meets_a_budget_of_20_ms(&table));
        let list = item.repeat(items);
        let lines = log(FORMS[0], slow.max(1), |line| format!("[{list}] {line}"));
        prop_assert!(!meets_a_budget_of_20_ms(&lines));
    }
}

#[test]
fn a_line_that_is_labelled_as_a_sum_is_a_doubt_if_no_other_line_has_its_frame() {
    let sum = "frame 30 total 94.9 ms";
    assert!(!meets_a_budget_of_20_ms(&log(FORMS[0], 30, |_| sum.into())));
    assert!(meets_a_budget_of_20_ms(&log(FORMS[0], 30, |_| format!("{sum}\nframe 30 took 5 ms"))));
}

#[test]
fn a_long_line_is_read_like_any_other() {
    let file = log(FORMS[0], 30, |line| format!("scores=[{}] {line}", "0.25, ".repeat(2_000)));
    let events = read_csv(file).unwrap();
    assert_eq!((loops_of(&events)[0].1[30], doubts_of(&events)), (94.919, vec![]));
}

#[test]
fn what_follows_the_last_cycle_is_no_doubt_if_it_sums_up_or_closes() {
    let endings = [
        (0, "Finished after 310 ms"),
        (0, "Saved the video in 80 ms"),
        (0, "slowest: 5.2 ms"),
        (8, r#"{"event": "end", "elapsed_s": 6.1}"#),
        (8, r#"{"p99_ms": 50, "timestamp_ms": 90}"#),
        (10, "60,5.2,max"),
    ];
    for (form, ending) in endings {
        let form = if form == 10 { ("frame,latency_ms,note\n", "{I},{D},") } else { FORMS[form] };
        assert!(meets_a_budget_of_20_ms(&(log(form, CYCLES, str::to_owned) + ending)), "{ending}");
    }
}

#[test]
fn a_unit_that_changes_back_is_questioned_and_an_idle_stretch_is_not() {
    let doubts = |middle: &str| {
        let row = |row| format!("{row},{}", if (30..60).contains(&row) { middle } else { "20.5" });
        doubts_of(&read_csv(format!("frame,latency_ms\n{}", lines_of(90, row))).unwrap())
    };
    assert_eq!(doubts("0.0205"), [(Flaw::WrongUnit, 30)]);
    assert_eq!(doubts("0.2"), []);
}

#[test]
fn a_time_in_other_units_is_read_rightly() {
    let cases =
        [("1.5 min", 90_000.0), ("1m2.5s", 62_500.0), ("0.25 s", 250.0), ("0:01:02.5", 62_500.0)];
    for (written, millis) in cases {
        for form in [("", "frame {I} took {D} ms"), ("frame,latency\n", "{I},{D} ms")] {
            let events =
                read_csv(log(form, 30, |line| line.replace("94.919 ms", written))).unwrap();
            assert_eq!(
                (loops_of(&events)[0].1[30], doubts_of(&events)),
                (millis, vec![]),
                "{written}"
            );
        }
    }
    let pandas = lines_of(20, |row| format!("{row},0 days 00:00:00.0049{row:02}"));
    assert_eq!(loops_of(&read_csv(format!(",duration\n{pandas}")).unwrap())[0].1[7], 4.907);
}

#[test]
fn a_unit_that_changes_is_followed_where_it_is_stated_and_questioned_where_not() {
    let (before, after) = (lines_of(30, |_| "a,4.9".into()), lines_of(30, |_| "a,0.049".into()));
    let stated = read_csv(format!("x,latency_ms\n{before}x,latency_s\n{after}")).unwrap();
    assert_eq!((&loops_of(&stated)[0].1[29..31], doubts_of(&stated)), (&[4.9, 49.0][..], vec![]));
    let silent = read_csv(format!("x,latency_ms\n{before}{after}")).unwrap();
    assert_eq!(doubts_of(&silent), [(Flaw::WrongUnit, 30)]);
    let swapped = read_csv(format!("x,latency_ms\n{before}latency_ms,x\n49,1\n")).unwrap_err();
    assert!(swapped.message.starts_with("line 32: the headings change"), "{swapped}");
    let key = |row| if row < 50 { "ms\": 4.9" } else { "s\": 0.049" };
    let objects = read_csv(lines_of(60, |row| format!("{{\"latency_{}}}", key(row)))).unwrap();
    assert_eq!(loops_of(&objects)[0].1[49..51], [4.9, 49.0]);
}

#[test]
fn one_torn_line_costs_only_itself() {
    for form in FORMS {
        let torn = log(form, 30, |line| line.replacen("94.9", "9heartbeat ok\n4.9", 1));
        let events = read_csv(torn.replacen("3094919", "30heartbeat ok\n94919", 1)).unwrap();
        let cycles: usize = loops_of(&events).iter().map(|(_, cycles)| cycles.len()).sum();
        assert!(cycles >= CYCLES - 1 && !doubts_of(&events).is_empty(), "{form:?}");
    }
}

#[test]
fn other_output_is_no_doubt() {
    let others = [
        "heartbeat ok",
        "uptime 3600 s",
        "avg 5.1 min 4.2 max 9.0",
        "target at 3.2 m",
        "frame rate 30 fps",
    ];
    for other in others {
        let file = log(FORMS[0], 30, |line| format!("{other}\n{line}"));
        let events = read_csv(format!("Loading took 3.2 s\n{file}Done in 12 s\n")).unwrap();
        assert_eq!((loops_of(&events)[0].1.len(), doubts_of(&events)), (CYCLES, vec![]), "{other}");
    }
}

#[test]
fn file_names_and_counts_are_not_times() {
    let rows = lines_of(16, |row| {
        format!("{:012}.jpg,{},6.4{row:02},9.0{row:02}", row * 137, 200 - row * row % 90)
    });
    let refusal = read_csv(format!("image,boxes,inf,e2e\n{rows}")).unwrap_err();
    assert!(refusal.message.starts_with("the column `e2e` has no unit"), "{refusal}");
}

#[test]
fn file_names_and_ids_do_not_time_the_cycles() {
    let names = lines_of(20, |row| format!("{:012}.jpg 4.9 ms", 139 + row * row));
    let ids = lines_of(20, |row| format!("{},4.9", 1_712_345_678_000 + row * 37));
    for file in [names, format!("id,latency_ms\n{ids}")] {
        assert!(start_of(&read_csv(file).unwrap()).untimed);
    }
}
