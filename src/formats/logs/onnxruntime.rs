//! The profile that ONNX Runtime writes with `enable_profiling`.
//!
//! Each `model_run` is a cycle. The nodes that ran in it are written before it, and are added up by
//! their type of operator to give its stages.

use std::collections::{BTreeMap, VecDeque};

use memchr::memmem;

use super::cycle::{Cycle, Cycles, Log, Text};
use crate::formats::json::{Buffer, ScanError, Scanner, unescaped};
use crate::formats::text::Numbers;
use crate::model::plausibility::{Flaw, TimeCheck};
use crate::model::{Failure, Moment, Nanos, Point, Sample, TimeUnit};

const ADVICE: &str = "Call `session.end_profiling()` before the program ends";
/// The operators that take the most time get a stage each. The rest share one.
const OWN_STAGES: usize = 8;
const OTHER: &str = "other operators";
/// The stages are chosen from so many runs, since the first one is not typical.
const SURVEYED: usize = 8;
/// Their time is that of the nodes inside them, which have events of their own.
const CONTROL_FLOW: [&[u8]; 3] = [b"If", b"Loop", b"Scan"];

type Operators = BTreeMap<Vec<u8>, Nanos>;

struct Run {
    /// Its start and its length.
    times: Option<(Nanos, Nanos)>,
    operators: Operators,
    line: u64,
}

struct Runs {
    buffer: Buffer<Text>,
    ended: bool,
    /// For each thread, the nodes since its last run.
    nodes: BTreeMap<Vec<u8>, Operators>,
    on_gpu: bool,
    ahead: VecDeque<Run>,
    stages: Vec<Vec<u8>>,
    has_other: bool,
}

pub fn recognise(head: &[u8]) -> bool {
    let has = |text: &str| memmem::find(head, text.as_bytes()).is_some();
    let names = ["\"model_run\"", "\"session_initialization\"", "\"model_loading_"];
    head.trim_ascii_start().starts_with(b"[") && has("\"Session\"") && names.into_iter().any(has)
}

pub fn open(text: Text) -> Result<Log, Failure> {
    let mut buffer = Buffer::new(text, ADVICE);
    buffer.next(|scanner| scanner.expect(b'[', "a list of events"))?;
    let (nodes, ahead, stages) = Default::default();
    let mut runs =
        Runs { buffer, ended: false, nodes, on_gpu: false, ahead, stages, has_other: false };
    while runs.ahead.len() < SURVEYED
        && let Some(run) = runs.next_run()?
    {
        runs.ahead.push_back(run);
    }
    let Some(typical) = runs.ahead.back() else {
        let problem = "this profile of ONNX Runtime has no run of the model";
        return Err(Failure::input(format!("{problem}. Call `session.run` before profiling ends")));
    };
    let mut operators: Vec<_> = typical.operators.iter().collect();
    operators.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
    runs.has_other = operators.len() > OWN_STAGES;
    runs.stages = operators.into_iter().take(OWN_STAGES).map(|(name, _)| name.clone()).collect();
    let mut stages: Vec<_> = runs.stages.iter().map(|name| unescaped(name).into_owned()).collect();
    stages.extend(runs.has_other.then(|| OTHER.to_owned()));
    let mut notes = vec!["A cycle is one run of the model. Profiling itself slows it.".to_owned()];
    if runs.on_gpu {
        let note = "A stage is the host's time in its operators. On a GPU that is the time to \
                    launch them, not to run them.";
        notes.push(note.to_owned());
    }
    let mut log = Log::new("ONNX Runtime profile", runs);
    (log.start.stages, log.start.notes) = (stages, notes);
    Ok(log)
}

impl Runs {
    fn next_run(&mut self) -> Result<Option<Run>, Failure> {
        while !self.ended {
            let run = self.buffer.next(|scanner| {
                scanner.accept(b',')?;
                self.ended = scanner.accept(b']')?;
                if self.ended {
                    return Ok(None);
                }
                let event = RawEvent::scan(scanner)?;
                if event.name.ends_with(b"_kernel_time") && !CONTROL_FLOW.contains(&event.operator)
                {
                    let operators = self.nodes.entry(event.tid.to_vec()).or_default();
                    *operators.entry(event.operator.to_vec()).or_default() +=
                        micros(event.dur).unwrap_or_default();
                    self.on_gpu |= event.provider.starts_with(b"CUDA")
                        || event.provider.starts_with(b"Tensorrt");
                }
                let times = || micros(event.ts).zip(micros(event.dur));
                Ok((event.name == b"model_run").then(|| (times(), event.tid.to_vec())))
            })?;
            if let Some((times, thread)) = run {
                // In parallel mode, the nodes run on other threads than the one that started the run.
                let operators = self.nodes.remove(&thread).unwrap_or_else(|| {
                    let mut all = Operators::new();
                    for (name, time) in std::mem::take(&mut self.nodes).into_values().flatten() {
                        *all.entry(name).or_default() += time;
                    }
                    all
                });
                return Ok(Some(Run { times, operators, line: self.buffer.line() }));
            }
        }
        Ok(None)
    }
}

impl Cycles for Runs {
    fn next_cycle(&mut self, check: &mut TimeCheck) -> Result<Option<Cycle>, Failure> {
        while let Some(Run { times, mut operators, line }) =
            self.ahead.pop_front().map_or_else(|| self.next_run(), |run| Ok(Some(run)))?
        {
            let Some((start, length)) = times else {
                check.set_aside(Flaw::Unreadable, || format!("line {line}"));
                continue;
            };
            let (mut sample, begins) = (Sample::EMPTY, Moment::START + start);
            sample.set(Point::Submit, begins);
            sample.set(Point::Done, begins + length);
            let mut stages: Vec<_> =
                self.stages.iter().map(|name| operators.remove(name)).collect();
            stages.extend(self.has_other.then(|| Some(operators.into_values().sum())));
            return Ok(Some(Cycle { stages, ..Cycle::new(sample, begins, line) }));
        }
        Ok(None)
    }

    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The text of the fields that matter. An absent one is empty.
#[derive(Default)]
struct RawEvent<'a> {
    name: &'a [u8],
    tid: &'a [u8],
    ts: &'a [u8],
    dur: &'a [u8],
    operator: &'a [u8],
    provider: &'a [u8],
}

impl<'a> RawEvent<'a> {
    fn scan(scanner: &mut Scanner<'a>) -> Result<Self, ScanError> {
        let mut event = Self::default();
        scanner.members_and_arguments(|key, value, is_argument| match (key, is_argument) {
            (b"name", false) => event.name = value,
            (b"tid", false) => event.tid = value,
            (b"ts", false) => event.ts = value,
            (b"dur", false) => event.dur = value,
            (b"op_name", true) => event.operator = value,
            (b"provider", true) => event.provider = value,
            _ => {}
        })?;
        Ok(event)
    }
}

fn micros(text: &[u8]) -> Option<Nanos> {
    { Numbers::PLAIN }.nanos(text, TimeUnit::Micros).ok()
}
