//! Files as people save them: compressed, in any common encoding, with any common delimiter.

mod decode;
mod header;
mod number;
mod table;

pub use decode::{Decoded, decode, read_failure};
pub use header::{Header, column_key};
pub use number::{Numbers, TimeUnit};
pub use table::{Row, Table, quoted};
