//! Do submitting and allocating threads hold each other up inside the driver?

use std::fmt;

use serde::Serialize;

use super::series::{Contrast, Figure, Series};
use super::{Results, Setting};
use crate::model::text::{counted, grouped};
use crate::model::{Knobs, Metric, Nanos};
use crate::report::sweep::{Chart, Findings, Table};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ThreadsSetting {
    pub threads: u16,
    /// For each thread.
    pub streams: u16,
    pub alloc_threads: u16,
    /// Set when they allocate on another GPU.
    pub alloc_device: Option<u32>,
    /// They run in another process.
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
        let Some(first) = results.rows.first() else { return Findings::default() };
        let alloc_threads = results.axis(|own| Some(own.alloc_threads)).into_iter().max();
        let study = Study {
            results,
            alone: first.setting,
            counts: results.axis(|own| Some(own.threads)),
            alloc_threads: alloc_threads.filter(|&count| count > 0),
        };
        let mut conclusion = Vec::new();
        conclusion.extend(study.contention());
        conclusion.extend(study.long_calls());
        conclusion.extend(study.crowding());
        conclusion.extend(study.one_thread());
        conclusion.extend(
            results
                .axis(|own| own.alloc_threads.gt(&0).then_some(own))
                .into_iter()
                .filter_map(|setting| study.allocation(setting)),
        );
        let (tables, charts) = (vec![study.table()], vec![study.chart()]);
        Findings { tables, charts, conclusion, ..Findings::default() }
    }
}

struct Study<'a> {
    results: &'a Results<ThreadsSetting>,
    /// One thread and no load.
    alone: ThreadsSetting,
    /// In order, from 1.
    counts: Vec<u16>,
    alloc_threads: Option<u16>,
}

