//! One metric of a running segment: all of it, and its last few seconds.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::model::{Moment, Nanos};
use crate::report::Figures;
use crate::report::charts::{Bin, Distribution, Histogram, RECENT};

/// The recent window moves on in steps of this length.
const SLICE: Nanos = Nanos::secs(1);

type Hdr = hdrhistogram::Histogram<u64>;

#[derive(Clone)]
pub struct Tally {
    /// Everything before the open slice.
    earlier: Histogram,
    closed: VecDeque<Arc<Slice>>,
    open: Slice,
    open_counts: Hdr,
}

#[derive(Clone, Default)]
struct Slice {
    index: i64,
    /// Exact, unlike the values that a histogram gives back.
    extremes: Option<(Nanos, Nanos)>,
    /// Filled in when the slice closes.
    counts: Vec<(Nanos, u64)>,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            earlier: Histogram::default(),
            closed: VecDeque::new(),
            open: Slice { index: i64::MIN, ..Slice::default() },
            open_counts: empty_hdr(),
        }
    }
}

impl Tally {
    pub fn add(&mut self, at: Moment, time: Nanos) {
        let index = at.0.div_euclid(SLICE.0);
        if index > self.open.index {
            self.open_slice(index);
        }
        let (least, most) = self.open.extremes.unwrap_or((time, time));
        self.open.extremes = Some((least.min(time), most.max(time)));
        record(&mut self.open_counts, time, 1);
    }

    /// Nothing when the source lacks this metric.
    pub fn summary(&self) -> Option<Distribution> {
        let open = self.open_as_closed();
        let slices = || self.closed.iter().map(Arc::as_ref).chain([&open]);
        let extremes = slices().filter_map(|slice| slice.extremes);
        let (min, max) = extremes.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;

        let mut window = empty_hdr();
        for &(time, count) in slices().flat_map(|slice| &slice.counts) {
            record(&mut window, time, count);
        }
        let quantile = |share| middle(&window, window.value_at_quantile(share)).clamp(min, max);
        let recent_figures = Figures {
            min,
            p50: quantile(0.5),
            p90: quantile(0.9),
            p99: quantile(0.99),
            p99_9: quantile(0.999),
            p99_99: quantile(0.9999),
            max,
            mean: Nanos::from_f64(window.mean()),
        };
        let (mut whole, mut recent) = (self.earlier.clone(), Histogram::default());
        add_all(&mut whole, &open.counts);
        add_all(&mut recent, &counts(&window));
        Some(Distribution { whole, recent, recent_figures })
    }

    fn open_slice(&mut self, index: i64) {
        let slice = self.open_as_closed();
        add_all(&mut self.earlier, &slice.counts);
        self.closed.push_back(Arc::new(slice));
        self.closed.retain(|slice| slice.index >= index - RECENT.0 / SLICE.0);
        self.open = Slice { index, ..Slice::default() };
        self.open_counts.reset();
    }

    fn open_as_closed(&self) -> Slice {
        Slice { counts: counts(&self.open_counts), ..self.open }
    }
}

/// Within 1% of every value. It grows to whatever it is given.
fn empty_hdr() -> Hdr {
    Hdr::new(2).expect("two digits are a valid precision")
}

fn record(histogram: &mut Hdr, time: Nanos, count: u64) {
    let value = time.0.unsigned_abs();
    if histogram.record_n(value, count).is_err() {
        histogram.saturating_record_n(value, count);
    }
}

fn middle(histogram: &Hdr, value: u64) -> Nanos {
    Nanos(i64::try_from(histogram.median_equivalent(value)).unwrap_or(i64::MAX))
}

fn counts(histogram: &Hdr) -> Vec<(Nanos, u64)> {
    let steps = histogram.iter_recorded();
    steps.map(|step| (middle(histogram, step.value_iterated_to()), step.count_at_value())).collect()
}

fn add_all(histogram: &mut Histogram, counts: &[(Nanos, u64)]) {
    counts.iter().for_each(|&(time, count)| histogram.add(Bin::of(time), count));
}
