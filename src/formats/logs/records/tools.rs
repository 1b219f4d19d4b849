//! The lines that well-known tools print, described as data. They become the same fields as any
//! other printed line, and take the same way from there.

use regex::{Captures, Regex};
use strum::VariantNames;

use super::fields::{Field, Fields, fields};
use super::keys::Keys;
use crate::formats::text::Numbers;
use crate::model::{Measure, TimeUnit};

/// The label of the whole cycle, for a tool that prints none.
const WHOLE: &str = "latency";

/// What Ultralytics prints between an image's size and its time: nothing found, the count of each
/// class, or each class with its probability.
macro_rules! detections {
    () => {
        r"(?:\(no detections\), |(?:[0-9]+ [^,]+, )+|(?:[^,]+ [01]\.[0-9][0-9], )+)"
    };
}

pub struct Tool {
    /// The name of the format, for the report.
    pub format: &'static str,
    /// Every line with a cycle has this text.
    pub mark: &'static str,
    /// Matches each time in a line: `time`, or the instants `from` and `to`, and its `label`.
    /// `key` names the line's loop, `own` a loop that this time alone belongs to, and `frame`
    /// numbers the frame. The instants of one line are the stages of one path.
    pattern: &'static str,
    unit: TimeUnit,
    /// What goes before a `key` or an `own` in the loop's name.
    key_word: &'static str,
    /// The labels that make a cycle, as `--total` takes them.
    pub total: &'static str,
    /// What the times of its named loops measure.
    pub measure: Measure,
    /// Matches its other lines with times, which say nothing new.
    others: Option<&'static str>,
    /// Its lines resemble those of other programs, so one with a further time is not its own.
    is_generic: bool,
    pub note: &'static str,
}

/// Of two that match the same log, the first is taken unless its lines are far fewer.
pub const TOOLS: [Tool; 5] = [
    // `BasePredictor.stream_inference` prints it at the end of each call.
    Tool {
        format: "Ultralytics log",
        mark: "Speed: ",
        pattern: r"(?<time>[^ ]+)ms (?<label>preprocess|inference|postprocess)",
        unit: TimeUnit::Millis,
        key_word: "",
        total: "preprocess+inference+postprocess",
        measure: Measure::Work,
        others: Some(concat!(r"[0-9]+x[0-9]+ ", detections!(), r"?[0-9.]+ms[[:^word:]]*$")),
        is_generic: false,
        note: "A cycle is one image's preprocess, inference and postprocess together.",
    },
    // One call on a video or a camera prints this for each frame, and `Speed` only once.
    Tool {
        format: "Ultralytics log",
        mark: "x",
        pattern: concat!(
            r"(?:\(frame (?<frame>[0-9]+)/.*)?: [0-9]+x[0-9]+ ",
            detections!(),
            r"(?<time>[0-9][0-9.]*)ms[[:^word:]]*$"
        ),
        unit: TimeUnit::Millis,
        key_word: "",
        total: WHOLE,
        measure: Measure::Work,
        others: Some("Speed: "),
        is_generic: true,
        note: "A cycle is the inference alone: for a stream, Ultralytics prints no preprocess or \
               postprocess for each frame.",
    },
    // `DataFlowTracker` logs each message's path as (operator, received, published).
    Tool {
        format: "Holoscan flow log",
        mark: ") -> (",
        pattern: r"\((?<label>[^(),]+),(?<from>[0-9]+),(?<to>[0-9]+)\)",
        unit: TimeUnit::Micros,
        key_word: "",
        total: WHOLE,
        measure: Measure::Latency,
        others: None,
        is_generic: false,
        note: "A cycle is one message's way, from the first operator's receiving it to the last \
               one's publishing it.",
    },
    // `deepstream-app` prints it when NVDS_ENABLE_LATENCY_MEASUREMENT is set.
    Tool {
        format: "DeepStream latency log",
        mark: "Frame latency = ",
        pattern: r"Source id = (?<key>[0-9]+) Frame_num = (?<frame>[0-9]+) Frame latency = (?<time>[^ ]+) \(ms\)",
        unit: TimeUnit::Millis,
        key_word: "source ",
        total: WHOLE,
        measure: Measure::Latency,
        others: Some("(?i)component.latency"),
        is_generic: false,
        note: "A cycle is one frame's way through the pipeline.",
    },
    // `log_control_info` prints the step, the arms' reads and writes, and each camera's last read.
    Tool {
        format: "LeRobot log",
        mark: "dt:",
        pattern: r"(?:(?<label>dt|dt[RW](?:lead|foll))|dtR(?<own>[^: ]+)): *(?<time>[^ ]+) \([0-9.]+hz\)",
        unit: TimeUnit::Millis,
        key_word: "camera ",
        total: "dt",
        measure: Measure::Interval,
        others: None,
        is_generic: false,
        note: "A cycle of the control loop is `dt`. A camera reads its frames in a thread of its \
               own, and each control cycle repeats how long the latest took.",
    },
];