impl Study<'_> {
    fn with(&self, threads: u16) -> ThreadsSetting {
        ThreadsSetting { threads, ..self.alone }
    }

    fn call(&self, setting: ThreadsSetting, figure: Figure) -> Series {
        self.results
            .series(setting, Metric::Call, figure)
            .with_floor(figure.floor().max(LOCK_FLOOR))
    }

    fn rate(&self, setting: ThreadsSetting) -> Series {
        self.results.each(setting, |repeat| repeat.rate_hz)
    }

    /// Whether every thread is sure of a core, with one left for gpulat to collect the samples.
    fn fits(&self, setting: ThreadsSetting) -> bool {
        let threads = u32::from(setting.threads) + u32::from(setting.alloc_threads);
        threads == 1 || self.results.cores.is_some_and(|cores| threads < cores)
    }

    /// The measured settings with several threads and no load, in order.
    fn several(&self) -> impl DoubleEndedIterator<Item = ThreadsSetting> {
        let settings = self.counts.iter().skip(1).map(|&threads| self.with(threads));
        settings.filter(|&setting| !self.call(setting, Figure::Median).is_empty())
    }

    fn table(&self) -> Table {
        let title = "The launch call (alloc: threads that allocate and free; apart: in another \
                     process; + marks rows that leave no core free)";
        let mut table = Table::new(title, &["", "call p50", "p99", "max", "launches/s", ""]);
        for row in &self.results.rows {
            let longest = row.pooled.figures().get(&Metric::Call).map(|call| call.max.as_f64());
            let cells = [
                self.call(row.setting, Figure::Median).to_string(),
                self.call(row.setting, Figure::P99).to_string(),
                Series::new(longest).to_string(),
                per_second(&self.rate(row.setting)),
                if self.fits(row.setting) { "" } else { "+" }.to_owned(),
            ];
            table.push(row.setting, cells);
        }
        table
    }

    fn chart(&self) -> Chart {
        let legend = ["threads", "with alloc", "through one thread"];
        let mut chart = Chart::new("The launch call, p50", &legend);
        for &count in &self.counts {
            let plain = self.with(count);
            let loaded =
                self.alloc_threads.map(|alloc_threads| ThreadsSetting { alloc_threads, ..plain });
            let marks = [Some(plain), loaded, plain.funnelled()]
                .map(|setting| self.call(setting?, Figure::Median).mark());
            chart.push(plain, marks);
        }
        chart
    }

    fn contention(&self) -> Option<String> {
        let call = |setting| self.call(setting, Figure::Median);
        let alone = Some(call(self.alone)).filter(|call| !call.is_empty())?;
        let most = self.several().rfind(|&setting| self.fits(setting))?;
        let figures = format!("{} with {} threads, {alone} with one", call(most), most.threads);
        let slower = self.several().rev().filter(|&setting| self.fits(setting));
        let from = slower.take_while(|&setting| call(setting).exceeds(&alone)).last();
        Some(match (from, call(most).against(&alone)) {
            (Some(from), _) => format!(
                "From {} threads on, they hold each other up in the driver although each has a \
                 core: the launch call takes {figures}.",
                from.threads
            ),
            (None, Contrast::Unclear) => {
                format!("The repeats do not show whether threads slow the launch call: {figures}.")
            }
            (None, _) => format!("Threads do not hold each other up: the call takes {figures}."),
        })
    }

    /// One blocked call in a million hides from every percentile, and still misses a deadline.
    fn long_calls(&self) -> Option<String> {
        let longest = |setting| {
            let calls =
                self.results.repeats(setting).filter_map(|one| one.figures.get(&Metric::Call));
            calls.map(|call| call.max).collect::<Vec<_>>()
        };
        let most = self.several().rfind(|&setting| self.fits(setting))?;
        let (alone, together) = (longest(self.alone).into_iter().max()?, longest(most));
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
        let cores = self.results.cores.map_or("an unknown number of cores".to_owned(), |cores| {
            counted(cores.into(), "core", "cores")
        });
        Some(format!(
            "With {} threads the call takes {}. They leave none of {cores} free, so that is no evidence about \
             the driver: it may be time spent waiting for a core.",
            most.threads,
            self.call(most, Figure::Median),
        ))
    }

    fn one_thread(&self) -> Option<String> {
        let pairs = self.several().filter_map(|many| Some((many, many.funnelled()?)));
        let (many, one) = (pairs.filter(|&(_, one)| !self.rate(one).is_empty()))
            .max_by_key(|&(many, _)| (self.fits(many), many.threads))?;
        let (own, theirs) = (self.rate(one), self.rate(many));
        let verdict = match own.against(&theirs) {
            Contrast::Higher => "higher",
            Contrast::Lower => "lower",
            Contrast::Same => "no different",
            Contrast::Unclear => "too noisy to rank",
        };
        Some(format!(
            "When one thread submits the work of {}, the call is {}, and throughput is {verdict} \
             ({} launches a second against {}).",
            many.threads,
            self.call(one, Figure::Median).compared_with(&self.call(many, Figure::Median)),
            per_second(&own),
            per_second(&theirs),
        ))
    }

    /// A lock may hold up every call a little, or a few calls for long.
    fn slowing(&self, own: ThreadsSetting, other: ThreadsSetting) -> Option<(Contrast, String)> {
        let figures = [(Figure::Median, "median"), (Figure::P99, "p99"), (Figure::Mean, "mean")];
        let contrasts = figures.into_iter().filter_map(|(figure, name)| {
            let (own, other) = (self.call(own, figure), self.call(other, figure));
            own.time().and(other.time())?;
            Some((own.against(&other), format!("{name} {own} against {other}")))
        });
        contrasts.min_by_key(|&(contrast, _)| match contrast {
            Contrast::Higher => 0,
            Contrast::Unclear => 1,
            _ => 2,
        })
    }

    fn allocation(&self, setting: ThreadsSetting) -> Option<String> {
        let (contrast, figures) =
            self.slowing(setting, self.alone).filter(|_| setting.threads == 1)?;
        let place = match (setting.alloc_apart, setting.alloc_device) {
            (false, None) => "in the same process".to_owned(),
            (true, None) => "in another process".to_owned(),
            (false, Some(device)) => format!("on GPU {device} in the same process"),
            (true, Some(device)) => format!("on GPU {device} in another process"),
        };
        let verdict = match contrast {
            Contrast::Higher => "slows the launch call",
            Contrast::Unclear => "has no clear effect on the launch call",
            _ => "does not slow the launch call",
        };
        let together = ThreadsSetting { alloc_apart: false, ..setting };
        let slowed = |own, other| matches!(self.slowing(own, other), Some((Contrast::Higher, _)));
        let helps =
            setting.alloc_apart && slowed(together, self.alone) && slowed(together, setting);
        let remark = match contrast {
            Contrast::Higher if !self.fits(setting) => " It may only be taking the thread's core.",
            Contrast::Same | Contrast::Lower if helps => " So separate processes cure it.",
            _ if helps => " A separate process helps, though.",
            Contrast::Higher if setting == together => " Allocate once, and reuse the memory.",
            _ => "",
        };
        Some(format!("Allocating {place} {verdict}: {figures}.{remark}"))
    }
}

fn per_second(rate: &Series) -> String {
    rate.median().map_or("-".to_owned(), |hertz| grouped(hertz.round() as u64))
}
