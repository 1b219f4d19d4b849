//! The top of every view: the machine, the source's state, the verdict, the knobs and the tabs.

use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::Tabs;

use super::{knobs, verdict};
use crate::model::text::grouped;
use crate::model::{SourceKind, Subject};
use crate::report::{Health, Playback};
use crate::tui::draw::{Canvas, joined, span};
use crate::tui::scene::Scene;
use crate::tui::selection::View;
use crate::tui::theme::{FRAME, GOOD, KEY, MUTED, PLAIN, STALL, STRONG, USUAL, WARN, badge};
use crate::tui::words;

/// Gives the rows that it took.
pub fn render(scene: &Scene, screen: &mut Canvas) -> u16 {
    let width = screen.width() - 2;
    let roomy = screen.height() >= 36;
    let gap = roomy.then(Line::default);
    let mut lines = vec![Line::default()];
    lines.extend(gap.clone());
    lines.extend(verdict::lines(scene, width));
    // A second row of verdict takes the gap's place, so that the charts stay where they are.
    lines.extend(gap.clone().filter(|_| lines.len() < 4));
    let knobs = knobs::lines(scene, width);
    let gap = gap.filter(|_| !knobs.is_empty());
    lines.extend(knobs.into_iter().chain(gap));
    let rows = lines.len() as u16 + 1;
    tabs(scene, &mut screen.part(Rect::new(0, rows - 1, width + 2, 1)));
    let mut canvas = screen.part(Rect::new(1, 0, width, rows));
    canvas.lines(lines);
    let name = name(scene);
    let state = joined(state(scene), &span(" · ", FRAME), width - name.width() as u16 - 10);
    let (left, right) = (name.width() as u16 + 1, state.width() as u16 + 2);
    let room = width.saturating_sub(left + right);
    let machine = joined(machine(scene), &span(" · ", FRAME), room);
    canvas.text(0, 0, name);
    canvas.part(Rect::new(left, 0, room, 1)).text(0, 0, machine);
    canvas.right(width, 0, state);
    rows
}

pub fn name(scene: &Scene) -> Line<'static> {
    let mut line = Line::from(span(" gpulat ", badge(USUAL)));
    if scene.latest.report.source.kind == SourceKind::Simulated {
        line.extend([span(" ", PLAIN), span(" SIMULATED ", badge(WARN))]);
    }
    line
}

fn machine(scene: &Scene) -> Vec<Line<'static>> {
    let machine = scene.live.report.machine.as_ref();
    let device = scene.segment.and_then(|segment| segment.device.as_ref());
    let several = scene
        .segments()
        .iter()
        .any(|other| other.device.as_ref().map(|it| it.index) != device.map(|it| it.index));
    let board = machine.and_then(|machine| machine.board.as_deref()).filter(|_| !several);
    let board = board.map(|name| name.trim_start_matches("NVIDIA ").replace(" Developer Kit", ""));
    let gpu = scene.segment.and_then(|segment| match words::device(segment) {
        Some(name) if several => Some(format!("{}: {name}", segment.device.as_ref()?.index)),
        name => name,
    });
    let file = scene
        .live
        .playback
        .as_ref()
        .and_then(|playback| playback.name.rsplit('/').next())
        .map(str::to_owned);
    let titles = [file, board.or(gpu)].into_iter().flatten().map(|title| span(title, STRONG));
    let driver = machine.and_then(|machine| {
        let l4t = machine.l4t.as_ref().map(|version| format!("L4T {version}"));
        l4t.or_else(|| Some(format!("driver {}", machine.driver.as_ref()?)))
    });
    let cuda = device.and_then(|device| Some(format!("CUDA {}", device.cuda_driver.as_ref()?)));
    let power = machine.and_then(|machine| machine.power_mode.clone());
    let details = [driver, cuda, power].into_iter().flatten().map(|detail| span(detail, MUTED));
    titles.chain(details).map(Line::from).collect()
}

