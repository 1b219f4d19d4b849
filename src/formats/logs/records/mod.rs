//! Presents tables, printed lines and JSON alike, as rows of named cells.

mod envelope;
mod fields;
mod json;
mod json_members;
mod json_object;
mod keys;
mod labels;
mod lines;
mod outline;
mod overruns;
mod printed;
mod shape;
mod survey;
mod suspects;
mod table;
mod tokens;
mod tools;

pub use self::envelope::Envelope;
pub use self::fields::longest_time_in;
pub use self::json::JsonRecords;
pub use self::printed::PrintedRecords;
pub use self::shape::{Form, Records, Shape};
pub use self::table::TableRecords;
