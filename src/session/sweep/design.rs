//! The settings of each sweep, and the plan that measures each. Lengths and repeats are chosen so
//! that a sweep with its usual values takes about a minute or less.

use strum::{IntoStaticStr, VariantArray};

use super::{Preflight, Request};
use crate::analysis::sweep::{
    ColdSetting, ConnectionsSetting, GraphSetting, IdleSetting, Loading, MemorySetting, Shape,
    SharingSetting, ThreadsSetting,
};
use crate::model::{Knobs, Load, Memory, Nanos, Pacing, Plan, Rate, Sharing, Size, Wait};

/// The values to try. Numbers may come in any order, and each sweep adds its own control.
#[derive(Clone, Debug, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Axes {
    Memory { modes: Vec<Memory>, waits: Vec<Wait> },
    Graph { nodes: Vec<u32>, chains: u8 },
    Idle { gaps: Vec<Nanos>, pacings: Vec<Pacing>, keep_alive: Nanos },
    Connections { values: Vec<Option<u8>>, busy: Vec<u16> },
    Threads { counts: Vec<u16>, alloc_threads: Option<u16> },
    Cold { loadings: Vec<Loading> },
    Sharing { blocks: Vec<Nanos> },
}

impl Axes {
    pub fn name(&self) -> &'static str {
        self.into()
    }
}

pub struct Design<S> {
    pub knobs: Knobs,
    pub trials: Vec<(S, Plan)>,
    pub repeats: u32,
    pub notes: Vec<String>,
}

/// What every setting of a sweep shares: the flags, and what the machine has.
pub struct Base {
    knobs: Knobs,
    duration: Option<Nanos>,
    cores: Option<u32>,
}

impl Base {
    pub(super) fn new(request: &Request, preflight: &Preflight) -> Self {
        let devices = preflight.devices.iter().map(|device| device.index).collect();
        let knobs = Knobs { devices, ..request.knobs.clone() };
        Self { knobs, duration: request.duration, cores: preflight.cores }
    }

    pub fn memory(self, modes: &[Memory], waits: &[Wait]) -> Design<MemorySetting> {
        let settings = modes
            .iter()
            .flat_map(|&memory| waits.iter().map(move |&wait| MemorySetting { memory, wait }));
        let rate = Rate::Hertz(Rate::AUTO_HERTZ);
        self.design(settings, 5, Nanos::millis(500), rate, |setting, Plan { knobs, .. }| {
            (knobs.memory, knobs.wait) = (setting.memory, setting.wait);
        })
    }

    pub fn graph(self, nodes: &[u32], chains: u8) -> Design<GraphSetting> {
        let size = self.knobs.size;
        let chain =
            |nodes| GraphSetting { nodes, shape: Shape::Chain, chains: 1, upload: false, size };
        let mut settings = Vec::new();
        for chain in sorted(nodes, None).into_iter().map(chain) {
            settings.extend([chain, GraphSetting { upload: true, ..chain }]);
            settings.push(GraphSetting { shape: Shape::Singly, ..chain });
            if chain.nodes >= chains.into() {
                settings.push(GraphSetting { shape: Shape::Parallel, chains, ..chain });
            }
        }
        let small = Knobs::default().size;
        let size = if size == small { Size { rows: 1_024, columns: 1_024 } } else { small };
        settings
            .extend(GraphSetting::featured(nodes).map(|own| GraphSetting { size, ..chain(own) }));
        self.design(settings, 5, Nanos::millis(150), Rate::Max, |setting, Plan { knobs, .. }| {
            (knobs.graph, knobs.size) = (setting.nodes, setting.size);
            let experiment = &mut knobs.experiment;
            experiment.graph_chains = (setting.shape == Shape::Parallel).then_some(setting.chains);
            experiment.graph_singly = setting.shape == Shape::Singly;
            experiment.graph_upload = setting.upload;
        })
    }

    pub fn idle(self, gaps: &[Nanos], pacings: &[Pacing], every: Nanos) -> Design<IdleSetting> {
        let gaps = sorted(gaps, Some(Nanos::ZERO));
        let kept_alive = gaps.last().filter(|&&gap| gap > every).map(|&gap| (gap, Some(every)));
        let cases = gaps.iter().map(|&gap| (gap, None)).chain(kept_alive);
        let settings = cases.flat_map(|(gap, keep_alive)| {
            pacings.iter().map(move |&pacing| IdleSetting { gap, pacing, keep_alive })
        });
        let mut design =
            self.design(settings, 4, Nanos::millis(200), Rate::Max, |setting, plan| {
                plan.knobs.pacing = setting.pacing;
                plan.knobs.experiment.idle_gap = Some(setting.gap);
                plan.knobs.experiment.keep_alive = setting.keep_alive;
                // A count of rounds replaces the duration, which could end in the middle of a gap.
                let length = plan.duration.take().unwrap_or_default();
                plan.rounds =
                    Some((length.0 / setting.gap.max(Nanos::micros(500)).0).max(1) as u64);
            });
        // The gaps replace the rate, so the report should not name one.
        design.knobs.rate = Rate::Auto;
        design
    }

