//! Presents tables, printed lines and JSON alike, as rows of named cells.

mod fields;
mod json;
mod json_object;
mod labels;
mod overruns;
mod printed;
mod suspects;
mod table;

pub use self::json::JsonRecords;
pub use self::printed::PrintedRecords;
pub use self::table::TableRecords;
use crate::formats::text::{Numbers, Row};
use crate::model::Failure;
use crate::model::plausibility::Doubt;

/// What is known about the rows before any is read.
pub struct Shape {
    /// The name of the format, for the report.
    pub format: &'static str,
    pub names: Vec<String>,
    /// How numbers are written, as far as the format tells.
    pub numbers: Numbers,
    /// A row need not have every column: a file may mix the lines of several loops.
    pub sparse: bool,
}

pub trait Records: Send {
    fn shape(&self) -> Shape;

    fn next_row(&mut self) -> Result<Option<Row<'_>>, Failure>;

    /// Says what was left out. Called once, after the last row.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Says if what was left out could change the answer.
    fn doubt(&self) -> Option<Doubt> {
        None
    }
}
