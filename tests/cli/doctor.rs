//! `gpulat doctor` on copied systems, whole and broken.

use rustix::fs::{CWD, FileType, Mode, mknodat};
use serde_json::{Value, json};

use crate::support::trees::System;
use crate::support::{self, failure, gpulat, text};

fn checkup(system: &System, more: &[&str]) -> Value {
    support::json(gpulat(&["doctor", "--root", system.root()]).args(more))
}

/// "status: detail".
fn check(checkup: &Value, id: &str) -> String {
    let check = field(checkup, id);
    format!("{}: {}", check["status"].as_str().unwrap(), check["detail"].as_str().unwrap())
}

fn field<'a>(checkup: &'a Value, id: &str) -> &'a Value {
    checkup["checks"].as_array().unwrap().iter().find(|check| check["id"] == id).unwrap()
}

fn board(checkup: &Value) -> Value {
    let fields = ["l4t", "power_mode", "clocks_pinned", "gpu_mhz", "gpu_load_percent"];
    fields.iter().map(|field| checkup["board"][field].clone()).collect()
}

#[test]
fn reads_each_generation_of_jetson() {
    let boards = [
        (System::xavier_jetpack_5(), json!(["35.6.0", "MAXN", true, 1377, 0.0]), "nvgpu", "ok"),
        (System::orin_jetpack_5(), json!(["35.3.1", "15W", false, 306, 99.9]), "nvgpu", "ok"),
        (
            System::orin_jetpack_6(),
            json!(["36.4.3", "MODE_30W", false, 306, 12.5]),
            "nvgpu",
            "warn",
        ),
        (System::orin_jetpack_7(), json!(["39.2.0", "15W", true, 612, 0.0]), "nvgpu", "ok"),
        (System::thor(), json!(["38.4.0", "120W", false, 315, null]), "nvidia", "warn"),
    ];
    for (system, expected, stack, rail_gating) in boards {
        let checkup = checkup(&system, &[]);
        assert_eq!(board(&checkup), expected);
        assert_eq!(field(&checkup, "gpu-driver")["detail"], stack);
        assert_eq!(field(&checkup, "rail-gating")["status"], rail_gating);
    }
}

#[test]
fn the_fastest_power_mode_is_looked_up_by_name() {
    let checkup = checkup(&System::orin_jetpack_7(), &[]);
    assert_eq!(field(&checkup, "power-mode")["fix"], "`sudo nvpmodel -m 2`");
    assert_eq!(field(&checkup, "power-mode")["undo"], "`sudo nvpmodel -m 0`");
    assert_eq!(check(&checkup, "idle-states"), "ok: all disabled");
    assert_eq!(check(&checkup, "cpu-governor"), "ok: schedutil");
}

#[test]
fn without_maxn_the_mode_with_most_watts_is_the_fastest() {
    let nx = ["MODE_15W_2CORE", "MODE_10W_2CORE", "MODE_20W_6CORE", "MODE_20W_2CORE", "MINE"];
    let cases: [(&[&str], u32, Option<u32>); 5] = [
        (&["15W", "7W"], 1, Some(0)),
        (&["15W", "7W"], 0, None),
        (&nx, 1, Some(2)),
        (&nx, 3, None),
        (&nx, 4, None),
    ];
    for (names, present, better) in cases {
        let modes = names.iter().enumerate();
        let modes = modes.map(|(id, name)| format!("< POWER_MODEL ID={id} NAME={name} >\n"));
        let system = System::orin_jetpack_6()
            .file("etc/nvpmodel/board.conf", modes.collect::<String>())
            .file("var/lib/nvpmodel/status", format!("pmode:{present:04}"));
        let fix = json!(better.map(|id| format!("`sudo nvpmodel -m {id}`")));
        assert_eq!(field(&checkup(&system, &[]), "power-mode")["fix"], fix, "{names:?} {present}");
    }
}

