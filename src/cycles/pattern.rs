//! What the turns of a loop look like, and so where one ends and the next begins.
//!
//! The boundary is learnt once, as a place among the calls. A stall elsewhere in a turn, however
//! long, then moves no boundary.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::step::{Key, Step};
use super::timers::OwnCode;
use crate::model::Nanos;
use crate::model::facts::Action;
use crate::model::quantiles::{median, most_common, quantile};

/// So many turns are learnt from.
pub const EXAMPLES: usize = 64;

#[derive(Clone)]
pub struct Pattern {
    /// The first call that every turn makes exactly `repeats` times.
    pub mark: Key,
    /// Absent when it varies, so that only rests tell the turns apart.
    pub repeats: Option<usize>,
    /// A turn begins so many calls before its mark, with this call.
    pub lead: usize,
    opener: Key,
    /// Nearly every turn begins with that call.
    always_opens_so: bool,
    /// The last call that every turn makes once.
    closer: Key,
    /// How many calls follow that one, at least and at most, and the last of them.
    trailing: (usize, usize),
    last: Key,
    /// The longest gap between those.
    trailing_gap: Nanos,
    /// The calls that most turns make, and those that all make once.
    usual: FxHashSet<Key>,
    once: Vec<Key>,
    pub calls: usize,
    pub interval: Nanos,
    /// A short rest between two turns. It is zero in a loop that runs flat out.
    pub rest: Nanos,
    /// Known where several timers share the thread.
    pub own_code: Option<OwnCode>,
}

/// Calls of one thread that hold one boundary: from a mark, or an earlier rest, up to the next mark.
pub struct Example<'a> {
    pub steps: &'a [Step],
    /// The boundary is before one of these.
    pub candidates: Range<usize>,
    /// The turn that follows it reaches no further than this.
    pub limit: usize,
}

impl Pattern {
    /// The turns are the ranges that `--cycle` names.
    pub fn of_ranges() -> Self {
        let (begin, end) = (Key::any(Action::BeginRange), Key::any(Action::EndRange));
        Self {
            mark: begin,
            repeats: Some(1),
            lead: 0,
            opener: begin,
            always_opens_so: true,
            closer: end,
            trailing: (0, 0),
            last: end,
            trailing_gap: Nanos::ZERO,
            usual: FxHashSet::default(),
            once: Vec::new(),
            calls: 2,
            interval: Nanos::ZERO,
            rest: Nanos::ZERO,
            own_code: None,
        }
    }

    pub fn is_of_ranges(&self) -> bool {
        self.mark.0 == Action::BeginRange
    }

    /// A call that `is_its_own`, and no other loop's, may take the place of `mark`.
    pub fn learn(
        examples: &[Example],
        mark: Key,
        repeats: Option<usize>,
        interval: Nanos,
        is_its_own: impl Fn(Key) -> bool,
    ) -> Option<Self> {
        let once = keys_in(examples.iter().map(|it| &it.steps[it.candidates.clone()]), 0.95, 1..2);
        let is_mark = |key: &Key| {
            *key == mark || repeats == Some(1) && is_reliable(*key, &once) && is_its_own(*key)
        };
        let from_boundary = examples.iter().filter_map(|it| {
            Some(&it.steps[likeliest_boundary(it.steps, it.candidates.clone())?..])
        });
        let from_boundary = from_boundary.collect_vec();
        let place = |steps: &&[Step]| {
            let marks = steps.iter().map(|step| step.keys().find(is_mark));
            let (lead, mark) = marks.enumerate().find_map(|(at, key)| Some((at, key?)))?;
            Some((mark, lead, steps[0].key()))
        };
        let places = from_boundary.iter().filter_map(place).collect_vec();
        // Every other turn may have more work at its beginning. The plain turns are the pattern.
        let counts = places.iter().copied().counts();
        let most = counts.values().copied().max()?;
        let common = counts.into_iter().filter(|&(_, count)| count * 5 >= most * 4);
        let (first_mark, lead, opener) =
            common.map(|it| it.0).min_by_key(|&place| (place.1, place))?;
        let always_opens_so = !opener.0.is_told_only_if_slow()
            && places.iter().filter(|it| it.2 == opener).count() * 10 >= places.len() * 8;
        let turns = examples.iter().filter_map(|Example { steps, candidates, limit }| {
            let is_it = |&at: &usize| steps[at].is(first_mark);
            let at = match first_mark == mark {
                true => candidates.end - 1,
                false => (candidates.start..*limit).find(is_it)?,
            };
            let next = (at + 1..steps.len()).filter(is_it).nth(repeats.unwrap_or(1) - 1);
            let ends = match repeats {
                Some(_) => next.map_or(*limit, |next| next.saturating_sub(lead)).min(*limit),
                None => limit.saturating_sub(lead),
            };
            steps.get(at.checked_sub(lead)?..ends).filter(|turn| turn.len() > lead)
        });
        let turns = turns.collect_vec();
        let once = keys_in(turns.iter().copied(), 0.95, 1..2);
        let closers = turns.iter().filter_map(|turn| {
            turn.iter().rev().map(Step::key).find(|&key| is_reliable(key, &once))
        });
        let closer = most_common(closers).unwrap_or(first_mark);
        let trailing =
            turns.iter().filter_map(|turn| turn.iter().rev().position(|it| it.is(closer)));
        let certain =
            |turn: &&[Step]| turn.iter().rev().filter(is_always_told).position(|it| it.is(closer));
        let after_closer =
            turns.iter().flat_map(|turn| turn.iter().rev().take_while(|it| !it.is(closer)));
        Some(Self {
            trailing_gap: after_closer.map(|step| step.gap).max().unwrap_or_default(),
            mark: first_mark,
            repeats,
            lead,
            opener,
            always_opens_so,
            closer,
            trailing: (turns.iter().filter_map(certain).min()?, trailing.max()?),
            last: most_common(
                turns.iter().filter_map(|turn| Some(turn.iter().rfind(is_always_told)?.key())),
            )?,
            usual: keys_in(turns.iter().copied(), 0.25, 1..usize::MAX),
            once: once.into_iter().filter(|key| key.0.is_launch()).sorted().collect(),
            calls: median(turns.iter().map(|turn| turn.len()))?,
            interval,
            rest: quantile(from_boundary.iter().map(|steps| steps[0].rest()), 0.35)?,
            own_code: None,
        })
    }

