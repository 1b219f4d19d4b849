//! Phrases that verdicts and findings share.

use super::attribution::{Coincidence, Suspect};
use super::case::Trouble;
use crate::model::Phase;
use crate::model::system::Client;
use crate::model::text::{counted, grouped, printable};
use crate::report::{Period, Process};

const MOST_LISTED: usize = 5;

pub fn periodic(period: &Period) -> String {
    periodic_together(&[period])
}

/// The periods come worst first, and that one gives the phase.
pub fn periodic_together(periods: &[&Period]) -> String {
    let rhythms: Vec<String> = periods.iter().map(|period| rhythm(period)).collect();
    format!("Stalls {}{}", rhythms.join(" and "), place(periods.first().and_then(|p| p.phase)))
}

/// "of 1.0 ms every 100.0 ms".
pub fn rhythm(period: &Period) -> String {
    let every = match period.every_launches {
        Some(launches) => counted(launches, "launch", "launches"),
        None => period.period.with_digits(4),
    };
    let doubt = if period.may_beat_with.is_some() { " (maybe a beat)" } else { "" };
    format!("of {} every {every}{doubt}", period.stall.with_digits(2))
}

pub fn stalls(trouble: &Trouble) -> String {
    let longest = trouble.tally.longest().with_digits(2);
    let place = place(trouble.tally.worst.and_then(|stall| stall.phase));
    match (trouble.period, trouble.tally.count) {
        (Some(period), _) => periodic(period),
        (None, 1) => format!("One stall of {longest}{place}"),
        // Rules leave out brief stalls, so the range says which of the report's these are.
        (None, count) => {
            let shortest = trouble.tally.shortest.map(|shortest| shortest.with_digits(2));
            let from = shortest.filter(|shortest| *shortest != longest).map(|it| it + " to ");
            format!("{} stalls of {}{longest}{place}", grouped(count), from.unwrap_or_default())
        }
    }
}

pub fn place(phase: Option<Phase>) -> String {
    phase.map(|phase| format!(", {}", phase.in_words())).unwrap_or_default()
}

/// One of our sentences as a later part of another. None begins with a name.
pub fn continuing(sentence: &str) -> String {
    let mut letters = sentence.chars();
    letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect()
}

pub fn process(client: &Client) -> Process {
    Process { pid: client.pid, name: client.name.clone() }
}

pub fn named(name: &str, pid: u32) -> String {
    format!("{} (PID {pid})", printable(name))
}

/// Absent when there is nobody to list.
pub fn listed<'a>(clients: impl IntoIterator<Item = &'a Client>) -> Option<String> {
    let mut names: Vec<String> =
        clients.into_iter().map(|client| named(&client.name, client.pid)).collect();
    if names.len() > MOST_LISTED {
        let rest = names.split_off(MOST_LISTED - 1).len();
        names.push(format!("{rest} more"));
    }
    let last = names.pop()?;
    Some(if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) })
}

/// "in 98 of 100 stalls, against 4% of the time by chance".
pub fn how_often(coincidence: Coincidence) -> String {
    format!(
        "in {} of {} watched, against {:.0}% by chance",
        grouped(coincidence.hits),
        counted(coincidence.episodes, "stall", "stalls"),
        coincidence.chance * 100.0
    )
}

pub fn woke(suspect: &Suspect) -> String {
    let process = named(&suspect.client.name, suspect.client.pid);
    let who = match &suspect.thread {
        Some((tid, _)) if *tid == suspect.client.pid => process,
        Some((tid, name)) => format!("Thread {tid} ({}) of {process}", printable(name)),
        None => format!("One thread or another of {process}"),
    };
    let when = if suspect.brackets { ": as each began, and again as it ended" } else { "" };
    format!("{who} woke {}{when}", how_often(suspect.coincidence))
}
