//! Which flags the user wrote: `--wait poll` narrows a sweep, although `poll` is the default.

use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

pub struct Given(Vec<String>);

impl Given {
    /// `flag` is spelt as on the command line, without the dashes in front.
    pub fn has(&self, flag: &str) -> bool {
        self.0.contains(&flag.replace('-', "_"))
    }
}

impl clap::FromArgMatches for Given {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let written = |id: &String| matches.value_source(id) == Some(ValueSource::CommandLine);
        Ok(Self(matches.ids().map(ToString::to_string).filter(written).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl clap::Args for Given {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
