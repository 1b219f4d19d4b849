//! Leaves out the segments of a recording that proved to be a warm-up.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::{Events, bytes, is_stdin, naming};
use crate::formats::{recording, text};
use crate::model::{Event, Failure, SegmentId, Subject};

/// A segment is withdrawn long after its samples, so this reads `path` ahead, which a pipe does not
/// allow. `events` are those of the same file.
pub fn without_withdrawn(events: Events, path: &Path) -> Result<Events, Failure> {
    if is_stdin(path) || !path.is_file() {
        return Ok(events);
    }
    let withdrawn = withdrawn_in(path).map_err(naming(path))?;
    Ok(Box::new(events.filter_map(move |mut event| {
        let segment = event.as_mut().ok().and_then(Event::segment_mut);
        (!segment.is_some_and(|id| withdrawn.contains(id))).then_some(event)
    })))
}

fn withdrawn_in(path: &Path) -> Result<BTreeSet<SegmentId>, Failure> {
    let decoded = text::decode(bytes(path, Arc::new(|_| ()))?)?;
    if !recording::recognise(&decoded.head) {
        return Ok(BTreeSet::new());
    }
    // Only `watch` withdraws segments, so another recording need not be read to its end.
    let may_withdraw = |event: &Event| match event {
        Event::SegmentStart(start) => start.subject == Subject::Program,
        _ => true,
    };
    let events = recording::Reader::new(decoded.reader, &decoded.head)?.map_while(Result::ok);
    let withdrawn = events.take_while(may_withdraw).filter_map(|event| match event {
        Event::Withdrawn { segment } => Some(segment),
        _ => None,
    });
    Ok(withdrawn.collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::recording::{BlockWriter, Packer};
    use crate::formats::testing::{launches, run, samples_of};
    use crate::model::SegmentStart;
    use crate::model::trace::TraceFilter;

    #[test]
    fn a_segment_that_is_withdrawn_later_is_left_out_from_its_start() {
        let start = |id| {
            let (id, subject) = (SegmentId(id), Subject::Program);
            Event::SegmentStart(Box::new(SegmentStart { id, subject, ..SegmentStart::default() }))
        };
        let withdrawal = Event::Withdrawn { segment: SegmentId(0) };
        let (mut packer, mut writer) = (Packer::default(), BlockWriter::default());
        let mut recorded = Vec::new();
        for event in
            [run(), start(0), launches(0, 0..30), withdrawal, start(1), launches(1, 30..40)]
        {
            packer.push(&event, |packed| writer.events(&packed, &mut recorded));
        }
        packer.seal().inspect(|packed| writer.events(packed, &mut recorded));
        writer.end(None, &mut recorded);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, recorded).unwrap();

        let all = super::super::open(file.path(), &TraceFilter::default(), Arc::new(|_| ()));
        let kept = without_withdrawn(all.unwrap(), file.path()).unwrap();
        let kept: Vec<_> = kept.map(Result::unwrap).collect();
        assert_eq!(samples_of(&kept), samples_of(&[launches(1, 30..40)]));
    }
}
