//! Copies of Jetson systems, built from their documented files. None was taken from a real board.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use tempfile::TempDir;

pub struct System(TempDir);

const AGX_ORIN_MODES: &[&str] = &["MAXN", "MODE_15W", "MODE_30W", "MODE_50W"];

impl System {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    /// A place for a new file: its folder exists, and it does not.
    pub fn place(&self, path: &str) -> PathBuf {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        path
    }

    pub fn file(self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.place(path), contents).unwrap();
        self
    }

    /// `files` are "name=contents" pairs, each written as one line.
    pub fn folder(self, folder: &str, files: &[&str]) -> Self {
        files.iter().fold(self, |system, file| {
            let (name, contents) = file.split_once('=').unwrap();
            system.file(&format!("{folder}/{name}"), format!("{contents}\n"))
        })
    }

    pub fn link(self, path: &str, target: &str) -> Self {
        symlink(target, self.place(path)).unwrap();
        self
    }

    pub fn without(self, path: &str) -> Self {
        self.place(path);
        self
    }

    /// With no open files, they are hidden, as another user's are.
    pub fn process(self, pid: u32, name: &str, open_files: &[&str]) -> Self {
        let system = self.folder(&format!("proc/{pid}"), &[&format!("comm={name}")]);
        let files = open_files.iter().enumerate();
        files.fold(system, |system, (fd, target)| {
            system.link(&format!("proc/{pid}/fd/{fd}"), target)
        })
    }

    fn board(model: &str, soc: &str, release: &str, revision: &str) -> Self {
        Self::empty()
            .file("sys/firmware/devicetree/base/model", format!("{model}\0"))
            .file(
                "sys/firmware/devicetree/base/compatible",
                format!("nvidia,p0000\0nvidia,{soc}\0"),
            )
            .link("proc/device-tree", "/sys/firmware/devicetree/base")
            .file(
                "etc/nv_tegra_release",
                format!("# {release} (release), REVISION: {revision}, GCID: 1, BOARD: t186ref\n"),
            )
            .folder(
                "proc/sys/kernel",
                &["sched_rt_runtime_us=950000", "sched_rt_period_us=1000000"],
            )
    }

    fn power_mode(self, names: &[&str], status: &str) -> Self {
        let modes = names.iter().enumerate();
        let modes = modes
            .map(|(id, name)| format!("< POWER_MODEL ID={id} NAME={name} >\nGPU MAX_FREQ -1\n"));
        let conf = format!("# < POWER_MODEL ID=2 NAME=EXAMPLE >\n{}", modes.collect::<String>());
        self.file("etc/nvpmodel/board.conf", conf)
            .link("etc/nvpmodel.conf", "/etc/nvpmodel/board.conf")
            .file("var/lib/nvpmodel/status", status)
    }

    /// Of twelve cores, those that are offline keep clocks that are not pinned.
    fn cores(self, online: u32, pinned: bool) -> Self {
        let system = self.folder(
            "sys/devices/system/cpu",
            &[&format!("online=0-{}", online - 1), "present=0-11"],
        );
        (0..12).fold(system, |system, core| {
            let (folder, pinned) =
                (format!("sys/devices/system/cpu/cpu{core}"), pinned && core < online);
            let lowest = format!("scaling_min_freq={}", if pinned { 2_201_600 } else { 729_600 });
            let disable = format!("disable={}", u8::from(pinned));
            system
                .folder(
                    &format!("{folder}/cpufreq"),
                    &[&lowest, "scaling_max_freq=2201600", "scaling_governor=schedutil"],
                )
                .folder(&format!("{folder}/cpuidle/state0"), &["name=WFI", "latency=1", &disable])
                .folder(&format!("{folder}/cpuidle/state1"), &["name=c7", "latency=5000", &disable])
        })
    }

    fn gpu_clock(self, name: &str, [now, lowest, highest]: [u64; 3]) -> Self {
        let files = [("cur", now), ("min", lowest), ("max", highest)]
            .map(|(end, hz)| format!("{end}_freq={hz}"));
        self.folder(&format!("sys/class/devfreq/{name}"), &files.each_ref().map(String::as_str))
    }

    pub fn zone(self, index: u32, kind: &str, milli_celsius: &str) -> Self {
        let files = [format!("type={kind}"), format!("temp={milli_celsius}")];
        self.folder(&format!("sys/class/thermal/thermal_zone{index}"), &[&files[0], &files[1]])
    }

    pub fn xavier_jetpack_5() -> Self {
        Self::board("Jetson-AGX", "tegra194", "R35", "6.0")
            .power_mode(&["MAXN", "MODE_10W"], "pmode:0000 fmode:quiet")
            .cores(8, true)
            .gpu_clock("17000000.gv11b", [1_377_000_000; 3])
            .folder("sys/devices/gpu.0", &["load=0", "railgate_enable=0", "railgate_delay=500"])
            .zone(0, "GPU-therm", "38500")
    }

    pub fn orin_jetpack_5() -> Self {
        Self::board("NVIDIA Orin NX Developer Kit", "tegra234", "R35", "3.1")
            .power_mode(&["MAXN", "10W", "15W"], "pmode:0002")
            .cores(4, false)
            .gpu_clock("17000000.ga10b", [306_000_000, 306_000_000, 612_000_000])
            .folder("sys/devices/platform/gpu.0", &["load=999", "railgate_enable=0"])
            .zone(0, "CPU-therm", "47937")
            .zone(1, "CV0-therm", "-256000")
    }

    pub fn orin_jetpack_6() -> Self {
        let gpu = ["load=125", "railgate_enable=1", "railgate_delay=500", "is_railgated=no"];
        Self::board("NVIDIA Jetson AGX Orin Developer Kit", "tegra234", "R36", "4.3")
            .power_mode(AGX_ORIN_MODES, "pmode:0002")
            .cores(8, false)
            .gpu_clock("17000000.gpu", [306_000_000, 306_000_000, 612_000_000])
            .folder("sys/devices/platform/bus@0/17000000.gpu", &gpu)
            .link("sys/devices/platform/gpu.0", "bus@0/17000000.gpu")
            .zone(0, "cpu-thermal", "52562")
            .folder("sys/class/thermal/cooling_device0", &["type=pwm-fan", "cur_state=2"])
            .folder(
                "sys/class/thermal/cooling_device1",
                &["type=devfreq-17000000.gpu", "cur_state=0"],
            )
            .folder(
                "sys/class/hwmon/hwmon3",
                &["name=soctherm_oc", "oc1_event_cnt=0", "oc3_event_cnt=7"],
            )
    }

    pub fn orin_jetpack_7() -> Self {
        let model = "NVIDIA Jetson Orin Nano Engineering Reference Developer Kit Super";
        Self::board(model, "tegra234", "R39", "2.0")
            .power_mode(&["15W", "25W", "MAXN_SUPER"], "pmode:0000")
            .cores(6, true)
            .gpu_clock("bwmgr", [3_199_000_000; 3])
            .gpu_clock("17000000.gpu", [612_000_000; 3])
            .folder("sys/devices/platform/bus@0/17000000.gpu", &["load=0", "railgate_enable=0"])
    }

    pub fn thor() -> Self {
        Self::board("NVIDIA Jetson AGX Thor Developer Kit", "tegra264", "R38", "4.0")
            .power_mode(&["MAXN", "120W"], "pmode:0001")
            .cores(12, false)
            .gpu_clock("gpu-nvd-0", [1_692_000_000; 3])
            .gpu_clock("gpu-gpc-0", [315_000_000, 315_000_000, 1_386_000_000])
            .folder("sys/bus/pci/devices/0000:01:00.0/power", &["control=auto"])
    }
}
