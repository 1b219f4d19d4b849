//! The data behind the dashboard's pictures.

#[derive(Clone, Debug, Default)]
pub struct Charts {}
