//! Fixes against other processes on the GPU.

use super::Remedy;
use crate::model::system::{Client, Machine, Owner, Role, Tool};
use crate::model::text::shell_word;

const STOP: &str = "Stop the other process";
/// Tegra has no default folders for MPS.
const JETSON_MPS_PIPE: &str = "CUDA_MPS_PIPE_DIRECTORY=/tmp/nvidia-mps";
/// Starts the daemon unless one answers.
const START_MPS: &str =
    "echo get_server_list | nvidia-cuda-mps-control || nvidia-cuda-mps-control -d";

impl Remedy {
    pub fn stop_desktop() -> Self {
        Self::new(
            "Stop the desktop: `sudo systemctl stop display-manager` now, and \
             `sudo systemctl set-default multi-user.target` for later boots",
        )
        .costs("Ends the graphical session and whatever was started from it; SSH sessions stay")
        .undone_by(
            "`sudo systemctl start display-manager` and `sudo systemctl set-default graphical.target`",
        )
    }

    /// `rivals` are the processes that are blamed or suspected, and may be none.
    pub fn against_rivals(machine: Option<&Machine>, rivals: &[&Client], under_mps: bool) -> Self {
        if rivals.iter().any(|client| client.role == Role::Desktop) {
            return Self::stop_desktop();
        }
        let owner = match rivals {
            [only] => only.owner.as_ref(),
            _ => None,
        };
        let (stop, start) = owner.and_then(stop_and_start).unzip();
        let stop = stop.map(|command| format!(" (`{command}`)"));
        let (stop, start) = (stop.unwrap_or_default(), start.map(|command| format!("`{command}`")));
        let stop = format!("{STOP}{stop}");
        let merge = format!("{stop}, or move all GPU work into one process");
        let without_mps = |fix: String| Self { undo: start.clone(), ..Self::new(fix) };

        if !rivals.is_empty() && rivals.iter().all(|client| client.only_draws()) {
            return without_mps(format!(
                "{stop}, or let it draw less often or on another GPU. It uses graphics and no CUDA"
            ));
        }
        if machine.is_some_and(|machine| machine.l4t_release().is_some_and(|l4t| l4t < (36, 4))) {
            return without_mps(format!("{merge}. MPS needs JetPack 6.1 or later"));
        }
        if under_mps {
            return without_mps(format!("{merge}, or restart it as a client of the same MPS"));
        }
        if machine.and_then(|machine| machine.mps).is_some_and(|mps| mps.daemon) {
            return without_mps(format!("{merge}, or restart both as clients of the running MPS"));
        }
        if machine.is_some_and(|machine| machine.has(Tool::Mps) == Some(false)) {
            return without_mps(merge);
        }
        let (set_up, restart, pipe) = match machine.is_some_and(Machine::is_jetson) {
            true => (
                format!(
                    "export {JETSON_MPS_PIPE} CUDA_MPS_LOG_DIRECTORY=/tmp/nvidia-log; \
                     mkdir -p /tmp/nvidia-mps /tmp/nvidia-log; "
                ),
                " with those variables",
                format!("{JETSON_MPS_PIPE} "),
            ),
            false => Default::default(),
        };
        let known = rivals.iter().any(|client| client.compute);
        let quit = format!("`echo quit | {pipe}nvidia-cuda-mps-control`");
        Self::new(format!(
            "{merge}, or{} let the two share the GPU through MPS: `{set_up}{START_MPS}`, then \
             restart both{restart}",
            if known { "" } else { ", if it uses CUDA," }
        ))
        .costs(
            "MPS serves one user at a time and does not help against a desktop; killing a \
             client with work in flight can hang the others",
        )
        .undone_by(start.map_or(quit.clone(), |start| format!("{start}, or {quit}")))
    }

    /// For a rival that is a part of the watched program, and so cannot simply be stopped.
    pub fn against_a_node(machine: Option<&Machine>, pid: u32) -> Self {
        let rival = machine.and_then(|machine| machine.client(pid)).cloned();
        let rival = Client { owner: None, compute: true, ..rival.unwrap_or_default() };
        let general = Self::against_rivals(machine, &[&rival], false);
        let fix = general.fix.replacen(&format!("{STOP}, or move"), "Move", 1);
        let why = "Processes take turns at the GPU, whatever their streams' priorities";
        Self { fix: format!("{why}. {fix}"), ..general }
    }

    pub fn poll_less() -> Self {
        Self::new("Close the monitor, or let it poll less often")
            .costs("Its readings stop, or come more rarely")
            .undone_by("Start it again")
    }
}

fn stop_and_start(owner: &Owner) -> Option<(String, String)> {
    let (manager, [stop, start], name) = match owner {
        // `docker stop` would delete a container that was started with `--rm`.
        Owner::Container { name, docker: true } => ("sudo docker", ["pause", "unpause"], name),
        Owner::Container { docker: false, .. } => return None,
        Owner::Unit { name, user: true } => ("systemctl --user", ["stop", "start"], name),
        Owner::Unit { name, user: false } => ("sudo systemctl", ["stop", "start"], name),
    };
    let name = shell_word(name);
    Some((format!("{manager} {stop} {name}"), format!("{manager} {start} {name}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_from_a_recording_cannot_add_a_command() {
        let owner = Some(Owner::Unit { name: "x; reboot".to_owned(), user: false });
        let rival = Client { owner, ..Client::default() };
        assert!(Remedy::against_rivals(None, &[&rival], false).fix.contains("stop 'x; reboot'`"));
    }

    #[test]
    fn mps_is_offered_only_against_cuda_and_where_it_exists() {
        let offered = |l4t: Option<&str>, tools: &[Tool], compute| {
            let (l4t, tools) = (l4t.map(str::to_owned), Some(tools.to_vec()));
            let machine = Machine { l4t, tools, ..Machine::default() };
            let rival = Client { compute, ..Client::default() };
            Remedy::against_rivals(Some(&machine), &[&rival], false).fix.contains("mps-control")
        };
        assert!(offered(None, &[Tool::Mps], true) && offered(Some("36.4.3"), &[Tool::Mps], true));
        assert!(!offered(None, &[Tool::Mps], false));
        assert!(!offered(None, &[], true));
        assert!(!offered(Some("36.3.0"), &[Tool::Mps], true));
    }
}
