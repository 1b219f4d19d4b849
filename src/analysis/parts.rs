//! Which named part of a cycle made it late. The parts may be a log's stages, or where a watched
//! cycle or a traced step spends its time.

use crate::model::gpu_work::Additions;
use crate::model::{Nanos, Reason};

/// Whether a part that took `extra` longer than usual accounts for a stall of this `excess`.
pub fn accounts_for(extra: Nanos, excess: Nanos) -> bool {
    extra * 2 >= excess
}

/// The part that grew the most, if that accounts for the stall. Each comes with its growth.
pub fn grown<P: Ord>(parts: impl IntoIterator<Item = (Nanos, P)>, excess: Nanos) -> Option<P> {
    let (extra, part) = parts.into_iter().max()?;
    accounts_for(extra, excess).then_some(part)
}

/// The first of the things that a cycle did beyond its usual work which accounts for the stall.
pub fn addition_behind(additions: Additions, excess: Nanos) -> Option<Reason> {
    additions.into_iter().flatten().find(|&(_, worth)| accounts_for(worth, excess)).map(|it| it.0)
}
