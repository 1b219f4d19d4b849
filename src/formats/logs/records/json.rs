//! A JSON list of flat objects or of numbers, or one object on each line.

use std::mem::take;

use csv::ByteRecord;
use itertools::Itertools;

use super::fields::longest_time_in;
use super::json_members::{Members, TRACE_KEYS, members, read_members};
use super::json_object::{self, List};
use super::shape::{Form, Records, Shape};
use crate::formats::json::{Buffer, ScanError, Scanner, unescaped};
use crate::formats::logs::cycle::{Skipped, Text};
use crate::formats::logs::heading::Heading;
use crate::formats::text::{Numbers, Row, to_text};
use crate::model::Failure;
use crate::model::plausibility::Doubt;

const ADVICE: &str = "A log in JSON is a list of objects or of numbers, or one object on each line";
/// The column of a list of bare numbers.
const VALUE: &[u8] = b"value";
/// The columns are the keys of so many items, since the first may only describe the run.
const SURVEYED: usize = 32;

pub struct JsonRecords {
    buffer: Buffer<Text>,
    in_list: bool,
    /// The list, if it is inside an object.
    member: Option<List>,
    /// The objects that are torn, or whose duration has a garbled name.
    broken: Skipped,
    ended: bool,
    keys: Vec<Vec<u8>>,
    /// Those of `keys` that name durations, and that most surveyed items have.
    usual: Vec<(usize, Heading)>,
    /// The surveyed items and their lines, last first.
    ahead: Vec<(Members, u64)>,
    /// The members of the row before, kept for their memory.
    spare: Members,
    record: ByteRecord,
}

impl JsonRecords {
    pub fn recognise(head: &[u8]) -> bool {
        Self::is_list_or_lines(head) || json_object::has_list(head)
    }

    /// The first of many objects may be torn.
    fn is_list_or_lines(head: &[u8]) -> bool {
        let second = memchr::memchr(b'\n', head).map(|end| &head[end + 1..]);
        Self::starts_as_list_or_lines(head)
            || head.starts_with(b"{")
                && memchr::memmem::find(head, b"\"traceEvents\"").is_none()
                && second
                    .is_some_and(|it| it.starts_with(b"{") && Self::starts_as_list_or_lines(it))
    }

    fn starts_as_list_or_lines(head: &[u8]) -> bool {
        let mut scanner = Scanner::new(head);
        let in_list = scanner.accept(b'[') == Ok(true);
        match scanner.peek() {
            Ok(b'{') => members(&mut scanner).is_ok_and(|members| {
                !members.iter().any(|(key, _)| TRACE_KEYS.contains(&key.as_slice()))
                    && (in_list || scanner.peek() == Ok(b'{'))
            }),
            Ok(b'0'..=b'9') if in_list => {
                let list = head.trim_ascii().strip_suffix(b"]").unwrap_or(head);
                !list.iter().any(|byte| b"]:".contains(byte)) && list.contains(&b',')
            }
            _ => false,
        }
    }

    pub fn new(text: Text, head: &[u8], total: Option<&str>) -> Result<Self, Failure> {
        let mut buffer = Buffer::new(text, ADVICE);
        let member =
            (!Self::is_list_or_lines(head)).then(|| json_object::enter(&mut buffer, total));
        let member = member.transpose()?;
        let in_list = buffer.next(|scanner| scanner.accept(b'['))?;
        let (broken, keys, usual, ahead, spare, record) = Default::default();
        let mut records = Self {
            buffer,
            in_list,
            member,
            broken,
            ended: false,
            keys,
            usual,
            ahead,
            spare,
            record,
        };
        while records.ahead.len() < SURVEYED
            && let Some(item) = records.next_item()?
        {
            for (key, _) in &item.0 {
                if !records.keys.contains(key) {
                    records.keys.push(key.clone());
                }
            }
            records.ahead.insert(0, item);
        }
        let is_usual = |key: &Vec<u8>| {
            let items = records.ahead.iter().filter(|item| item.0.iter().any(|it| it.0 == *key));
            items.count() * 2 >= records.ahead.len()
        };
        let headings = records.keys.iter().enumerate().filter(|(_, key)| is_usual(key));
        let headings = headings.map(|(index, key)| (index, Heading::new(&unescaped(key))));
        records.usual = headings.filter(|(_, heading)| heading.is_about_time()).collect();
        Ok(records)
    }

