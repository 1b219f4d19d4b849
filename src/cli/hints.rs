//! Hints for common mistakes on the command line, which clap's own errors do not explain.

use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Command, Error};

use crate::sim::Scenario;

pub fn add_to(error: &mut Error, command: &Command, line: &[OsString]) {
    let words: Vec<_> = line.iter().skip(1).map(|word| word.to_string_lossy()).collect();
    let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
    if let Some(hint) = hint(error.kind(), command, &words).filter(|_| error.use_stderr()) {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![hint.into()]));
    }
}

fn hint(kind: ErrorKind, command: &Command, words: &[&str]) -> Option<String> {
    let scenario = words.windows(2).find(|pair| pair[0] == "--demo" && is_scenario(pair[1]));
    if let Some(pair) = scenario {
        return Some(format!("join the scenario to its flag: --demo={}", pair[1]));
    }
    let job = words.iter().position(|word| command.find_subcommand(word).is_some());
    match (kind, job) {
        (ErrorKind::ArgumentConflict, Some(place @ 1..)) => {
            Some(format!("the command comes before its flags: gpulat {} ...", words[place]))
        }
        (ErrorKind::InvalidSubcommand, _) if Path::new(words.first()?).is_file() => {
            Some("to open a file, use 'gpulat analyze FILE' or 'gpulat replay FILE'".to_owned())
        }
        (ErrorKind::MissingRequiredArgument, Some(0)) => {
            let first = command.find_subcommand(words[0])?.get_positionals().next()?;
            let values = first.get_possible_values();
            let names: Vec<_> = values.iter().map(|value| value.get_name()).collect();
            let lacking = !names.is_empty() && !words.iter().any(|word| names.contains(word));
            lacking.then(|| format!("give one of {}", names.join(", ")))
        }
        _ => None,
    }
}

fn is_scenario(word: &str) -> bool {
    word.parse::<Scenario>().is_ok()
}
