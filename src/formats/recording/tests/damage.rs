use super::super::block::{BlockType, FILE_HEADER_BYTES};
use super::super::recognise;
use super::*;
use crate::formats::testing::{joined, read_recording, samples_of, warnings_of};
use crate::model::{GapReason, SourceKind};

fn event_blocks(file: &[u8]) -> Vec<Range<usize>> {
    let all = blocks(file);
    all.iter().filter(|block| block.info.block_type == BlockType::EVENTS).map(extent).collect()
}

fn assert_described(events: &[Event]) {
    assert_eq!(events[0], run());
    for description in [machine(), start(0, 0), start(1, 40_000_000)] {
        assert_eq!(events.iter().filter(|&event| *event == description).count(), 1);
    }
    let place = |wanted: &dyn Fn(&Event) -> bool| events.iter().position(wanted).unwrap();
    for (id, at) in [(0, 0), (1, 40_000_000)] {
        let uses =
            |event: &Event| matches!(event, Event::Samples { segment, .. } if segment.0 == id);
        assert!(place(&|event| *event == start(id, at)) < place(&uses));
    }
}

#[test]
fn a_damaged_block_costs_only_its_own_launches() {
    let original = two_segments();
    let intact = write(&original);
    for (index, block) in event_blocks(&intact).into_iter().enumerate() {
        let mut others = original.clone();
        others.remove(index);
        let flipped = |at: usize| {
            let mut file = intact.clone();
            file[at] ^= 0x10;
            file
        };
        let shortened = [&intact[..block.start + 30], &intact[block.start + 45..]].concat();
        for file in
            [flipped(block.start), flipped(block.start + 11), flipped(block.end - 1), shortened]
        {
            let events = read_recording(&file).unwrap();
            assert_eq!(samples_of(&events), samples_of(&others.concat()));
            assert_described(&events);
            assert!(matches!(warnings_of(&events)[..], [only] if only.contains("is damaged")));
        }
    }
}

#[test]
fn the_hole_is_a_gap_and_a_lost_end_is_made_up_for() {
    let mut file = write(&two_segments());
    let fifth = event_blocks(&file)[4].clone();
    file[fifth].fill(0);
    let events = read_recording(&file).unwrap();
    let marks: Vec<_> = events
        .iter()
        .filter_map(|event| match event {
            Event::SegmentEnd { segment, at } => Some((segment.0, at.0 / 1_000_000, None)),
            Event::Gap { segment, from, to, reason: GapReason::Lost } => {
                Some((segment.0, from.0 / 1_000_000, Some(to.0 / 1_000_000)))
            }
            _ => None,
        })
        .collect();
    assert_eq!(marks, [(0, 39, None), (1, 40, Some(50)), (1, 80, None)]);
}

#[test]
fn a_wiped_start_is_recognised_and_described_from_further_on() {
    let original = two_segments();
    let mut file = write(&original);
    let third = event_blocks(&file)[2].start;
    file[..third].fill(0);
    assert!(recognise(&file));
    let events = read_recording(&file).unwrap();
    assert_described(&events);
    assert_eq!(samples_of(&events), samples_of(&original[2..].concat()));
}

#[test]
fn with_no_description_left_a_simulation_is_still_one() {
    let mut file = write(&two_segments());
    let last = event_blocks(&file)[7].start;
    file[FILE_HEADER_BYTES..last].fill(0xff);
    let events = read_recording(&file).unwrap();
    assert!(matches!(&events[0], Event::Run(run) if run.kind == SourceKind::Simulated));
    let Event::SegmentStart(start) = &events[3] else { panic!("{:?}", events[3]) };
    assert!(start.knobs.is_none() && start.notes[0].contains("was lost"));
    assert_eq!(samples_of(&events).len(), 10);
}

#[test]
fn a_file_cut_anywhere_gives_its_whole_blocks() {
    let original = two_segments();
    let file = write(&original);
    let ends: Vec<_> = event_blocks(&file).iter().map(|block| block.end).collect();
    let near_ends = ends.iter().flat_map(|&end| [end - 1, end, end + 1]);
    for length in (0..file.len()).step_by(41).chain(near_ends) {
        let whole = ends.iter().filter(|&&end| end <= length).count();
        match read_recording(&file[..length]) {
            Ok(mut events) => {
                assert!(warnings_of(&events)[0].contains("cut short"));
                assert!(matches!(events.pop(), Some(Event::Missing { .. })));
                events.pop();
                assert_eq!(events, joined(original[..whole].concat()));
            }
            Err(failure) => assert!(whole == 0 && failure.message.contains("no intact data")),
        }
    }
}

#[test]
fn a_second_recording_in_the_same_file_is_not_mixed_in() {
    let events = read_recording(&write(&two_segments()).repeat(2)).unwrap();
    assert_eq!(samples_of(&events).len(), 80);
    assert!(warnings_of(&events)[0].contains("goes on after"));
}
