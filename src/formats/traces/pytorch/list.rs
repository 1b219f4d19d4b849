//! Reads the list of events. A broken event costs that event alone.

use std::io::Read;

use super::builder::Builder;
use super::event::RawEvent;
use crate::formats::json::{Buffer, Scanner};
use crate::model::Failure;

pub fn read(buffer: &mut Buffer<impl Read>, builder: &mut Builder) -> Result<(), Failure> {
    buffer.next(|scanner| scanner.expect(b'[', "a list of events"))?;
    let mut first = true;
    while buffer.next(|scanner| scanner.another(first, b']'))? {
        let mut matters = true;
        let outcome = buffer.next(|scanner| {
            let mut event = RawEvent::default();
            let scanned = event.scan(scanner);
            matters = Builder::may_need(&event);
            scanned.and_then(|()| builder.add(&event)).map(|()| scanner.empty_values)
        });
        first = outcome.is_err();
        match outcome {
            Ok(0) => {}
            Ok(_) => builder.broken.mended(buffer.line()),
            Err(failure) => {
                // The white space before the event belongs to earlier lines.
                buffer.next(|scanner| scanner.peek())?;
                builder.broken.lost(buffer.line(), matters, &failure);
                if !buffer.skip_to(starts_event)? {
                    // It was the last event, unless the file is cut short.
                    let last = buffer.next(|scanner| scanner.peek())?;
                    let is_cut = buffer.is_truncated() || !b"]}".contains(&last);
                    return if is_cut {
                        Err(failure)
                    } else {
                        buffer.next(|it| it.accept(b']').map(drop))
                    };
                }
            }
        }
    }
    Ok(())
}

/// Whether the text starts with an object whose first member only an event has.
fn starts_event(text: &[u8]) -> bool {
    let mut scanner = Scanner::new(text);
    scanner.accept(b'{') == Ok(true) && matches!(scanner.key(), Ok(b"ph" | b"cat"))
}
