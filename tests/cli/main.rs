//! Drives the real binary. One test program for all topics, because each one more costs a link.
#![allow(clippy::unwrap_used)]

mod analyze;
mod attach;
mod budgets;
mod causes;
mod compare;
mod compare_loops;
mod dashboard;
mod dashboard_faults;
mod dashboard_probe;
mod dashboard_program;
mod demo;
mod doctor;
mod export;
mod levels;
mod logs;
mod lost_frames;
mod monitoring;
mod periods;
mod probe;
mod probe_faults;
mod recording;
mod report;
mod selftest;
mod support;
mod sweep;
mod tegrastats;
mod traces;
mod usage;
mod watch;
mod watch_code;
mod watch_duration;
mod watch_harmless;
mod watch_signals;
mod watch_surroundings;
mod watch_undone;
