//! What a block holds: a line of JSON for each event, then the samples, all deflated.

use std::io::Read;

use flate2::bufread::DeflateDecoder;
use flate2::{Compress, Compression, FlushCompress};
use serde::{Deserialize, Serialize};

use super::{block, columns};
use crate::model::{Event, Sample, SegmentId};

const MAX_INFLATED_BYTES: usize = 4 << 20;
const MAX_SAMPLES: usize = 65_536;
/// For a shorter piece, a Huffman table of its own costs more bytes than it saves.
const OWN_CODE_FROM_BYTES: usize = 100;

/// The line that stands for the block's next `count` samples.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SampleRun {
    Samples { segment: SegmentId, count: u32 },
}

/// A payload that is being filled.
#[derive(Clone, Default)]
pub struct PayloadBuilder {
    text: Vec<u8>,
    samples: Vec<Sample>,
    /// The latest run of samples. It is not in `text` yet, since more may join it.
    run: Option<SampleRun>,
}

impl PayloadBuilder {
    pub fn of(events: impl IntoIterator<Item = Event>) -> Self {
        let mut payload = Self::default();
        events.into_iter().for_each(|event| payload.push_other(&event));
        payload
    }

    pub fn push_samples(&mut self, id: SegmentId, samples: &[Sample]) {
        let more = samples.len() as u32;
        match &mut self.run {
            Some(SampleRun::Samples { segment, count }) if *segment == id => *count += more,
            _ => {
                self.close_run();
                self.run = Some(SampleRun::Samples { segment: id, count: more });
            }
        }
        self.samples.extend_from_slice(samples);
    }

    pub fn push_other(&mut self, event: &Event) {
        self.close_run();
        self.line(event);
    }

    pub fn sample_count(&self) -> usize {
        self.samples.len()
    }

    pub fn text_bytes(&self) -> usize {
        self.text.len()
    }

    pub fn deflate(mut self) -> Vec<u8> {
        self.close_run();
        let length = (self.text.len() as u32).to_le_bytes();
        let mut pieces = vec![[&length[..], &self.text].concat()];
        pieces.extend(columns::encode(&self.samples));
        deflate(&pieces)
    }

    fn close_run(&mut self) {
        if let Some(run) = self.run.take() {
            self.line(&run);
        }
    }

    /// Skips events without a JSON form. Only profiler traces have them, and are never recorded.
    fn line(&mut self, value: &impl Serialize) {
        let start = self.text.len();
        match serde_json::to_writer(&mut self.text, value) {
            Ok(()) => self.text.push(b'\n'),
            Err(_) => self.text.truncate(start),
        }
    }
}

fn deflate(pieces: &[Vec<u8>]) -> Vec<u8> {
    // Deflate stores what it cannot shrink, so each piece fits in a single call.
    let room = pieces.iter().map(|piece| piece.len() + piece.len() / 4 + 64).sum();
    let mut packed = Vec::with_capacity(room);
    let mut deflater = Compress::new(Compression::new(4), false);
    for (index, piece) in pieces.iter().enumerate() {
        let flush = match piece.len() {
            _ if index + 1 == pieces.len() => FlushCompress::Finish,
            OWN_CODE_FROM_BYTES.. => FlushCompress::Partial,
            _ => FlushCompress::None,
        };
        let outcome = deflater.compress_vec(piece, &mut packed, flush);
        debug_assert!(outcome.is_ok());
    }
    packed.shrink_to_fit();
    packed
}

pub struct Contents {
    pub events: Vec<Event>,
    /// Events of a kind that we know, with fields that we cannot read.
    pub unreadable: u64,
}

/// `None` for a malformed payload.
pub fn decode(payload: &[u8]) -> Option<Contents> {
    let mut bytes = Vec::new();
    let limit = MAX_INFLATED_BYTES as u64 + 1;
    let size = DeflateDecoder::new(payload).take(limit).read_to_end(&mut bytes).ok()?;
    let length = block::word(&bytes, 0).filter(|_| size <= MAX_INFLATED_BYTES)?;
    let (text, columns) = bytes[4..].split_at_checked(length as usize)?;

    let mut contents = Contents { events: Vec::new(), unreadable: 0 };
    let mut runs = Vec::new();
    for line in text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
        if let Ok(SampleRun::Samples { segment, count }) = serde_json::from_slice(line) {
            runs.push((contents.events.len(), count as usize));
            contents.events.push(Event::Samples { segment, samples: Vec::new() });
            continue;
        }
        match serde_json::from_slice(line) {
            Ok(event) => contents.events.push(event),
            Err(error) => contents.unreadable += u64::from(!is_new_kind(line, &error)),
        }
    }

    let count = runs.iter().map(|&(_, count)| count).sum();
    let samples = (count <= MAX_SAMPLES).then(|| columns::decode(columns, count))??;
    let mut rest = &samples[..];
    for (index, count) in runs {
        if let Event::Samples { samples, .. } = &mut contents.events[index] {
            *samples = rest.split_off(..count)?.to_vec();
        }
    }
    Some(contents)
}

/// Whether `error` is about an unknown kind of event (or of `system` event), not about a field.
fn is_new_kind(line: &[u8], error: &serde_json::Error) -> bool {
    let read = &line[..error.column().min(line.len())];
    let read = read.strip_prefix(br#"{"system":"#).unwrap_or(read);
    error.is_data() && !read.contains(&b':') && !read.ends_with(br#""samples""#)
}
