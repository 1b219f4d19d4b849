use std::fs;

use super::sample::{beside, changed, live};
use super::*;

const HOSTILE: &str = "<script>&\x1b[2J\u{202e}\u{0}\u{ffff}漢字";

#[test]
fn names_from_outside_stay_text() {
    let mut data = changed(beside(live(), HOSTILE, true), |segment| {
        segment.diagnosis.verdict = HOSTILE.into();
        segment.diagnosis.findings[0].processes[0].name = HOSTILE.into();
        segment.device.as_mut().unwrap().name = Some(HOSTILE.into());
        segment.notes.push(HOSTILE.into());
    });
    data.report.machine.as_mut().unwrap().board = Some(HOSTILE.into());
    for keys in ["1", "5", "6", "7", "l"] {
        let mut dashboard = open(data.clone());
        press(&mut dashboard, keys);
        let Snapshot { text, svg } = Snapshot::of(frame(&mut dashboard, 120, 40), RICH);
        assert!(text.contains(r"<script>&\u{1b}[2J\u{202e}\u{0}\u{ffff}漢字"), "{text}");
        assert!(svg.contains("&lt;script&gt;&amp;") && !svg.contains("<script"));
        let hidden = |c: char| (c.is_control() && c != '\n') || "\u{202e}\u{ffff}".contains(c);
        assert!(!text.contains(hidden) && !svg.contains(hidden));
    }
}

#[test]
fn the_picture_leaves_no_block_or_line_to_a_font() {
    for view in ["1", "2", "3", "4", "?"] {
        let mut dashboard = open(live());
        press(&mut dashboard, view);
        let svg = Snapshot::of(frame(&mut dashboard, 100, 30), RICH).svg;
        assert!(svg.contains(">SIMULATED</text>") && svg.contains("<path"));
        assert!(!svg.contains(|symbol| ('\u{2500}'..='\u{25a0}').contains(&symbol)));
    }
}

#[test]
fn saving_never_overwrites_and_leaves_no_half_of_a_pair() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().join("new");
    let snapshot = |text: &str| Snapshot { text: text.into(), svg: text.into() };
    let first = snapshot("first").save(&folder).unwrap();
    fs::remove_file(first.with_extension("txt")).unwrap();
    let second = snapshot("second").save(&folder).unwrap();

    let read = |path| fs::read_to_string(path).unwrap();
    assert_eq!(
        [first, second.with_extension("txt"), second].map(read),
        ["first", "second", "second"]
    );
    assert_eq!(folder.read_dir().unwrap().count(), 3);
}
