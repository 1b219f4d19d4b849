//! Turns the options that would settle an ambiguous log into commands that can be pasted.

use crate::formats::logs::Refusal;
use crate::model::text::shell_word;
use crate::model::{Failure, LogOptions};

const LOG_FLAGS: [&str; 5] = ["--period", "--total", "--time", "--unit", "--by"];

pub fn with_commands(refusal: Refusal) -> Failure {
    let Refusal { mut failure, remedies } = refusal;
    let typed: Vec<_> = std::env::args_os().map(|it| it.to_string_lossy().into_owned()).collect();
    failure.message += match remedies.len() {
        0 => "",
        1 => ":",
        _ => ", as in one of these:",
    };
    for options in &remedies {
        failure.message += &format!("\n  {}", command(&typed, options));
    }
    failure
}

/// The command as it was typed, with `options` in place of its own flags for logs.
fn command(typed: &[String], options: &LogOptions) -> String {
    let end = typed.iter().position(|word| word == "--").unwrap_or(typed.len());
    let (mut words, mut rest) = (Vec::new(), typed[..end].iter());
    while let Some(word) = rest.next() {
        match word.split_once('=') {
            Some((flag, _)) if LOG_FLAGS.contains(&flag) => {}
            _ if LOG_FLAGS.contains(&word.as_str()) => drop(rest.next()),
            _ => words.push(shell_word(word)),
        }
    }
    for (flag, value) in options.flags() {
        let gap = if value.starts_with('-') { '=' } else { ' ' };
        words.push(format!("{flag}{gap}{}", shell_word(&value)));
    }
    words.extend(typed[end..].iter().map(|word| shell_word(word)));
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn earlier_flags_are_replaced_and_words_are_quoted() {
        let typed = ["gpulat", "analyze", "--total", "x", "--unit=s", "--json", "--", "my log"];
        let options = LogOptions { total: Some("GPU (ms)".into()), ..LogOptions::default() };
        assert_eq!(
            command(&typed.map(String::from), &options),
            "gpulat analyze --json --total 'GPU (ms)' -- 'my log'"
        );
    }
}
