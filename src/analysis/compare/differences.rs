//! What was not the same in the setup of two runs.

use super::Run;
use crate::report::compare::SetupDifference;
use crate::report::system::facts;
use crate::report::words;

/// What only one of the runs knows is no difference.
pub fn between(a: &Run, b: &Run) -> Vec<SetupDifference> {
    let after = setup(b);
    let differing = setup(a).into_iter().filter_map(|(what, a)| {
        let (_, b) = after.iter().find(|(other, _)| *other == what)?;
        (a != *b).then(|| SetupDifference { what, a, b: b.clone() })
    });
    differing.collect()
}

fn setup(run: &Run) -> Vec<(String, String)> {
    let segment = run.segment;
    let mut setup = segment.knobs.as_ref().map(words::knobs).unwrap_or_default();
    setup.retain(|(knob, _)| knob != "devices");
    let device = segment.device.as_ref();
    let mps = segment.probe.as_ref().and_then(|probe| probe.mps_client);
    let about_the_probe = [
        ("Device", device.map(words::device)),
        ("CUDA", device.and_then(|device| device.cuda_driver.clone())),
        ("Under MPS", mps.map(|yes| if yes { "yes" } else { "no" }.to_owned())),
    ];
    // Readings are left out: loads and temperatures always differ.
    let machine = run.report.machine.iter().flat_map(|machine| facts(machine, None));
    let known = about_the_probe.into_iter().chain(machine.map(|fact| (fact.label, fact.value)));
    setup.extend(known.filter_map(|(what, value)| Some((what.to_owned(), value?))));
    setup
}
