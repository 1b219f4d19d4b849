//! The few drawing tools that every panel is made with.

mod canvas;
mod scale;
mod table;
mod text;

pub use crate::report::charts::{Scale, round_steps};
pub use canvas::Canvas;
pub use table::{Column, table};
pub use text::{Prose, joined, shortened, span};
