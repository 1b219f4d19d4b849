//! Man pages and shell completions, made from the same definition as `--help`.

use std::path::Path;

use clap_complete::Shell;

use super::output;
use crate::model::Failure;

pub fn print_completions(mut command: clap::Command, shell: Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "gpulat", &mut script);
    output::written(std::io::Write::write_all(&mut std::io::stdout(), &script))
}

pub fn write_man_pages(command: clap::Command, folder: &Path) -> Result<(), Failure> {
    clap_mangen::generate_to(command.disable_help_subcommand(true), folder).map_err(|error| {
        Failure::output(format!(
            "cannot write to {}: {error}. Give a folder that exists",
            folder.display()
        ))
    })
}
