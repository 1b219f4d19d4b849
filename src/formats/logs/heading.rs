//! What a column's heading, or a printed number's label, says about it.

use crate::formats::text::column_key;
use crate::model::TimeUnit;

const DURATION: &[&str] = &[
    "latency",
    "latencies",
    "lat",
    "duration",
    "dur",
    "took",
    "takes",
    "response",
    "compute",
    "inference",
    "infer",
    "exec",
    "execution",
    "delay",
    "runtime",
    "rtt",
    "cost",
    "processing",
];
/// These name a whole cycle rather than a part of it.
const WHOLE: &[&str] =
    &["total", "e2e", "endtoend", "overall", "wall", "cycle", "loop", "response"];
/// These may head a duration or a clock. The values tell which.
const EITHER: &[&str] = &["time", "times", "elapsed", "t", "dt", "delta"];
const CLOCK: &[&str] =
    &["timestamp", "timestamps", "ts", "stamp", "date", "datetime", "unix", "when"];
const START: &[&str] = &["start", "started", "begin", "began", "due", "submit", "release"];
const END: &[&str] = &["end", "ended", "finish", "finished", "stop", "done", "completed"];
const STATISTIC: &[&str] = &[
    "avg",
    "average",
    "mean",
    "median",
    "min",
    "max",
    "minimum",
    "maximum",
    "std",
    "stdev",
    "stddev",
    "percentile",
    "ema",
    "rolling",
    "cumulative",
];
const SUM: &[&str] = &["total", "totals", "sum"];
/// The time from one cycle to the next.
const SPACING: &[&str] = &["period", "interval", "dt"];
const NOT_WORK: &[&str] = &[
    "deadline",
    "budget",
    "target",
    "limit",
    "timeout",
    "sleep",
    "idle",
    "slack",
    "eta",
    "remaining",
    "uptime",
];
const NOT_TIME: &[&str] = &["fps", "hz", "mhz", "rate", "temp", "temperature", "power", "loss"];
/// Rows that differ in such a column belong to different loops.
const LOOP: &[&str] = &[
    "cam",
    "camera",
    "source",
    "src",
    "stream",
    "sensor",
    "topic",
    "model",
    "engine",
    "net",
    "network",
    "pipeline",
    "node",
    "device",
    "precision",
    "backend",
    "config",
    "variant",
];
const IDENTIFIER: &[&str] = &["id", "name", "idx", "index", "num", "number", "no"];
const FRAME: &[&str] = &["frame", "seq", "sequence"];
/// Such a column names the parts of a cycle, and the others are the usual names of such parts.
const PART: &[&str] = &["stage", "phase", "step", "op", "layer", "section", "part"];
const BESIDE_INFERENCE: &[&str] =
    &["pre", "post", "preprocess", "postprocess", "preprocessing", "postprocessing", "h2d", "d2h"];
const COUNT: &[&str] = &["count", "counts", "frequency", "occurrences"];
/// After these, "s" is the second in a rate such as "m_s" or "frames per s".
const BEFORE_A_RATE: &[&str] = &["per", "m", "mm", "km", "rad", "deg", "kb", "mb", "gb", "it"];

#[derive(Clone)]
pub struct Heading {
    /// In lower case, without the unit.
    words: Vec<String>,
    pub unit: Option<TimeUnit>,
}

impl Heading {
    pub fn new(name: &str) -> Self {
        let mut words = words(name);
        let is_unit = |at: &usize| {
            let is_rate = *at > 0 && BEFORE_A_RATE.contains(&words[at - 1].as_str());
            !is_rate && TimeUnit::from_key(&words[*at]).is_some()
        };
        let at = (0..words.len()).rev().find(is_unit);
        let unit = at.and_then(|at| TimeUnit::from_key(&words.remove(at)));
        Self { words, unit }
    }

    /// The heading without its unit: "Compute (µs)" gives "Compute".
    pub fn stage_name(name: &str) -> String {
        let is_mark = |c: char| !c.is_alphanumeric();
        let bare = name.trim_end_matches(is_mark);
        let unit = Self::new(name).unit;
        let is_unit = |at: &usize| {
            let tail = &bare[*at..];
            let is_word = bare[..*at].ends_with(is_mark) || tail.starts_with(char::is_uppercase);
            is_word && unit.is_some() && TimeUnit::from_key(&column_key(tail.as_bytes())) == unit
        };
        let at = bare.char_indices().skip(1).map(|(at, _)| at).find(is_unit);
        at.map_or(name, |at| bare[..at].trim_end_matches(is_mark)).to_owned()
    }

    fn has(&self, list: &[&str]) -> bool {
        self.words.iter().any(|word| list.contains(&word.as_str()))
    }

    pub fn is_same_but_for_unit(&self, other: &Self) -> bool {
        self.words == other.words
    }

    pub fn is_about_time(&self) -> bool {
        self.unit.is_some() || self.may_be_duration() || self.has(CLOCK)
    }

    pub fn ends_in_time_word(&self) -> bool {
        let lists = [DURATION, EITHER, CLOCK];
        self.words.last().is_some_and(|last| lists.concat().contains(&last.as_str()))
    }

    pub fn is_duration(&self) -> bool {
        self.has(DURATION) && !self.is_clock()
    }

    pub fn is_latency(&self) -> bool {
        self.has(&["latency", "lat", "delay", "e2e", "age", "lag"]) && !self.is_statistic()
    }

    pub fn may_be_duration(&self) -> bool {
        self.is_duration() || self.has(EITHER)
    }

    pub fn is_clock(&self) -> bool {
        self.has(CLOCK) || self.is_start() || self.is_end()
    }

