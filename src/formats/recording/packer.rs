//! Gathers events into the payloads of blocks.

use std::sync::Arc;

use super::context::Context;
use super::payload::Draft;
use crate::model::{Event, Moment, Sample, SourceKind};

/// A few milliseconds of deflating.
const FULL_SAMPLES: usize = 8_192;
/// This much JSON fills a block as one sample does.
const TEXT_BYTES_A_SAMPLE: usize = 16;

/// A sealed payload that has no place in a file yet. Cheap to clone.
#[derive(Clone)]
pub struct Packed {
    pub(super) payload: Arc<[u8]>,
    /// What held before its first event.
    pub(super) before: Arc<Context>,
    pub(super) source: SourceKind,
    /// The earliest and the latest beginning of a sample in it.
    pub span: Option<(Moment, Moment)>,
}

impl Packed {
    pub fn bytes(&self) -> usize {
        self.payload.len()
    }

    /// What has to come first in a file that starts with this block, at `from`.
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
    draft: Draft,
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
    /// A small file gets small blocks, so that it can be filled.
    pub fn for_file_of(max_bytes: u64) -> Self {
        Self {
            full_samples: (max_bytes / 100).clamp(1, FULL_SAMPLES as u64) as usize,
            draft: Draft::default(),
            span: None,
            before: Arc::default(),
            now: Arc::default(),
        }
    }

    /// Hands over the blocks that become full.
    pub fn push(&mut self, event: &Event, mut full: impl FnMut(Packed)) {
        let mut seal_if_full = |packer: &mut Self| {
            let text = packer.draft.text_bytes() / TEXT_BYTES_A_SAMPLE;
            if packer.draft.sample_count().max(text) >= packer.full_samples {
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
                rest.split_at(rest.len().min(self.full_samples - self.draft.sample_count()));
            self.draft.push_samples(*segment, samples);
            for begins in samples.iter().filter_map(Sample::begins) {
                let (first, last) = self.span.unwrap_or((begins, begins));
                self.span = Some((first.min(begins), last.max(begins)));
            }
            seal_if_full(self);
        }
    }

    /// Of the samples that are not sealed yet.
    pub fn span(&self) -> Option<(Moment, Moment)> {
        self.span
    }

    /// `None` when nothing came since the last time.
    pub fn seal(&mut self) -> Option<Packed> {
        (self.draft.sample_count() + self.draft.text_bytes() > 0).then(|| Packed {
            payload: std::mem::take(&mut self.draft).deflate().into(),
            before: std::mem::replace(&mut self.before, Arc::clone(&self.now)),
            source: self.now.source(),
            span: self.span.take(),
        })
    }

    fn push_other(&mut self, event: &Event) {
        if Context::is_changed_by(event) {
            Arc::make_mut(&mut self.now).follow(event);
        }
        self.draft.push_other(event);
    }
}