    pub fn launches(&self) -> bool {
        self.is_of_ranges() || self.usual.iter().any(|key| key.0.is_launch())
    }

    pub fn waits(&self) -> bool {
        self.usual.iter().any(|key| key.0.is_wait())
    }

    pub fn is_usual(&self, key: Key) -> bool {
        self.usual.contains(&key)
    }

    /// Whether these calls launch nearly all the kernels that a turn of this loop does.
    pub fn is_found_in(&self, steps: &[Step]) -> bool {
        let keys: FxHashSet<Key> = steps.iter().map(Step::key).collect();
        self.once.iter().filter(|key| keys.contains(key)).count() * 5 >= self.once.len() * 4
    }

    /// Whether this loop, which was found without rests, was only the warm-up of `later` or a part
    /// of its turns.
    pub fn gives_way_to(&self, later: &Self) -> bool {
        // The same turns with no time to rest are an overload, and those count.
        let is_overload = self.calls.abs_diff(later.calls) * 4 <= later.calls
            && self.interval >= later.interval.scaled(0.9);
        let rests = later.rest > Nanos::ZERO && !is_overload;
        later.is_usual(self.mark) && (rests || later.calls >= 2 * self.calls)
    }

    /// Whether the two loops run the same code, as for two cameras.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        let common = self.usual.intersection(&other.usual).count();
        common * 10 >= self.usual.len().max(other.usual.len()) * 9
    }

    /// Where the turn begins whose mark is the last of `steps`. It is not before `earliest`. Absent
    /// if nothing else says that a turn begins, as when autotuning tries the mark's kernel.
    pub fn boundary(&self, steps: &[Step], earliest: usize) -> Option<usize> {
        let mark = steps.len() - 1;
        let usual = mark.checked_sub(self.lead).filter(|&at| at >= earliest);
        let usual = usual.filter(|&at| steps[at].key() == self.opener);
        if let Some(usual) = usual.filter(|&at| self.rest == Nanos::ZERO || self.rests(&steps[at]))
        {
            return Some(usual);
        }
        // The turn begins with other calls than usual, or it began without a rest.
        let closer = steps[earliest..mark].iter().rposition(|step| step.is(self.closer));
        let open = closer.map_or(earliest, |at| earliest + at + 1)..mark + 1;
        let Some(usual) = usual else {
            let follows_a_turn = closer.is_some() || self.closer == self.mark || earliest == 0;
            let may_open = |&at: &usize| match self.always_opens_so {
                true => steps[at].is(self.opener) && (follows_a_turn || self.rests(&steps[at])),
                false => follows_a_turn || self.rests(&steps[at]),
            };
            return likeliest_boundary(steps, open.clone())
                .filter(may_open)
                .or(open.rev().find(may_open));
        };
        let opens = |&at: &usize| {
            self.rests(&steps[at])
                && (at > usual
                    || steps[at].is(self.opener)
                    || steps[at..usual].iter().any(|step| self.is_extra(step)))
        };
        open.filter(opens).max_by_key(|&at| steps[at].rest()).or(Some(usual))
    }

    /// Whether the gap before this step is as a rest between two turns is.
    pub fn rests(&self, step: &Step) -> bool {
        self.rest > Nanos::ZERO && step.rest() * 4 >= self.rest
    }

    /// Where further turns begin, in calls that hold only one mark. They take another branch, or
    /// launch other kernels for input of another size.
    pub fn unmarked_turns(&self, steps: &[Step]) -> Vec<usize> {
        let Some(closer) =
            steps.iter().position(|step| step.is(self.closer)).filter(|_| !self.is_of_ranges())
        else {
            return Vec::new();
        };
        let mut began = steps[0].began;
        let opens = (closer + 1..steps.len()).filter(|&at| {
            let step = &steps[at];
            let opens = step.action == self.opener.0
                && self.rests(step)
                && (step.began - began) * 2 >= self.interval;
            began = if opens { step.began } else { began };
            opens
        });
        // What is left of a turn after a pause is neither as long as one, nor has it other kernels.
        let is_a_turn = |&(from, to): &(usize, usize)| {
            (to - from) * 4 >= self.calls * 3
                || steps[from..to].iter().any(|step| self.is_extra(step))
        };
        opens.chain([steps.len()]).tuple_windows().filter(is_a_turn).map(|(from, _)| from).collect()
    }

    fn is_extra(&self, step: &Step) -> bool {
        step.action.is_launch() && !self.is_usual(step.key())
    }

    /// Whether the calls end as a turn does.
    pub fn is_complete(&self, steps: &[Step]) -> bool {
        let trailing = steps.iter().rev().position(|step| step.is(self.closer));
        trailing >= Some(self.trailing.0)
            && steps.iter().rfind(is_always_told).is_some_and(|step| step.is(self.last))
    }

    /// How many of the calls belong to the loop's last turn. The rest are its shut-down. Absent
    /// when the turn was cut short.
    pub fn last_turn(&self, steps: &[Step]) -> Option<usize> {
        let closers = steps.iter().positions(|step| step.is(self.closer));
        let closer = match self.repeats.filter(|_| self.closer == self.mark) {
            Some(repeats) => closers.clone().nth(repeats - 1),
            None if self.closer == self.mark => closers.clone().next_back(),
            None => closers.clone().next(),
        }?;
        let belongs = |(at, step): &(usize, &Step)| {
            let known = self.is_usual(step.key()) || step.action.is_launch();
            *at < self.trailing.0 || known && step.gap <= self.trailing_gap * 2
        };
        let trailing = steps[closer + 1..].iter().take(self.trailing.1).enumerate();
        let trailing = trailing.take_while(belongs).count();
        (trailing >= self.trailing.0).then_some(closer + 1 + trailing)
    }
}

