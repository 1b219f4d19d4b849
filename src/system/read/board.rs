//! Which board this is, its software, and its power mode.

use std::io::{BufRead, BufReader, Read};

use crate::model::system::Machine;
use crate::system::tree::{Tree, field};

const DEVICE_TREES: [&str; 2] = ["/proc/device-tree", "/sys/firmware/devicetree/base"];

pub fn read(tree: &Tree, machine: &mut Machine) {
    let files = |name: &'static str| DEVICE_TREES.iter().map(move |base| format!("{base}/{name}"));
    machine.board = files("model")
        .chain(["/sys/class/dmi/id/product_name".to_owned()])
        .find_map(|path| tree.line(&path));
    machine.soc = files("compatible").find_map(|path| soc(&tree.text(&path)?));
    machine.l4t = tree.text("/etc/nv_tegra_release").as_deref().and_then(l4t);
    if machine.l4t.is_none() && machine.soc.is_some() {
        machine.l4t = packaged_l4t(tree);
    }
    machine.kernel = tree.line("/proc/sys/kernel/osrelease");
    machine.driver = tree.line("/sys/module/nvidia/version");

    let modes = tree.text("/etc/nvpmodel.conf").as_deref().map(power_modes).unwrap_or_default();
    let status = tree.text("/var/lib/nvpmodel/status").unwrap_or_default();
    let id = status.split_whitespace().find_map(|word| word.strip_prefix("pmode:")?.parse().ok());
    machine.power_mode_id = id;
    machine.power_mode = modes.iter().find(|mode| Some(mode.0) == id).map(|mode| mode.1.clone());
    machine.fastest_power_mode_id = fastest_mode(&modes, id);
}

/// Mode 0 is not always the fastest, and not every board has a MAXN.
fn fastest_mode(modes: &[(u32, String)], present: Option<u32>) -> Option<u32> {
    let uncapped = modes.iter().filter(|(_, name)| name.starts_with("MAXN"));
    if let Some((id, _)) = uncapped.max_by_key(|(_, name)| name.len()) {
        return Some(*id);
    }
    // A mode whose name gives no watts is the user's own, and cannot be ranked.
    let (present, name) = modes.iter().find(|(id, _)| Some(*id) == present)?;
    let watts = amount(name, "W")?;
    // Modes of equal watts trade cores for clocks, so none of them is the fastest.
    let stronger = modes.iter().filter(|(_, name)| amount(name, "W") > Some(watts));
    let best = stronger.max_by_key(|(_, name)| (amount(name, "W"), amount(name, "CORE")));
    Some(best.map_or(*present, |(id, _)| *id))
}

/// "MODE_20W_6CORE" has 20 of "W" and 6 of "CORE".
fn amount(name: &str, unit: &str) -> Option<u32> {
    name.split('_').find_map(|word| word.strip_suffix(unit)?.parse().ok())
}

fn soc(compatible: &str) -> Option<String> {
    let mut names = compatible.rsplit('\0').filter_map(|entry| entry.strip_prefix("nvidia,"));
    names.find(|name| name.starts_with("tegra")).map(str::to_owned)
}

/// "# R36 (release), REVISION: 4.3, ..." is 36.4.3.
fn l4t(text: &str) -> Option<String> {
    let line = text.lines().find(|line| line.contains("REVISION:"))?;
    let release: u32 =
        line.split_whitespace().find_map(|word| word.strip_prefix('R')?.parse().ok())?;
    let revision = line.split_once("REVISION:")?.1.split(',').next()?.trim();
    is_version(revision).then(|| format!("{release}.{revision}"))
}

fn packaged_l4t(tree: &Tree) -> Option<String> {
    let status = BufReader::new(tree.open("/var/lib/dpkg/status")?.take(32 << 20));
    let lines = status.split(b'\n').map_while(Result::ok);
    let lines = lines.map(|line| String::from_utf8_lossy(&line).trim_end().to_owned());
    let package = lines.skip_while(|line| line != "Package: nvidia-l4t-core");
    let entry = package.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    let version = field(&entry, "Version:")?.split('-').next()?;
    is_version(version).then(|| version.to_owned())
}

fn is_version(text: &str) -> bool {
    text.split('.').all(|part| part.parse::<u16>().is_ok())
}

/// From lines such as "< POWER_MODEL ID=0 NAME=MAXN >".
fn power_modes(conf: &str) -> Vec<(u32, String)> {
    let mode = |line: &str| {
        let inside = line.trim().strip_prefix('<')?.split('>').next()?;
        let words = inside.trim_start().strip_prefix("POWER_MODEL")?;
        let value = |key| words.split_whitespace().find_map(|word| word.strip_prefix(key));
        Some((
            value("ID=")?.parse().ok()?,
            value("NAME=").filter(|name| !name.is_empty())?.to_owned(),
        ))
    };
    conf.lines().filter_map(mode).collect()
}