#[test]
fn finds_the_desktop_and_the_clients_that_can_submit_work() {
    let system = System::orin_jetpack_6()
        .process(1731, "Xorg", &[])
        .process(2831, "gnome-shell", &["/dev/nvidia0"])
        .process(4481, "det\u{1b}[2Jector", &["/dev/null", "anon_inode:nvgpu-ga10b-tsg18"])
        .process(4490, "asks-only", &["/dev/nvgpu/igpu0/ctrl", "/dev/nvidia0"])
        .process(1012, "nvargus-daemon", &["/dev/nvmap", "anon_inode:nvhost-15340000.vic-fd9"])
        .process(1188, "jtop", &["/dev/null"])
        .process(77, "nvidia-cuda-mps", &["/dev/null"])
        .file("proc/77/cmdline", "nvidia-cuda-mps-control\0-d\0");
    let checkup = checkup(&system, &[]);
    assert_eq!(
        check(&checkup, "desktop"),
        "warn: Xorg (PID 1731, by name), gnome-shell (PID 2831)"
    );
    assert_eq!(
        check(&checkup, "gpu-clients"),
        r"warn: det\u{1b}[2Jector (PID 4481); the files of 1 process are hidden from this user"
    );
    assert_eq!(check(&checkup, "monitors"), "warn: jtop (PID 1188)");
    assert!(check(&checkup, "mps").starts_with("ok: running"));
    assert_eq!(check(&checkup, "throttling"), "ok: none now; 7 over-current events since boot");

    let page = text(&mut gpulat(&["doctor", "--root", system.root()]));
    assert!(page.contains("`sudo systemctl stop display-manager`") && !page.contains("isolate"));
    assert!(!page.contains('\u{1b}') && !page.contains(system.root()));
}

#[test]
fn a_rival_gets_the_fix_that_suits_it_and_its_command_line_stays_private() {
    let rival = |maps: &str| {
        let system = System::orin_jetpack_6()
            .process(4481, "python3", &["anon_inode:nvgpu-ga10b-tsg18"])
            .file("proc/4481/cmdline", "python3\0/home/ada/draw.py\0")
            .file("proc/4481/cgroup", "0::/system.slice/viewer.service\n")
            .file("proc/4481/maps", format!("7f00-7f10 r-xp 0 b3:01 9 /usr/lib/nvidia/{maps}\n"));
        field(&checkup(&system, &[]), "gpu-clients").to_string()
    };
    let (draws, computes) = (rival("libEGL_nvidia.so.0"), rival("libcuda.so.1.1"));
    assert!(!draws.contains("MPS") && computes.contains("nvidia-cuda-mps-control -d"));
    assert!(draws.contains("`sudo systemctl stop viewer.service`"), "{draws}");
    assert!(!draws.contains("draw.py") && !draws.contains("ada"), "{draws}");
}

#[test]
fn jtops_service_polls_only_with_a_client() {
    let idle = System::orin_jetpack_6()
        .process(900, "jtop", &["/dev/null"])
        .file("proc/900/cgroup", "0::/system.slice/jtop.service\n");
    assert_eq!(check(&checkup(&idle, &[]), "monitors"), "ok: none");
    let attached = idle.process(1188, "jtop", &["/dev/null"]);
    assert_eq!(
        check(&checkup(&attached, &[]), "monitors"),
        "warn: jtop (PID 900), jtop (PID 1188)"
    );
}

#[test]
fn pinned_clocks_say_what_is_known_of_the_memory() {
    let clocks = |system: System| check(&checkup(&system, &[]), "clocks");
    assert_eq!(clocks(System::orin_jetpack_7()), "ok: GPU, CPU and memory are pinned");
    assert!(clocks(System::xavier_jetpack_5()).contains("the memory clock is unknown"));
    let emc = ["rate=2133000000", "mrq_rate_locked=0"];
    let scaling = System::xavier_jetpack_5().folder("sys/kernel/debug/bpmp/debug/clk/emc", &emc);
    assert!(text(&mut gpulat(&["doctor", "--root", scaling.root()])).contains("2133 MHz"));
    assert!(clocks(scaling).starts_with("warn: not pinned"));
}

