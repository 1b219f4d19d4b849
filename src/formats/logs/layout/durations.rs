//! The layout with columns of the user's own: durations, their stages, and perhaps a time.

use itertools::Itertools;

use super::coarse_clock::CoarseClock;
use super::column::{Column, Kind};
use super::frames::FrameNumbers;
use super::left_out::LeftOut;
use super::level::Level;
use super::loops::{self, Loops, Mixture};
use super::quantity::Quantity;
use super::restarts::Restarts;
use super::rows::{Fault, Layout, Rows, Values};
use super::survey::Survey;
use super::timeline::{self, Timeline};
use super::{choice, stages};
use crate::formats::logs::cycle::{Cycle, Log, Refusal};
use crate::formats::logs::records::{Form, Records};
use crate::formats::text::{Row, quoted};
use crate::model::plausibility::{Doubt, Flaw, LONGEST_POSSIBLE};
use crate::model::text::listed;
use crate::model::{LogOptions, MOST_LOOPS, Measure, Moment, Nanos, Point, Sample};

struct Durations {
    total: Quantity,
    stages: Vec<Quantity>,
    timeline: Timeline,
    coarse_clock: Option<CoarseClock>,
    frames: Option<FrameNumbers>,
    /// The columns that only a cycle's row has. `None` in a table, where every row is a cycle.
    signs_of_a_cycle: Option<Vec<usize>>,
    /// Whether only a heading or a flag gives the unit, so that a change of it would not show.
    is_unit_taken_on_trust: bool,
    loops: Vec<Progress>,
}

/// Where one loop has got to.
#[derive(Default)]
struct Progress {
    /// The values of the row before, where a cycle is the interval since then.
    previous: Vec<Option<Nanos>>,
    /// When the next cycle begins, in a log without times.
    next: Moment,
    /// Whether a clock has shown a time after zero.
    has_started: bool,
    restarts: Restarts,
    level: Level,
}

pub fn open(mut records: Box<dyn Records>, options: &LogOptions) -> Result<Log, Refusal> {
    let survey = Survey::of(&mut *records)?;
    let mut loops = Loops::find(&survey.shape, &survey.rows(), options)?;
    let (mut columns, mut total, mut notes) = choose_total(&survey, &loops, options)?;
    match loops::mixture(&columns, &total.values(&columns), options)? {
        Some(Mixture::Loops(column)) => {
            loops = Loops::by(loops.keys().chain([column]).collect(), &survey.shape);
            (columns, total, notes) = choose_total(&survey, &loops, options)?;
        }
        Some(Mixture::OneLoop(note)) => notes.push(note),
        None => {}
    }
    let (names, stages): (Vec<_>, Vec<_>) = match &survey.shape.tool {
        Some(tool) if options.total.is_none() => stages::named(&tool.stages, &columns),
        _ => stages::of(&total, &columns),
    }
    .into_iter()
    .unzip();
    let lengths = total.values(&columns);
    let timeline = Timeline::choose(&mut columns, &total, options, &mut notes)?;
    let counter = columns.iter().position(|column| column.kind == Kind::Counter);
    let is_interval = matches!(total, Quantity::Interval(_));
    let mut layout = Durations {
        coarse_clock: timeline.coarse_clock(&columns, &lengths).map(CoarseClock::new),
        frames: None,
        signs_of_a_cycle: signs_of_a_cycle(survey.shape.form, &columns, &total, &stages),
        is_unit_taken_on_trust: total.columns().iter().any(|&it| !columns[it].unit_is_certain),
        total,
        stages,
        timeline,
        loops: Vec::new(),
    };
    let (used, keys) = (layout.used(), loops.keys().collect_vec());
    // An interval already holds the time of any frames that are missing in it.
    layout.frames =
        FrameNumbers::find(&columns, &survey.rows(), &keys, &used).filter(|_| !is_interval);
    let shares_a_counter = layout.frames.as_ref().is_some_and(FrameNumbers::is_shared);
    notes.extend(note_on_unused(&columns, &used));
    let doubts = Vec::from_iter(timeline.doubt(&columns, &lengths));
    let (dates, format) = (timeline.dates(&columns), survey.shape.format);
    let left_out = LeftOut::among_durations(&survey, &used, counter, options.total.is_some());
    let rows = Rows::new(records, survey, columns, layout, loops, left_out);
    let mut log =
        Log { doubts, dates, may_lose_frames: true, shares_a_counter, ..Log::new(format, rows) };
    (log.start.notes, log.start.stages, log.start.untimed) = (notes, names, timeline.is_untimed());
    if is_interval {
        log.start.measure = Measure::Interval;
    }
    Ok(log)
}

/// The columns as the main loop fills them, the cycle's time among them, and notes on the choice.
fn choose_total(
    survey: &Survey,
    loops: &Loops,
    options: &LogOptions,
) -> Result<(Vec<Column>, Quantity, Vec<String>), Refusal> {
    let mut columns = Column::survey(&survey.shape, &loops.main_rows(survey.rows()))?;
    loops.keys().for_each(|index| columns[index].kind = Kind::Text);
    timeline::join_seconds_and_nanoseconds(&mut columns);
    let tool = survey.shape.tool.as_ref().filter(|_| options.total.is_none());
    let total = tool.map(|tool| tool.total.to_owned()).or(options.total.clone());
    let mut notes = Vec::new();
    let total = choice::total(&mut columns, &LogOptions { total, ..options.clone() }, &mut notes)?;
    let generic = || format!("A cycle's time is read from {}.", total.describe(&columns));
    notes.insert(0, tool.map_or_else(generic, |tool| tool.note.to_owned()));
    Ok((columns, total, notes))
}

