//! Do submitting and allocating threads hold each other up inside the driver?

use std::fmt;

use serde::Serialize;

use super::repeats::{Relation, Repeats, floor};
use super::trial::Repeat;
use super::{Results, Setting, holds_from};
use crate::model::text::{counted, grouped};
use crate::model::{Knobs, Metric, Nanos};
use crate::report::Figure;
use crate::report::sweep::{DotChart, Findings, Table};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ThreadsSetting {
    pub threads: u16,
    /// The streams of each submitting thread.
    pub streams: u16,
    pub alloc_threads: u16,
    /// The GPU that the allocating threads use, when it is not the measured one.
    pub alloc_device: Option<u32>,
    /// The allocating threads run in another process.
    pub alloc_apart: bool,
}

/// Threads that merely share caches and physical cores slow each other by less than this.
const LOCK_FLOOR: f64 = 1.5;
/// A single call this long is worth a mention.
const BLOCKED: Nanos = Nanos::millis(5);

impl fmt::Display for ThreadsSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", counted(self.threads.into(), "thread", "threads"))?;
        if self.streams > 1 {
            write!(f, ", {} streams", self.streams)?;
        }
        if self.alloc_threads > 0 {
            write!(f, " + {} alloc", self.alloc_threads)?;
        }
        if let Some(device) = self.alloc_device {
            write!(f, " on GPU {device}")?;
        }
        f.write_str(if self.alloc_apart { " apart" } else { "" })
    }
}

impl ThreadsSetting {
    /// The same launches in flight, all submitted by one thread.
    pub fn funnelled(self) -> Option<Self> {
        let streams = self.threads.saturating_mul(self.streams);
        let fits = self.threads > 1 && Knobs::STREAMS.contains(&streams);
        fits.then_some(Self { threads: 1, streams, ..self })
    }
}

impl Setting for ThreadsSetting {
    fn judge(results: &Results<Self>) -> Findings {
        if results.rows.is_empty() {
            return Findings::default();
        }
        let threads =
            [results.contention(), results.long_calls(), results.crowding(), results.one_thread()];
        let loaded = results.settings(|own| own.alloc_threads > 0).into_iter();
        let conclusion = threads.into_iter().chain(loaded.map(|own| results.allocation(own)));
        Findings::new(vec![results.table()], results.chart(), conclusion)
    }
}

impl Results<ThreadsSetting> {
    /// The control: one thread and no load.
    fn alone(&self) -> ThreadsSetting {
        self.rows[0].setting
    }

    /// The settings that differ from the control only in their threads, in order.
    fn unloaded(&self) -> Vec<ThreadsSetting> {
        self.axis(|own| Some(ThreadsSetting { threads: own.threads, ..self.alone() }))
    }

    fn call(&self, setting: ThreadsSetting, figure: Figure) -> Repeats {
        self.figure(setting, Metric::Call, figure).with_floor(floor(figure).max(LOCK_FLOOR))
    }

    fn rate(&self, setting: ThreadsSetting) -> Repeats {
        self.each(setting, Repeat::rate_hz)
    }

    /// Whether every thread is sure of a core, with one left for gpulat to collect the samples.
    fn fits(&self, setting: ThreadsSetting) -> bool {
        let threads = u32::from(setting.threads) + u32::from(setting.alloc_threads);
        threads == 1 || self.cores.is_some_and(|cores| threads < cores)
    }

    /// The measured settings with several threads and no load, in order.
    fn several(&self) -> impl DoubleEndedIterator<Item = ThreadsSetting> {
        let settings = self.unloaded().into_iter().skip(1);
        settings.filter(|&setting| !self.call(setting, Figure::P50).is_empty())
    }

    fn table(&self) -> Table {
        let title = "The launch call (alloc: threads that allocate and free; apart: in another \
                     process; + marks rows that leave no core free)";
        let cells = |setting| {
            [
                self.call(setting, Figure::P50).to_string(),
                self.call(setting, Figure::P99).to_string(),
                self.pooled(setting, Metric::Call, 1, |call| call.max).to_string(),
                per_second(&self.rate(setting)),
                if self.fits(setting) { "" } else { "+" }.to_owned(),
            ]
        };
        Table::new(title, &["", "call p50", "p99", "max", "launches/s", ""])
            .with_rows(self.rows.iter().map(|row| (row.setting, cells(row.setting))))
    }

    fn chart(&self) -> DotChart {
        let alloc_threads = self.axis(|own| Some(own.alloc_threads).filter(|&n| n > 0)).pop();
        let lines = self.unloaded().into_iter().map(|plain| {
            let loaded =
                alloc_threads.map(|alloc_threads| ThreadsSetting { alloc_threads, ..plain });
            let settings = [Some(plain), loaded, plain.funnelled()];
            (plain, settings.map(|setting| self.call(setting?, Figure::P50).mark()))
        });
        DotChart::new(
            "The launch call, p50",
            ["threads", "with alloc", "through one thread"],
            lines,
        )
    }