#[test]
fn pinning_the_clocks_twice_keeps_the_undo() {
    let system = System::orin_jetpack_6();
    let page = text(&mut gpulat(&["doctor", "--root", system.root()]));
    assert_eq!(page.matches("--store").count(), 1, "{page}");

    let clocks = field(&checkup(&system, &[]), "clocks").clone();
    let command = |name: &str| {
        let command = clocks[name].as_str().unwrap().split('`').nth(1).unwrap();
        command.replace("/run/", "./")
    };
    let stand_ins = r#"sudo() { "$@"; }; echo scaling >state
        jetson_clocks() { case $1 in --store) cp state $2;; --restore) cp $2 state;; *) echo pinned >state;; esac; }"#;
    let (fix, undo) = (command("fix"), command("undo"));
    let script = format!("{stand_ins}\n{fix}\n{fix}\ncat state\n{undo}\n{undo}\ncat state");
    let script = format!("{script}\necho other mode >state\n{fix}\n{undo}\ncat state");
    let mut shell = std::process::Command::new("sh");
    assert_eq!(
        text(shell.args(["-c", &script]).current_dir(system.root())),
        "pinned\nscaling\nother mode\n"
    );
}

#[test]
fn newer_kernels_wsl_and_numa_balancing_are_known() {
    let system = System::empty()
        .file("dev/dxg", "")
        .folder("proc/sys/kernel", &["osrelease=6.12.4-generic", "numa_balancing=1"])
        .file("proc/self/stat", format!("1 (x) R{} 1", " 0".repeat(37)));
    let checkup = checkup(&system, &[]);
    assert!(check(&checkup, "gpu-driver").contains("WSL2"));
    assert_eq!(field(&checkup, "numa-balancing")["undo"], "`sudo sysctl kernel.numa_balancing=1`");
    let undo = field(&checkup, "rt-throttle")["undo"].as_str().unwrap();
    assert!(undo.contains("echo 50000000 | tee /sys/kernel/debug/sched/fair_server"), "{undo}");
}

#[test]
fn sensors_that_fail_or_hang_are_left_out() {
    let system = System::orin_jetpack_5()
        .zone(2, "GPU-therm", "")
        .zone(3, "tj-therm", "0")
        .zone(4, "PMIC-Die", "100000");
    // A pipe stands in for a sensor that has nothing to give, and blocks whoever waits for it.
    let pipe = system.place("sys/class/thermal/thermal_zone3/temp");
    mknodat(CWD, &pipe, FileType::Fifo, Mode::RUSR, 0).unwrap();
    assert_eq!(check(&checkup(&system, &[]), "temperatures"), "ok: cpu 48 °C");
}

#[test]
fn odd_files_are_unknown_and_never_zero() {
    let system = System::orin_jetpack_6()
        .without("sys/class/devfreq")
        .file("sys/devices/platform/bus@0/17000000.gpu/load", "4000\n")
        .file("etc/nv_tegra_release", [0xff, 0xfe, 0])
        .link("etc/nvpmodel.conf", "nvpmodel.conf")
        .link("sys/devices/system/cpu/online", "/dev/zero")
        .link("proc/sys", "../../../../../../proc/sys")
        // A process that exited between the listing and the read.
        .link("proc/4481/fd/3", "anon_inode:nvgpu-ga10b-tsg3");
    let checkup = checkup(&system, &[]);
    assert_eq!(board(&checkup), json!([null, null, false, null, null]));
    assert_eq!(check(&checkup, "rt-throttle"), "unknown: could not be read");
    assert_eq!(check(&checkup, "gpu-clients"), "ok: none");
}

