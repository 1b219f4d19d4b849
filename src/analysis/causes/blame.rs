//! Names the processes behind a group of stalls, for the rules whose cause is another process.

use super::stall_group::StallGroup;
use crate::analysis::evidence::attribution::Suspect;
use crate::report::diagnosis::{Explanation, Fact, Processes, Rhythm, Symptom};
use crate::report::{Confidence, Process};

/// Names the processes of `sources`. One that cannot be told from another is only `likely`.
pub fn name_sources(mut found: Explanation, sources: &[&[Suspect]]) -> Explanation {
    let certain = sources.iter().any(|source| source.len() == 1);
    found.confidence = if certain { Confidence::Confirmed } else { Confidence::Likely };
    for source in sources {
        let clients = || source.iter().map(|suspect| &suspect.client);
        if clients().any(|client| found.processes.iter().any(|one| one.pid == client.pid)) {
            continue;
        }
        if source.len() == 1 || !certain {
            found.processes.extend(clients().map(Process::from));
        }
        found = found
            .facts(source.iter().map(|it| Fact::Woke((&it.client).into(), it.waking.clone())))
            .facts(Processes::of(clients()).filter(|_| source.len() > 1).map(Fact::Inseparable));
    }
    found
}

/// Where a group has several periods, says whose each is, so that no process seems to be blamed
/// for another's.
pub fn assign_periods(
    mut found: Explanation,
    group: &StallGroup,
    named: &[&[Suspect]],
) -> Explanation {
    let is_named = |pid| named.iter().copied().flatten().any(|one| one.client.pid == pid);
    let (mut rhythms, mut facts, mut pids) = (Vec::new(), Vec::new(), Vec::new());
    for period in group.periods.iter().filter(|_| group.periods.len() > 1) {
        let everyone = group.outcome.ranking.sources.iter().flatten();
        let owners = everyone.filter(|it| group.is_owned_by(period, it)).map(|it| &it.client);
        if owners.clone().all(|owner| is_named(owner.pid)) {
            let rhythm = Rhythm::of(period, group.subject);
            rhythms.push(rhythm);
            pids.extend(owners.clone().map(|owner| owner.pid));
            facts.extend(
                (!named.is_empty()).then(|| Fact::PeriodOwner(rhythm, Processes::of(owners))),
            );
        }
    }
    if !rhythms.is_empty() {
        found.symptom = Symptom::Periodic(rhythms, group.place());
    }
    found
        .processes
        .sort_by_key(|process| pids.iter().take_while(|&&pid| pid != process.pid).count());
    found.facts(facts)
}
