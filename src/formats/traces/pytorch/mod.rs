//! The JSON that PyTorch's profiler (Kineto) writes, read as a stream.

mod builder;
mod event;

use std::io::Read;

use builder::Builder;
use event::{RawEvent, identifier};

use super::advice;
use crate::formats::json::Buffer;
use crate::model::Failure;
use crate::model::trace::Trace;

/// Any JSON object or list of objects: the events may come after megabytes of other things.
pub fn recognise(head: &[u8]) -> bool {
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!((marks.next(), marks.next()), (Some(b'{'), Some(b'"')) | (Some(b'['), Some(b'{')))
}

pub fn read(reader: impl Read) -> Result<Trace, Failure> {
    let mut buffer = Buffer::new(reader, advice::PYTORCH);
    let mut builder = Builder::default();
    // Tools that trim or merge traces may leave the bare list of events.
    if buffer.next(|scanner| scanner.peek())? == b'[' {
        read_events(&mut buffer, &mut builder)?;
        return builder.finish();
    }
    buffer.next(|scanner| scanner.expect(b'{', "an object"))?;
    let (mut first, mut has_events) = (true, false);
    while buffer.next(|scanner| scanner.another(first, b'}'))? {
        first = false;
        match buffer.next(|scanner| scanner.key().map(<[u8]>::to_vec))?.as_slice() {
            b"traceEvents" => {
                has_events = true;
                read_events(&mut buffer, &mut builder)?;
            }
            b"deviceProperties" => {
                builder.describe_gpus(&buffer.next(|scanner| scanner.value().map(<[u8]>::to_vec))?);
            }
            b"baseTimeNanoseconds" => {
                builder.set_base_time(buffer.next(|scanner| scanner.value().map(identifier))?);
            }
            _ => buffer.next(|scanner| scanner.value().map(drop))?,
        }
    }
    if !has_events {
        let (pytorch, nsys) = (advice::PYTORCH, advice::NSYS);
        return Err(Failure::input(format!(
            "this JSON has no traceEvents, so it is not a PyTorch profiler trace. {pytorch}. {nsys}"
        )));
    }
    builder.finish()
}

fn read_events(buffer: &mut Buffer<impl Read>, builder: &mut Builder) -> Result<(), Failure> {
    buffer.next(|scanner| scanner.expect(b'[', "a list of events"))?;
    let mut first = true;
    loop {
        let more = buffer.next(|scanner| {
            let more = scanner.another(first, b']')?;
            if more {
                builder.add(&RawEvent::scan(scanner)?)?;
            }
            Ok(more)
        })?;
        if !more {
            return Ok(());
        }
        first = false;
    }
}
