//! Files as people save them: compressed, in any common encoding, with any common delimiter.

mod date;
mod decode;
mod header;
mod line_reader;
mod number;
mod table;

pub use date::{Date, DateKind, spelled_duration};
pub use decode::{Decoded, decode, read_failure};
pub use header::{DELIMITERS, Header, column_key, lines, split_cells, to_text};
pub use line_reader::LineReader;
pub use number::{BadNumber, Numbers};
pub use table::{Row, Table, quoted};
