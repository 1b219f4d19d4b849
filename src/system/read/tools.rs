//! Where programs are on this machine, so that printed commands work as typed.

use std::env;
use std::path::PathBuf;

use crate::model::system::Tool;
use crate::system::tree::{Tree, field};

pub fn installed() -> Vec<Tool> {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = |name| env::split_paths(&path).any(|folder| folder.join(name).is_file());
    let tools =
        [(Tool::Mps, "nvidia-cuda-mps-control"), (Tool::Rtla, "rtla"), (Tool::Sudo, "sudo")];
    tools.into_iter().filter_map(|(tool, name)| on_path(name).then_some(tool)).collect()
}

/// gpulat's own file. The home folder becomes `~`, since its name is the user's and reports get
/// shared.
pub fn own_path(tree: &Tree) -> Option<String> {
    let file = env::current_exe().ok().filter(|file| file.exists())?;
    // sudo sets HOME to root's.
    let home = match env::var("SUDO_USER") {
        Ok(user) => {
            field(&tree.text("/etc/passwd")?, &format!("{user}:"))?.split(':').nth(4)?.into()
        }
        Err(_) => env::var_os("HOME").map(PathBuf::from).unwrap_or_default(),
    };
    Some(match file.strip_prefix(&home).ok().filter(|_| home.parent().is_some()) {
        Some(in_home) => format!("~/{}", in_home.to_str()?),
        None => file.to_str()?.to_owned(),
    })
}
