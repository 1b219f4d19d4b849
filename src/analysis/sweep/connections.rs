//! How many streams can be busy before another one waits for them?

use std::fmt;

use serde::Serialize;

use super::repeats::Repeats;
use super::{Results, Setting, listed};
use crate::model::text::counted;
use crate::model::{BEHIND_A_RIVAL, Metric, Nanos};
use crate::report::Figure;
use crate::report::sweep::{DotChart, Findings, Table};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ConnectionsSetting {
    /// Absent when the environment's value is inherited.
    pub connections: Option<u8>,
    pub busy_streams: u16,
}

impl fmt::Display for ConnectionsSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.connections.map_or("inherited".to_owned(), |_| name(self.connections));
        write!(f, "{name}, {} busy", self.busy_streams)
    }
}

impl Setting for ConnectionsSetting {
    fn judge(results: &Results<Self>) -> Findings {
        let values = results.axis(|own| Some(own.connections));
        let title = "Launch p90 on one more stream, by CUDA_DEVICE_MAX_CONNECTIONS (! = it waits)";
        let rows = results.busy_counts().into_iter().map(|busy| {
            let flag = move |value| if results.waits(value, busy) { '!' } else { ' ' };
            (
                busy,
                values
                    .iter()
                    .map(move |&own| format!("{}{}", results.launch(own, busy), flag(own))),
            )
        });
        let mut table = Table::new(title, &["busy"]).with_rows(rows);
        let column = |value: &Option<u8>| value.map_or("inherited".into(), |own| own.to_string());
        table.header.extend(values.iter().map(|value| column(value) + " "));

        let limits: Vec<_> = values.iter().filter_map(|&value| results.limit(value)).collect();
        let lines = limits.iter().flat_map(|&Limit { connections, free, waiting }| {
            let mark = |busy| results.launch(connections, busy).mark();
            let sides =
                [(Some(free), [mark(free), None]), (waiting, [None, waiting.and_then(mark)])];
            sides.map(|(busy, marks)| Some((Self { connections, busy_streams: busy? }, marks)))
        });
        let chart = DotChart::new(
            "Launch p90 on either side of each limit",
            ["free", "waits"],
            lines.flatten(),
        );
        Findings::new(vec![table], chart, results.conclusion(&limits).into_iter().map(Some))
    }
}

/// The most busy streams without any sign of a wait, and the fewest with a clear one.
struct Limit {
    connections: Option<u8>,
    free: u16,
    waiting: Option<u16>,
}

impl Results<ConnectionsSetting> {
    /// In order, from 0.
    fn busy_counts(&self) -> Vec<u16> {
        self.axis(|own| Some(own.busy_streams))
    }

    fn launch(&self, connections: Option<u8>, busy_streams: u16) -> Repeats {
        let setting = ConnectionsSetting { connections, busy_streams };
        self.figure(setting, Metric::Launch, Figure::P90)
    }

    fn delay(&self, connections: Option<u8>, busy: u16) -> Nanos {
        self.launch(connections, busy).beyond(&self.launch(connections, 0))
    }

    fn waits(&self, connections: Option<u8>, busy: u16) -> bool {
        self.delay(connections, busy) > BEHIND_A_RIVAL
            && self.launch(connections, busy).exceeds(&self.launch(connections, 0))
    }

    /// The counts of busy streams that were measured, along with their control.
    fn measured(&self, connections: Option<u8>) -> Vec<u16> {
        let known = |busy| !self.launch(connections, busy).is_empty();
        self.busy_counts().into_iter().filter(|&busy| known(busy) && known(0)).collect()
    }

    fn limit(&self, connections: Option<u8>) -> Option<Limit> {
        let measured = Some(self.measured(connections)).filter(|counts| counts.len() > 1)?;
        let free = *measured
            .iter()
            .take_while(|&&n| self.delay(connections, n) <= BEHIND_A_RIVAL)
            .last()?;
        let waiting = measured.into_iter().find(|&busy| self.waits(connections, busy));
        Some(Limit { connections, free, waiting })
    }

    fn conclusion(&self, limits: &[Limit]) -> Vec<String> {
        let never = |limit: &Limit| self.busy_counts().last() == Some(&limit.free);
        if let Some(Limit { free, .. }) = limits.first().filter(|_| limits.iter().all(never)) {
            let streams = streams(*free);
            return vec![format!(
                "There is no difference: no launch waited, with up to {streams}."
            )];
        }
        let mut points: Vec<_> = limits.iter().map(|limit| self.in_words(limit)).collect();
        let set: Vec<_> = limits.iter().filter(|limit| limit.connections.is_some()).collect();
        if let [fewest, .., most] = set[..]
            && let (Some(waiting), Some(value)) = (fewest.waiting, most.connections)
        {
            if most.free >= waiting {
                points.push(format!(
                    "More connections raise the limit. If your program keeps that many streams \
                     busy, start it with CUDA_DEVICE_MAX_CONNECTIONS={value} (after sudo, if you use it: \
                     sudo drops exported variables)."
                ));
            } else if most.waiting.is_some_and(|own| own <= waiting) {
                points.push("More connections do not raise the limit.".to_owned());
            }
        }
        points
    }

    fn in_words(&self, &Limit { connections, free, waiting }: &Limit) -> String {
        let (name, measured) = (name(connections), self.measured(connections));
        let Some(waiting) = waiting else {
            let rest = if measured.last() == Some(&free) { "" } else { "; beyond, it is unclear" };
            return format!("With {name}, no launch waits with up to {}{rest}.", streams(free));
        };
        let spared =
            |&busy: &u16| busy > waiting && self.delay(connections, busy) <= BEHIND_A_RIVAL;
        let spared = measured.into_iter().filter(spared);
        let spared = listed((free > 0).then_some(free).into_iter().chain(spared));
        let spared = if spared.is_empty() { spared } else { format!(", and not behind {spared}") };
        format!(
            "With {name}, a launch can wait {} behind {}{spared}.",
            self.delay(connections, waiting),
            streams(waiting),
        )
    }
}

fn name(connections: Option<u8>) -> String {
    connections.map_or("the inherited setting".to_owned(), |count| {
        counted(count.into(), "connection", "connections")
    })
}

fn streams(count: u16) -> String {
    counted(count.into(), "busy stream", "busy streams")
}
