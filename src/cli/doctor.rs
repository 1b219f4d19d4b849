//! `gpulat doctor`.

use std::path::PathBuf;

use super::output;
use crate::model::Failure;
use crate::report::doctor::Checkup;
use crate::system::snapshot;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Read a copy of a system's /proc, /sys, /etc and /var under DIR, instead of this machine
    #[arg(long, value_name = "DIR", default_value = "/", hide_default_value = true)]
    root: PathBuf,
    /// Check the cgroup, cores and CUDA variables of this process: your own program
    #[arg(long, value_name = "PID")]
    app: Option<u32>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(Arguments { root, app, json }: Arguments) -> Result<(), Failure> {
    if let Err(error) = std::fs::read_dir(&root) {
        return Err(Failure::input(format!(
            "cannot read {}: {error}. Give --root the folder that holds the copied proc, sys and etc",
            root.display()
        )));
    }
    if let Some(pid) = app.filter(|pid| !root.join(format!("proc/{pid}")).exists()) {
        return Err(Failure::input(format!(
            "there is no process {pid}. Give --app the PID of a running program, as `pidof` prints it"
        )));
    }
    let seen = snapshot(&root, app);
    let checkup = Checkup::new(&seen.machine, &seen.reading, seen.stuck_at);
    if json { output::print_json(&checkup) } else { output::print(&checkup.text()) }
}
