//! The CPU quota of a process, under cgroup v1 or v2.

use crate::model::Nanos;
use crate::model::system::{CpuQuota, Owner, Throttled};
use crate::system::tree::{Tree, field};

const V2_MOUNT: &str = "/sys/fs/cgroup";
const V1_MOUNTS: [&str; 3] =
    ["/sys/fs/cgroup/cpu,cpuacct", "/sys/fs/cgroup/cpu", "/sys/fs/cgroup/cpuacct,cpu"];

/// Whether the kernel has `CONFIG_RT_GROUP_SCHED`, as that of JetPack 5 does.
pub fn has_real_time_budgets(tree: &Tree) -> bool {
    V1_MOUNTS.iter().any(|mount| tree.exists(&format!("{mount}/cpu.rt_runtime_us")))
}

/// Whether the cgroup of process `pid`, or of gpulat itself, allows no real-time threads.
pub fn lacks_real_time_budget(tree: &Tree, pid: Option<u32>) -> bool {
    let membership = tree.text(&format!("{}/cgroup", super::folder(pid))).unwrap_or_default();
    let path = path_of(&membership, "cpu").unwrap_or_default();
    // A container sees its own cgroup at the mount point.
    let folders = V1_MOUNTS.iter().flat_map(|mount| [format!("{mount}{path}"), mount.to_string()]);
    let mut budgets = folders.filter_map(|at| tree.number(&format!("{at}/cpu.rt_runtime_us")));
    budgets.next() == Some(0_i64)
}

/// The path of the cgroup that has `controller`, which is empty for cgroup v2.
fn path_of<'a>(membership: &'a str, controller: &str) -> Option<&'a str> {
    membership.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        controllers.split(',').any(|name| name == controller).then_some(path)
    })
}

#[derive(Clone, Debug, PartialEq)]
pub enum Limit {
    Unknown,
    Unlimited,
    /// The tightest quota, and the `cpu.stat` of the cgroup that sets it.
    Quota(CpuQuota, String),
}

impl Limit {
    /// The limit on process `pid`, or on gpulat itself.
    pub fn of(tree: &Tree, pid: Option<u32>) -> Self {
        let membership = tree.text(&format!("{}/cgroup", super::folder(pid)));
        if membership.is_none() && pid.is_some() {
            return Self::Unknown;
        }
        let path_of = |controller| path_of(membership.as_deref()?, controller);
        let v1_path = path_of("cpu");
        let (mount, path, version) = match V1_MOUNTS.into_iter().find(|mount| tree.exists(mount)) {
            Some(mount) => (mount, v1_path, 1),
            None if v1_path.is_some() => return Self::Unknown,
            None => (V2_MOUNT, path_of(""), 2),
        };
        let path = path.unwrap_or("/").trim_end_matches('/');
        // A container sees its own cgroup at the mount point, whatever its path is called.
        let outside =
            path.contains("/..") || (pid.is_some() && !tree.exists(&format!("{mount}{path}")));
        let ours = || tree.text("/proc/self/cgroup") == membership;
        if outside && !ours() {
            return Self::Unknown;
        }

        let mut folders = vec![format!("{mount}{path}")];
        folders.extend(path.rmatch_indices('/').map(|(end, _)| format!("{mount}{}", &path[..end])));
        let limits: Vec<Self> =
            folders.iter().filter_map(|folder| Self::set_by(tree, folder, version)).collect();
        let cores = |limit: &&Self| limit.quota().map_or(f64::INFINITY, |quota| quota.cores());
        match limits.iter().min_by(|a, b| cores(a).total_cmp(&cores(b))) {
            Some(quota @ Self::Quota(..)) => quota.clone(),
            _ if limits.contains(&Self::Unknown) => Self::Unknown,
            // Without the CPU controller, no cgroup has such a file.
            None if !tree.exists(&format!("{mount}/cgroup.procs")) => Self::Unknown,
            _ => Self::Unlimited,
        }
    }

    /// Absent when the cgroup has no such setting.
    fn set_by(tree: &Tree, folder: &str, cgroup_version: u8) -> Option<Self> {
        let file = format!(
            "{folder}/{}",
            if cgroup_version == 1 { "cpu.cfs_quota_us" } else { "cpu.max" }
        );
        let mut text = tree.exists(&file).then(|| tree.text(&file).unwrap_or_default())?;
        if cgroup_version == 1 {
            text = format!(
                "{text} {}",
                tree.text(&format!("{folder}/cpu.cfs_period_us")).unwrap_or_default()
            );
        }
        let micros = |word: &str| word.parse().ok().filter(|&us| us > 0).map(Nanos::micros);
        Some(match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["max" | "-1", ..] => Self::Unlimited,
            [quota, period] => {
                micros(quota).zip(micros(period)).map_or(Self::Unknown, |(quota, period)| {
                    Self::Quota(
                        CpuQuota { quota, period, cgroup_version },
                        format!("{folder}/cpu.stat"),
                    )
                })
            }
            _ => Self::Unknown,
        })
    }

    pub fn quota(&self) -> Option<CpuQuota> {
        match self {
            Self::Quota(quota, _) => Some(*quota),
            _ => None,
        }
    }

    /// The container or the unit whose own cgroup has the quota.
    pub fn owner(&self, tree: &Tree) -> Option<Owner> {
        let Self::Quota(_, stat) = self else { return None };
        let folder = stat.strip_suffix("/cpu.stat")?;
        super::identity::owner_of_cgroup(tree, folder).filter(|owner| match owner {
            Owner::Unit { name, .. } => folder.ends_with(name),
            Owner::Container { .. } => true,
        })
    }

    pub fn throttled(&self, tree: &Tree) -> Option<Throttled> {
        let Self::Quota(_, stat) = self else { return None };
        let stat = tree.text(stat)?;
        let number = |key| field(&stat, key)?.parse::<i64>().ok().filter(|&count| count >= 0);
        let time =
            number("throttled_usec ").map(Nanos::micros).or(number("throttled_time ").map(Nanos));
        Some(Throttled { periods: number("nr_throttled ")?.unsigned_abs(), time })
    }
}
