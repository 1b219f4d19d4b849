//! Mutated recordings with their checksums repaired, read, analysed, shown and exported.
//!
//! For a long run: `FUZZ_CASES=4000 cargo test --lib recording::tests::fuzz`.

use std::io::{Read, Write};

use fastrand::Rng;
use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;

use super::super::block::{FILE_HEADER_BYTES, word};
use super::*;
use crate::analysis::charts::ChartBuilder;
use crate::analysis::{Analyzer, Options};
use crate::formats::export::{Csv, Exporter, Hgrm, Perfetto};
use crate::formats::testing::read_recording;
use crate::model::{Knobs, Metric, Plan, Rate};
use crate::report::sections;
use crate::session::{Origin, Tempo};
use crate::sim::Scenario;

const EXTREMES: [&str; 8] = [
    "0",
    "-1",
    "65535",
    "4294967295",
    "9223372036854775807",
    "-9223372036854775808",
    "1e308",
    "null",
];

/// Two segments of the simulator, with stalls and every kind of system event.
fn seed_file() -> Vec<u8> {
    let origin = Origin::Demo { scenario: Scenario::Desktop, seed: 1 };
    let (mut source, mut blocks) = (origin.open(Tempo::Virtual).unwrap(), Vec::new());
    source.sample_activity(true);
    for streams in [1, 2] {
        let knobs = Knobs { streams, rate: Rate::Hertz(300.0), ..Knobs::default() };
        source.command(Plan::endless(knobs).into());
        for _ in 0..3 {
            let mut events = Vec::new();
            for _ in 0..20 {
                source.poll(&mut events).unwrap();
            }
            blocks.push(events);
        }
    }
    write(&blocks)
}

fn mutate_bytes(bytes: &mut Vec<u8>, random: &mut Rng) {
    let at = random.usize(..=bytes.len());
    let stretch = at..bytes.len().min(at + random.usize(1..40));
    match random.u8(..4) {
        0 => drop(bytes.drain(stretch)),
        1 => bytes[stretch].fill(random.u8(..)),
        2 => drop(bytes.splice(at..at, bytes[stretch].to_vec())),
        _ => bytes.get_mut(at).into_iter().for_each(|byte| *byte ^= 1 << random.u8(..8)),
    }
}

fn mutate_number(text: &mut Vec<u8>, random: &mut Rng) {
    let from = random.usize(..=text.len());
    let Some(at) = text[from..].windows(2).position(|it| it[0] == b':' && it[1].is_ascii_digit())
    else {
        return;
    };
    let at = from + at + 1;
    let digits = text[at..].iter().take_while(|byte| b"0123456789.".contains(byte)).count();
    text.splice(at..at + digits, random.choice(EXTREMES).unwrap().bytes());
}

fn mutate_payload(payload: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = DeflateDecoder::new(payload).read_to_end(&mut bytes);
    let Some(length) = word(&bytes, 0) else { return bytes };
    let (text, columns) = bytes[4..].split_at(length as usize);
    let (mut text, mut columns) = (text.to_vec(), columns.to_vec());
    for _ in 0..random.u8(1..5) {
        match random.u8(..6) {
            0 => mutate_bytes(&mut text, random),
            1 => mutate_bytes(&mut columns, random),
            2 => {
                // A wider column, and bytes to fill it, give times of any size.
                columns.get_mut(random.usize(..9)).into_iter().for_each(|it| *it = random.u8(..10));
                columns.extend(std::iter::repeat_with(|| random.u8(..)).take(2_000));
            }
            _ => mutate_number(&mut text, random),
        }
    }
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&[&(text.len() as u32).to_le_bytes(), &text[..], &columns].concat()).unwrap();
    encoder.finish().unwrap()
}

fn mutant(original: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut file = original[..FILE_HEADER_BYTES].to_vec();
    for Block { info, payload, .. } in blocks(original) {
        match random.u8(..20) {
            0 => {}
            1 => (0..2).for_each(|_| info.write(&payload, &mut file)),
            2..8 => info.write(&mutate_payload(&payload, random), &mut file),
            _ => info.write(&payload, &mut file),
        }
    }
    (0..random.u8(..2)).for_each(|_| mutate_bytes(&mut file, random));
    file
}

fn put_to_every_use(events: &[Event]) {
    let (mut analyzer, mut charts) = (Analyzer::new(Options::default()), ChartBuilder::default());
    for event in events {
        analyzer.ingest(event);
        charts.ingest(event);
    }
    let (report, charts) = (analyzer.report(), charts.charts());
    assert!(!sections::page(&report, &[], &charts).html().is_empty());
    analyzer.finish();
    assert!(!sections::short(&report, &[]).text().is_empty());
    assert!(!sections::full(&report, &[]).text().is_empty());
    let exported = |exporter: &mut dyn Exporter| {
        let mut out = Vec::new();
        events.iter().for_each(|event| exporter.write(event, &mut out).unwrap());
        exporter.finish(&mut out).unwrap();
        out
    };
    exported(&mut Csv::default());
    exported(&mut Hgrm::new(Metric::Total));
    serde_json::from_slice::<serde::de::IgnoredAny>(&exported(&mut Perfetto::default())).unwrap();
}

#[test]
fn no_mutant_causes_a_panic() {
    let cases = std::env::var("FUZZ_CASES").map_or(12, |cases| cases.parse().unwrap());
    let (original, mut opened) = (seed_file(), 0);
    let mut survives = |case: &u64| {
        let file = mutant(&original, &mut Rng::with_seed(*case));
        let outcome = std::panic::catch_unwind(|| {
            let Ok(events) = read_recording(&file) else { return 0 };
            assert!(matches!(events[0], Event::Run(_)));
            put_to_every_use(&events);
            1
        });
        outcome.map(|count| opened += count).is_ok()
    };
    let failed: Vec<_> = (0..cases).filter(|case| !survives(case)).collect();
    assert!(failed.is_empty(), "cases {failed:?}");
    assert!(opened > cases / 2, "only {opened} mutants got past the checks");
}
