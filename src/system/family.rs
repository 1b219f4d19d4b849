//! The processes that descend from a watched program, and how each got at the driver.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::read::{identity, stat_fields};
use super::tree::{Tree, field};

/// When a process started, in the kernel's ticks. Absent once it has ended.
pub fn start_time(pid: u32) -> Option<u64> {
    let stat = Tree::LIVE.text(&format!("/proc/{pid}/stat"))?;
    let fields = stat_fields(&stat);
    // A process lives on when only its first thread has ended.
    let ended = matches!(fields.first(), Some(&("Z" | "X"))) && fields.get(17) <= Some(&"1");
    fields.get(19).filter(|_| !ended)?.parse().ok()
}

/// The kernel's name for a process's first thread.
pub fn thread_name(pid: u32) -> Option<String> {
    Some(Tree::LIVE.text(&format!("/proc/{pid}/comm"))?.trim_end().to_owned())
}

/// The name by which its author knows a process, if that is not the program's own.
pub fn script_or_node(mut pid: u32) -> Option<String> {
    // Python's multiprocessing starts its workers with no script, so they go by their parent's.
    loop {
        let arguments = identity::arguments(&Tree::LIVE, pid);
        if !arguments.iter().any(|argument| argument.starts_with("from multiprocessing.")) {
            return identity::script_or_node(&arguments);
        }
        let stat = Tree::LIVE.text(&format!("/proc/{pid}/stat"))?;
        pid = stat_fields(&stat).get(1)?.parse().ok()?;
    }
}

/// `root` and all below it.
pub fn descendants(root: u32) -> Vec<u32> {
    let mut children = BTreeMap::<u32, Vec<u32>>::new();
    for pid in Tree::LIVE.ids("/proc") {
        let stat = Tree::LIVE.text(&format!("/proc/{pid}/stat")).unwrap_or_default();
        if let Some(parent) = stat_fields(&stat).get(1).and_then(|parent| parent.parse().ok()) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let (mut family, mut next) = (vec![root], 0);
    while let Some(pid) = family.get(next) {
        family.extend(children.remove(pid).unwrap_or_default());
        next += 1;
    }
    family
}

/// Why a process does not have the shim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bypass {
    /// It has gained a user or capabilities, so the loader ignores `LD_LIBRARY_PATH`.
    Privileged,
    /// It has become another user, who may not read the shim's folder.
    OtherUser,
    /// Its `LD_LIBRARY_PATH` no longer begins with the shim's folder.
    SearchPath,
    /// It has loaded the driver by its path, or through `DT_RPATH`.
    OwnPath,
}

/// With the process's name. Absent when it has the shim from `folder`, or no driver at all.
pub fn bypass(pid: u32, folder: &Path) -> Option<(String, Bypass)> {
    let folder = folder.to_string_lossy();
    let text = |file: &str| Tree::LIVE.text(&format!("/proc/{pid}/{file}"));
    let name = text("comm")?;
    let (theirs, ours) = (text("status")?, Tree::LIVE.text("/proc/self/status")?);
    let differs = |key| field(&theirs, key) != field(&ours, key);
    let maps = match fs::read(format!("/proc/{pid}/maps")) {
        Ok(maps) => String::from_utf8_lossy(&maps).into_owned(),
        Err(error) => {
            let privileged = ["Uid:", "Gid:", "CapPrm:"].into_iter().any(differs);
            let hidden = error.kind() == ErrorKind::PermissionDenied;
            return (hidden && privileged).then_some((name, Bypass::Privileged));
        }
    };
    // The maps have the folder with its links resolved, so only its own name is compared.
    let own_name = folder.rsplit('/').next()?;
    if !maps.contains("/libcuda.so") || maps.contains(own_name) {
        return None;
    }
    if differs("Uid:") {
        return Some((name, Bypass::OtherUser));
    }
    let first = drivers_on_path(pid).into_iter().next();
    let ours_first = first.is_some_and(|driver| driver.starts_with(&*folder));
    Some((name, if ours_first { Bypass::OwnPath } else { Bypass::SearchPath }))
}

/// With the process's name. Absent when it does not have the shim from `folder`.
pub fn driver_behind_shim(pid: u32, folder: &Path) -> Option<(String, PathBuf)> {
    let text = |file: &str| Tree::LIVE.text(&format!("/proc/{pid}/{file}"));
    let (maps, own_name) = (text("maps")?, folder.file_name()?.to_str()?);
    let files = maps.lines().filter_map(|line| line.get(line.find('/')?..));
    let (ours, others): (Vec<_>, Vec<_>) =
        files.filter(|file| file.contains("/libcuda.so")).partition(|file| file.contains(own_name));
    Some((text("comm")?, others.first().filter(|_| !ours.is_empty())?.into()))
}

/// Each `libcuda.so.1` on a process's `LD_LIBRARY_PATH`, in order.
pub fn drivers_on_path(pid: u32) -> Vec<PathBuf> {
    let environment = Tree::LIVE.text(&format!("/proc/{pid}/environ")).unwrap_or_default();
    let path = environment.split('\0').find_map(|entry| entry.strip_prefix("LD_LIBRARY_PATH="));
    let files =
        path.unwrap_or_default().split(':').map(|entry| Path::new(entry).join("libcuda.so.1"));
    files.filter(|file| file.exists()).collect()
}
