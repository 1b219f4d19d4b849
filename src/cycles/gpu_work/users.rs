//! Remembers which streams of the watched processes had unfinished work on a GPU at any recent
//! time.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crate::model::gpu_work::GpuUser;
use crate::model::{Moment, Nanos, push_bounded};

const MOST_BURSTS: usize = 2_048;
const MOST_USERS: usize = 512;

/// A process, a thread and a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UserId {
    pub pid: u32,
    pub tid: u32,
    pub stream: u32,
}

/// The time from a launch into an idle stream until its work was known to be complete.
#[derive(Clone)]
pub struct Burst {
    pub from: Moment,
    pub until: Moment,
    pub kernel: Arc<str>,
    pub is_timed: bool,
    pub is_stretched: bool,
}

pub struct User {
    pub about: Arc<GpuUser>,
    /// The GPU's PCI address, since processes may number their devices differently.
    pub gpu: Option<String>,
    bursts: VecDeque<Burst>,
}

impl User {
    /// The user's bursts that overlap this time, in order.
    pub fn between(&self, from: Moment, to: Moment) -> impl Iterator<Item = &Burst> {
        let first = self.bursts.partition_point(|burst| burst.until <= from);
        self.bursts.range(first..).take_while(move |burst| burst.from < to)
    }

    fn latest(&self) -> Option<Moment> {
        self.bursts.back().map(|burst| burst.until)
    }
}

#[derive(Default)]
pub struct GpuUsers(BTreeMap<UserId, User>);

impl GpuUsers {
    /// Records a burst. An unfinished burst is reported again as it grows, and then replaces its
    /// earlier version. `introduce` describes a user that is new.
    pub fn tell(
        &mut self,
        id: UserId,
        burst: Burst,
        introduce: impl FnOnce() -> (GpuUser, Option<String>),
    ) {
        if self.0.len() >= MOST_USERS && !self.0.contains_key(&id) {
            let stalest = self.0.iter().min_by_key(|(_, user)| user.latest()).map(|(&id, _)| id);
            self.0.retain(|&id, _| Some(id) != stalest);
        }
        let user = self.0.entry(id).or_insert_with(|| {
            let (about, gpu) = introduce();
            User { about: Arc::new(about), gpu, bursts: VecDeque::new() }
        });
        if user.bursts.back().is_some_and(|last| last.from == burst.from) {
            user.bursts.pop_back();
        }
        if let Some(last) = user.bursts.back_mut() {
            last.until = last.until.min(burst.from);
        }
        push_bounded(&mut user.bursts, burst, MOST_BURSTS);
    }

    pub fn get(&self, id: UserId) -> Option<&User> {
        self.0.get(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (UserId, &User)> {
        self.0.iter().map(|(&id, user)| (id, user))
    }
}

impl Burst {
    pub fn overlap(&self, from: Moment, to: Moment) -> Nanos {
        (self.until.min(to) - self.from.max(from)).max(Nanos::ZERO)
    }
}
