//! What on a machine hurts latency. It names no user and no host, so that it can be shared.

use std::fmt::Write;

use serde::Serialize;
use strum::Display;

use super::SCHEMA;
use super::remedy::Remedy;
use super::system::{self, Fact};
use crate::model::system::{GpuStack, Machine, Reading, Role};
use crate::model::text::counted;

const WIDTH: usize = 100;
const INDENT: &str = "           ";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Checkup {
    pub schema: u32,
    pub version: &'static str,
    pub board: Board,
    pub checks: Vec<Check>,
    /// The facts that are shown without a verdict.
    #[serde(skip)]
    background: Vec<Fact>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Board {
    pub model: Option<String>,
    pub soc: Option<String>,
    pub l4t: Option<String>,
    pub kernel: Option<String>,
    pub driver: Option<String>,
    pub power_mode: Option<String>,
    pub clocks_pinned: Option<bool>,
    pub gpu_mhz: Option<u32>,
    pub gpu_load_percent: Option<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    pub id: &'static str,
    pub status: Status,
    pub detail: String,
    /// Only a warning has one.
    pub fix: Option<String>,
    pub side_effects: Option<String>,
    pub undo: Option<String>,
    #[serde(skip)]
    label: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Warn,
    Unknown,
    Ok,
}

impl Check {
    fn new(id: &'static str, fact: Fact, remedy: Option<Remedy>) -> Self {
        let status = match (&fact.value, fact.warn) {
            (None, _) => Status::Unknown,
            (Some(_), true) => Status::Warn,
            (Some(_), false) => Status::Ok,
        };
        let remedy = remedy.filter(|_| status == Status::Warn);
        let (fix, side_effects, undo) =
            remedy.map_or((None, None, None), |r| (Some(r.fix), r.side_effects, r.undo));
        let detail = fact.value.unwrap_or_else(|| "could not be read".to_owned());
        Self { id, status, detail, fix, side_effects, undo, label: fact.label }
    }
}

impl Checkup {
    /// `stuck_at` is what was being read when the machine stopped answering.
    pub fn new(machine: &Machine, reading: &Reading, stuck_at: Option<&str>) -> Self {
        let mut checks = checks(machine, reading);
        checks.extend(stuck_at.map(|part| {
            let value = Some(format!("reading {part} did not finish, so the rest is unknown"));
            let remedy =
                Remedy::new("Look for driver errors: `sudo dmesg | grep -iE 'nvgpu|nvrm'`");
            Check::new("reads", Fact { label: "Reads", value, warn: true }, Some(remedy))
        }));
        let mut background = system::facts(machine, Some(reading));
        // A load takes two readings, and `doctor` makes one.
        background.retain(|fact| {
            fact.label != "CPU load" && checks.iter().all(|check| check.label != fact.label)
        });
        let board = Board {
            model: machine.board.clone(),
            soc: machine.soc.clone(),
            l4t: machine.l4t.clone(),
            kernel: machine.kernel.clone(),
            driver: machine.driver.clone(),
            power_mode: machine.power_mode.clone(),
            clocks_pinned: machine.clocks_pinned,
            gpu_mhz: reading.gpu_mhz,
            gpu_load_percent: reading.gpu_load_percent,
        };
        Self { schema: SCHEMA, version: env!("CARGO_PKG_VERSION"), board, checks, background }
    }

    pub fn text(&self) -> String {
        let mut text = format!("gpulat {} doctor\n\n", self.version);
        for Fact { label, value, .. } in &self.background {
            let _ = writeln!(text, "{label:<14}{}", value.as_deref().unwrap_or("unknown"));
        }
        text.push('\n');
        let mut checks: Vec<&Check> = self.checks.iter().collect();
        checks.sort_by_key(|check| check.status);
        for (index, check) in checks.iter().enumerate() {
            let Check { status, label, detail, fix, side_effects, undo, .. } = check;
            text +=
                &wrapped(&format!("{:<11}", format!("[{status}]")), &format!("{label}: {detail}"));
            if let Some(same) = checks[..index].iter().find(|own| fix.is_some() && own.fix == *fix)
            {
                text += &wrapped(INDENT, &format!("Fix: the same as for {}, above", same.label));
                continue;
            }
            for (heading, words) in [("Fix", fix), ("Side effects", side_effects), ("Undo", undo)] {
                text.extend(
                    words.as_ref().map(|words| wrapped(INDENT, &format!("{heading}: {words}"))),
                );
            }
        }
        let count = |status| self.checks.iter().filter(|check| check.status == status).count();
        let warnings = counted(count(Status::Warn) as u64, "warning", "warnings");
        let _ = writeln!(
            text,
            "\n{warnings}, {} unknown. These are settings, not measurements: `gpulat run` shows what they cost.",
            count(Status::Unknown)
        );
        text
    }
}

fn checks(machine: &Machine, reading: &Reading) -> Vec<Check> {
    let (jetson, subject) = (machine.is_jetson(), machine.subject());
    let pin =
        |elsewhere: Remedy| Some(if jetson { Remedy::pin_jetson_clocks() } else { elsewhere });
    let rivals: Vec<_> = machine.clients_in(Role::Other).collect();
    let on_wsl = machine.gpu_stack == Some(GpuStack::Wsl);
    let mut gpu_clients = Check::new(
        "gpu-clients",
        system::gpu_clients(machine),
        Some(Remedy::against_rivals(Some(machine), &rivals, false)),
    );
    if gpu_clients.status == Status::Ok && (on_wsl || machine.hidden_processes > Some(0)) {
        gpu_clients.status = Status::Unknown;
    }
    let mut checks = vec![gpu_driver(machine)];
    if jetson {
        checks.extend([
            Check::new("power-mode", system::power_mode(machine), Remedy::uncap_power(machine)),
            Check::new("clocks", system::clocks(machine), Some(Remedy::pin_jetson_clocks())),
            Check::new(
                "rail-gating",
                system::rail_gating(machine, reading),
                Some(Remedy::pin_jetson_clocks()),
            ),
        ]);
    }
    checks.extend([
        Check::new("desktop", system::desktop(machine), Some(Remedy::stop_desktop())),
        gpu_clients,
        Check::new("monitors", system::monitors(machine), Some(Remedy::poll_less())),
        Check::new("mps", system::mps(machine), None),
        Check::new(
            "cpu-governor",
            system::governor(machine),
            pin(Remedy::fastest_governor(machine)),
        ),
        Check::new("idle-states", system::idle_states(machine), pin(Remedy::shallow_idle())),
        Check::new("temperatures", system::temperatures(reading), Some(Remedy::cool(jetson))),
        Check::new("throttling", system::throttling(reading), Some(Remedy::cool(jetson))),
        Check::new(
            "cpu-quota",
            system::cpu_quota(machine, reading),
            subject.quota.map(|quota| Remedy::lift_quota(quota, subject.quota_set_by.as_ref())),
        ),
        Check::new("affinity", system::affinity(machine), None),
        Check::new(
            "rt-throttle",
            system::real_time(machine),
            machine.real_time_limit.map(Remedy::let_real_time_sleep),
        ),
        Check::new(
            "cuda-variables",
            system::cuda_variables(machine),
            Some(unset_variables(machine)),
        ),
        Check::new(
            "groups",
            system::groups(machine),
            machine.missing_groups.as_deref().map(Remedy::join_groups),
        ),
    ]);
    checks.extend(machine.numa_balancing.map(|mode| {
        let remedy = Remedy::stop_numa_balancing(mode);
        Check::new("numa-balancing", system::numa_balancing(machine), Some(remedy))
    }));
    checks
}

fn gpu_driver(machine: &Machine) -> Check {
    let on_wsl = machine.gpu_stack == Some(GpuStack::Wsl);
    let caveat =
        ", which may hold a launch back until it is waited for, and hides Windows' programs";
    let value =
        machine.gpu_stack.map(|stack| format!("{stack}{}", if on_wsl { caveat } else { "" }));
    let remedy = Remedy::new("Measure with `gpulat run --wait sync`");
    let detail =
        value.clone().unwrap_or_else(|| "no sign of an NVIDIA GPU or its driver".to_owned());
    Check {
        detail,
        ..Check::new("gpu-driver", Fact { label: "GPU driver", value, warn: on_wsl }, Some(remedy))
    }
}

fn unset_variables(machine: &Machine) -> Remedy {
    let harmful = system::harmful_variables(machine);
    let reasons: Vec<_> =
        harmful.iter().map(|(name, harm)| format!("{name}, which {harm}")).collect();
    Remedy::new(format!("Start the program without {}", reasons.join(", and without ")))
}

/// A command in backquotes stays on one line, so that it can be copied.
fn wrapped(first_indent: &str, words: &str) -> String {
    const GLUE: &str = "\u{a0}";
    let parts = words.split('`').enumerate();
    let glued: Vec<_> = parts
        .map(|(index, part)| part.replace(' ', if index % 2 == 1 { GLUE } else { " " }))
        .collect();
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(first_indent)
        .subsequent_indent(INDENT)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&glued.join("`"), options).replace(GLUE, " ") + "\n"
}