/// The right side of the top row, the most important first: the last parts may not fit.
fn state(scene: &Scene) -> Vec<Line<'static>> {
    let latest = scene.latest;
    let activity = match (&latest.health, &latest.playback) {
        (Health::Failed(_), _) => span(" STOPPED ", badge(STALL)),
        (Health::Ended, _) => match latest.child.as_ref().and_then(|child| child.ending.as_ref()) {
            Some(ending) => span(format!(" program {ending} "), badge(WARN)),
            None => span(" ENDED ", badge(WARN)),
        },
        (_, Some(playback)) => span(position(scene, playback), KEY),
        (Health::Halted, _) if scene.prompts.halt_wanted => span(" HALTED ", badge(WARN)),
        _ if scene.prompts.halt_wanted => span("halting…", WARN),
        (Health::Halted, _) => span("resuming…", WARN),
        (Health::Starting, _) => span("starting…", MUTED),
        (Health::Measuring, _) => {
            span(format!("● {}", words::elapsed(latest.now.since_start())), GOOD)
        }
    };
    let mut first = Line::from(activity);
    if scene.frozen {
        first.extend([span(" ", PLAIN), span(" FROZEN ", badge(KEY))]);
    }
    let mut parts = Vec::new();
    parts.extend(latest.recording.as_ref().map(|recording| match recording.trouble {
        Some(_) => span("REC failing", badge(STALL)),
        None => span(format!("REC {}", words::bytes(recording.bytes)), STALL),
    }));
    if let Some(segment) = scene.segment {
        let dropped = format!("{} dropped", grouped(segment.dropped));
        let rate = segment.rate_hz.filter(|_| latest.health != Health::Halted);
        parts.extend((segment.dropped > 0).then(|| span(&dropped, WARN.patch(STRONG))));
        parts.extend(rate.map(|hertz| span(words::rate(hertz), PLAIN)));
        let ours = matches!(segment.subject, Subject::Probe | Subject::Program);
        parts.extend((segment.dropped == 0 && ours).then(|| span(dropped, MUTED)));
    }
    [first].into_iter().chain(parts.into_iter().map(Line::from)).collect()
}

fn position(scene: &Scene, playback: &Playback) -> String {
    let [now, end] = [scene.latest.now, playback.end].map(|at| words::elapsed(at.since_start()));
    let state = match playback.paused {
        _ if scene.latest.now >= playback.end => "end",
        true => "paused",
        false => "▶",
    };
    let seeking = playback.progress.map(|share| format!("seeking {:.0}% · ", 100.0 * share));
    let place = match scene.segment.filter(|segment| segment.untimed) {
        Some(_) if scene.is_at_end() => return "the whole file".to_owned(),
        Some(segment) => format!("at {}", segment.when(scene.latest.now)),
        None => format!("{now} of {end}"),
    };
    format!("{}{state} {place} ×{}", seeking.unwrap_or_default(), playback.speed)
}

/// They close ranks to fit, and then shorten their names.
fn tabs(scene: &Scene, canvas: &mut Canvas) {
    let views = scene.views();
    let open = views.iter().position(|&view| view == scene.selection.view && !scene.selection.help);
    let titles = |(gap, short): (&str, bool)| -> Vec<Line<'static>> {
        let titles = views.iter().enumerate().map(|(index, &view)| {
            let name = match view {
                View::Segments if scene.subject() == Subject::Program => "Loops".to_owned(),
                view => view.to_string(),
            };
            let is_open = open == Some(index);
            let name = if short && !is_open { &name[..3] } else { &name };
            let before = if index == 0 { " " } else { gap };
            let number = span(format!("{before}{}", index + 1), KEY);
            Line::from(vec![number, span(format!(" {name} "), PLAIN)])
        });
        titles.collect()
    };
    let fits =
        |titles: &Vec<Line>| titles.iter().map(Line::width).sum::<usize>() <= canvas.width().into();
    let roomy = [(" ", false), ("", false), (" ", true)].map(titles).into_iter().find(fits);
    let tabs = Tabs::new(roomy.unwrap_or_else(|| titles(("", true)))).select(open);
    canvas.widget(tabs.highlight_style(badge(KEY)).padding("", "").divider(""));
}
