//! A JSON list of flat objects or of numbers, or one object on each line.

use csv::ByteRecord;

use super::{Records, Shape, json_object};
use crate::formats::json::{Buffer, ScanError, Scanner, unescaped};
use crate::formats::logs::Text;
use crate::formats::text::{Numbers, Row};
use crate::model::Failure;

const ADVICE: &str = "A log in JSON is a list of objects or of numbers, or one object on each line";
/// The column of a list of bare numbers.
const VALUE: &[u8] = b"value";
/// The columns are the keys of so many items, since the first may only describe the run.
const SURVEYED: usize = 32;
/// Only a profiler's events have these keys.
pub const TRACE_KEYS: [&[u8]; 5] =
    [b"ph", b"traceEvents", b"schemaVersion", b"deviceProperties", b"Type"];

type Members = Vec<(Vec<u8>, Vec<u8>)>;

pub struct JsonRecords {
    buffer: Buffer<Text>,
    in_list: bool,
    /// The list's key, if it is a member of an object, and whether the user chose it.
    member: Option<(String, bool)>,
    /// The line of a last object that was never completed.
    cut_at: Option<u64>,
    ended: bool,
    keys: Vec<Vec<u8>>,
    /// The surveyed items and their lines, last first.
    ahead: Vec<(Members, u64)>,
    record: ByteRecord,
}

impl JsonRecords {
    pub fn recognise(head: &[u8]) -> bool {
        Self::is_list_or_lines(head) || json_object::has_list(head)
    }

    fn is_list_or_lines(head: &[u8]) -> bool {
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
        let member = member.transpose()?.map(|key| (key, total.is_some()));
        let in_list = buffer.next(|scanner| scanner.accept(b'['))?;
        let (keys, ahead, record) = Default::default();
        let mut records =
            Self { buffer, in_list, member, cut_at: None, ended: false, keys, ahead, record };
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
        Ok(records)
    }

    fn next_item(&mut self) -> Result<Option<(Members, u64)>, Failure> {
        self.ended |= !self.in_list && self.buffer.is_at_end()?;
        if self.ended {
            return Ok(None);
        }
        let value = self.member.as_ref().map_or(VALUE, |(key, _)| key.as_bytes());
        let item = self.buffer.next(|scanner| {
            scanner.accept(b',')?;
            match scanner.peek()? {
                b']' => scanner.accept(b']').map(|_| None),
                b'{' => members(scanner).map(Some),
                _ if self.in_list => Ok(Some(vec![(value.to_vec(), scanner.value()?.to_vec())])),
                _ => Err(ScanError::Expected("an object")),
            }
        });
        if item.is_err() && !self.in_list && self.buffer.is_truncated() {
            (self.ended, self.cut_at) = (true, Some(self.buffer.line() + 1));
            return Ok(None);
        }
        let item = item?;
        self.ended = item.is_none();
        if let (true, Some((key, is_chosen))) = (self.ended, &self.member) {
            json_object::leave(&mut self.buffer, key, *is_chosen)?;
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
        Shape { format: "JSON log", names, numbers: Numbers::PLAIN, sparse: true }
    }

    fn next_row(&mut self) -> Result<Option<Row<'_>>, Failure> {
        let item = self.ahead.pop().map_or_else(|| self.next_item(), |item| Ok(Some(item)))?;
        let Some((members, line)) = item else { return Ok(None) };
        self.record.clear();
        for key in &self.keys {
            let member = members.iter().find(|(other, _)| other == key);
            self.record.push_field(member.map_or(&[], |(_, value)| value));
        }
        Ok(Some(Row { record: &self.record, line }))
    }

    fn warnings(&self) -> Vec<String> {
        Vec::from_iter(self.cut_at.map(|line| format!("Line {line} is cut short, and left out.")))
    }
}

/// An object's members. Those of an object inside it are named "outer.inner".
pub fn members(scanner: &mut Scanner) -> Result<Members, ScanError> {
    let mut members = Members::new();
    scanner.members(|scanner, key| {
        if scanner.peek()? != b'{' {
            members.push((key.to_vec(), scanner.value()?.to_vec()));
            return Ok(());
        }
        scanner.members(|scanner, inner| {
            members.push(([key, b".", inner].concat(), scanner.value()?.to_vec()));
            Ok(())
        })
    })?;
    Ok(members)
}