#[test]
fn pinned_cores_do_not_vouch_for_a_gpu_clock_that_has_not_appeared() {
    let system = System::xavier_jetpack_5().without("sys/class/devfreq").without("etc/nv_tegra_release").file(
        "var/lib/dpkg/status",
        "Package: bash\nVersion: 5.0-6\n\nPackage: nvidia-l4t-core\nVersion: 35.4.1-20230801124926\n",
    );
    assert_eq!(board(&checkup(&system, &[])), json!(["35.4.1", "MAXN", null, null, 0.0]));
}

#[test]
fn an_empty_tree_borrows_nothing_from_this_machine() {
    let checkup = checkup(&System::empty(), &[]);
    assert!(checkup["board"].as_object().unwrap().values().all(Value::is_null));
    assert!(checkup["checks"].as_array().unwrap().iter().all(|check| check["status"] == "unknown"));
}

#[test]
fn checks_the_tightest_quota_and_the_variables_of_the_users_program() {
    let app = |cgroup: &str| {
        System::orin_jetpack_6()
            .process(42, "planner", &["anon_inode:nvgpu-ga10b-tsg5"])
            .file("proc/42/cgroup", cgroup)
            .file("proc/42/status", "Name:\tplanner\nCpus_allowed_list:\t2-3\n")
            .file(
                "proc/42/environ",
                "USER=ada\0CUDA_LAUNCH_BLOCKING=1\0CUDA_CACHE_PATH=/home/ada\0",
            )
    };
    let v2 = app("0::/robot/planner\n")
        .folder(
            "sys/fs/cgroup/robot",
            &["cpu.max=50000 100000", "cpu.stat=nr_periods 90\nnr_throttled 12"],
        )
        .folder("sys/fs/cgroup/robot/planner", &["cpu.max=max 100000"]);
    let seen = checkup(&v2, &["--app", "42"]);
    assert_eq!(
        check(&seen, "cpu-quota"),
        "warn: 50.0 ms every 100 ms (cgroup v2); ran out 12 times"
    );
    assert_eq!(
        check(&seen, "cuda-variables"),
        "warn: CUDA_CACHE_PATH=(set), CUDA_LAUNCH_BLOCKING=1"
    );
    assert_eq!(check(&seen, "affinity"), "ok: 2-3");
    assert_eq!(check(&seen, "gpu-clients"), "ok: none");

    let v1 = |quota| {
        let files = [quota, "cpu.cfs_period_us=100000"];
        let system = app("5:cpuset:/\n4:cpu,cpuacct:/docker/a1\n")
            .folder("sys/fs/cgroup/cpu,cpuacct/docker/a1", &files);
        check(&checkup(&system, &["--app", "42"]), "cpu-quota")
    };
    assert_eq!(v1("cpu.cfs_quota_us=150000"), "warn: 150 ms every 100 ms (cgroup v1)");
    assert_eq!(v1("cpu.cfs_quota_us=-1"), "ok: none");
    assert_eq!(v1("cpu.cfs_quota_us=lots"), "unknown: could not be read");
}

#[test]
fn a_user_without_a_name_is_told_which_group_is_missing() {
    let system = System::orin_jetpack_6()
        .file("etc/group", "video:x:44:ada\nrender:x:104:\n")
        .file("proc/self/status", "Uid:\t54321\t54321\nGid:\t54321\t54321\nGroups:\t44\n");
    let checkup = checkup(&system, &[]);
    assert_eq!(check(&checkup, "groups"), "warn: not in render, so CUDA will find no GPU");
    assert!(!checkup.to_string().contains("ada"));
}

#[test]
fn works_on_this_machine_and_refuses_what_does_not_exist() {
    let checkup = support::json(gpulat(&["doctor"]).env("CUDA_DEVICE_MAX_CONNECTIONS", "32"));
    assert!(check(&checkup, "cuda-variables").contains("CUDA_DEVICE_MAX_CONNECTIONS=32"));
    assert!(failure(&mut gpulat(&["doctor", "--root", "/no/such/tree"]), 2).contains("--root"));
    assert!(failure(&mut gpulat(&["doctor", "--app", "4294967295"]), 2).contains("no process"));
}
