//! The work of a loop's usual cycle, and how one cycle differs from it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::kernels::{KernelId, Kernels};
use crate::model::Nanos;
use crate::model::gpu_work::{GrownKernel, KernelCost, Launches, MoreOfAKernel, MoreWork};
use crate::model::quantiles::median;

/// The usual cycle is the median of a sample of this many. Once the sample is full, one cycle in
/// `ONE_IN` replaces a random member, so it covers the last few hundred cycles.
const KEPT_CYCLES: usize = 64;
const ONE_IN: u64 = 8;
/// How many GPU times are kept for each launch of a cycle, and the fewest that give its usual time.
const KEPT_TIMES: usize = 15;
const FEWEST_TIMES: usize = 3;
/// A launch's *place* is the number of launches of the same kernel before it in the cycle. Times
/// are kept by place, since one kernel can take very different times in the layers of a network.
/// Places wrap around after this many.
const MOST_PLACES: u32 = 256;
const MOST_ABOVE_THE_REST: i64 = 8;
const MOST_LISTED: usize = 20;
const MOST_NAMED: usize = 3;

/// One launch of a cycle.
#[derive(Clone, Copy)]
pub struct Run {
    pub kernel: KernelId,
    pub tid: u32,
    /// The host's time from this launch until the thread's next one.
    pub on_host: Nanos,
    /// The kernel's time on the GPU, if this launch was timed.
    pub on_gpu: Option<Nanos>,
}

pub struct CycleWork {
    /// In the order of their launches.
    pub runs: Vec<Run>,
    pub length: Nanos,
    pub event_waits: u32,
    /// Some kernel of the process was launched for the first time since it was loaded.
    pub has_a_first_launch: bool,
}

impl CycleWork {
    /// Each run, with how many of the same kernel came before it.
    fn placed(&self) -> impl Iterator<Item = (&Run, u32)> {
        let mut counts = FxHashMap::<KernelId, u32>::default();
        self.runs.iter().map(move |run| {
            let count = counts.entry(run.kernel).or_default();
            (run, std::mem::replace(count, *count + 1) % MOST_PLACES)
        })
    }
}

#[derive(Default)]
struct Counts {
    launches: FxHashMap<KernelId, u32>,
    length: Nanos,
    event_waits: u32,
    has_a_first_launch: bool,
}

pub struct Profile {
    cycles: Vec<Counts>,
    seen: u64,
    /// The medians of `cycles`. It lists only the kernels that most cycles launch.
    usual: Option<Counts>,
    /// Recent GPU times, by kernel and then by place.
    times: FxHashMap<KernelId, BTreeMap<u32, Vec<Nanos>>>,
    random: fastrand::Rng,
}

impl Default for Profile {
    fn default() -> Self {
        let (cycles, seen, usual, times) = Default::default();
        // The seed is fixed, so that the same calls always give the same result.
        Self { cycles, seen, usual, times, random: fastrand::Rng::with_seed(0) }
    }
}

impl Profile {
    /// Learns how often a cycle launches each kernel. Cycles that were picked for being long must
    /// not be passed, since they would bias the counts.
    pub fn learn_counts(&mut self, work: &CycleWork) {
        self.seen += 1;
        if self.cycles.len() < KEPT_CYCLES || self.random.u64(..ONE_IN) == 0 {
            let mut launches = FxHashMap::default();
            work.runs.iter().for_each(|run| *launches.entry(run.kernel).or_default() += 1);
            let &CycleWork { length, event_waits, has_a_first_launch, .. } = work;
            let counts = Counts { launches, length, event_waits, has_a_first_launch };
            keep(&mut self.cycles, counts, KEPT_CYCLES, &mut self.random);
        }
        if self.seen >= 4 && self.seen.is_power_of_two() || self.seen.is_multiple_of(64) {
            self.find_the_usual();
        }
    }

