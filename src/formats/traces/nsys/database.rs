//! Table scans over a read-only SQLite file whose tables and columns vary by version.

use std::path::Path;
use std::sync::Mutex;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::formats::traces::{Progress, advice};
use crate::model::Failure;

pub struct Database<'a> {
    connection: Connection,
    /// The file's tables. Views are left out, since reading one would run SQL from the file.
    tables: Vec<String>,
    counter: &'a RowCounter<'a>,
}

/// Counts the rows that all connections to a file have read.
pub struct RowCounter<'a> {
    progress: Progress<'a>,
    /// The rows read so far, and the rows expected in all.
    rows: Mutex<(u64, u64)>,
}

impl<'a> RowCounter<'a> {
    const STEP: u64 = 1 << 14;

    pub fn new(progress: Progress<'a>) -> Self {
        Self { progress, rows: Mutex::default() }
    }

    fn add(&self, read: u64, expected: u64) {
        let Ok(mut rows) = self.rows.lock() else { return };
        *rows = (rows.0 + read, rows.1 + expected);
        (self.progress)((rows.0 as f64 / rows.1.max(1) as f64).min(1.0));
    }
}

/// The columns that a scan asked for. An absent one is null.
pub struct Row<'a>(&'a rusqlite::Row<'a>);

impl Row<'_> {
    #[inline]
    pub fn integer(&self, column: usize) -> Option<i64> {
        match self.0.get_ref(column) {
            Ok(ValueRef::Integer(value)) => Some(value),
            // Tools that rewrite a table may turn a column with nulls into floats.
            Ok(ValueRef::Real(value)) if value.fract() == 0.0 => Some(value as i64),
            _ => None,
        }
    }

    /// An identifier, or 0.
    #[inline]
    pub fn id(&self, column: usize) -> u32 {
        self.integer(column).unwrap_or(0) as u32
    }

    pub fn bytes(&self, column: usize) -> Option<&[u8]> {
        self.0.get_ref(column).ok()?.as_bytes().ok()
    }

    pub fn text(&self, column: usize) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes(column)?).into_owned())
    }
}

impl<'a> Database<'a> {
    pub fn open(path: &Path, counter: &'a RowCounter) -> Result<Self, Failure> {
        // SQLite would take a relative name that begins with "file:" for a URI.
        let path = std::path::absolute(path).map_err(|e| advice::unreadable(&e, advice::NSYS))?;
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags).map_err(failure)?;
        let tables = texts(&connection, "SELECT name FROM sqlite_master WHERE type = 'table'")?;
        Ok(Self { connection, tables, counter })
    }

    pub fn has(&self, table: &str) -> bool {
        self.tables.iter().any(|name| name.eq_ignore_ascii_case(table))
    }

    /// Adds the rows of these tables to the total that progress is measured against.
    pub fn expect(&mut self, tables: &[&str]) {
        let last_row = |table: &&str| {
            let query = format!("SELECT max(rowid) FROM {table}");
            self.connection.query_row(&query, [], |row| row.get::<_, u32>(0)).unwrap_or(0)
        };
        let present = tables.iter().filter(|table| self.has(table));
        self.counter.add(0, present.map(last_row).map(u64::from).sum());
    }

    /// The smallest value of a column of times, other than zero.
    pub fn earliest(&self, table: &str, column: &str) -> Option<i64> {
        let query = format!("SELECT min({column}) FROM {table} WHERE {column} != 0");
        self.has(table).then(|| self.connection.query_row(&query, [], |row| row.get(0)).ok())?
    }

    /// Visits each row of `table`, if there is one. A column whose name ends in `?` may be absent.
    pub fn scan(
        &mut self,
        table: &str,
        columns: &[&str],
        mut visit: impl FnMut(&Row),
    ) -> Result<(), Failure> {
        if !self.has(table) {
            return Ok(());
        }
        let query = format!("SELECT {} FROM {table}", self.selection(table, columns)?);
        let mut statement = self.connection.prepare(&query).map_err(failure)?;
        let (mut rows, mut read) = (statement.raw_query(), 0_u64);
        while let Some(row) = rows.next().map_err(failure)? {
            visit(&Row(row));
            read += 1;
            if read.is_multiple_of(RowCounter::STEP) {
                self.counter.add(RowCounter::STEP, 0);
            }
        }
        Ok(())
    }

    fn selection(&self, table: &str, columns: &[&str]) -> Result<String, Failure> {
        let present =
            texts(&self.connection, &format!("SELECT name FROM pragma_table_info('{table}')"))?;
        let select = |column: &&str| {
            let name = column.trim_end_matches('?');
            if present.iter().any(|other| other.eq_ignore_ascii_case(name)) {
                Ok(format!("\"{name}\""))
            } else if column.ends_with('?') {
                Ok("NULL".to_owned())
            } else {
                let instead = advice::NSYS;
                Err(Failure::input(format!("the table {table} has no column {name}. {instead}")))
            }
        };
        Ok(columns.iter().map(select).collect::<Result<Vec<_>, _>>()?.join(", "))
    }
}

fn texts(connection: &Connection, query: &str) -> Result<Vec<String>, Failure> {
    let mut statement = connection.prepare(query).map_err(failure)?;
    statement.query_map([], |row| row.get(0)).and_then(Iterator::collect).map_err(failure)
}

fn failure(error: rusqlite::Error) -> Failure {
    let problem = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => "is truncated or damaged",
        Some(ErrorCode::DatabaseBusy) => "is still being written",
        _ => "cannot be read",
    };
    Failure::input(format!("the database {problem} ({error}). {}", advice::NSYS))
}
