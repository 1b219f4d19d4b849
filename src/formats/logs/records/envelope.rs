//! Printed lines that a collector of logs has wrapped in JSON, one object on each line.

use super::fields::longest_time_in;
use super::json_members::members;
use crate::formats::json::{Scanner, unescaped};
use crate::formats::logs::heading::Heading;
use crate::formats::text::lines;
use crate::model::LogOptions;

/// The key of the printed line, and the keys that may say when it came.
const COLLECTORS: [Envelope; 2] = [
    // Docker's json-file driver.
    Envelope { message: "log", stamps: &["time"] },
    // `journalctl -o json`.
    Envelope { message: "MESSAGE", stamps: &["__REALTIME_TIMESTAMP"] },
];
const STAMPS: &[&str] = &["time", "timestamp", "@timestamp", "ts", "asctime"];
/// A program's own structured log may have its times in such a key, or in keys of their own.
const LOGGERS: [Envelope; 2] =
    [Envelope { message: "message", stamps: STAMPS }, Envelope { message: "msg", stamps: STAMPS }];

#[derive(Clone, Copy)]
pub struct Envelope {
    message: &'static str,
    stamps: &'static [&'static str],
}

impl Envelope {
    pub fn find(head: &[u8], options: &LogOptions) -> Option<Self> {
        let objects = || lines(head).map(|line| line.text).filter(|text| text.starts_with(b"{"));
        let first = objects().take(2).filter_map(|text| members(&mut Scanner::new(text)).ok());
        let keys: Vec<_> = first.flatten().map(|(key, _)| unescaped(&key).into_owned()).collect();
        let has = |name: &str| keys.iter().any(|key| key == name);
        if options.total.as_deref().is_some_and(has) {
            return None;
        }
        let has_times = |envelope: &Self| {
            let messages = objects().filter_map(|text| envelope.open(text));
            messages.filter(|(message, _)| longest_time_in(message).is_some()).count() >= 2
        };
        let has_own_durations = || {
            let all = objects().filter_map(|text| members(&mut Scanner::new(text)).ok()).flatten();
            all.map(|(key, _)| Heading::new(&unescaped(&key)))
                .any(|it| it.is_duration() || it.unit.is_some() && !it.is_clock())
        };
        let collector = COLLECTORS.into_iter().find(|it| has(it.message) && has(it.stamps[0]));
        collector.or_else(|| {
            LOGGERS.into_iter().find(|it| has(it.message) && has_times(it) && !has_own_durations())
        })
    }

    /// The printed line and its time. `None` if the object is broken or has no message.
    pub fn open(&self, object: &[u8]) -> Option<(String, Option<String>)> {
        let (mut scanner, mut message, mut stamp) = (Scanner::new(object), None, None);
        let scanned = scanner.members(|scanner, key| {
            let (is_list, value) = (scanner.peek()? == b'[', scanner.value()?);
            if key == self.message.as_bytes() {
                // journald writes a line with colours as a list of its bytes.
                let bytes =
                    is_list.then(|| serde_json::from_slice::<Vec<u8>>(value).ok()).flatten();
                let text = bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
                message = Some(text.unwrap_or_else(|| unescaped(value).into_owned()));
            } else if self.stamps.iter().any(|stamp| key == stamp.as_bytes()) {
                stamp = Some(unescaped(value).into_owned());
            }
            Ok(())
        });
        let is_sound = scanner.peek().is_err() && !object.contains(&0);
        scanned.ok().filter(|()| is_sound)?;
        Some((message?.trim_end().to_owned(), stamp))
    }
}
