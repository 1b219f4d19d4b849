//! Nsight Systems: its reports, their SQLite export, and the CSV of `nsys stats`.

mod database;
mod descriptions;
mod origin;
pub mod report;
pub mod sqlite;
pub mod stats;