    pub fn learn_times(&mut self, work: &CycleWork) {
        if work.runs.iter().all(|run| run.on_gpu.is_none()) {
            return;
        }
        for (run, place) in work.placed() {
            let Some(took) = run.on_gpu else { continue };
            let times = self.times.entry(run.kernel).or_default().entry(place).or_default();
            keep(times, took, KEPT_TIMES, &mut self.random);
        }
    }

    pub fn find_the_usual(&mut self) {
        let all = || self.cycles.iter();
        let kernels = all().flat_map(|cycle| cycle.launches.keys().copied()).unique();
        let launches = kernels.filter_map(|kernel| {
            let counts = all().map(|cycle| cycle.launches.get(&kernel).copied().unwrap_or(0));
            Some((kernel, median(counts).filter(|&count| count > 0)?))
        });
        self.usual = median(all().map(|cycle| cycle.length)).map(|length| Counts {
            launches: launches.collect(),
            length,
            event_waits: median(all().map(|cycle| cycle.event_waits)).unwrap_or(0),
            has_a_first_launch: all().filter(|cycle| cycle.has_a_first_launch).count() * 2
                > all().len(),
        });
    }

    /// The usual length of a cycle, or `None` until a few have been seen.
    pub fn length(&self) -> Option<Nanos> {
        self.usual.as_ref().map(|usual| usual.length)
    }

    /// Whether a usual cycle loads kernels, as one does that plans its FFT each time.
    pub fn reloads(&self) -> bool {
        self.usual.as_ref().is_some_and(|usual| usual.has_a_first_launch)
    }

    pub fn event_waits(&self) -> u32 {
        self.usual.as_ref().map_or(0, |usual| usual.event_waits)
    }

    /// How often a usual cycle launches the kernel.
    pub fn launches(&self, kernel: KernelId) -> u32 {
        self.usual.as_ref().and_then(|usual| usual.launches.get(&kernel)).copied().unwrap_or(0)
    }

    /// The usual time of one launch of a kernel: the mean, over its places, of the median at each.
    pub fn time_of(&self, kernel: KernelId) -> Option<Nanos> {
        let places = self.launches(kernel).checked_sub(1).unwrap_or(MOST_PLACES);
        let timed = self.times.get(&kernel)?.range(..=places);
        // A thread that is preempted between the marks makes a time too long, and never too short.
        // So of two times the shorter counts, and a single one may not stand far above the rest.
        let all = median(timed.clone().flat_map(|(_, times)| times.iter().copied()))?;
        let medians = timed.filter_map(|(_, times)| match times[..] {
            [only] => Some(only.min(all * MOST_ABOVE_THE_REST)),
            [one, other] => Some(one.min(other)),
            _ => median(times.iter().copied()),
        });
        let medians = medians.collect_vec();
        let count = medians.len() as i64;
        medians.into_iter().reduce(|sum, time| sum + time).map(|sum| sum / count)
    }

    /// The kernels of a usual cycle, in a fixed order.
    fn kernels(&self) -> impl Iterator<Item = KernelId> {
        self.usual.iter().flat_map(|usual| usual.launches.keys().copied()).sorted()
    }

    pub fn untimed(&self) -> impl Iterator<Item = KernelId> {
        self.kernels().filter(|kernel| !self.times.contains_key(kernel))
    }

    /// The usual time of one launch of each kernel that has been timed.
    pub fn times(&self) -> impl Iterator<Item = (KernelId, Nanos)> {
        self.kernels().filter_map(|kernel| Some((kernel, self.time_of(kernel)?)))
    }

    /// The kernels that take the most GPU time, costliest first. The list is empty while over a
    /// tenth of the kernels have not been timed, since the costliest could be among those.
    pub fn costs(&self, kernels: &Kernels) -> Vec<KernelCost> {
        if self.untimed().count() * 10 > self.kernels().count() {
            return Vec::new();
        }
        let costs = self.times().map(|(id, each)| KernelCost {
            name: kernels[id].name.clone(),
            full_name: kernels[id].full_name.clone(),
            launches: self.launches(id),
            time: each * self.launches(id).into(),
        });
        costs.sorted_by_key(|cost| Reverse(cost.time)).take(MOST_LISTED).collect()
    }

