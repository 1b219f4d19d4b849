//! Command lines that are nearly right.

use crate::support::{failure, fixture, gpulat};

#[test]
fn common_slips_get_a_hint() {
    let file = fixture("samples/quiet-2khz.csv.gz");
    let slips: [(&[&str], &str); 5] = [
        (&["run", "--demo", "quiet"], "--demo=quiet"),
        (&["--demo", "quiet"], "--demo=quiet"),
        (&["--demo", "run"], "gpulat run ..."),
        (&[file.to_str().unwrap()], "gpulat replay FILE"),
        (&["sweep"], "connections"),
    ];
    for (line, hint) in slips {
        let message = failure(&mut gpulat(line), 2);
        assert!(message.contains(hint), "{message}");
    }
}