    /// Looks for a usual time that an item lacks under another name: in another unit it is read,
    /// and under a garbled name it is counted as broken.
    fn mend(&mut self, members: &mut Members, line: u64) {
        for (index, usual) in &self.usual {
            let key = &self.keys[*index];
            if members.iter().any(|member| member.0 == *key) {
                continue;
            }
            let is_unusual = |name: &Vec<u8>| self.usual.iter().all(|it| self.keys[it.0] != *name);
            for (name, value) in members.iter_mut().filter(|member| is_unusual(&member.0)) {
                let own = Heading::new(&unescaped(name));
                if let Some(unit) = own.unit.filter(|_| own.is_same_but_for_unit(usual)) {
                    value.extend(unit.to_string().bytes());
                    name.clone_from(key);
                } else if strsim::generic_levenshtein(&*name, key) <= key.len() / 4 {
                    self.broken.add(line, || [name, &b": "[..], value].concat());
                }
            }
        }
    }

    /// The times of an item that are not among the usual ones, in the words of a printed line.
    #[cold]
    fn other_times(&self, members: &Members) -> String {
        let mut usual = self.usual.iter().map(|(_, heading)| heading);
        let usual_unit = usual.find(|it| it.is_duration()).and_then(|it| it.unit);
        let is_unusual = |name: &Vec<u8>| self.usual.iter().all(|it| self.keys[it.0] != *name);
        let in_words = |(name, value): &(Vec<u8>, Vec<u8>)| {
            let (name, value) = (unescaped(name), to_text(value));
            let heading = Heading::new(&name);
            let is_bare = heading.unit.is_none() && heading.is_duration();
            let unit = usual_unit.filter(|_| is_bare).map_or("", <&str>::from);
            (!heading.is_clock()).then(|| format!("{name}: {value}{unit}"))
        };
        let numeric = members.iter().filter(|member| member.1.iter().any(u8::is_ascii_digit));
        let texts = numeric.filter(|member| is_unusual(&member.0)).filter_map(in_words);
        texts.filter(|text| longest_time_in(text).is_some()).join(", ")
    }

    fn next_item(&mut self) -> Result<Option<(Members, u64)>, Failure> {
        self.ended |= !self.in_list && self.buffer.is_at_end()?;
        if self.ended {
            return Ok(None);
        }
        let value = self.member.as_ref().map_or(VALUE, |list| list.name.as_bytes());
        let mut scan = |scanner: &mut Scanner| {
            scanner.accept(b',')?;
            match scanner.peek()? {
                b']' => scanner.accept(b']').map(|_| None),
                b'{' => {
                    read_members(scanner, &mut self.spare).map(|()| Some(take(&mut self.spare)))
                }
                _ if self.in_list => Ok(Some(vec![(value.to_vec(), scanner.value()?.to_vec())])),
                _ => Err(ScanError::Expected("an object")),
            }
        };
        let mut item = self.buffer.next(&mut scan);
        // Among objects on lines of their own, a torn one costs only itself.
        while item.is_err() && !self.in_list {
            let mut text = Vec::new();
            self.buffer
                .next(|scanner| scanner.peek().map(|_| text = scanner.rest_of_line().to_vec()))?;
            self.broken.add(self.buffer.line(), || text);
            if !self.buffer.skip_to(|rest| rest.starts_with(b"{\""))? {
                self.ended = true;
                return Ok(None);
            }
            item = self.buffer.next(&mut scan);
        }
        let item = item?;
        self.ended = item.is_none();
        if let (true, Some(list)) = (self.ended, &self.member) {
            json_object::leave(&mut self.buffer, list)?;
        }
        if self.ended && !self.buffer.is_at_end()? {
            let line = self.buffer.line();
            let message =
                format!("line {line}: more follows the list. Give each a file of its own");
            return Err(Failure::input(message));
        }
        Ok(item.map(|members| (members, self.buffer.line())))
    }
}

impl Records for JsonRecords {
    fn shape(&self) -> Shape {
        let names = self.keys.iter().map(|key| unescaped(key).into_owned()).collect();
        Shape::new("JSON log", Form::Objects, names, Numbers::PLAIN)
    }

    fn next_row(&mut self) -> Result<Option<Row<'_>>, Failure> {
        let item = self.ahead.pop().map_or_else(|| self.next_item(), |item| Ok(Some(item)))?;
        let Some((mut members, line)) = item else { return Ok(None) };
        self.mend(&mut members, line);
        self.record.clear();
        for key in &self.keys {
            let member = members.iter().find(|(other, _)| other == key);
            self.record.push_field(member.map_or(&[], |(_, value)| value));
        }
        if self.usual.iter().any(|&(index, _)| self.record[index].is_empty()) {
            let others = self.other_times(&members);
            self.record.push_field(others.as_bytes());
        }
        self.spare = members;
        Ok(Some(Row { record: &self.record, line }))
    }

    fn doubts(&self) -> Vec<Doubt> {
        Vec::from_iter(self.broken.doubt("as torn or unreadable", ""))
    }
}
