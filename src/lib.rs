//! gpulat shows how late CUDA kernels start, where the time is lost and who causes it.
//!
//! The interface is the command line, its JSON and the recording format. The library exports
//! only [`main`]; `docs/architecture.md` explains the modules behind it.

mod analysis;
mod cli;
#[allow(unsafe_code)]
mod cuda;
mod cycles;
mod formats;
mod model;
#[allow(unsafe_code)]
mod os;
mod probe;
mod report;
mod session;
mod sim;
mod system;
mod tui;

/// Runs the `gpulat` command with this process's arguments.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
