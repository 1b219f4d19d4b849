//! The JSON that PyTorch's profiler (Kineto) writes, read as a stream.

mod broken;
mod builder;
mod event;
mod list;

use std::io::Read;

use builder::Builder;
use event::identifier;

use super::{Retention, advice};
use crate::formats::json::Buffer;
use crate::model::Failure;
use crate::model::trace::Trace;

/// Any JSON object or list of objects: the events may come after megabytes of other things.
pub fn recognise(head: &[u8]) -> bool {
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!((marks.next(), marks.next()), (Some(b'{'), Some(b'"')) | (Some(b'['), Some(b'{')))
}

pub fn read(reader: impl Read, retention: &Retention) -> Result<Trace, Failure> {
    let mut buffer = Buffer::new(reader, advice::PYTORCH);
    let mut builder = Builder::new(retention);
    // Tools that trim or merge traces may leave the bare list of events.
    if buffer.next(|scanner| scanner.peek())? == b'[' {
        list::read(&mut buffer, &mut builder)?;
    } else {
        read_object(&mut buffer, &mut builder)?;
    }
    let mut trace = builder.finish()?;
    if !buffer.is_at_end()? {
        trace.warnings.push(format!(
            "The file goes on after line {}, where its first trace ends. That part is left out: \
             give each trace a file of its own, and name them all to `gpulat analyze`.",
            buffer.line()
        ));
    }
    Ok(trace)
}

fn read_object(buffer: &mut Buffer<impl Read>, builder: &mut Builder) -> Result<(), Failure> {
    buffer.next(|scanner| scanner.expect(b'{', "an object"))?;
    let (mut first, mut has_events) = (true, false);
    while buffer.next(|scanner| scanner.another(first, b'}'))? {
        first = false;
        match buffer.next(|scanner| scanner.key().map(<[u8]>::to_vec))?.as_slice() {
            b"traceEvents" => {
                has_events = true;
                list::read(buffer, builder)?;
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
    if has_events {
        return Ok(());
    }
    let (pytorch, nsys) = (advice::PYTORCH, advice::NSYS);
    Err(Failure::input(format!(
        "this JSON has no traceEvents, so it is not a PyTorch profiler trace. {pytorch}. {nsys}. \
         For a list of durations inside it, use `jq .KEY FILE | gpulat analyze -`"
    )))
}