    pub fn is_start(&self) -> bool {
        self.has(START) && !self.has(&["jitter", "delay", "latency", "to"])
    }

    pub fn is_end(&self) -> bool {
        self.has(END) && !self.has(&["jitter", "delay", "latency", "to"])
    }

    pub fn is_whole_cycle(&self) -> bool {
        self.has(WHOLE) || self.words.concat().contains("endtoend")
    }

    /// Whether it is a figure over many cycles, such as "avg" or "p99".
    fn is_statistic(&self) -> bool {
        let is_percentile = |word: &String| {
            word.strip_prefix('p').is_some_and(|n| n.len() >= 2 && n.parse::<u32>().is_ok())
        };
        self.has(STATISTIC) || self.words.iter().any(is_percentile)
    }

    /// Whether a line so labelled is about something other than one ordinary cycle.
    pub fn is_aggregate(&self) -> bool {
        self.is_statistic() || self.has(SUM) || self.has(&["warmup", "warm"])
    }

    /// Whether the column is the cycle only if no other can be.
    pub fn is_secondary(&self) -> bool {
        self.is_statistic() || self.has(SPACING) || self.has(NOT_WORK)
    }

    /// Whether it is one word of `list`, perhaps with one such as "id".
    fn identifies(&self, list: &[&str]) -> bool {
        let is_known = |word: &String| [list, IDENTIFIER].iter().any(|it| it.contains(&&**word));
        self.unit.is_none() && self.has(list) && self.words.iter().all(is_known)
    }

    pub fn names_a_loop(&self) -> bool {
        self.identifies(LOOP)
    }

    pub fn is_identifier(&self) -> bool {
        self.has(IDENTIFIER) && !self.is_about_time() && !self.is_clock()
    }

    pub fn numbers_frames(&self) -> bool {
        self.identifies(FRAME)
    }

    /// Whether it says that something is only a part of a cycle.
    pub fn is_part(&self) -> bool {
        self.identifies(PART) || self.has(BESIDE_INFERENCE)
    }

    pub fn has_words(&self) -> bool {
        !self.words.is_empty()
    }

    pub fn is_count(&self) -> bool {
        self.has(COUNT)
    }

    /// Whether it plainly names something other than the time that a cycle takes.
    pub fn is_no_cycle(&self) -> bool {
        self.has(NOT_WORK)
            || self.numbers_frames() && self.words.len() > 1
            || self.unit.is_none() && (self.has(NOT_TIME) || self.has(COUNT))
    }
}

/// Whether a printed word, such as "cam", says that a loop's name follows.
pub fn is_loop_word(word: &str) -> bool {
    is_among(word, LOOP)
}

/// Whether a printed word, such as "Frame_num", says that a frame's number follows.
pub fn is_frame_word(word: &str) -> bool {
    let (first, second) = word.split_once('_').unwrap_or((word, "id"));
    is_among(first, FRAME) && is_identifier_word(second)
}

pub fn is_identifier_word(word: &str) -> bool {
    is_among(word, IDENTIFIER)
}

pub fn is_among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|known| word.eq_ignore_ascii_case(known))
}

/// Whether a cell is nothing but a word such as "Total" or "mean", which marks a row of statistics.
#[inline]
pub fn is_summary_label(cell: &[u8]) -> bool {
    if !(3..=16).contains(&cell.len()) || !cell[0].is_ascii_alphabetic() {
        return false;
    }
    let key = column_key(cell);
    let key = key.strip_prefix("grand").unwrap_or(&key);
    SUM.contains(&key) || STATISTIC.contains(&key)
}

/// Splits at marks and at the humps of camelCase. A "/" before a unit becomes "per".
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut letters = name.chars().peekable();
    while let Some(letter) = letters.next() {
        spaced.push(letter);
        let next = letters.peek().copied().unwrap_or(' ');
        if !letter.is_uppercase() && !"µμ".contains(letter) && next.is_uppercase() {
            spaced.push(' ');
        }
    }
    // "time/s" gives a unit and "frames/s" a rate.
    let is_time =
        |text: &str| [DURATION, EITHER].concat().contains(&text.trim().to_lowercase().as_str());
    if spaced
        .split_once('/')
        .is_some_and(|(left, right)| !is_time(left) && right.trim_start().starts_with(['s', 'S']))
    {
        spaced = spaced.replace('/', " per ");
    }
    let words = spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| column_key(word.as_bytes())).flat_map(split_unit).collect()
}

/// Splits "latencyms", but not "items".
fn split_unit(word: String) -> Vec<String> {
    let unit = ["ms", "us", "ns"].into_iter().find_map(|unit| {
        let stem = word.strip_suffix(unit)?;
        let is_known = [DURATION, WHOLE, EITHER, CLOCK].iter().any(|list| list.contains(&stem));
        is_known.then(|| vec![stem.to_owned(), unit.to_owned()])
    });
    unit.unwrap_or_else(|| vec![word])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_found_where_people_put_them_and_nowhere_else() {
        for name in ["latency_ms", "Latency (ms)", "latencyMs", "ms/frame", "time/ms", "LATENCYMS"]
        {
            assert_eq!(Heading::new(name).unit, Some(TimeUnit::Millis), "{name}");
        }
        for name in ["items", "status", "fps", "frames/s", "tokens_per_s", "speed_m_s", "MB/s"] {
            assert_eq!(Heading::new(name).unit, None, "{name}");
        }
        let names = ["Compute (µs)", "h2dMs", "release_jitter_us", "nms"].map(Heading::stage_name);
        assert_eq!(names, ["Compute", "h2d", "release_jitter", "nms"]);
    }
}
