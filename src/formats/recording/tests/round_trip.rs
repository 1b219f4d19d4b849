use proptest::prelude::*;
use strum::VariantArray;

use super::super::block::{BlockType, MAGIC};
use super::*;
use crate::formats::testing::{joined, read_csv, read_recording, samples_of, seeded, warnings_of};
use crate::model::{ClockFit, GapReason, Nanos, Point, Sample};

fn any_sample() -> impl Strategy<Value = Sample> {
    let instant = proptest::option::weighted(0.8, prop_oneof![any::<i64>(), -9..1_000_000_i64]);
    (proptest::array::uniform6(instant), any::<u16>(), 0..3_u16).prop_map(|(all, thread, slot)| {
        let mut sample = Sample::EMPTY;
        (sample.thread, sample.slot) = (thread, slot);
        for (&point, nanos) in Point::VARIANTS.iter().zip(all) {
            nanos.inspect(|&nanos| sample.set(point, Moment(nanos)));
        }
        sample
    })
}

fn any_event() -> impl Strategy<Value = Event> {
    let segment = || (0..3_u32).prop_map(SegmentId);
    let at = || any::<i64>().prop_map(Moment);
    let fit = any::<f64>().prop_map(|drift| ClockFit {
        error_bound: Nanos(900),
        tick: Nanos(32),
        drift_ppm: Some(drift),
        gpu_mhz: None,
    });
    prop_oneof![
        4 => (segment(), proptest::collection::vec(any_sample(), 0..12))
            .prop_map(|(segment, samples)| Event::Samples { segment, samples }),
        1 => (0..3_u32, any::<i64>()).prop_map(|(id, at)| start(id, at)),
        1 => (segment(), at()).prop_map(|(segment, at)| Event::SegmentEnd { segment, at }),
        1 => (segment(), at(), fit).prop_map(|(segment, at, fit)| Event::Clock { segment, at, fit }),
        1 => (segment(), at(), at())
            .prop_map(|(segment, from, to)| Event::Gap { segment, from, to, reason: GapReason::Halt }),
        1 => "(?s).{0,20}".prop_map(|text| Event::Warning { text }),
        1 => Just(machine()),
    ]
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_events_come_back_in_their_order(
        mut blocks in proptest::collection::vec(proptest::collection::vec(any_event(), 0..8), 1..5),
    ) {
        blocks[0].insert(0, run());
        prop_assert_eq!(read_recording(&write(&blocks)).unwrap(), joined(blocks.concat()));
    }
}

#[test]
fn a_huge_batch_is_split_over_blocks() {
    let events = vec![run(), start(0, 0), launches(0, 0..70_000)];
    assert!(read_recording(&write(std::slice::from_ref(&events))).unwrap() == events);
}

#[test]
fn real_samples_take_less_than_twelve_bytes_even_in_small_blocks() {
    let csv = include_bytes!("../../../../tests/fixtures/samples/host-frozen-100ms.csv.gz");
    let samples = samples_of(&read_csv(csv).unwrap());
    // Half a second at 200 Hz.
    let batch = |samples: &[Sample]| {
        vec![Event::Samples { segment: SegmentId(0), samples: samples.to_vec() }]
    };
    let mut blocks = vec![vec![run(), start(0, 0)]];
    blocks.extend(samples.chunks(100).map(batch));
    let bytes = write(&blocks).len();
    assert!(bytes < 12 * samples.len(), "{bytes} bytes for {} samples", samples.len());
}

/// A file whose only block has these lines and no samples.
fn with_lines(lines: &[&str]) -> Vec<u8> {
    use std::io::Write;
    let text = format!("{}\n{}\n", serde_json::to_string(&run()).unwrap(), lines.join("\n"));
    let mut payload = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
    payload
        .write_all(&[&(text.len() as u32).to_le_bytes(), text.as_bytes(), &[0; 9]].concat())
        .unwrap();
    let (mut writer, mut file) = (BlockWriter::default(), Vec::new());
    writer.block(BlockType(200), b"from the future", &mut file);
    writer.block(BlockType::EVENTS, &payload.finish().unwrap(), &mut file);
    writer.end(None, &mut file);
    file
}

#[test]
fn what_a_later_version_adds_is_skipped_in_silence() {
    let file = with_lines(&[
        r#"{"weather":{"rain":true}}"#,
        r#"{"system":{"fans":[1,2]}}"#,
        r#"{"halted":{"at":5,"by":"key"}}"#,
    ]);
    assert_eq!(read_recording(&file).unwrap(), [run(), Event::Halted { at: Moment(5) }]);
}

#[test]
fn a_known_event_that_cannot_be_read_gets_a_warning() {
    let file = with_lines(&[r#"{"segment_start":{"knobs":{"memory":"quantum"}}}"#, "{"]);
    let events = read_recording(&file).unwrap();
    assert_eq!(warnings_of(&events), ["2 events could not be read. A newer gpulat may read them."]);
}

#[test]
fn a_newer_format_is_refused() {
    let mut file = write(&two_segments());
    file[MAGIC.len()] = 2;
    let message = read_recording(&file).unwrap_err().message;
    assert!(message.contains("version 2") && message.contains("Update gpulat"), "{message}");
}
