//! What the probe tells its parent. Both ends are the same binary, so the encoding is private.

use std::io::{self, ErrorKind, Read, Write};

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::model::{Event, Failure, Moment, Point, Sample, SegmentId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Packet {
    Event(Event),
    /// The process is being scheduled, though it has nothing to say.
    Alive,
    /// A step of the set-up begins.
    Step(String),
    /// The last packet of a probe that cannot go on.
    Failed(Failure),
}

const JSON: u8 = 0;
const SAMPLES: u8 = 1;
const SAMPLE_BYTES: usize = 6 * 8 + 2 * 2;
const LONGEST_PACKET: usize = 64 << 20;
const ABSENT: i64 = i64::MIN;

impl Packet {
    pub fn write(&self, to: &mut impl Write) -> io::Result<()> {
        let (kind, body) = match self {
            Self::Event(Event::Samples { segment, samples }) => (SAMPLES, pack(*segment, samples)),
            other => (JSON, serde_json::to_vec(other)?),
        };
        to.write_all(&[kind])?;
        to.write_all(&(body.len() as u32).to_le_bytes())?;
        to.write_all(&body)
    }

    pub fn read(from: &mut impl Read) -> io::Result<Self> {
        let mut head = [0; 5];
        from.read_exact(&mut head)?;
        let [kind, length @ ..] = head;
        let length = u32::from_le_bytes(length) as usize;
        if length > LONGEST_PACKET {
            return Err(ErrorKind::InvalidData.into());
        }
        let mut body = vec![0; length];
        from.read_exact(&mut body)?;
        match kind {
            SAMPLES => unpack(&body).map(Self::Event).ok_or(ErrorKind::InvalidData.into()),
            _ => Ok(serde_json::from_slice(&body)?),
        }
    }
}

fn pack(segment: SegmentId, samples: &[Sample]) -> Vec<u8> {
    let mut body = Vec::with_capacity(4 + samples.len() * SAMPLE_BYTES);
    body.extend_from_slice(&segment.0.to_le_bytes());
    for sample in samples {
        body.extend_from_slice(&sample.thread.to_le_bytes());
        body.extend_from_slice(&sample.slot.to_le_bytes());
        for &point in Point::VARIANTS {
            body.extend_from_slice(&sample.at(point).map_or(ABSENT, |at| at.0).to_le_bytes());
        }
    }
    body
}

fn unpack(body: &[u8]) -> Option<Event> {
    let (segment, packed) = body.split_first_chunk()?;
    let samples =
        packed.as_chunks::<SAMPLE_BYTES>().0.iter().map(|[t0, t1, s0, s1, instants @ ..]| {
            let mut sample = Sample::EMPTY;
            sample.thread = u16::from_le_bytes([*t0, *t1]);
            sample.slot = u16::from_le_bytes([*s0, *s1]);
            for (&point, &bytes) in Point::VARIANTS.iter().zip(instants.as_chunks().0) {
                let at = i64::from_le_bytes(bytes);
                if at != ABSENT {
                    sample.set(point, Moment(at));
                }
            }
            sample
        });
    let segment = SegmentId(u32::from_le_bytes(*segment));
    Some(Event::Samples { segment, samples: samples.collect() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packets_come_back_as_they_were_sent() {
        let mut partial = Sample::EMPTY;
        partial.set(Point::Due, Moment(7));
        (partial.thread, partial.slot) = (300, 63);
        let samples = vec![Sample::complete([1, 2, 3, 4, 5, 6].map(Moment)), partial];
        let packets = [
            Packet::Event(Event::Samples { segment: SegmentId(9), samples }),
            Packet::Event(Event::Halted { at: Moment(8) }),
            Packet::Failed(Failure::gpu("gone")),
        ];
        let mut bytes = Vec::new();
        packets.iter().for_each(|packet| packet.write(&mut bytes).unwrap());
        let mut reader = bytes.as_slice();
        for packet in packets {
            assert_eq!(Packet::read(&mut reader).unwrap(), packet);
        }
        assert!(Packet::read(&mut reader).is_err());
    }
}
