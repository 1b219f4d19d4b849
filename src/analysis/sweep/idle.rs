//! Where does the penalty for idling start, whose is it, and does a keep-alive launch remove it?

use std::fmt;

use serde::Serialize;

use super::repeats::{Relation, Repeats, floor};
use super::trial::Repeat;
use super::{Results, Setting, holds_from};
use crate::model::{Metric, Nanos, Pacing};
use crate::report::Figure;
use crate::report::sweep::{DotChart, Findings, Table};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct IdleSetting {
    #[serde(rename = "gap_ns")]
    pub gap: Nanos,
    pub pacing: Pacing,
    #[serde(rename = "keep_alive_ns")]
    pub keep_alive: Option<Nanos>,
}

const PACINGS: [Pacing; 2] = [Pacing::Spin, Pacing::Sleep];
/// A repeat at a long gap is a single launch, so a difference must be larger than usual.
const FLOOR: f64 = 1.3;
/// The ratio between neighbouring gaps' latencies from which the jump is pointed out.
const CLIFF: i64 = 5;
/// A launch call loses less than this to cache misses, so a longer one is powering the GPU up.
const COLD_CACHES: Nanos = Nanos::millis(1);

impl fmt::Display for IdleSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", gap_label(self.gap, self.keep_alive), self.pacing)
    }
}

impl Setting for IdleSetting {
    fn judge(results: &Results<Self>) -> Findings {
        let header = ["gap", "spin: launch", "GPU MHz", "sleep: launch", "GPU MHz", "wake"];
        let title =
            "The launch after a gap, p50 (wake is how late the sleep ends, on top of launch)";
        let cases = results.axis(|own| Some((own.gap, own.keep_alive))).into_iter();
        let cases = cases.map(|(gap, keep_alive)| {
            (gap_label(gap, keep_alive), PACINGS.map(|pacing| Self { gap, pacing, keep_alive }))
        });
        let launch = |setting| results.median(setting, Metric::Launch);
        let cells = |both @ [_, sleep]: [Self; 2]| {
            let clock = |own| results.each(own, Repeat::gpu_mhz).median();
            let clock = |own| clock(own).map_or("-".into(), |mhz| format!("{mhz:.0}"));
            let cells = both.map(|own| [launch(own).to_string(), clock(own)]).concat();
            cells.into_iter().chain([results.median(sleep, Metric::Wake).to_string()])
        };
        let rows = cases.clone().map(|(label, both)| (label, cells(both)));
        let lines = cases.map(|(label, both)| (label, both.map(|own| launch(own).mark())));

        let mut conclusion = PACINGS.map(|pacing| results.onset(pacing)).to_vec();
        let penalised = PACINGS.iter().filter_map(|&pacing| results.penalised(pacing));
        if let Some(gap) = penalised.map(|(_, last)| last).max() {
            conclusion.extend([results.sleeping(), results.remainder(gap), results.clocks(gap)]);
            conclusion.extend(PACINGS.map(|pacing| results.keep_alive(pacing)));
        }
        let chart = DotChart::new("Launch after a gap, p50", ["spin", "sleep"], lines);
        Findings::new(vec![Table::new(title, &header).with_rows(rows)], chart, conclusion)
    }
}

impl Results<IdleSetting> {
    /// In order, from no gap.
    fn gaps(&self) -> Vec<Nanos> {
        self.axis(|own| Some(own.gap))
    }

    fn launch(&self, gap: Nanos, pacing: Pacing) -> Repeats {
        let setting = IdleSetting { gap, pacing, keep_alive: None };
        self.median(setting, Metric::Launch).with_floor(FLOOR)
    }

    /// Each measured gap against no gap.
    fn relations(&self, pacing: Pacing) -> Vec<(Nanos, Relation)> {
        let busy = self.launch(Nanos::ZERO, pacing);
        let launches = self.gaps().into_iter().skip(1).map(|gap| (gap, self.launch(gap, pacing)));
        let measured = launches.filter(|(_, launch)| !launch.is_empty() && !busy.is_empty());
        measured.map(|(gap, launch)| (gap, launch.against(&busy))).collect()
    }

    /// The first and the last gap with a penalty. A penalty that most longer gaps lack is noise.
    fn penalised(&self, pacing: Pacing) -> Option<(Nanos, Nanos)> {
        let relations = self.relations(pacing);
        let slow = |(_, relation): &&(Nanos, Relation)| *relation == Relation::Higher;
        let mut tails = (0..relations.len()).map(|from| &relations[from..]);
        let tail = tails
            .find(|tail| slow(&&tail[0]) && 2 * tail.iter().filter(slow).count() > tail.len())?;
        Some((tail[0].0, tail.iter().rfind(slow)?.0))
    }

    fn onset(&self, pacing: Pacing) -> Option<String> {
        let (relations, busy) = (self.relations(pacing), self.launch(Nanos::ZERO, pacing));
        let how = format!("When the thread {}", verb(pacing));
        let Some((first, last)) = self.penalised(pacing) else {
            let &(gap, relation) = relations.last()?;
            let verdict = match relation {
                Relation::Unclear => "the repeats do not show whether idling costs anything",
                _ => "there is no lasting penalty",
            };
            let (launch, gap) = (self.launch(gap, pacing), gap.chosen());
            return Some(format!("{how}, {verdict}: {launch} after {gap}, {busy} without a gap."));
        };
        let after = |gap| format!("{} after {}", self.launch(gap, pacing), gap.chosen());
        let mut words = format!("{how}, launch rises from {busy} to {}", after(first));
        if last != first {
            words += &format!(", and is {}", after(last));
        }
        let gaps = self.gaps();
        let cliff = gaps.windows(2).rfind(|pair| {
            let [before, after] = [pair[0], pair[1]].map(|gap| self.launch(gap, pacing));
            let steep = after.time() > before.time().map(|time| time * CLIFF);
            pair[0] > Nanos::ZERO && after.exceeds(&before) && steep
        });
        if let Some(pair) = cliff {
            words += &format!(". It jumps between {} and {}", pair[0].chosen(), pair[1].chosen());
        }
        Some(words + ".")
    }

