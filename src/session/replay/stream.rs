//! An input as a stream of events that can be copied at any point, and so read again from there.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use crate::formats::recording::{self, BlockWriter, Packer};
use crate::model::trace::TraceFilter;
use crate::model::{Event, Failure, Moment, Subject};
use crate::session::input::{self, Progress};

#[derive(Clone)]
pub enum EventStream {
    /// The user's recording, or an unnamed temporary one into which other input was converted.
    Recording(Box<recording::Reader<SharedFile>>),
    /// A recording cannot hold what only a profiler trace knows.
    Trace { events: Arc<[Event]>, next: usize },
}

/// The first and the last moment of a stream.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeRange {
    pub start: Moment,
    pub end: Moment,
}

impl EventStream {
    pub fn load(
        path: &Path,
        filter: &TraceFilter,
        progress: Progress,
    ) -> Result<(Self, TimeRange), Failure> {
        let mut range = None;
        let mut events = input::open(path, filter, progress)?
            .inspect(|event| event.iter().for_each(|event| widen(&mut range, event)));
        let stream = match plain_recording(path).filter(|_| *filter == TraceFilter::default()) {
            Some(stream) => events.try_for_each(|event| event.map(drop)).map(|()| stream)?,
            None => Self::copy(&mut events)?,
        };
        let empty = || Failure::input(format!("{} holds no launches", input::name(path)));
        Ok((stream, range.ok_or_else(empty)?))
    }

    fn copy(mut events: impl Iterator<Item = Result<Event, Failure>>) -> Result<Self, Failure> {
        let (opening, _) = input::until_first_sample(&mut events)?;
        let is_trace = opening.iter().any(
            |event| matches!(event, Event::SegmentStart(start) if start.subject == Subject::Trace),
        );
        let events = opening.into_iter().map(Ok).chain(events);
        if is_trace {
            return Ok(Self::Trace { events: events.collect::<Result<_, _>>()?, next: 0 });
        }
        let no_room = |error: io::Error| {
            Failure::output(format!(
                "cannot keep a copy to replay from in {}: {error}. Set TMPDIR to another folder",
                std::env::temp_dir().display()
            ))
        };
        let mut file = tempfile::tempfile().map_err(no_room)?;
        let (mut packer, mut encoder, mut bytes) =
            (Packer::default(), BlockWriter::default(), Vec::new());
        for event in events {
            packer.push(&event?, |packed| encoder.events(&packed, &mut bytes));
            file.write_all(&std::mem::take(&mut bytes)).map_err(no_room)?;
        }
        packer.seal().inspect(|packed| encoder.events(packed, &mut bytes));
        encoder.end(None, &mut bytes);
        file.write_all(&bytes).map_err(no_room)?;
        recording::Reader::new(SharedFile::start_of(file).map_err(no_room)?, &[])
            .map(|reader| Self::Recording(Box::new(reader)))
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

/// Playing starts with the first segment: readings from before it have nothing to show.
fn widen(range: &mut Option<TimeRange>, event: &Event) {
    let time = match event {
        Event::System(_) if range.is_none() => None,
        _ => event.time(),
    };
    if let Some(time) = time {
        let TimeRange { start, end } = range.unwrap_or(TimeRange { start: time, end: time });
        *range = Some(TimeRange { start, end: end.max(time) });
    }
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
