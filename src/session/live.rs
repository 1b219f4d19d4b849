//! The ingestion thread behind the dashboard.
