//! The processes, the code and the kernels that a finding blames, as every view lists them.

use itertools::Itertools;

use super::code::{Code, Place};
use super::{Confidence, Finding, kernels};

impl Finding {
    /// A label for each kind of culprit, and a line for each culprit, the likeliest first.
    pub fn culprits(&self) -> [(&'static str, Vec<String>); 3] {
        let processes = (!self.processes.is_empty()).then(|| self.processes.iter().join(", "));
        let code = self.code.iter().filter(|code| code.place != Place::default());
        let code = code.map(|Code { place, thread, share, target, .. }| {
            let target = target.as_ref().map(|name| format!(", waiting for {name}"));
            let name = place.to_string() + &target.unwrap_or_default();
            line(name, thread.as_deref(), (self.code.len() > 1).then_some(*share))
        });
        let kernels = self.kernels.iter().map(|kernel| {
            let share = (self.kernels.len() > 1).then_some(kernel.share);
            line(kernels::in_words(&kernel.name), kernel.thread.as_deref(), share)
        });
        // Several processes that are not confirmed could not be told apart, and may be innocent.
        let are_suspects = self.processes.len() > 1 && self.confidence < Confidence::Confirmed;
        [
            (if are_suspects { "Suspects" } else { "Process" }, processes.into_iter().collect()),
            ("Code", code.collect()),
            ("Kernel", kernels.collect()),
        ]
    }
}

/// "`save` (detect.py:101), in thread `main`: 80% of the loss".
fn line(name: String, thread: Option<&str>, share: Option<f64>) -> String {
    let thread = thread.map(|name| format!(", in thread `{name}`"));
    let share = share.map(|share| format!(": {:.0}% of the loss", 100.0 * share));
    name + &thread.unwrap_or_default() + &share.unwrap_or_default()
}
