//! The checks of which kinds of stack can be read. Each starts a subject that stays in one place,
//! and looks at it as `watch` looks at a program.

use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

use super::Runner;
use crate::model::stacks::{Activity, Hidden, State};
use crate::model::{Event, Failure, Nanos};
use crate::os::Clock;
use crate::probe::own_command;
use crate::report::code::why_hidden;
use crate::report::selftest::Check;
use crate::system::stacks::{Sampler, Watched};

pub const LOOK_COMMAND: &str = "__look";
pub const SUBJECT_COMMAND: &str = "__subject";
/// Finding an interpreter can take seconds.
const PATIENCE: Nanos = Nanos::secs(8);
const SCRIPT: &str =
    "import os, sys\ndef planted():\n print(os.getpid(), flush=True); sys.stdin.read()\nplanted()";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Waiting,
    Running,
    Python,
}

#[derive(Serialize, Deserialize)]
enum Outcome {
    Read,
    /// The machine does not allow it, or lacks the subject.
    Unavailable(String),
    NotRead,
}

pub fn check(runner: &Runner, kind: Kind) -> Check {
    let id = format!("stacks-{kind}");
    if let Some(check) = runner.refusal(&id) {
        return check;
    }
    let code = match kind {
        Kind::Waiting => "native code that waits",
        Kind::Running => "native code that computes",
        Kind::Python => "Python code",
    };
    let answer = runner.start(runner.command(&format!("{LOOK_COMMAND} {kind}")));
    let seen = match answer.and_then(|job| job.answer()) {
        Ok(Outcome::Unavailable(why)) => return Check::skipped(&id, &why),
        Ok(Outcome::Read) => Ok(format!("The stack of {code} can be read")),
        Ok(Outcome::NotRead) => Err(format!("The stack of {code} was missing or wrong")),
        Err(trouble) => Err(trouble.into()),
    };
    Check::new(&id, seen, "`watch` may not name such code here. Its timings are not affected.")
}

/// The check's child process. It prints an `Outcome`.
pub fn look(kind: Kind) -> Result<String, Failure> {
    let mut command = match kind {
        Kind::Python => Command::new("python3"),
        _ => own_command(SUBJECT_COMMAND),
    };
    match kind {
        Kind::Python => command.args(["-c", SCRIPT]),
        _ => command.arg(kind.to_string()),
    };
    let outcome = match command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn() {
        Err(_) if kind == Kind::Python => Outcome::Unavailable("There is no python3".to_owned()),
        Err(error) => return Err(Failure::output(format!("cannot start gpulat again: {error}"))),
        Ok(mut subject) => {
            let line = subject.stdout.take().and_then(|it| BufReader::new(it).lines().next());
            let pid = line.and_then(|line| line.ok()?.parse().ok());
            let outcome = pid.map_or(Outcome::NotRead, |pid| look_at(pid, kind));
            let _ = subject.kill().and_then(|()| subject.wait());
            outcome
        }
    };
    Ok(serde_json::json!(outcome).to_string())
}

fn look_at(pid: u32, kind: Kind) -> Outcome {
    let (clock, mut events) = (Clock::start(), Vec::new());
    let mut sampler = Sampler::start(clock, true);
    sampler.follow(Watched { index: 0, pid }, vec![pid]);
    while clock.now().since_start() < PATIENCE {
        std::thread::sleep(Duration::from_millis(50));
        sampler.drain(&mut events);
        for event in events.drain(..) {
            let Event::Stacks(looks) = event else { continue };
            if looks.states.iter().any(|state| is_right(state, kind)) {
                return Outcome::Read;
            }
            if let Some(hidden) = looks.hidden.iter().find(|hidden| hides(hidden, kind)) {
                return Outcome::Unavailable(why_hidden(hidden));
            }
        }
    }
    Outcome::NotRead
}

fn is_right(State { activity, stack, .. }: &State, kind: Kind) -> bool {
    // A released gpulat has no symbols. A second frame of its own shows that the walk got through.
    let is_unwound = stack.own().count() >= 2;
    match kind {
        Kind::Waiting => {
            is_unwound && matches!(activity, Activity::Blocked { call, .. } if &**call == "read")
        }
        Kind::Running => is_unwound && *activity == Activity::Running,
        Kind::Python => stack.0.iter().any(|frame| frame.function.as_deref() == Some("planted")),
    }
}

fn hides(hidden: &Hidden, kind: Kind) -> bool {
    match hidden {
        Hidden::Memory | Hidden::Python { .. } => true,
        Hidden::SystemCalls => kind == Kind::Waiting,
        Hidden::Perf { .. } => kind == Kind::Running,
        Hidden::ByChoice | Hidden::Symbols { .. } | Hidden::Lines { .. } => false,
    }
}

/// The native subject, once it has printed its id. It ends by itself, should nobody end it.
pub fn be_the_subject(kind: Kind) {
    let clock = Clock::start();
    match kind {
        Kind::Running => {
            while clock.now().since_start() < PATIENCE * 2 {
                (0..100_000).for_each(|step| _ = std::hint::black_box(step));
            }
        }
        _ => _ = io::stdin().read_line(&mut String::new()),
    }
}