    pub fn connections(self, values: &[Option<u8>], busy: &[u16]) -> Design<ConnectionsSetting> {
        let busy = sorted(busy, Some(0));
        let settings = sorted(values, None).into_iter().flat_map(|connections| {
            busy.iter().map(move |&busy_streams| ConnectionsSetting { connections, busy_streams })
        });
        let rate = Rate::Hertz(500.0);
        self.design(settings, 3, Nanos::millis(120), rate, |setting, Plan { knobs, .. }| {
            knobs.connections = setting.connections;
            knobs.streams = setting.busy_streams + 1;
            knobs.load = if setting.busy_streams > 0 { Load::Streams } else { Load::None };
        })
    }

    pub fn threads(mut self, counts: &[u16], alloc_threads: Option<u16>) -> Design<ThreadsSetting> {
        // The first GPU is measured, and the second carries the load that might cross over.
        let other = self.knobs.devices.get(1).copied();
        self.knobs.devices.truncate(1);
        let spare_cores = self.cores.map_or(1, |cores| (cores / 2).clamp(1, 4) as u16);
        let alloc_threads = alloc_threads.unwrap_or(spare_cores);
        let streams = self.knobs.streams;
        let plain = |threads| ThreadsSetting {
            threads,
            streams,
            alloc_threads: 0,
            alloc_device: None,
            alloc_apart: false,
        };
        let mut settings: Vec<_> = sorted(counts, Some(1)).into_iter().map(plain).collect();
        let mut more: Vec<_> = settings.iter().filter_map(|own| own.funnelled()).collect();
        if alloc_threads > 0 {
            more.extend(settings.iter().map(|&own| ThreadsSetting { alloc_threads, ..own }));
            for (alloc_device, alloc_apart) in [(None, true), (other, false), (other, true)] {
                more.push(ThreadsSetting { alloc_threads, alloc_device, alloc_apart, ..plain(1) });
            }
        }
        settings.append(&mut more);
        let length = Nanos::millis(200);
        let mut design =
            self.design(settings, 4, length, Rate::Max, |setting, Plan { knobs, .. }| {
                if let Rate::Hertz(rounds) = &mut knobs.rate {
                    *rounds *= f64::from(streams) / f64::from(setting.streams);
                }
                (knobs.threads, knobs.streams) = (setting.threads, setting.streams);
                knobs.experiment.alloc_threads = setting.alloc_threads;
                knobs.experiment.alloc_device = setting.alloc_device;
                knobs.experiment.alloc_apart = setting.alloc_apart;
            });
        if other.is_none() {
            let note = "With several GPUs, --device 0,1 tests whether load on one slows another.";
            design.notes.push(note.to_owned());
        }
        design
    }

    pub fn cold(self, loadings: &[Loading]) -> Design<ColdSetting> {
        let settings = sorted(loadings, None).into_iter().map(|loading| ColdSetting { loading });
        let rate = Rate::Hertz(Rate::AUTO_HERTZ);
        self.design(settings, 5, Nanos::millis(50), rate, |setting, plan| {
            plan.fresh_process = true;
            plan.knobs.experiment.cold_steps = true;
            plan.knobs.experiment.eager_loading = Some(setting.loading == Loading::Eager);
        })
    }

    pub fn sharing(self, blocks: &[Nanos]) -> Design<SharingSetting> {
        let beside_bulk = sorted(blocks, None).into_iter().flat_map(|block| {
            Sharing::VARIANTS.iter().map(move |&sharing| SharingSetting::new(sharing, block))
        });
        let settings = [SharingSetting::ALONE].into_iter().chain(beside_bulk);
        // At this rate each launch is over before the next is due, and a repeat has a p99.
        self.design(settings, 4, Nanos::millis(700), Rate::Hertz(200.0), |setting, plan| {
            plan.knobs.experiment.bulk = setting.bulk();
        })
    }

    /// The repeats, length and rate apply where the user gave none.
    fn design<S: PartialEq>(
        mut self,
        settings: impl IntoIterator<Item = S>,
        repeats: u32,
        length: Nanos,
        rate: Rate,
        apply: impl Fn(&S, &mut Plan),
    ) -> Design<S> {
        // `auto` ramps up and backs off, so it would give each setting a different rate.
        if self.knobs.rate == Rate::Auto {
            self.knobs.rate = rate;
        }
        let mut trials: Vec<(S, Plan)> = Vec::new();
        for setting in settings {
            if trials.iter().all(|(earlier, _)| *earlier != setting) {
                let duration = self.duration.or(Some(length));
                let mut plan = Plan { duration, ..Plan::endless(self.knobs.clone()) };
                apply(&setting, &mut plan);
                trials.push((setting, plan));
            }
        }
        Design { knobs: self.knobs, trials, repeats, notes: Vec::new() }
    }
}

fn sorted<T: Copy + Ord>(values: &[T], control: Option<T>) -> Vec<T> {
    let distinct: std::collections::BTreeSet<_> = values.iter().copied().chain(control).collect();
    distinct.into_iter().collect()
}
