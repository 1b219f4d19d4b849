//! What every source of rows gives.

use crate::formats::text::{Numbers, Row};
use crate::model::plausibility::Doubt;
use crate::model::{Failure, Measure};

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// Every row has every column. In the other forms, a file may mix several kinds of row.
    Table,
    /// An object that lacks a usual time has one more cell than there are columns. It holds the
    /// object's other times as text.
    Objects,
    Lines,
}

/// What is known about the rows before any is read.
pub struct Shape {
    /// The name of the format, for the report.
    pub format: &'static str,
    pub form: Form,
    pub names: Vec<String>,
    /// How numbers are written, as far as the format tells.
    pub numbers: Numbers,
    /// The column that has the whole name of a row's loop.
    pub key: Option<usize>,
    pub tool: Option<ToolColumns>,
}

/// What the columns of a known tool mean.
pub struct ToolColumns {
    /// As `--total` takes it.
    pub total: &'static str,
    pub stages: Vec<usize>,
    pub measure: Measure,
    pub note: &'static str,
}

impl Shape {
    pub fn new(format: &'static str, form: Form, names: Vec<String>, numbers: Numbers) -> Self {
        Self { format, form, names, numbers, key: None, tool: None }
    }
}

pub trait Records: Send {
    fn shape(&self) -> Shape;

    fn next_row(&mut self) -> Result<Option<Row<'_>>, Failure>;

    /// Says what was left out. This and the methods below are called after the last row.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Says if what was left out could change the answer.
    fn doubts(&self) -> Vec<Doubt> {
        Vec::new()
    }

    /// Whether the last cell may have been cut off unnoticed.
    fn ends_in_mid_line(&self) -> bool {
        false
    }
}
