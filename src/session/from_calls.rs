//! Finds the cycles of a recording again, from the driver calls that `--record-calls` kept.

use std::collections::BTreeMap;

use super::input::Events;
use crate::cycles::{Finder, Segments};
use crate::model::facts::Fact;
use crate::model::{Event, Failure};

/// The recording's events, with those of its segments replaced by what this version finds.
pub fn events(recorded: Events) -> Events {
    let (mut finders, mut segments) = (BTreeMap::<u32, Option<Finder>>::new(), Segments::default());
    let replaced = recorded.map(Some).chain([None]).flat_map(move |event| {
        let mut found = Vec::new();
        match event {
            Some(Ok(Event::Facts { process, facts })) => {
                let slot =
                    finders.entry(process.index).or_insert_with(|| Some(Finder::new(process)));
                for fact in &facts {
                    slot.iter_mut().for_each(|finder| finder.add(fact, &mut segments, &mut found));
                    slot.take_if(|_| *fact == Fact::End);
                }
            }
            Some(Ok(Event::Warning { text })) if Finder::is_own_warning(&text) => {}
            Some(Ok(mut event)) => found.extend(event.segment_mut().is_none().then_some(event)),
            Some(Err(failure)) => return vec![Err(failure)],
            None if finders.is_empty() => return vec![Err(no_calls())],
            // A recording that was cut short has no end for its processes.
            None => {
                let unended = finders.values_mut().flatten();
                unended.for_each(|finder| finder.add(&Fact::End, &mut segments, &mut found));
            }
        }
        found.into_iter().map(Ok).collect()
    });
    Box::new(replaced)
}

fn no_calls() -> Failure {
    Failure::input(
        "this file holds no driver calls. Make one with `gpulat watch --record FILE --record-calls`",
    )
}