    fn contention(&self) -> Option<String> {
        let call = |setting| self.call(setting, Figure::P50);
        let alone = Some(call(self.alone())).filter(|call| !call.is_empty())?;
        let most = self.several().rfind(|&setting| self.fits(setting))?;
        let figures = format!("{} with {} threads, {alone} with one", call(most), most.threads);
        let fitting: Vec<_> = self.several().filter(|&setting| self.fits(setting)).collect();
        let from = holds_from(&fitting, |setting| call(setting).exceeds(&alone));
        Some(match (from, call(most).against(&alone)) {
            (Some(from), _) => format!(
                "From {} threads on, they hold each other up in the driver although each has a \
                 core: the launch call takes {figures}.",
                from.threads
            ),
            (None, Relation::Unclear) => {
                format!("The repeats do not show whether threads slow the launch call: {figures}.")
            }
            (None, _) => format!("Threads do not hold each other up: the call takes {figures}."),
        })
    }

    /// Reports rare blocked calls, which no percentile shows and which still miss a deadline.
    fn long_calls(&self) -> Option<String> {
        let longest = |setting| {
            let calls = self.repeats(setting).filter_map(|one| one.figures.get(&Metric::Call));
            calls.map(|call| call.max).collect::<Vec<_>>()
        };
        let most = self.several().rfind(|&setting| self.fits(setting))?;
        let (alone, together) = (longest(self.alone()).into_iter().max()?, longest(most));
        let blocked = together.iter().filter(|&&call| call > BLOCKED.max(alone * 10)).count();
        let worst = together.iter().max().filter(|_| blocked > 0)?;
        Some(format!(
            "In {blocked} of {} with {} threads, a call blocked for up to {worst}; with one thread \
             none took over {alone}.",
            counted(together.len() as u64, "repeat", "repeats"),
            most.threads,
        ))
    }

    fn crowding(&self) -> Option<String> {
        let most = self.several().next_back().filter(|&setting| !self.fits(setting))?;
        let cores = self.cores.map_or("an unknown number of cores".to_owned(), |cores| {
            counted(cores.into(), "core", "cores")
        });
        Some(format!(
            "With {} threads the call takes {}. They leave none of {cores} free, so that is no evidence about \
             the driver: it may be time spent waiting for a core.",
            most.threads,
            self.call(most, Figure::P50),
        ))
    }

    fn one_thread(&self) -> Option<String> {
        let pairs = self.several().filter_map(|many| Some((many, many.funnelled()?)));
        let (many, one) = (pairs.filter(|&(_, one)| !self.rate(one).is_empty()))
            .max_by_key(|&(many, _)| (self.fits(many), many.threads))?;
        let (own, theirs) = (self.rate(one), self.rate(many));
        let verdict = own.against(&theirs).in_words("higher", "lower");
        Some(format!(
            "When one thread submits the work of {}, the call is {}, and throughput is {verdict} \
             ({} launches a second against {}).",
            many.threads,
            self.call(one, Figure::P50).compared_with(&self.call(many, Figure::P50)),
            per_second(&own),
            per_second(&theirs),
        ))
    }

    /// Compares by whichever figure shows a slowdown: a lock may delay every call a little, or a
    /// few calls for long.
    fn slowing(&self, own: ThreadsSetting, other: ThreadsSetting) -> Option<(Relation, String)> {
        let figures = [(Figure::P50, "median"), (Figure::P99, "p99"), (Figure::Mean, "mean")];
        let relations = figures.into_iter().filter_map(|(figure, name)| {
            let (own, other) = (self.call(own, figure), self.call(other, figure));
            own.time().and(other.time())?;
            Some((own.against(&other), format!("{name} {own} against {other}")))
        });
        relations.min_by_key(|&(relation, _)| match relation {
            Relation::Higher => 0,
            Relation::Unclear => 1,
            _ => 2,
        })
    }

    fn allocation(&self, setting: ThreadsSetting) -> Option<String> {
        let (relation, figures) =
            self.slowing(setting, self.alone()).filter(|_| setting.threads == 1)?;
        let place = match (setting.alloc_apart, setting.alloc_device) {
            (false, None) => "in the same process".to_owned(),
            (true, None) => "in another process".to_owned(),
            (false, Some(device)) => format!("on GPU {device} in the same process"),
            (true, Some(device)) => format!("on GPU {device} in another process"),
        };
        let verdict = match relation {
            Relation::Higher => "slows the launch call",
            Relation::Unclear => "has no clear effect on the launch call",
            _ => "does not slow the launch call",
        };
        let together = ThreadsSetting { alloc_apart: false, ..setting };
        let slowed = |own, other| matches!(self.slowing(own, other), Some((Relation::Higher, _)));
        let helps =
            setting.alloc_apart && slowed(together, self.alone()) && slowed(together, setting);
        let remark = match relation {
            Relation::Higher if !self.fits(setting) => " It may only be taking the thread's core.",
            Relation::Same | Relation::Lower if helps => " So separate processes cure it.",
            _ if helps => " A separate process helps, though.",
            Relation::Higher if setting == together => " Allocate once, and reuse the memory.",
            _ => "",
        };
        Some(format!("Allocating {place} {verdict}: {figures}.{remark}"))
    }
}

fn per_second(rate: &Repeats) -> String {
    rate.median().map_or("-".to_owned(), |hertz| grouped(hertz.round() as u64))
}
