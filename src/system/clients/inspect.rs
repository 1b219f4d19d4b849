//! Whether one process is a client of the GPU, by its open files and its name.

use std::fs;
use std::io::{BufRead, BufReader, ErrorKind};

use crate::model::system::{Client, FoundBy, GpuStack, Owner, Role};
use crate::system::read::identity::{self, arguments};
use crate::system::read::stat_fields;
use crate::system::tree::Tree;

/// Process names as the kernel gives them, cut to 15 bytes.
const DESKTOPS: &[&str] = &[
    "Xorg",
    "X",
    "Xwayland",
    "gnome-shell",
    "mutter",
    "weston",
    "kwin_x11",
    "kwin_wayland",
    "plasmashell",
    "compiz",
    "xfwm4",
    "sway",
    "cinnamon",
    "picom",
    "compton",
];
const MONITORS: &[&str] = &[
    "nvidia-smi",
    "jtop",
    "tegrastats",
    "nvtop",
    "nvitop",
    "gpustat",
    "nv-hostengine",
    "dcgm-exporter",
    "btop",
    "nvidia_gpu_expo",
];
/// They hold the device open and submit no work. The probe and `disturb` have longer names.
const IDLE_DAEMONS: &[&str] = &["nvidia-persiste", "nv-fabricmanage", "nvidia-imex", "gpulat"];
/// The name of both the MPS daemon and its server, once cut to 15 bytes.
const MPS: &str = "nvidia-cuda-mps";
const KERNEL_THREAD: u64 = 0x0020_0000;
const MOST_FILES: usize = 20_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inspected {
    pub name: String,
    /// Empty for a process that cannot be a client.
    pub familiar_name: String,
    pub owner: Option<Owner>,
    pub client: Option<Client>,
    /// We may not list the process's open files.
    pub hidden: bool,
    pub mps_server: bool,
}

/// How far an open file lets a process use the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum GpuAccess {
    None,
    /// It can ask about the GPU, or show pictures.
    Control,
    Submit,
    /// It has a file that serves both graphics and CUDA.
    SubmitOrCompute,
    Compute,
}

/// `earlier` is the result of the last inspection. A process that exits meanwhile is no client.
pub fn inspect(
    tree: &Tree,
    stack: Option<GpuStack>,
    pid: u32,
    earlier: Option<&Inspected>,
) -> Inspected {
    let stat = tree.text(&format!("/proc/{pid}/stat")).unwrap_or_default();
    let stat = stat_fields(&stat);
    let flags = stat.get(6).and_then(|flags| flags.parse::<u64>().ok()).unwrap_or(0);
    if flags & KERNEL_THREAD != 0 {
        return Inspected::default();
    }
    let Some(name) = tree.text(&format!("/proc/{pid}/comm")) else { return Inspected::default() };
    let role = match name.as_str() {
        name if DESKTOPS.contains(&name) => Role::Desktop,
        name if MONITORS.contains(&name) => Role::Monitor,
        name if name.starts_with(MPS) => Role::Mps,
        _ => Role::Other,
    };
    let access = access(tree, stack, pid);
    let seen_by = match (role, access) {
        _ if IDLE_DAEMONS.contains(&name.as_str())
            || stat.first() == Some(&"Z") && stat.get(17) == Some(&"1") =>
        {
            None
        }
        (_, Some(GpuAccess::Submit | GpuAccess::SubmitOrCompute | GpuAccess::Compute))
        | (Role::Desktop, Some(GpuAccess::Control)) => Some(FoundBy::DeviceFile),
        (Role::Desktop, None) | (Role::Monitor | Role::Mps, _) => Some(FoundBy::Name),
        _ => None,
    };
    // Reading a process's maps holds up its page faults, so a known user of CUDA is spared that.
    let computed = earlier.and_then(|own| own.client.as_ref()).is_some_and(|own| own.compute);
    let compute = matches!(role, Role::Other | Role::Mps)
        && match access {
            Some(GpuAccess::SubmitOrCompute) => computed || loads_cuda(tree, pid) != Some(false),
            access => access == Some(GpuAccess::Compute),
        };
    // The driver or `--app` may yet show a process with hidden files to be a client.
    let (mut familiar_name, mut owner) = (String::new(), None);
    if seen_by.is_some() || access.is_none() {
        owner = identity::owner(tree, pid);
        familiar_name = identity::familiar_name(&name, &arguments(tree, pid));
        familiar_name.extend(owner.as_ref().map(|owner| format!(" in {owner}")));
    }
    let client = |seen_by| Client { pid, name: name.clone(), compute, role, seen_by, owner: None };
    Inspected {
        client: seen_by.map(client),
        familiar_name,
        owner,
        hidden: access.is_none(),
        mps_server: role == Role::Mps
            && arguments(tree, pid).first().is_some_and(|a| a.ends_with("-server")),
        name,
    }
}

