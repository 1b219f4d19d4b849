//! Finds the list of cycles in a benchmark's JSON, such as `{"model": "a", "latency_ms": [4.9]}`.
//! It may be inside further objects, and is then named by all their keys.

use super::json_members::{TRACE_KEYS, members};
use crate::formats::json::{Buffer, ScanError, Scanner, unescaped};
use crate::formats::logs::cycle::Text;
use crate::formats::logs::heading::Heading;
use crate::model::Failure;
use crate::model::text::printable;

const MOST_LEVELS: usize = 8;

/// What a member of an object holds.
#[derive(Clone, Copy, PartialEq)]
enum Value {
    /// A list of numbers under a name such as "latency_ms".
    Durations,
    /// A list of objects that have such a name.
    Records,
    Object,
    Other,
}

/// The list that is read.
pub struct List {
    /// Such as "results.gpu.latency_ms".
    pub name: String,
    is_chosen: bool,
    walk: Walk,
}

/// A place among nested objects.
#[derive(Clone, Default)]
struct Walk {
    /// The keys of the open objects, but for the outermost.
    path: Vec<String>,
    /// Whether the innermost object has had a member.
    has_member: bool,
}

enum Step {
    List(String, Value),
    Passed,
    End,
}

pub fn has_list(head: &[u8]) -> bool {
    // Before its events, a trace may have lists whose names look like durations.
    if memchr::memmem::find(head, b"\"traceEvents\"").is_some() {
        return false;
    }
    let (mut scanner, mut walk) = (Scanner::new(head), Walk::default());
    loop {
        match walk.step(&mut scanner, |_, _| true) {
            Ok(Step::List(..)) => return true,
            Ok(Step::Passed) => {}
            Ok(Step::End) | Err(_) => return false,
        }
    }
}

/// Reads up to the first list of cycles, or to the one that `total` names.
pub fn enter(buffer: &mut Buffer<Text>, total: Option<&str>) -> Result<List, Failure> {
    let is_wanted =
        |name: &str, value| value == Value::Records || total.is_none_or(|it| it == name);
    let mut walk = Walk::default();
    loop {
        match buffer.next(|scanner| walk.step(scanner, is_wanted))? {
            Step::List(name, value) if is_wanted(&name, value) => {
                return Ok(List { name, is_chosen: total.is_some(), walk });
            }
            Step::List(..) | Step::Passed => {}
            Step::End => break,
        }
    }
    let total = printable(total.unwrap_or_default());
    Err(Failure::input(format!("it has no list of durations called `{total}`. Check --total")))
}

/// Reads the rest of the file. Fails if it has more such lists, unless the user chose this one.
pub fn leave(buffer: &mut Buffer<Text>, list: &List) -> Result<(), Failure> {
    let (mut walk, mut lists) = (list.walk.clone(), vec![format!("`{}`", printable(&list.name))]);
    loop {
        match buffer.next(|scanner| walk.step(scanner, |_, _| false))? {
            Step::List(name, Value::Durations) => lists.push(format!("`{}`", printable(&name))),
            Step::List(..) | Step::Passed => {}
            Step::End => break,
        }
    }
    if lists.len() == 1 || list.is_chosen {
        return Ok(());
    }
    let lists = lists.join(", ");
    Err(Failure::input(format!(
        "it has several lists of durations: {lists}. Name one with --total"
    )))
}

impl Walk {
    /// Reads a key or the end of an object. It skips the value, unless that is an object or a list
    /// that `stop_at` wants. Nothing changes on an error, so that the step can be tried again.
    fn step(
        &mut self,
        scanner: &mut Scanner,
        stop_at: impl Fn(&str, Value) -> bool,
    ) -> Result<Step, ScanError> {
        if !self.has_member {
            scanner.expect(b'{', "an object")?;
        }
        if !scanner.another(!self.has_member, b'}')? {
            self.has_member = true;
            return Ok(if self.path.pop().is_some() { Step::Passed } else { Step::End });
        }
        let key = unescaped(scanner.key()?).into_owned();
        if self.path.is_empty() && TRACE_KEYS.contains(&key.as_bytes()) {
            return Err(ScanError::Expected("a log, not a profiler's events"));
        }
        let name = [&self.path[..], std::slice::from_ref(&key)].concat().join(".");
        let value = classify(&name, &mut scanner.clone())?;
        let is_list = matches!(value, Value::Durations | Value::Records);
        if value == Value::Object && self.path.len() < MOST_LEVELS {
            self.path.push(key);
            self.has_member = false;
            return Ok(Step::Passed);
        }
        if !(is_list && stop_at(&name, value)) {
            scanner.value()?;
        }
        self.has_member = true;
        Ok(if is_list { Step::List(name, value) } else { Step::Passed })
    }
}

fn classify(name: &str, scanner: &mut Scanner) -> Result<Value, ScanError> {
    let is_duration = |name: &str| {
        let heading = Heading::new(name);
        (heading.unit.is_some() || heading.may_be_duration()) && !heading.is_clock()
    };
    let has_duration =
        |members: &[(Vec<u8>, _)]| members.iter().any(|it| is_duration(&unescaped(&it.0)));
    if scanner.peek()? == b'{' {
        return Ok(Value::Object);
    }
    Ok(match scanner.accept(b'[')?.then(|| scanner.peek()).transpose()? {
        Some(b'0'..=b'9') if is_duration(name) => Value::Durations,
        Some(b'{') if has_duration(&members(scanner)?) => Value::Records,
        _ => Value::Other,
    })
}