/// The columns that go with the cycle's time in all surveyed rows, or in all but one.
fn signs_of_a_cycle(
    form: Form,
    columns: &[Column],
    total: &Quantity,
    stages: &[Quantity],
) -> Option<Vec<usize>> {
    let mut signs = total.columns();
    signs.extend(columns.iter().filter(|it| it.kind == Kind::Counter).map(|it| it.index));
    // A printed cycle may spread over several lines, each of which is accounted for by itself.
    signs.extend(stages.iter().filter(|_| form == Form::Objects).flat_map(Quantity::columns));
    let lengths = total.values(columns);
    signs.retain(|&index| {
        let rows = columns[index].values.iter().zip(&lengths);
        rows.filter(|(value, length)| value.is_some() && length.is_none()).count() <= 1
    });
    (form != Form::Table).then_some(signs)
}

fn note_on_unused(columns: &[Column], used: &[usize]) -> Option<String> {
    let unused = columns.iter().filter(|it| it.is_duration() && !used.contains(&it.index));
    let names = listed(unused.map(|column| format!("`{}`", column.name)));
    (!names.is_empty())
        .then(|| format!("No figure includes {names}. --total chooses another time."))
}

impl Layout for Durations {
    fn used(&self) -> Vec<usize> {
        let quantities = self.stages.iter().chain([&self.total]);
        let clock = match self.timeline {
            Timeline::Column { index, .. } => Some(index),
            _ => None,
        };
        quantities.flat_map(Quantity::columns).chain(clock).sorted().dedup().collect()
    }

    #[inline]
    fn figure(&self, values: &Values) -> Option<Nanos> {
        self.total.read(values, values)
    }

    fn cycle(&mut self, row: &Row, values: &Values, own: usize) -> Result<Option<Cycle>, Fault> {
        let cell = |index: &usize| row.cell(*index).unwrap_or_default();
        if let Some(signs) = &self.signs_of_a_cycle
            && self.figure(values).is_none()
            && signs.iter().all(|index| cell(index).is_empty())
            && self.total.columns().iter().any(|index| cell(index).is_empty())
        {
            return Err(Fault::Other);
        }
        if self.loops.len() <= own {
            let new = || Progress { previous: vec![None; values.len()], ..Progress::default() };
            self.loops.resize_with(own + 1, new);
        }
        let progress = &mut self.loops[own];
        let frames = self.frames.as_mut().filter(|it| own < MOST_LOOPS || it.is_shared());
        let numbering = frames.map(|it| it.follow(row, own)).unwrap_or_default();
        let length = self.total.read(values, &progress.previous);
        let stages = self.stages.iter().map(|stage| stage.read(values, &progress.previous));
        let stages = stages.map(|time| time.filter(|&time| time >= Nanos::ZERO)).collect();
        if let Quantity::Interval(clock) = self.total
            && values[clock].is_some()
            && std::mem::replace(&mut progress.previous[clock], values[clock]).is_none()
        {
            return Ok(None);
        }
        let (flaw, problem) = match (length, progress.place(self.timeline, values, length)) {
            (None, _) | (_, Err(Flaw::Unreadable)) => (Flaw::Unreadable, quoted(&row.text())),
            (_, Err(flaw)) => (flaw, "its time is zero".to_owned()),
            (Some(length), _) if !is_possible(length) => {
                (Flaw::ImpossibleDuration, format!("it takes {length}"))
            }
            (Some(length), Ok((point, begins))) => {
                progress.level.follow(length, row.line);
                let mut sample = Sample::EMPTY;
                sample.set(point, begins);
                sample.set(Point::Done, begins + length);
                let cycle = Cycle::new(sample, begins, row.line);
                let cycle = Cycle { stages, numbering, segment: own as u32, ..cycle };
                if let Some(clock) = &mut self.coarse_clock {
                    clock.follow(row, &cycle, length);
                }
                return Ok(Some(cycle));
            }
        };
        Err(Fault::Impossible(flaw, problem))
    }

    fn warnings(&self) -> Vec<String> {
        Vec::from_iter(self.loops.iter().find_map(|progress| progress.restarts.warning()))
    }

    fn doubts(&self) -> Vec<Doubt> {
        let unit = self.loops.iter().find_map(|progress| progress.level.doubt());
        let doubts = [
            unit.filter(|_| self.is_unit_taken_on_trust),
            self.frames.as_ref().and_then(FrameNumbers::doubt),
            self.coarse_clock.as_ref().and_then(CoarseClock::doubt),
        ];
        doubts.into_iter().flatten().collect()
    }
}

impl Progress {
    /// The cycle's first instant. A cycle without a length still takes its turn in a schedule.
    fn place(
        &mut self,
        timeline: Timeline,
        values: &Values,
        length: Option<Nanos>,
    ) -> Result<(Point, Moment), Flaw> {
        let length = length.filter(|&length| is_possible(length)).unwrap_or_default();
        let begins = self.next;
        match timeline {
            Timeline::Period(period) => {
                self.next += period;
                Ok((Point::Due, begins))
            }
            Timeline::EndToEnd => {
                self.next += length;
                Ok((Point::Submit, begins))
            }
            Timeline::Column { index, at_end } => {
                let time = self.restarts.continued(values[index].ok_or(Flaw::Unreadable)?);
                if time == Nanos::ZERO && self.has_started {
                    return Err(Flaw::ZeroStamp);
                }
                self.has_started |= time > Nanos::ZERO;
                let before = if at_end { length } else { Nanos::ZERO };
                Ok((Point::Submit, Moment::START + time - before))
            }
        }
    }
}

fn is_possible(length: Nanos) -> bool {
    (Nanos::ZERO..=LONGEST_POSSIBLE).contains(&length)
}