/// The names that a pattern may give its groups.
#[derive(Clone, Copy, VariantNames)]
#[strum(serialize_all = "lowercase")]
enum Group {
    Time,
    From,
    To,
    Label,
    Key,
    Own,
    Frame,
}

/// A tool, ready to read lines.
pub struct Matcher {
    pub tool: &'static Tool,
    pattern: Regex,
    /// The place of each [`Group`] in the pattern.
    groups: Vec<Option<usize>>,
    others: Option<Regex>,
}

impl Matcher {
    pub fn new(tool: &'static Tool) -> Option<Self> {
        let others = tool.others.map(Regex::new).transpose().ok()?;
        let pattern = Regex::new(tool.pattern).ok()?;
        let place = |&name: &&str| pattern.capture_names().position(|it| it == Some(name));
        let groups = Group::VARIANTS.iter().map(place).collect();
        Some(Self { tool, pattern, groups, others })
    }

    /// Whether its lines say when each cycle began.
    pub fn has_instants(&self) -> bool {
        self.groups[Group::From as usize].is_some()
    }

    /// Whether the line is the tool's, and not another program's that looks like it.
    pub fn owns(&self, line: &str) -> bool {
        let times =
            || fields(line, Keys::None).numbers.iter().filter(|it| it.unit.is_some()).count();
        !(self.cycles(line).is_empty() || self.tool.is_generic && times() > 1)
    }

    pub fn is_other(&self, line: &str) -> bool {
        self.others.as_ref().is_some_and(|others| others.is_match(line))
    }

    /// The fields of each cycle in the line.
    pub fn cycles<'a>(&self, line: &'a str) -> Vec<Fields<'a>> {
        if !line.contains(self.tool.mark) {
            return Vec::new();
        }
        let (mut cycles, mut path) = (vec![Fields::default()], Vec::new());
        let mut start = line.len();
        for found in self.pattern.captures_iter(line) {
            let group = |name: Group| self.group(&found, name);
            let name = |key: &str| format!("{}{key}", self.tool.key_word);
            start = start.min(found.get(0).map_or(0, |whole| whole.start()));
            path.extend(group(Group::Label).zip(group(Group::From).zip(group(Group::To))));
            let Some(field) = self.field(&found) else { continue };
            if let Some(own) = group(Group::Own) {
                cycles.push(Fields {
                    key: Some(name(own)),
                    numbers: vec![field],
                    ..Fields::default()
                });
            } else {
                cycles[0].numbers.push(field);
                (cycles[0].key, cycles[0].frame) =
                    (group(Group::Key).map(name), group(Group::Frame));
            }
        }
        cycles.retain(|cycle| !cycle.numbers.is_empty());
        if let (&[(_, (from, _)), .., (_, (_, to))], Some(cycle)) = (&path[..], cycles.first_mut())
        {
            cycle.numbers.extend(self.between(WHOLE, from, to));
            cycle.key = Some(path.iter().map(|step| step.0).collect::<Vec<_>>().join(" -> "));
            cycle.stamp = Some(format!("{from}{}", self.tool.unit).into());
        } else if !cycles.is_empty() {
            // A logger may have put its time in front.
            let stamp = fields(&line[..start], Keys::None).stamp;
            cycles.iter_mut().for_each(|cycle| cycle.stamp.clone_from(&stamp));
        }
        cycles
    }

    fn group<'a>(&self, found: &Captures<'a>, group: Group) -> Option<&'a str> {
        Some(found.get(self.groups[group as usize]?)?.as_str())
    }

    fn field<'a>(&self, found: &Captures<'a>) -> Option<Field<'a>> {
        let group = |name| self.group(found, name);
        let label = group(Group::Label).unwrap_or(self.tool.total);
        match group(Group::Time) {
            Some(time) => {
                Some(Field { label: vec![label], number: time.into(), unit: Some(self.tool.unit) })
            }
            None => self.between(label, group(Group::From)?, group(Group::To)?),
        }
    }

    fn between<'a>(&self, label: &'a str, from: &str, to: &str) -> Option<Field<'a>> {
        let time = |text: &str| { Numbers::PLAIN }.nanos(text.as_bytes(), self.tool.unit).ok();
        Some(Field::of(vec![label], time(to)? - time(from)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles() {
        assert!(TOOLS.iter().all(|tool| Matcher::new(tool).is_some()));
    }
}
