//! An idle shell in our process group, which reports the signals that it gets.
//!
//! Ctrl-C and `kill -- -GROUP` reach a child in our group by themselves, and `kill PID` does not.
//! Nothing in a signal tells the two apart, but only the first kind reaches the witness. It is no
//! copy of gpulat, because `pkill gpulat` would reach that too.

use std::io::{self, PipeWriter, Write};
use std::process::{Child, Stdio};

use crate::os::helper;

/// A signal ends `read` as the end of the input does, so each trap leaves a sign.
const SCRIPT: &str = r#"
for signal; do trap "trapped=1; echo $signal" "$signal"; done
while trapped=; do
    if read _; then echo; elif [ -z "$trapped" ]; then exit; fi
done"#;

/// It ends when its input closes, so with gpulat at the latest.
pub struct Witness(Child);

impl Witness {
    pub fn start(signals: &[i32], reports: PipeWriter) -> io::Result<Self> {
        let mut shell = helper::shell(SCRIPT);
        shell.args(signals.iter().map(i32::to_string)).stdin(Stdio::piped()).stdout(reports);
        shell.spawn().map(Self)
    }

    /// It answers with an empty line, after its reports. Says whether the question went out.
    pub fn ask(&mut self) -> bool {
        self.0.stdin.as_mut().is_some_and(|input| input.write_all(b"\n").is_ok())
    }
}
