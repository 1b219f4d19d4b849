//! Walks JSON in a slice without building anything.
//!
//! `serde_json` will not do here: profilers write bare `inf` and `undefined`, raw control
//! characters and broken UTF-8 into arguments that we never look at.

use std::borrow::Cow;

pub const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanError {
    /// The slice ended first: try again with more.
    Short,
    Expected(&'static str),
    TooDeep,
}

#[derive(Clone)]
pub struct Scanner<'a> {
    bytes: &'a [u8],
    at: usize,
    /// How many arguments had no value, which is not valid JSON.
    pub empty_values: u64,
}

impl<'a> Scanner<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0, empty_values: 0 }
    }

    pub fn position(&self) -> usize {
        self.at
    }

    /// What is left of the current line, as far as the slice has it.
    pub fn rest_of_line(&self) -> &'a [u8] {
        let rest = self.bytes.get(self.at..).unwrap_or_default();
        &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())]
    }

    /// The next byte that is not white space.
    #[inline]
    pub fn peek(&mut self) -> Result<u8, ScanError> {
        while let Some(&byte) = self.bytes.get(self.at) {
            if byte > b' ' {
                return Ok(byte);
            }
            self.at += 1;
        }
        Err(ScanError::Short)
    }

    /// Passes `byte` if it comes next.
    #[inline]
    pub fn accept(&mut self, byte: u8) -> Result<bool, ScanError> {
        let found = self.peek()? == byte;
        self.at += usize::from(found);
        Ok(found)
    }

    #[inline]
    pub fn expect(&mut self, byte: u8, what: &'static str) -> Result<(), ScanError> {
        if self.accept(byte)? { Ok(()) } else { Err(ScanError::Expected(what)) }
    }

    /// Inside an object or a list: whether another item comes before `close`.
    #[inline]
    pub fn another(&mut self, first: bool, close: u8) -> Result<bool, ScanError> {
        if !first && !self.accept(b',')? {
            return self.expect(close, "a comma or a closing bracket").map(|()| false);
        }
        Ok(!self.accept(close)?)
    }

    #[inline]
    pub fn key(&mut self) -> Result<&'a [u8], ScanError> {
        self.expect(b'"', "a name in quotes")?;
        let key = self.rest_of_string()?;
        self.expect(b':', "a colon")?;
        Ok(key)
    }

    /// Calls `member` for each name of an object. It must pass the value.
    #[inline]
    pub fn members(
        &mut self,
        mut member: impl FnMut(&mut Self, &'a [u8]) -> Result<(), ScanError>,
    ) -> Result<(), ScanError> {
        self.expect(b'{', "an object")?;
        let mut first = true;
        while self.another(first, b'}')? {
            first = false;
            let key = self.key()?;
            member(self, key)?;
        }
        Ok(())
    }

    /// Walks an event of the Trace Event Format. `member` gets each name, its value, and whether it
    /// is inside `args`.
    #[inline]
    pub fn members_and_arguments(
        &mut self,
        mut member: impl FnMut(&'a [u8], &'a [u8], bool),
    ) -> Result<(), ScanError> {
        self.members(|scanner, key| {
            if key == b"args" && scanner.peek()? == b'{' {
                return scanner.members(|scanner, key| {
                    // PyTorch writes nothing at all for an argument that is an empty text.
                    let is_empty = matches!(scanner.peek()?, b',' | b'}');
                    member(key, if is_empty { b"" } else { scanner.value()? }, true);
                    scanner.empty_values += u64::from(is_empty);
                    Ok(())
                });
            }
            scanner.value().map(|value| member(key, value, false))
        })
    }

    /// The text of any value. A string comes without its quotes, and still escaped.
    #[inline]
    pub fn value(&mut self) -> Result<&'a [u8], ScanError> {
        let first = self.peek()?;
        let start = self.at;
        match first {
            b'"' => {
                self.at += 1;
                return self.rest_of_string();
            }
            b'{' | b'[' => self.pass_nested()?,
            _ => {
                let ends = |byte: &u8| matches!(byte, b',' | b'}' | b']' | b'"' | ..=b' ');
                self.at += self.bytes[start..].iter().position(ends).ok_or(ScanError::Short)?;
                if self.at == start {
                    return Err(ScanError::Expected("a value"));
                }
            }
        }
        Ok(&self.bytes[start..self.at])
    }

    #[inline]
    fn rest_of_string(&mut self) -> Result<&'a [u8], ScanError> {
        let start = self.at;
        loop {
            let rest = self.bytes.get(self.at..).ok_or(ScanError::Short)?;
            let found = quote_or_escape(rest).ok_or(ScanError::Short)?;
            if rest[found] == b'"' {
                self.at += found + 1;
                return Ok(&self.bytes[start..self.at - 1]);
            }
            self.at += found + 2;
        }
    }

    fn pass_nested(&mut self) -> Result<(), ScanError> {
        let mut depth = 0;
        loop {
            let byte = *self.bytes.get(self.at).ok_or(ScanError::Short)?;
            self.at += 1;
            match byte {
                b'"' => drop(self.rest_of_string()?),
                b'{' | b'[' if depth == MAX_DEPTH => return Err(ScanError::TooDeep),
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth == 1 => return Ok(()),
                b'}' | b']' => depth -= 1,
                _ => {}
            }
        }
    }
}

/// Searches the first bytes in a plain loop, which is faster than `memchr` for short names.
#[inline]
fn quote_or_escape(bytes: &[u8]) -> Option<usize> {
    let (near, far) = bytes.split_at(bytes.len().min(16));
    let found = near.iter().position(|&byte| byte == b'"' || byte == b'\\');
    found.or_else(|| memchr::memchr2(b'"', b'\\', far).map(|at| at + near.len()))
}

/// A string from [`Scanner::value`] as text. Escapes that are not valid stay as they are.
pub fn unescaped(raw: &[u8]) -> Cow<'_, str> {
    let text = str::from_utf8(raw).map_or_else(|_| String::from_utf8_lossy(raw), Cow::Borrowed);
    if !text.contains('\\') {
        return text;
    }
    serde_json::from_str::<String>(&format!("\"{text}\"")).map_or(text, Cow::Owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    const OBJECT: &[u8] = br#"{"a": "x\"}", "b": [1, {"c": "]"}], "d": inf, "e": -1.5e3 }"#;

    fn values(bytes: &[u8]) -> Result<Vec<String>, ScanError> {
        let mut values = Vec::new();
        Scanner::new(bytes).members(|scanner, _| {
            values.push(unescaped(scanner.value()?).into_owned());
            Ok(())
        })?;
        Ok(values)
    }

    #[test]
    fn brackets_and_quotes_inside_strings_end_nothing() {
        assert_eq!(values(OBJECT).unwrap(), ["x\"}", r#"[1, {"c": "]"}]"#, "inf", "-1.5e3"]);
    }

    #[test]
    fn every_cut_asks_for_more() {
        for length in 0..OBJECT.len() {
            assert_eq!(values(&OBJECT[..length]), Err(ScanError::Short), "{length}");
        }
    }
}
