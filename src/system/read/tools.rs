//! Where programs are on this machine, so that printed commands work as typed.

use std::env;
use std::path::{Path, PathBuf};

use crate::model::system::Tool;

pub fn installed() -> Vec<Tool> {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = |name| env::split_paths(&path).any(|folder| folder.join(name).is_file());
    let tools = [(Tool::Mps, "nvidia-cuda-mps-control"), (Tool::Rtla, "rtla")];
    tools.into_iter().filter_map(|(tool, name)| on_path(name).then_some(tool)).collect()
}

/// gpulat's own file, as a shell word.
pub fn own_path() -> Option<String> {
    let home = env::var_os("HOME").map(PathBuf::from);
    shell_word(&env::current_exe().ok().filter(|file| file.exists())?, home.as_deref())
}

/// The home folder becomes `~`, since its name is the user's and reports get shared.
fn shell_word(file: &Path, home: Option<&Path>) -> Option<String> {
    let home = home.filter(|home| home.parent().is_some());
    let (start, rest) = match home.and_then(|home| file.strip_prefix(home).ok()) {
        Some(rest) => ("~/", rest.to_str()?),
        None => ("", file.to_str()?),
    };
    let plain = rest.chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c));
    Some(match plain {
        true => format!("{start}{rest}"),
        false => format!("{start}'{}'", rest.replace('\'', r"'\''")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_hides_the_user_and_survives_the_shell() {
        let word = |file: &str| shell_word(file.as_ref(), Some("/home/ada".as_ref())).unwrap();
        assert_eq!(word("/home/ada/.cargo/bin/gpulat"), "~/.cargo/bin/gpulat");
        assert_eq!(word("/opt/my tools/gpulat"), "'/opt/my tools/gpulat'");
    }
}
