mod damage;
mod fuzz;
mod round_trip;

use std::ops::Range;

use super::block::HEADER_BYTES;
use super::scanner::{Block, Scanner};
use super::{BlockWriter, Packer};
use crate::formats::testing::{launches, run, start};
use crate::model::system::{Machine, SystemEvent};
use crate::model::{Event, Moment, SegmentId};

/// A file with one block for each list of events.
fn write(blocks: &[Vec<Event>]) -> Vec<u8> {
    let (mut packer, mut encoder, mut file) =
        (Packer::default(), BlockWriter::default(), Vec::new());
    for events in blocks {
        for event in events {
            packer.push(event, |packed| encoder.events(&packed, &mut file));
        }
        packer.seal().inspect(|packed| encoder.events(packed, &mut file));
    }
    encoder.end(None, &mut file);
    file
}

fn blocks(file: &[u8]) -> Vec<Block> {
    let mut scanner = Scanner::new(file);
    std::iter::from_fn(|| scanner.next_block().unwrap()).collect()
}

fn extent(block: &Block) -> Range<usize> {
    block.offset as usize..block.offset as usize + HEADER_BYTES + block.payload.len()
}

fn machine() -> Event {
    let machine = Machine { board: Some("Test board".to_owned()), ..Machine::default() };
    Event::System(SystemEvent::Machine(Box::new(machine)))
}

/// Eight blocks of ten launches. The second segment starts in the fifth.
fn two_segments() -> Vec<Vec<Event>> {
    let end = |id, at| Event::SegmentEnd { segment: SegmentId(id), at: Moment(at) };
    let ten = |block: i64| launches(u32::from(block >= 4), block * 10..block * 10 + 10);
    let mut blocks: Vec<_> = (0..8).map(|block| vec![ten(block)]).collect();
    blocks[0].splice(..0, [run(), machine(), start(0, 0)]);
    blocks[4].splice(..0, [end(0, 40_000_000), start(1, 40_000_000)]);
    blocks[7].push(end(1, 80_000_000));
    blocks
}
