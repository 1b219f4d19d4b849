//! Files as people save them: compressed, in any common encoding, with any common delimiter.

mod header;
mod number;
mod table;
mod unpack;

pub use header::{Header, column_key};
pub use number::{Numbers, TimeUnit};
pub use table::{Row, Table, quoted};
pub use unpack::{Unpacked, read_failure, unpack};
