//! Encodes samples by column, as differences, with each byte position stored apart.
//!
//! The low bytes are noise and the high ones nearly constant; kept apart, each deflates well.

use strum::VariantArray;

use crate::model::{Moment, Point, Sample};

/// Which instants are absent, the thread, the slot, and then the six instants.
type Row = [u64; 9];
const INSTANTS: usize = 3;

/// Returns one piece for each byte plane, so that deflate can give each its own Huffman table.
pub fn encode(samples: &[Sample]) -> Vec<Vec<u8>> {
    let previous = std::iter::once(&Sample::EMPTY).chain(samples);
    let rows: Vec<Row> = samples.iter().zip(previous).map(|(this, last)| row(this, last)).collect();
    let mut pieces = vec![Vec::new()];
    for column in 0..Row::default().len() {
        let bits = rows.iter().fold(0, |bits, row| bits | row[column]);
        let width = (u64::BITS - bits.leading_zeros()).div_ceil(8);
        pieces[0].push(width as u8);
        for plane in 0..width {
            pieces.push(rows.iter().map(|row| (row[column] >> (8 * plane)) as u8).collect());
        }
    }
    pieces
}

/// Bytes beyond the last column are left for later versions.
pub fn decode(bytes: &[u8], count: usize) -> Option<Vec<Sample>> {
    let mut rows = vec![Row::default(); count];
    let (widths, mut planes) = bytes.split_at_checked(Row::default().len())?;
    for (column, &width) in widths.iter().enumerate() {
        for plane in 0..u32::from(width) {
            let weight = 1_u64.checked_shl(8 * plane)?;
            let bytes = planes.split_off(..count)?;
            for (row, &byte) in rows.iter_mut().zip(bytes) {
                row[column] |= u64::from(byte) * weight;
            }
        }
    }
    let mut previous = Sample::EMPTY;
    rows.iter().map(|row| sample(row, &previous).inspect(|&sample| previous = sample)).collect()
}

/// The time that a sample's first instant is stored relative to.
fn base(slot: u16, previous: &Sample) -> i64 {
    let in_round = previous.at(Point::Return).filter(|_| slot > 0);
    in_round.or_else(|| previous.begins()).map_or(0, |moment| moment.0)
}

fn row(sample: &Sample, previous: &Sample) -> Row {
    let mut row = [0, sample.thread.into(), sample.slot.into(), 0, 0, 0, 0, 0, 0];
    let mut before = base(sample.slot, previous);
    for (index, &point) in Point::VARIANTS.iter().enumerate() {
        match sample.at(point) {
            Some(Moment(nanos)) => {
                let step = nanos.wrapping_sub(before);
                row[INSTANTS + index] = ((step << 1) ^ (step >> 63)) as u64;
                before = nanos;
            }
            None => row[0] |= 1 << index,
        }
    }
    row
}

fn sample(row: &Row, previous: &Sample) -> Option<Sample> {
    let mut sample = Sample::EMPTY;
    sample.thread = row[1].try_into().ok()?;
    sample.slot = row[2].try_into().ok()?;
    let mut nanos = base(sample.slot, previous);
    for (index, &point) in Point::VARIANTS.iter().enumerate() {
        if row[0] & (1 << index) == 0 {
            let zigzag = row[INSTANTS + index];
            nanos = nanos.wrapping_add((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            sample.set(point, Moment(nanos));
        }
    }
    Some(sample)
}