fn is_always_told(step: &&Step) -> bool {
    !step.action.is_told_only_if_slow()
}

/// Other kinds of call come once only by chance, and are also made by start-up and by other loops.
fn is_reliable(key: Key, once: &FxHashSet<Key>) -> bool {
    key.0.is_launch() && once.contains(&key)
}

/// The keys that this share of the turns has, each time as often as `times` says.
fn keys_in<'a>(
    turns: impl ExactSizeIterator<Item = &'a [Step]>,
    share: f64,
    times: Range<usize>,
) -> FxHashSet<Key> {
    let needed = turns.len() as f64 * share;
    let mut having = FxHashMap::<Key, usize>::default();
    for turn in turns {
        let mut counts = FxHashMap::<Key, usize>::default();
        turn.iter().flat_map(Step::keys).for_each(|key| *counts.entry(key).or_default() += 1);
        counts.retain(|_, count| times.contains(count));
        counts.into_keys().for_each(|key| *having.entry(key).or_default() += 1);
    }
    having.into_iter().filter(|&(_, turns)| turns as f64 >= needed).map(|(key, _)| key).collect()
}

/// A turn begins after the longest rest. Without one, it begins when the GPU has nothing left to
/// do, with the upload of input, and after the longest stretch of the program's own code.
fn likeliest_boundary(steps: &[Step], candidates: Range<usize>) -> Option<usize> {
    let (first, last) = (steps.get(candidates.start)?, steps.get(candidates.end.checked_sub(1)?)?);
    let length = last.began - first.began + first.gap;
    candidates.max_by_key(|&at| {
        let step = &steps[at];
        let rest = if step.rest() * 20 >= length { step.rest() } else { Nanos::ZERO };
        (rest, step.settled && !step.action.is_wait(), step.uploads_input(), step.work_in_gap())
    })
}
