//! What the rules that name code share: which culprits are worth a finding, and its figures.

use super::case::Case;
use super::classify::GRAVE;
use super::stall_group::StallGroup;
use crate::analysis::code::{Culprit, Suspect};
use crate::analysis::evidence::StallTotals;
use crate::model::text::grouped;
use crate::model::{Nanos, Side, Subject};
use crate::report::Confidence;
use crate::report::code::Code;
use crate::report::diagnosis::{Explanation, Loss};
use crate::report::remedy::Remedy;

const MOST_NAMED: usize = 5;

/// Each part of a finding that depends on the culprit.
pub struct Charge {
    pub code: Code,
    /// It follows "8 cycles lost 55 ms each".
    pub how: String,
    pub remedy: Remedy,
}

impl<'a> Case<'a> {
    /// The culprits that cost more than the hiccups of any program, the costliest first.
    pub fn culprits(&self) -> impl Iterator<Item = &'a Culprit> {
        let all = self.evidence.code.culprits.iter();
        let all = all.filter(|culprit| !matches!(culprit.suspect, Suspect::AddedWork(_)));
        let worst = all.clone().next().map(|culprit| culprit.pool.totals.lost).unwrap_or_default();
        all.filter(move |culprit| {
            let StallTotals { count, lost, longest, .. } = culprit.pool.totals;
            let repeats =
                self.trouble(Side::Host).is_some_and(|it| lost * 4 >= it.lost) && count >= 3;
            // A few looks at the edges of one trouble can resemble another.
            let is_a_stray = culprit.confidence == Confidence::Possible && lost * 5 < worst;
            culprit.suspect != Suspect::Preempted
                && !is_a_stray
                && (longest >= GRAVE * 5 || repeats || (count >= 2 && self.is_costly(lost / 2)))
        })
    }

    /// Of the stalls on the host, the count and the loss of those for which no code is named.
    pub fn left_by_culprits(&self, all: StallTotals) -> (u64, Nanos) {
        let named = self.culprits().map(|culprit| culprit.pool.in_stalls);
        named.fold((all.count, all.lost), |(count, lost), named| {
            (count.saturating_sub(named.count), lost - named.lost)
        })
    }

    /// Whether named code accounts for most of the stalls on the host. A rule that has only their
    /// timings to go by must then leave them alone.
    pub fn code_explains_the_host(&self) -> bool {
        let all = self.evidence.stalls[Side::Host as usize];
        self.left_by_culprits(all).1 * 2 < all.lost
    }

    /// One finding for all the culprits that `charge` takes. The costliest gives the words.
    pub fn explain_code(&self, charge: impl Fn(&Culprit) -> Option<Charge>) -> Option<Explanation> {
        let all: Vec<_> = self.culprits().filter_map(|it| Some((it, charge(it)?))).collect();
        let lost: Nanos = all.iter().map(|(culprit, _)| culprit.pool.totals.lost).sum();
        let sentence = |(culprit, charge): &(&Culprit, Charge)| {
            format!("{}{}", losses(&culprit.pool.totals), charge.how)
        };
        let first @ (main, Charge { remedy, .. }) = all.first()?;
        let pool = &main.pool;
        let host = self.trouble(Side::Host).filter(|it| pool.in_stalls.lost * 2 > it.lost);
        let rhythm = host.and_then(StallGroup::rhythm);
        let (looks, out_of) = (grouped(pool.looks), grouped(pool.out_of));
        let queued = pool.extra.queued;
        let explanation = Explanation::new(main.confidence, sentence(first), remedy.clone())
            .losing(lost)
            .covering([Loss::Stalls(Side::Host)])
            .facts((main.suspect != Suspect::LateInput).then(|| {
                format!("{looks} of {out_of} stack samples in those cycles found this, far more than usual")
            }))
            .facts(rhythm)
            .facts((queued * 5 >= pool.totals.lost).then(|| {
                format!("The machine is busy too: those cycles waited at least {queued} in the run queue")
            }))
            .facts(
                all.iter()
                    .take(MOST_NAMED)
                    .skip(1)
                    .map(|other| format!("Also, {}", sentence(other))),
            );
        let code = all.iter().take(MOST_NAMED).map(|(culprit, charge)| Code {
            share: culprit.pool.totals.lost.as_f64() / lost.as_f64(),
            ..charge.code.clone()
        });
        Some(Explanation { code: code.collect(), ..explanation })
    }
}

/// "8 cycles lost 55 ms each".
pub fn losses(&StallTotals { count, lost, shortest, longest, .. }: &StallTotals) -> String {
    let mean = lost.scaled(1.0 / count.max(1) as f64).with_digits(2);
    let cycles = Subject::Program.counted(count);
    match count {
        1 => format!("One cycle lost {mean}"),
        _ if longest * 2 <= shortest * 3 => format!("{cycles} lost about {mean} each"),
        _ => {
            format!("{cycles} lost {} to {} each", shortest.with_digits(2), longest.with_digits(2))
        }
    }
}
