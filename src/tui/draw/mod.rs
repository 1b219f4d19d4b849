//! The few drawing tools that every panel is made with.

mod canvas;
mod scale;
mod table;
mod text;

pub use canvas::Canvas;
pub use scale::LogScale;
pub use table::{Column, Table};
pub use text::{Prose, joined, span};
