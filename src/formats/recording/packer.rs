//! Gathers events into the payloads of blocks.

use std::sync::Arc;

use super::context::Context;
use super::payload::PayloadBuilder;
use crate::model::{Event, Moment, Sample, SourceKind};

/// The samples in a full block. Deflating them takes a few milliseconds.
const FULL_SAMPLES: usize = 8_192;
/// Towards a full block, this many bytes of JSON count as one sample.
const TEXT_BYTES_A_SAMPLE: usize = 16;

/// A compressed payload that is not yet written to a file. Cheap to clone.
#[derive(Clone)]
pub struct Packed {
    pub(super) payload: Arc<[u8]>,
    /// The context before its first event.
    pub(super) before: Arc<Context>,
    pub(super) source: SourceKind,
    /// The earliest and the latest beginning of a sample in it.
    pub span: Option<(Moment, Moment)>,
}

impl Packed {
    pub fn bytes(&self) -> usize {
        self.payload.len()
    }

    /// The context events that a file needs if it starts with this block, at `from`.
    pub fn preface(&self, from: Moment) -> Option<Self> {
        let mut context = Context::clone(&self.before);
        for start in context.segments.values_mut() {
            start.at = start.at.max(from);
        }
        let mut packer = Packer::default();
        context.into_events().for_each(|event| packer.push_other(&event));
        packer.seal()
    }
}

#[derive(Clone)]
pub struct Packer {
    full_samples: usize,
    payload: PayloadBuilder,
    span: Option<(Moment, Moment)>,
    before: Arc<Context>,
    now: Arc<Context>,
}

impl Default for Packer {
    fn default() -> Self {
        Self::for_file_of(u64::MAX)
    }
}

impl Packer {
    /// A small size limit gives small blocks, so that the file gets close to the limit.
    pub fn for_file_of(max_bytes: u64) -> Self {
        Self {
            full_samples: (max_bytes / 100).clamp(1, FULL_SAMPLES as u64) as usize,
            payload: PayloadBuilder::default(),
            span: None,
            before: Arc::default(),
            now: Arc::default(),
        }
    }

    /// Calls `full` with each payload that the event completes.
    pub fn push(&mut self, event: &Event, mut full: impl FnMut(Packed)) {
        let mut seal_if_full = |packer: &mut Self| {
            let text = packer.payload.text_bytes() / TEXT_BYTES_A_SAMPLE;
            if packer.payload.sample_count().max(text) >= packer.full_samples {
                packer.seal().into_iter().for_each(&mut full);
            }
        };
        let Event::Samples { segment, samples } = event else {
            self.push_other(event);
            return seal_if_full(self);
        };
        let mut rest = &samples[..];
        while !rest.is_empty() {
            let samples;
            (samples, rest) =
                rest.split_at(rest.len().min(self.full_samples - self.payload.sample_count()));
            self.payload.push_samples(*segment, samples);
            for begins in samples.iter().filter_map(Sample::begins) {
                let (first, last) = self.span.unwrap_or((begins, begins));
                self.span = Some((first.min(begins), last.max(begins)));
            }
            seal_if_full(self);
        }
    }

    /// The earliest and latest beginning among the samples that are not sealed yet.
    pub fn span(&self) -> Option<(Moment, Moment)> {
        self.span
    }

    /// Compresses the pending events, or gives `None` if there are none.
    pub fn seal(&mut self) -> Option<Packed> {
        (self.payload.sample_count() + self.payload.text_bytes() > 0).then(|| Packed {
            payload: std::mem::take(&mut self.payload).deflate().into(),
            before: std::mem::replace(&mut self.before, Arc::clone(&self.now)),
            source: self.now.source(),
            span: self.span.take(),
        })
    }

    fn push_other(&mut self, event: &Event) {
        if Context::is_changed_by(event) {
            Arc::make_mut(&mut self.now).follow(event);
        }
        self.payload.push_other(event);
    }
}
