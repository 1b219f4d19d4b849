//! Whether this user may open the GPU. Without that, CUDA reports that there is none.

use std::os::unix::fs::MetadataExt;

use rustix::fs::{Access, access};

use crate::model::system::Machine;
use crate::system::tree::{Tree, field};

const NODES: [&str; 3] = ["/dev/nvmap", "/dev/nvhost-ctrl-gpu", "/dev/nvidiactl"];
const RENDER_NODE: &str = "/dev/dri/renderD128";

pub fn missing(tree: &Tree, machine: &Machine) -> Option<Vec<String>> {
    let groups = tree.text("/etc/group").unwrap_or_default();
    let groups = groups.lines().filter_map(|line| {
        let mut parts = line.split(':');
        Some((parts.next()?, parts.nth(1)?.parse::<u32>().ok()?))
    });
    let groups: Vec<(&str, u32)> = groups.collect();
    let needs_render = machine.l4t_release() >= Some((36, 0));
    if tree.is_live() {
        return closed_nodes(&groups, needs_render);
    }

    // A copy has lost its owners and modes, so this goes by the groups that a Jetson uses.
    let status = tree.text("/proc/self/status").filter(|_| machine.is_jetson())?;
    let ids = |key| Some(field(&status, key)?.split_whitespace().flat_map(str::parse::<u32>));
    if machine.as_root? {
        return Some(Vec::new());
    }
    let ours: Vec<u32> = ids("Groups:")?.chain(ids("Gid:").into_iter().flatten()).collect();
    let id_of = |wanted| groups.iter().find(|(name, _)| *name == wanted).map(|&(_, id)| id);
    id_of("video")?;
    let needed = ["video"].into_iter().chain(needs_render.then_some("render"));
    let lacking = needed.filter(|&name| id_of(name).is_some_and(|id| !ours.contains(&id)));
    Some(lacking.map(str::to_owned).collect())
}

/// The groups of the device files that exist and are closed to us.
fn closed_nodes(groups: &[(&str, u32)], needs_render: bool) -> Option<Vec<String>> {
    let mut missing: Option<Vec<String>> = None;
    for node in NODES.into_iter().chain(needs_render.then_some(RENDER_NODE)) {
        let Ok(file) = std::fs::metadata(node) else { continue };
        let missing = missing.get_or_insert_default();
        // Other groups are shown by number: their name may be a user's, and reports get shared.
        let shared = ["video", "render", "vglusers"];
        let name = groups.iter().find(|&&(name, id)| id == file.gid() && shared.contains(&name));
        let name = name.map_or(file.gid().to_string(), |(name, _)| (*name).to_owned());
        if access(node, Access::READ_OK | Access::WRITE_OK).is_err() && !missing.contains(&name) {
            missing.push(name);
        }
    }
    missing
}
