//! The dashboard: panels and keys. It draws a report and returns actions.
