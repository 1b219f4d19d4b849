//! Finds the list of cycles in a benchmark's JSON, such as `{"model": "a", "latency_ms": [4.9]}`.

use super::json::{TRACE_KEYS, members};
use crate::formats::json::{Buffer, ScanError, Scanner, unescaped};
use crate::formats::logs::Text;
use crate::formats::logs::durations::Heading;
use crate::model::Failure;
use crate::model::text::printable;

/// What a member of the object holds.
#[derive(Clone, Copy, PartialEq)]
enum Value {
    /// A list of numbers under a name such as "latency_ms".
    Durations,
    /// A list of objects that have such a name.
    Records,
    Other,
}

pub fn has_list(head: &[u8]) -> bool {
    // Before its events, a trace may have lists whose names look like durations.
    if memchr::memmem::find(head, b"\"traceEvents\"").is_some() {
        return false;
    }
    let (mut scanner, mut first) = (Scanner::new(head), true);
    let mut next =
        || next_member(&mut scanner, std::mem::take(&mut first), |_, value| value != Value::Other);
    std::iter::from_fn(|| next().ok().flatten()).any(|(_, value)| value != Value::Other)
}

/// Reads up to the first list of cycles, or to the one that `total` names, and gives its key.
pub fn enter(buffer: &mut Buffer<Text>, total: Option<&str>) -> Result<String, Failure> {
    let is_wanted = |key: &str, value| match value {
        Value::Durations => total.is_none_or(|total| total == key),
        other => other == Value::Records,
    };
    let mut first = true;
    while let Some((key, value)) = buffer.next(|scanner| next_member(scanner, first, is_wanted))? {
        if is_wanted(&key, value) {
            return Ok(key);
        }
        first = false;
    }
    let total = printable(total.unwrap_or_default());
    Err(Failure::input(format!("it has no list of durations called `{total}`. Check --total")))
}

/// Reads the rest of the object. Fails if it has more such lists, unless the user chose this one.
pub fn leave(buffer: &mut Buffer<Text>, key: &str, is_chosen: bool) -> Result<(), Failure> {
    let mut lists = vec![format!("`{}`", printable(key))];
    while let Some((key, value)) =
        buffer.next(|scanner| next_member(scanner, false, |_, _| false))?
    {
        lists.extend((value == Value::Durations).then(|| format!("`{}`", printable(&key))));
    }
    if lists.len() == 1 || is_chosen {
        return Ok(());
    }
    let lists = lists.join(", ");
    Err(Failure::input(format!(
        "it has several lists of durations: {lists}. Name one with --total"
    )))
}

/// Reads a key, and skips its value unless `stop_at` wants it. `None` at the end of the object.
fn next_member(
    scanner: &mut Scanner,
    first: bool,
    stop_at: impl Fn(&str, Value) -> bool,
) -> Result<Option<(String, Value)>, ScanError> {
    if first {
        scanner.expect(b'{', "an object")?;
    }
    if !scanner.another(first, b'}')? {
        return Ok(None);
    }
    let key = unescaped(scanner.key()?).into_owned();
    let value = classify(&key, &mut scanner.clone())?;
    if !stop_at(&key, value) {
        scanner.value()?;
    }
    Ok(Some((key, value)))
}

fn classify(key: &str, scanner: &mut Scanner) -> Result<Value, ScanError> {
    if TRACE_KEYS.contains(&key.as_bytes()) {
        return Err(ScanError::Expected("a log, not a profiler's events"));
    }
    let is_duration = |name: &str| {
        let heading = Heading::new(name);
        (heading.unit.is_some() || heading.may_be_duration()) && !heading.is_clock()
    };
    let has_duration =
        |members: &[(Vec<u8>, _)]| members.iter().any(|it| is_duration(&unescaped(&it.0)));
    Ok(match scanner.accept(b'[')?.then(|| scanner.peek()).transpose()? {
        Some(b'0'..=b'9') if is_duration(key) => Value::Durations,
        Some(b'{') if has_duration(&members(scanner)?) => Value::Records,
        _ => Value::Other,
    })
}
