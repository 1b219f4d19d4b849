//! `gpulat doctor`.

use crate::model::Failure;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {}

pub fn run(_arguments: Arguments) -> Result<(), Failure> {
    Err(Failure::input("not built yet"))
}