    /// The launches beyond the usual count of each kernel.
    pub fn more_in(&self, work: &CycleWork, kernels: &Kernels) -> Option<MoreWork> {
        let by_kernel = work.runs.iter().into_group_map_by(|run| run.kernel);
        let further = by_kernel.iter().filter_map(|(&id, runs)| {
            let launches = Launches { here: runs.len() as u32, usual: self.launches(id) };
            let extra = launches.here.checked_sub(launches.usual).filter(|&extra| extra > 0)?;
            // Leave out the longest gap between launches, since a stall with any other cause would
            // lie in one gap.
            let gaps = || runs.iter().map(|run| run.on_host);
            let on_host = (gaps().sum::<Nanos>() - gaps().max()?) / (runs.len() as i64 - 1).max(1);
            let timed_here = || median(runs.iter().filter_map(|run| run.on_gpu));
            let on_gpu = self.time_of(id).or_else(timed_here).unwrap_or_default();
            let worth = on_host.max(on_gpu) * extra.into();
            Some(((Reverse(on_gpu * extra.into()), id), launches, worth))
        });
        // Each launch takes the host about as long as any other, so the GPU's time ranks them.
        let further =
            further.sorted_by_key(|&((on_gpu, id), _, worth)| (on_gpu, Reverse(worth), id));
        let further = further.collect_vec();
        let named = further.iter().take(MOST_NAMED).map(|&((_, id), launches, worth)| {
            MoreOfAKernel { name: kernels[id].name.clone(), launches, worth }
        });
        let usual = self.kernels().map(|kernel| self.launches(kernel)).sum();
        let all = Launches { here: work.runs.len() as u32, usual };
        let omitted = self.times().map(|(id, each)| {
            let here = by_kernel.get(&id).map_or(0, |runs| runs.len() as u32);
            each * self.launches(id).saturating_sub(here).into()
        });
        let worth = further.iter().map(|&(.., worth)| worth).sum::<Nanos>() - omitted.sum();
        (worth > Nanos::ZERO).then(|| MoreWork { all, kernels: named.collect(), worth })
    }

    /// The kernel whose timed launches took the most time beyond the usual at their places.
    pub fn grown_in(&self, work: &CycleWork, kernels: &Kernels) -> Option<GrownKernel> {
        let mut sums = BTreeMap::<KernelId, (Nanos, Nanos, u32)>::new();
        for (run, place) in work.placed().filter(|(run, _)| self.launches(run.kernel) > 0) {
            let earlier = self.times.get(&run.kernel).and_then(|places| places.get(&place));
            let earlier = earlier.filter(|times| times.len() >= FEWEST_TIMES);
            let usual = earlier.and_then(|times| median(times.iter().copied()));
            if let Some((took, usual)) = run.on_gpu.zip(usual) {
                let sum = sums.entry(run.kernel).or_default();
                *sum = (sum.0 + took, sum.1 + usual, run.tid);
            }
        }
        let (id, (took, usual, tid)) = sums.into_iter().max_by_key(|(_, sum)| sum.0 - sum.1)?;
        let cost = |(kernel, each): (KernelId, Nanos)| each * self.launches(kernel).into();
        let all: Nanos = self.times().map(cost).sum();
        let share = cost((id, self.time_of(id)?)).as_f64() / all.as_f64().max(1.0);
        Some(GrownKernel { name: kernels[id].name.clone(), tid, took, usual, share })
    }
}

/// Beyond `most`, the new item takes the place of a random one.
fn keep<T>(items: &mut Vec<T>, item: T, most: usize, random: &mut fastrand::Rng) {
    match items.len() < most {
        true => items.push(item),
        false => items[random.usize(..most)] = item,
    }
}
