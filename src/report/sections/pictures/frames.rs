//! The picture of the worst cycles against a usual one.

use itertools::Itertools;
use strum::VariantArray;

use super::Charted;
use crate::model::{Nanos, Phase};
use crate::report::charts::Scale;
use crate::report::code::{CycleParts, Place};
use crate::report::document::Document;
use crate::report::document::picture::{Frame, Frames, Ink, Picture, Stretch};
use crate::report::{Figure, SegmentReport, Stall};

const MOST_FRAMES: usize = 5;
const MOST_STACK_FRAMES: usize = 6;

pub fn write(document: &mut Document, charted: &Charted) {
    let segment = charted.segment;
    let worst = &segment.stalls.worst[..segment.stalls.worst.len().min(MOST_FRAMES)];
    let Some(usual) = usual(segment).filter(|_| !worst.is_empty()) else { return };
    let mut frames: Vec<_> = worst.iter().map(|stall| late(segment, stall)).collect();
    // A stack is shown only the first time.
    for index in (1..frames.len()).rev() {
        if frames[..index].iter().any(|earlier| earlier.stack == frames[index].stack) {
            frames[index].stack.clear();
        }
    }
    frames.insert(0, usual);
    let stretches = || frames.iter().flat_map(|frame| frame.lanes.iter().flatten());
    let longest = stretches().map(|it| it.begins + it.takes).max().unwrap_or_default();
    let legend = stretches().map(|it| (it.ink, it.name.clone())).unique_by(|it| it.1.clone());
    let (scale, legend) = (Scale::up_to(charted.with_deadline(longest, 3)), legend.collect());
    document.heading(&format!("The worst stalls against a usual {}", segment.subject.noun()));
    document.picture(Picture::Frames(Frames {
        scale,
        frames,
        deadline: charted.deadline(),
        legend,
    }));
}

/// A trace has none, since its launches are of all kinds of kernels.
fn usual(segment: &SegmentReport) -> Option<Frame> {
    let median = segment.median()?;
    let lanes = segment.usual_parts().map(parts).unwrap_or_else(|| {
        let phase_median = |phase: Phase| segment.figure(phase.metric(), Figure::P50);
        vec![phases(segment, median, phase_median, Ink::Usual)]
    });
    Some(Frame { name: format!("Usual: {median}"), lanes, ..Frame::default() })
}

fn late(segment: &SegmentReport, stall: &Stall) -> Frame {
    let lanes = segment.parts_of(stall).map(parts).unwrap_or_else(|| {
        vec![phases(segment, stall.length, |phase| stall.phases[phase as usize], Ink::Late)]
    });
    let stack = segment.code_in(stall).map(|code| code.stack_to_blame()).unwrap_or_default();
    let stack = stack.iter().take(MOST_STACK_FRAMES).map(|frame| {
        let function = frame.function.as_deref().unwrap_or("?").to_owned();
        (function, Place::from(frame).source().unwrap_or_default(), frame.own)
    });
    let why = segment.stall_in_words(stall).map(|words| format!(": {words}")).unwrap_or_default();
    Frame {
        name: stall.length.to_string(),
        caption: format!("at {}{why}", segment.when_stalled(stall)),
        lanes,
        stack: stack.collect(),
    }
}

/// The host's parts alternate many times in a cycle, so each is drawn as its sum.
fn parts(cycle: CycleParts) -> Vec<Vec<Stretch>> {
    let host = one_after_another([
        (Ink::Late, "late start", cycle.begins),
        (Ink::Host, "own code", cycle.own_code),
        (Ink::Driver, "driver calls", cycle.driver),
        (Ink::Waiting, "waiting for the GPU", cycle.waiting),
    ]);
    let name = "on the GPU meanwhile".to_owned();
    let gpu = cycle.gpu.map(|(begins, takes)| vec![Stretch { ink: Ink::Gpu, name, begins, takes }]);
    [host].into_iter().chain(gpu).collect()
}

/// Where the phases do not make up most of it, it is one stretch in the colour `plain`.
fn phases(
    segment: &SegmentReport,
    length: Nanos,
    takes: impl Fn(Phase) -> Option<Nanos>,
    plain: Ink,
) -> Vec<Stretch> {
    const INKS: [Ink; 5] = [Ink::Host, Ink::Driver, Ink::Queue, Ink::Gpu, Ink::Waiting];
    let known = Phase::VARIANTS
        .iter()
        .zip(INKS)
        .filter_map(|(&phase, ink)| Some((ink, phase.meaning(segment.subject), takes(phase)?)));
    let known: Vec<_> = known.collect();
    if known.iter().map(|&(.., takes)| takes).sum::<Nanos>() >= length.scaled(0.75) {
        return one_after_another(known);
    }
    one_after_another([(plain, if plain == Ink::Late { "a stall" } else { "usual" }, length)])
}

fn one_after_another(parts: impl IntoIterator<Item = (Ink, &'static str, Nanos)>) -> Vec<Stretch> {
    let mut end = Nanos::ZERO;
    let stretch = |(ink, name, takes): (Ink, &str, Nanos)| {
        end += takes;
        Stretch { ink, name: name.to_owned(), begins: end - takes, takes }
    };
    parts.into_iter().filter(|&(.., takes)| takes > Nanos::ZERO).map(stretch).collect()
}
