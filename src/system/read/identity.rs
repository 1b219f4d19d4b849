//! What the user calls a process: its script, its ROS node, its container or its systemd unit.

use crate::model::system::Owner;
use crate::system::tree::{Tree, field};

const INTERPRETERS: [&str; 9] =
    ["python", "pypy", "node", "ruby", "perl", "julia", "lua", "bash", "sh"];
/// Python's options that take the next argument as their value.
const OPTIONS_WITH_VALUE: [&str; 2] = ["-W", "-X"];
/// How container runtimes begin the name of a cgroup, before the container's id.
const RUNTIME_PREFIXES: [&str; 5] = ["docker-", "libpod-", "cri-containerd-", "crio-", ""];
const LONGEST_NAME: usize = 48;

pub fn arguments(tree: &Tree, pid: u32) -> Vec<String> {
    let line = tree.text(&format!("/proc/{pid}/cmdline")).unwrap_or_default();
    line.split('\0').map(str::to_owned).collect()
}

/// `comm` is the kernel's name for the process. No argument but a script's or a node's name is
/// kept, since the others can hold passwords.
pub fn familiar_name(comm: &str, arguments: &[String]) -> String {
    let program = arguments.first().map_or("", |path| file_name(path));
    let mut name = match script(arguments) {
        Some(script) => format!("{program} {script}"),
        // The kernel cuts a name to 15 bytes.
        None if comm.len() == 15 && program.starts_with(comm) && !program.contains(' ') => {
            program.to_owned()
        }
        None => comm.to_owned(),
    };
    if let Some(node) = node(arguments).filter(|node| !name.contains(node)) {
        name = format!("{name}, node {node}");
    }
    name.chars().take(LONGEST_NAME).collect()
}

/// The ROS node, or else the script or the module that an interpreter runs.
pub fn script_or_node(arguments: &[String]) -> Option<String> {
    let name = node(arguments).map(str::to_owned).or_else(|| script(arguments))?;
    Some(name.trim_start_matches("-m ").chars().take(LONGEST_NAME).collect())
}

fn node(arguments: &[String]) -> Option<&str> {
    arguments.iter().find_map(|argument| argument.strip_prefix("__node:="))
}

fn script(arguments: &[String]) -> Option<String> {
    let mut arguments = arguments.iter().map(String::as_str);
    let program = file_name(arguments.next()?);
    let versionless = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    INTERPRETERS.contains(&versionless).then_some(())?;
    loop {
        match arguments.next()? {
            "-m" => return Some(format!("-m {}", arguments.next()?)),
            option if OPTIONS_WITH_VALUE.contains(&option) => drop(arguments.next()),
            // What follows `-c` or `-e` is a program's text.
            "" | "-" | "--eval" => return None,
            option if option.starts_with("--") => {}
            option if option.starts_with('-') && option.contains(['c', 'e', 'm', 'p']) => {
                return None;
            }
            option if option.starts_with('-') => {}
            path => return Some(file_name(path).to_owned()),
        }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The container or the service that runs a process, unless gpulat runs in the same one.
pub fn owner(tree: &Tree, pid: u32) -> Option<Owner> {
    let of = |folder: &str| {
        let membership = tree.text(&format!("{folder}/cgroup"))?;
        membership.lines().find_map(|line| owner_of_cgroup(tree, line.splitn(3, ':').nth(2)?))
    };
    of(&format!("/proc/{pid}")).filter(|owner| Some(owner) != of("/proc/self").as_ref())
}

pub fn owner_of_cgroup(tree: &Tree, path: &str) -> Option<Owner> {
    let is_id = |id: &&str| id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let container = path.rsplit('/').find_map(|part| {
        let part = part.trim_end_matches(".scope");
        RUNTIME_PREFIXES.iter().find_map(|prefix| part.strip_prefix(prefix).filter(is_id))
    });
    if let Some(id) = container {
        let name = docker_name(tree, id).filter(|name| is_shell_word(name));
        let name = name.unwrap_or_else(|| id[..12].to_owned());
        return Some(Owner::Container { name, docker: path.contains("docker") });
    }
    let unit = path.rsplit('/').find(|part| part.ends_with(".service") || part.ends_with(".scope"));
    // These run whatever a user starts by hand, so stopping them would end much else.
    let general = ["user@", "ssh", "cron", "getty", "gnome-terminal", "app-", "dbus"];
    let name = unit.filter(|unit| unit.ends_with(".service") && is_shell_word(unit))?;
    let specific = !general.iter().any(|prefix| name.starts_with(prefix));
    // `systemctl --user` reaches only the units of the user who types it.
    let user = path.contains("/user@");
    let ours = || own_uid(tree).is_some_and(|uid| path.contains(&format!("/user@{uid}.service/")));
    (specific && (!user || ours())).then(|| Owner::Unit { name: name.to_owned(), user })
}

fn own_uid(tree: &Tree) -> Option<String> {
    let real = || Some(field(&tree.text("/proc/self/status")?, "Uid:")?.split('\t').next()?.into());
    std::env::var("SUDO_UID").ok().filter(|_| tree.is_live()).or_else(real)
}

/// Only root may read it. `docker` accepts the short id just as well.
fn docker_name(tree: &Tree, id: &str) -> Option<String> {
    let config = tree.text(&format!("/var/lib/docker/containers/{id}/config.v2.json"))?;
    let config: serde_json::Value = serde_json::from_str(&config).ok()?;
    Some(config["Name"].as_str()?.trim_start_matches('/').to_owned())
}

/// Names go into commands that the user pastes, so they must need no quoting.
fn is_shell_word(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.@:-".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_named_with_its_interpreter_and_nothing_else() {
        let cases = [
            ("python3", "python3 -u -X dev /home/ada/draw.py --key hunter2", "python3 draw.py"),
            ("detect.py", "/usr/bin/python3.10 ./detect.py", "python3.10 detect.py"),
            ("python", "python -m robot.planner", "python -m robot.planner"),
            ("python3", "python3 -uc secret=1", "python3"),
            ("python3", "python3", "python3"),
            (
                "component_conta",
                "/opt/component_container -r __node:=eye",
                "component_container, node eye",
            ),
            ("detector", "./detector weights.bin", "detector"),
            ("zombie", "", "zombie"),
        ];
        for (comm, line, name) in cases {
            let arguments: Vec<_> = line.split(' ').map(str::to_owned).collect();
            assert_eq!(familiar_name(comm, &arguments), name);
        }
    }

    #[test]
    fn containers_and_services_own_a_process_and_a_login_does_not() {
        let (root, id) = (tempfile::tempdir().unwrap(), "3f2a".repeat(16));
        let owner = |path: &str| {
            owner_of_cgroup(&Tree::at(root.path()), path).map(|owner| owner.to_string())
        };
        assert_eq!(owner(&format!("/docker/{id}")).unwrap(), "container 3f2a3f2a3f2a");
        let folder = root.path().join(format!("var/lib/docker/containers/{id}"));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("config.v2.json"), r#"{"Name":"/vision"}"#).unwrap();
        assert_eq!(owner(&format!("/system.slice/docker-{id}.scope")).unwrap(), "container vision");
        assert_eq!(owner("/system.slice/mapper.service").unwrap(), "mapper.service");
        for path in [
            "/user.slice/user-1000.slice/session-3.scope",
            "/user.slice/user@1000.service/app.slice/vte-spawn-1.scope",
            "/user.slice/user-1001.slice/user@1001.service/app.slice/not-ours.service",
            "/system.slice/ssh.service",
            "/system.slice/$(reboot).service",
        ] {
            assert_eq!(owner(path), None, "{path}");
        }
    }
}
