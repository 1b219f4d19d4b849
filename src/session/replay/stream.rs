//! An input as a stream of events that can be copied at any point, and so read again from there.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use crate::formats::recording::{self, BlockWriter, Packer};
use crate::model::trace::TraceFilter;
use crate::model::{Event, Failure, Sample, Subject};
use crate::session::input;

/// A trace's samples are cut into batches of this many, so that its segments can interleave.
const TRACE_BATCH: usize = 256;

#[derive(Clone)]
pub enum EventStream {
    /// The user's recording, or an unnamed temporary one into which other input was converted.
    Recording(Box<recording::Reader<SharedFile>>),
    /// A trace has been in memory as a whole anyway.
    Trace { events: Arc<[Event]>, next: usize },
}

/// Makes the stream from the events of the first reading.
pub enum StreamWriter {
    /// The input can be read again as it is.
    Ready(EventStream),
    Copy {
        file: File,
        packer: Box<Packer>,
        encoder: BlockWriter,
    },
    Trace(Vec<Event>),
}

impl StreamWriter {
    pub fn new(path: &Path, filter: &TraceFilter) -> io::Result<Self> {
        Ok(match plain_recording(path).filter(|_| *filter == TraceFilter::default()) {
            Some(stream) => Self::Ready(stream),
            None => Self::Copy {
                file: tempfile::tempfile()?,
                packer: Box::default(),
                encoder: BlockWriter::default(),
            },
        })
    }

    pub fn push(&mut self, event: &Event) -> io::Result<()> {
        match (&mut *self, event) {
            (Self::Copy { .. }, Event::SegmentStart(start)) if start.subject == Subject::Trace => {
                *self = Self::Trace(Vec::new());
            }
            (Self::Copy { file, packer, encoder }, _) => {
                let mut bytes = Vec::new();
                packer.push(event, |packed| encoder.events(&packed, &mut bytes));
                file.write_all(&bytes)?;
            }
            (Self::Trace(events), &Event::Samples { segment, ref samples }) => {
                let batch =
                    |samples: &[Sample]| Event::Samples { segment, samples: samples.into() };
                events.extend(samples.chunks(TRACE_BATCH).map(batch));
            }
            _ => {}
        }
        Ok(())
    }

    pub fn finish(self) -> Result<EventStream, Failure> {
        match self {
            Self::Ready(stream) => Ok(stream),
            Self::Copy { mut file, mut packer, mut encoder } => {
                let mut bytes = Vec::new();
                packer.seal().inspect(|packed| encoder.events(packed, &mut bytes));
                encoder.end(None, &mut bytes);
                let file = file.write_all(&bytes).and_then(|()| SharedFile::start_of(file));
                let reader = recording::Reader::new(file.map_err(no_room)?, &[])?;
                Ok(EventStream::Recording(Box::new(reader)))
            }
            Self::Trace(mut events) => {
                events.sort_by_cached_key(|event| match event {
                    Event::Samples { samples, .. } => samples.iter().filter_map(Sample::ends).min(),
                    _ => None,
                });
                Ok(EventStream::Trace { events: events.into(), next: 0 })
            }
        }
    }
}

pub fn no_room(error: io::Error) -> Failure {
    Failure::output(format!(
        "cannot keep a copy to replay from in {}: {error}. Set TMPDIR to another folder",
        std::env::temp_dir().display()
    ))
}

impl EventStream {
    /// Nothing in the middle of a block, where a copy would hold its decoded samples.
    pub fn small_copy(&self) -> Option<Self> {
        match self {
            Self::Recording(reader) => Some(Self::Recording(Box::new(reader.small_copy()?))),
            Self::Trace { .. } => Some(self.clone()),
        }
    }
}

impl Iterator for EventStream {
    type Item = Result<Event, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Self::Recording(reader) => reader.next(),
            Self::Trace { events, next } => {
                *next += 1;
                events.get(*next - 1).cloned().map(Ok)
            }
        }
    }
}

fn plain_recording(path: &Path) -> Option<EventStream> {
    if input::is_stdin(path) || !path.is_file() {
        return None;
    }
    let shared = SharedFile::start_of(File::open(path).ok()?).ok()?;
    let mut head = Vec::new();
    shared.clone().take(64).read_to_end(&mut head).ok()?;
    let reader = recording::Reader::new(shared, &head).ok().filter(|_| recording::recognise(&head));
    reader.map(|reader| EventStream::Recording(Box::new(reader)))
}

/// A read position in a file that its copies share. It ignores what is appended later.
#[derive(Clone)]
pub struct SharedFile {
    file: Arc<File>,
    offset: u64,
    length: u64,
}

impl SharedFile {
    fn start_of(file: File) -> io::Result<Self> {
        Ok(Self { length: file.metadata()?.len(), file: Arc::new(file), offset: 0 })
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.length - self.offset).min(buffer.len() as u64) as usize;
        let count = self.file.read_at(&mut buffer[..wanted], self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