/// The probe and its helpers descend from us. The probe of another gpulat is a client like any.
pub fn is_our_probe(tree: &Tree, pid: u32) -> bool {
    let parent =
        |pid: &u32| stat_fields(&tree.text(&format!("/proc/{pid}/stat"))?).get(1)?.parse().ok();
    let ours = std::process::id();
    let descends = || std::iter::successors(Some(pid), parent).take(3).any(|pid| pid == ours);
    tree.is_live() && descends()
}

fn loads_cuda(tree: &Tree, pid: u32) -> Option<bool> {
    let maps = BufReader::new(tree.open(&format!("/proc/{pid}/maps"))?);
    let is_cuda = |line: Vec<u8>| memchr::memmem::find(&line, b"/libcuda.so").is_some();
    Some(maps.split(b'\n').map_while(Result::ok).any(is_cuda))
}

/// The most that any open file allows. Absent when we may not list the files.
fn access(tree: &Tree, stack: Option<GpuStack>, pid: u32) -> Option<GpuAccess> {
    let mut most = GpuAccess::None;
    for entry in tree.list(&format!("/proc/{pid}/fd")).ok()?.map_while(Result::ok).take(MOST_FILES)
    {
        match fs::read_link(entry.path()) {
            Ok(target) => most = most.max(access_through(&target.to_string_lossy(), stack)),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return None,
            Err(_) => {}
        }
    }
    Some(most)
}

fn access_through(target: &str, stack: Option<GpuStack>) -> GpuAccess {
    // A driver that runs in a container has its device files under another root.
    let target = target.rfind("/dev/").map_or(target, |start| &target[start..]);
    if let Some(rest) = target.strip_prefix("/dev/nvidia") {
        return match rest {
            // On Orin, these files belong to the display.
            _ if stack == Some(GpuStack::Nvgpu) => GpuAccess::Control,
            "-uvm" => GpuAccess::Compute,
            _ if rest.parse::<u32>().is_ok() => GpuAccess::Submit,
            _ => GpuAccess::Control,
        };
    }
    let node = target.strip_prefix("/dev/nvgpu/").and_then(|rest| rest.rsplit('/').next());
    let anonymous = target.strip_prefix("anon_inode:").map(|rest| rest.trim_start_matches('['));
    let group = anonymous.is_some_and(|name| name.starts_with("nvgpu-") && name.contains("-tsg"));
    // A channel carries the address of the GPU; those of cameras and codecs carry their own.
    let channel = anonymous.and_then(|name| name.strip_prefix("nvhost-")?.split_once('.'));
    let channel = channel.is_some_and(|(_, rest)| {
        ["gpu-", "ga10b-", "gv11b-", "gp10b-"].iter().any(|chip| rest.starts_with(chip))
    });
    if target == "/dev/dxg"
        || group
        || channel
        || matches!(node, Some("channel" | "tsg"))
        || ["/dev/nvhost-gpu", "/dev/nvhost-tsg-gpu"].contains(&target)
    {
        GpuAccess::SubmitOrCompute
    } else if node.is_some() || (target.starts_with("/dev/nvhost-") && target.ends_with("-gpu")) {
        GpuAccess::Control
    } else {
        GpuAccess::None
    }
}
