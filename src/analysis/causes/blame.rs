//! Names the processes behind a group of stalls, for the rules whose cause is another process.

use super::attribution::Suspect;
use super::stall_group::StallGroup;
use crate::model::system::Client;
use crate::report::diagnosis::{Explanation, Fact, Processes, Rhythm, Symptom};
use crate::report::{Confidence, Period, Process};

/// Names the processes of `sources`. One that cannot be told from another is only `likely`.
pub fn name_sources(explanation: &mut Explanation, sources: &[&[Suspect]]) {
    let certain = sources.iter().any(|source| source.len() == 1);
    explanation.confidence = if certain { Confidence::Confirmed } else { Confidence::Likely };
    for source in sources {
        let clients = || source.iter().map(|suspect| &suspect.client);
        if clients().any(|client| explanation.processes.iter().any(|one| one.pid == client.pid)) {
            continue;
        }
        explanation.facts.extend(source.iter().map(|suspect| Fact::Woke(suspect.waker())));
        if source.len() == 1 || !certain {
            explanation.processes.extend(clients().map(Process::from));
        }
        let inseparable = Processes::of(clients()).filter(|_| source.len() > 1);
        explanation.facts.extend(inseparable.map(Fact::Inseparable));
    }
}

/// Where a group has several periods, says whose each is, so that no process seems to be blamed
/// for another's.
pub fn assign_periods(explanation: &mut Explanation, group: &StallGroup, named: &[&[Suspect]]) {
    let owners = |period: &Period| -> Vec<&Client> {
        let everyone = group.outcome.ranking.sources.iter().flatten();
        let owns = |suspect: &&Suspect| group.period_of(suspect) == Some(period);
        everyone.filter(owns).map(|suspect| &suspect.client).collect()
    };
    let is_named =
        |client: &&Client| named.iter().copied().flatten().any(|one| one.client.pid == client.pid);
    let mut periods: Vec<_> = group
        .periods
        .iter()
        .map(|period| (Rhythm::of(period, group.subject), owners(period)))
        .collect();
    periods.retain(|(_, owners)| owners.iter().all(is_named));
    if periods.is_empty() || group.periods.len() < 2 {
        return;
    }
    explanation.symptom =
        Symptom::Periodic(periods.iter().map(|(rhythm, _)| *rhythm).collect(), group.place());
    explanation.processes.sort_by_key(|process| {
        let owns =
            |(_, owners): &(_, Vec<&Client>)| owners.iter().any(|one| one.pid == process.pid);
        periods.iter().position(owns).unwrap_or(usize::MAX)
    });
    for (rhythm, owners) in periods.into_iter().filter(|_| !named.is_empty()) {
        explanation.facts.push(Fact::PeriodOwner(rhythm, Processes::of(owners)));
    }
}
