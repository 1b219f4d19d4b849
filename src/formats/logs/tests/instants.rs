use std::io::Write;

use proptest::prelude::*;

use crate::formats::export::{Csv, Exporter};
use crate::formats::testing::{
    doubts_of, joined, launches, read_csv, run, samples_of, seeded, start, warnings_of,
};
use crate::model::plausibility::Flaw;
use crate::model::{Event, Nanos, Point, SourceKind, TraceMark};

fn due_and_done(file: impl Into<Vec<u8>>) -> Vec<(i64, i64)> {
    let samples = samples_of(&read_csv(file).unwrap());
    samples.iter().map(|it| (it.at(Point::Due).unwrap().0, it.at(Point::Done).unwrap().0)).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn files_as_people_save_them() {
    let forms = [
        "due_ns,done_ns\n1500,2250\n1001500,1003000",
        "Loop log\n\n,,\nDone (µs),note,DUE [us]\n2.25,\"a,\nb\",1.5\n,,\n1003,x,1001.5\n\n",
        "sep=;\r\ndue_ms;done_ms;\r\n0,0015;0,00225;\r\n1,0015;1,003;\r\n",
        "due_us,done_us\r\"1,500\",\"2,250\"\r\"1001,500\",\"1003,000\"\r",
        "due_ns\tdone_ns\n1,500\t2,250\n1,001,500\t1,003,000\n",
        "# due_s done_s\n1.5e-06  2.25e-06\n# a pause\n1.0015e-03  1.003e-03\n",
        "```\n| due_ns | done_ns |\n|---|---|\n| 1500 | 2250 |\n| 1001500 | 1003000 |\n```\n",
        "due_us,done_us\nµs,µs\n1.5,2.25\ndue_us,done_us\n1001.5,1003\n",
        "thread,slot,due_ns,done_ns\n#2,b,1001500,1003000\n#1,a,1500,2250\n",
    ];
    for form in forms {
        assert_eq!(due_and_done(form), [(1_500, 2_250), (1_001_500, 1_003_000)], "{form}");
    }
}

#[test]
fn a_row_of_sums_is_no_launch_but_a_launch_may_be_called_sum() {
    let rows = due_and_done("name,due_s,done_s\na,1,2\nsum,3,4\na,5,6\nsum,7,8\nTotal,16,20\n");
    assert_eq!(rows.len(), 4);
}

/// 100 cycles of 1.2 ms, 50 ms apart. `row` gets their instants in seconds.
fn loop_log(header: &str, row: impl Fn(i32, f64, f64) -> String) -> String {
    let row = |cycle| row(cycle, f64::from(cycle) * 0.05, f64::from(cycle) * 0.05 + 0.001_2) + "\n";
    format!("{header}\n{}", (0..100).map(row).collect::<String>())
}

#[test]
fn a_name_that_contains_sum_is_no_sum() {
    let file = "name,due_s,done_s\nconsumer,0,1\nconsumer,1,2\nconsumer,2,3\nconsumer,3,9\n";
    assert_eq!(due_and_done(file).len(), 4);
}

#[test]
fn a_wrong_unit_and_coarse_rounding_are_refused() {
    let seconds =
        loop_log("due_ns,done_ns", |_, due, done| format!("{:.6},{:.6}", due + 1e9, done + 1e9));
    let six_digits =
        loop_log("due_s,done_s", |_, due, done| format!("{:.2},{:.2}", due + 5e3, done + 5e3));
    let nanos =
        loop_log("due_ns,done_ns", |_, due, done| format!("{:.1},{:.1}", due * 1e3, done * 1e3));
    for (file, expected) in [(seconds, "--unit"), (six_digits, "rounded"), (nanos, "--unit")] {
        let message = read_csv(file).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn rounding_that_leaves_one_step_is_a_doubt() {
    let file = loop_log("due_ms,done_ms", |cycle, _, _| {
        format!("{},{}", cycle * 50, cycle * 50 + 1 + cycle % 2)
    });
    assert_eq!(doubts_of(&read_csv(file).unwrap()), [(Flaw::Rounded, 100)]);
}

#[test]
fn a_zero_stamp_costs_its_row_wherever_it_is() {
    for (broken, origin) in [(0, 1.7e9), (50, 1.7e9), (50, 300.0)] {
        let file = loop_log("due_s,done_s", |cycle, due, done| {
            format!("{:.4},{:.4}", if cycle == broken { 0.0 } else { due + origin }, done + origin)
        });
        let events = read_csv(file).unwrap();
        assert_eq!(
            (samples_of(&events).len(), doubts_of(&events)),
            (99, vec![(Flaw::ZeroStamp, 1)])
        );
    }
}

#[test]
fn a_gpu_clock_that_is_off_leaves_the_hosts_times() {
    let file = loop_log("submit_s,start_s,done_s", |_, due, done| {
        format!("{:.4},{:.4},{:.4}", due + 9.0, due + 8.997, done + 9.0)
    });
    let events = read_csv(file).unwrap();
    assert_eq!(doubts_of(&events), [(Flaw::GpuClock, 100)]);
    assert!(samples_of(&events).iter().map(|it| it.points().count()).eq([2; 100]));
}

#[test]
fn start_and_end_alone_bound_a_cycle_on_no_known_side() {
    let sample = samples_of(&read_csv("start_us,end_us\n1,5\n").unwrap())[0];
    assert!(sample.points().eq([Point::Submit, Point::Done]));
}

#[test]
fn unix_times_give_the_wall_clock_and_lose_no_digit() {
    let file = "due_s,done_s\n1712345678.000000001,1712345678.000000008\n";
    assert_eq!(due_and_done(file), [(0, 7)]);
    let Event::Run(run) = &read_csv(file).unwrap()[0] else { panic!("the run comes first") };
    assert_eq!(run.started_unix_ns, Some(1_712_345_678_000_000_001));
}

#[test]
fn what_is_broken_or_ambiguous_is_refused_with_its_line() {
    let cases = [
        ("t\ndue,done\n1,2", "line 2: the column `due` has no unit"),
        ("due_ns,x\n1,2", "line 1: a sample CSV needs at least two"),
        ("due_ns,due_us,done_ns\n1,2,3", "line 1: columns 1 and 2 both give `due`"),
        ("due_ns,done_ns\n", "it has a header but no rows"),
        ("due_ns,done_ns\r\n1,2\r\n\r\n3,NaN\r\n", "line 4: `done` \"NaN\" is not a number"),
        ("due_ns,done_ns\n#N/A,2", "line 2: `due` \"#N/A\" is not a number"),
        ("due_ns,done_ns\n1,2\n3", "line 3: the row ends before `done`"),
        ("due_ns,done_ns\n1,2\n3,", "line 3: the row has fewer than two times"),
        ("due_us,done_us\n1,5,2,5", "line 2: the row has 4 cells but the header has 2"),
        ("due_us\tdone_us\n1,500\t2,500", "line 2: `due` \"1,500\" could have decimals or"),
        ("due_us;done_us\n1,5;2,5\n3.5;4.5", "line 3: `due` \"3.5\" has another decimal mark"),
        ("due_us,done_us\nms,ms\n1,2", "line 2: `due` \"ms\" is not a number"),
        ("due_us,done_us\n1000,12", "line 2: `done` is 988 µs before `due`"),
        ("due_ns,done_ns\n1.71235E+18,1.71235E+18", "line 2: the times were rounded"),
        ("due_s,done_s\n1712345678000,1712345678001", "line 2: `due` \"1712345678000\" is too"),
        ("due_ns,done_ns,segment,thread,slot\n9,9,0,0,0\n1,2,0,0,0", "line 3: time goes back"),
    ];
    for (file, expected) in cases {
        let message = read_csv(file).unwrap_err().message;
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn gzip_may_be_nested_twice_but_not_cut() {
    let once = gzip(b"due_ns,done_ns\n1,2\n");
    assert_eq!(due_and_done(gzip(&once)), [(1, 2)]);
    assert!(read_csv(gzip(&gzip(&once))).unwrap_err().message.contains("more than twice"));
    assert!(read_csv(&once[..once.len() - 9]).unwrap_err().message.contains("cut short"));
}

#[test]
fn doubtful_clocks_get_a_warning() {
    let warning = |file: &str| warnings_of(&read_csv(file).unwrap()).concat();
    assert!(warning("submit_us,start_us\n10,3\n20,27").contains("In 1 row, `start` is before"));
    assert!(warning("due_s,done_s\n0,1\n5,6\n0,1").contains("Time went back"));
}

#[test]
fn rows_too_far_out_of_order_to_sort_are_refused() {
    let rows: String = (2..70_001).chain([1]).map(|row| format!("{row},{row}\n")).collect();
    let message = read_csv(format!("due_ns,done_ns\n{rows}")).unwrap_err().message;
    assert!(message.starts_with("line 70001: time goes back"), "{message}");
}

#[test]
fn segments_and_threads_have_limits() {
    let refusal = |labels: fn(u32) -> String| {
        let rows: String = (0..5_000).map(|row| format!("1,2,{},0\n", labels(row))).collect();
        read_csv(format!("due_ns,done_ns,segment,thread,slot\n{rows}")).unwrap_err().message
    };
    assert!(refusal(|row| format!("{row},0")).starts_with("line 4098: too many segments"));
    assert!(refusal(|row| format!("0,{row}")).starts_with("line 4098: more than the limit"));
}

#[test]
fn an_export_comes_back_with_its_segments_threads_slots_and_marks() {
    let mut events = vec![run(), start(0, 0), start(1, 0)];
    for turn in 0..6 {
        let mut batch = launches(turn % 2, i64::from(turn) * 4..i64::from(turn) * 4 + 4);
        let Event::Samples { samples, .. } = &mut batch else { unreachable!() };
        for (index, sample) in (0..).zip(samples) {
            (sample.thread, sample.slot) = (index / 2, index % 2);
            sample.trace = Some(TraceMark {
                backlog: Nanos(index.into()),
                first_use: turn == 0,
                overrun: Nanos(turn.into()),
            });
        }
        events.push(batch);
    }
    let (mut exporter, mut file) = (Csv::default(), Vec::new());
    events.iter().for_each(|event| exporter.write(event, &mut file).unwrap());
    let read = read_csv(file).unwrap();
    assert!(matches!(&read[0], Event::Run(run) if run.kind == SourceKind::Simulated));
    let batches = read.into_iter().filter(|event| matches!(event, Event::Samples { .. }));
    assert_eq!(joined(batches), events[3..]);
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn any_mix_of_habits_gives_the_same_times(
        steps in proptest::collection::vec((1..5_000_000_i64, 0..900_000_i64), 1..20),
        (delimiter, mark) in proptest::sample::select(&[(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", ".")]),
        (unit, decimals) in proptest::sample::select(&[("US", 3), ("ms", 6), ("s", 9)]),
        newline in proptest::sample::select(&["\n", "\r\n", "\r"]),
        (swapped, titled, encoding, zipped) in (any::<bool>(), any::<bool>(), 0..5, any::<bool>()),
    ) {
        let number = |nanos: i64| {
            let scale = 10_i64.pow(decimals);
            format!("{}{mark}{:02$}", nanos / scale, nanos % scale, decimals as usize)
        };
        let line = |due: &str, done: &str| {
            if swapped { [done, "é", due] } else { [due, done, "x"] }.join(delimiter) + newline
        };
        let mut text = if titled { format!("Run 7{newline}{newline}") } else { String::new() };
        text += &line(&format!("Due_{unit}"), &format!("done_{unit}"));
        let (mut due, mut expected) = (1_000_000, Vec::new());
        for (gap, took) in steps {
            due += gap;
            expected.push((due, due + took));
            text += &line(&number(due), &number(due + took));
        }
        let marked = format!("\u{feff}{text}");
        let bytes = match encoding {
            0 => text.into_bytes(),
            1 => marked.into_bytes(),
            2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            3 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        };
        prop_assert_eq!(due_and_done(if zipped { gzip(&bytes) } else { bytes }), expected);
    }

    #[test]
    fn any_rows_give_launches_or_name_their_line(rows in "[0-9,,,.;eE\"\r\n #é-]{1,40}") {
        match read_csv(format!("due_ns,done_us\n0,1\n{rows}")) {
            Ok(events) => prop_assert!(!samples_of(&events).is_empty()),
            Err(failure) => prop_assert!(failure.message.starts_with("line "), "{}", failure),
        }
    }
}