    /// How much of the penalty spinning avoids, and at which gaps.
    fn sleeping(&self) -> Option<String> {
        let both = |&gap: &Nanos| {
            let [spin, sleep] = PACINGS.map(|pacing| self.launch(gap, pacing));
            spin.time().and(sleep.time())?;
            Some((gap, sleep.against(&spin), sleep.beyond(&spin)))
        };
        let gaps: Vec<_> = self.gaps().iter().skip(1).filter_map(both).collect();
        let &(_, at_longest, _) = gaps.last()?;
        let costly = gaps.iter().filter(|(_, relation, _)| *relation == Relation::Higher);
        let Some(&(gap, _, cost)) = costly.max_by_key(|(_, _, cost)| *cost) else {
            return Some(match at_longest {
                Relation::Unclear => "The repeats do not show whether spinning helps.".to_owned(),
                _ => "Spinning does not avoid the penalty.".to_owned(),
            });
        };
        let level = holds_from(&gaps, |(_, relation, _)| relation == Relation::Same);
        let until = level.map(|(gap, ..)| format!(" From {} on it no longer helps.", gap.chosen()));
        Some(format!(
            "Spinning saves up to {cost} (after {}): that is the CPU waking up.{}",
            gap.chosen(),
            until.unwrap_or_default()
        ))
    }

    /// Where the penalty that remains when spinning lies: in the call, or on the GPU.
    fn remainder(&self, gap: Nanos) -> Option<String> {
        let [idle, busy] = [gap, Nanos::ZERO].map(|gap| self.launch(gap, Pacing::Spin));
        if !idle.exceeds(&busy) {
            return None;
        }
        let call = |gap| {
            let setting = IdleSetting { gap, pacing: Pacing::Spin, keep_alive: None };
            self.median(setting, Metric::Call)
        };
        let (left, in_call) = (idle.beyond(&busy), call(gap).beyond(&call(Nanos::ZERO)));
        let place = if in_call * 3 < left {
            "It comes after the call has returned, so it is the GPU's"
        } else if in_call * 3 < left * 2 {
            "Part of it is inside the launch call, and the rest is the GPU's"
        } else if in_call > COLD_CACHES {
            "It is inside the launch call and too long for cold caches, so the driver is probably \
             powering the GPU up"
        } else {
            "It is inside the launch call, so it is the driver's time on the CPU, as from cold \
             caches, and not a wait in the GPU's queue"
        };
        Some(format!("After {}, {left} remains when spinning. {place}.", gap.chosen()))
    }

    fn clocks(&self, gap: Nanos) -> Option<String> {
        let clock = |(gap, keep_alive)| {
            let setting = |pacing| IdleSetting { gap, pacing, keep_alive };
            let repeats = PACINGS.iter().flat_map(|&pacing| self.repeats(setting(pacing)));
            Repeats::new(repeats.filter_map(Repeat::gpu_mhz))
        };
        // The shortest gaps may have no reading, so the fastest of the other rows stands for awake.
        let others = self.axis(|own| Some((own.gap, own.keep_alive))).into_iter();
        let others = others.filter(|&case| case != (gap, None)).map(clock);
        let awake = others.max_by_key(|clock| clock.median().map(|mhz| mhz as u64))?;
        let idle = clock((gap, None));
        let (from, to) = (awake.median()?, idle.median()?);
        match idle.against(&awake) {
            Relation::Lower => Some(format!(
                "The GPU's clock falls from {from:.0} to {to:.0} MHz. Pin it, and sweep again: \
                 gpulat doctor gives the command."
            )),
            Relation::Same => Some(format!("The GPU's core clock stays near {to:.0} MHz.")),
            _ => None,
        }
    }

    fn keep_alive(&self, pacing: Pacing) -> Option<String> {
        let setting =
            self.settings(|own| own.pacing == pacing && own.keep_alive.is_some()).pop()?;
        let with = self.median(setting, Metric::Launch);
        let (without, busy) = (self.launch(setting.gap, pacing), self.launch(Nanos::ZERO, pacing));
        if with.is_empty() || !without.exceeds(&busy) {
            return None;
        }
        let verdict = match with.against(&without.clone().with_floor(floor(Figure::P50))) {
            Relation::Lower if with.against(&busy) == Relation::Same => "removes the penalty",
            Relation::Lower if with.beyond(&busy) * 10 < without.beyond(&busy) => {
                "removes nearly all of the penalty"
            }
            Relation::Lower => "removes part of the penalty",
            Relation::Unclear => "has no clear effect",
            Relation::Same => "makes no measurable difference",
            Relation::Higher => "makes it worse",
        };
        Some(format!(
            "When the thread {}, a keep-alive launch every {} {verdict}: {with} against {without}.",
            verb(pacing),
            setting.keep_alive?.chosen(),
        ))
    }
}

fn verb(pacing: Pacing) -> &'static str {
    match pacing {
        Pacing::Spin => "spins",
        Pacing::Sleep => "sleeps",
    }
}

fn gap_label(gap: Nanos, keep_alive: Option<Nanos>) -> String {
    match (gap, keep_alive) {
        (Nanos::ZERO, _) => "none".to_owned(),
        (_, None) => gap.chosen(),
        (_, Some(_)) => format!("{}, kept alive", gap.chosen()),
    }
}
