"""Opens each page of a folder in Chromium, and checks what a reader would see. See `check`."""

import pathlib
import shutil
import sys

from playwright.sync_api import sync_playwright

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking",
         "--disable-component-update", "--disable-sync"]
SCREENS = {"desktop": (1200, "light"), "phone": (390, "light"), "dark": (1200, "dark")}
OWN_TAGS = """html head meta title style body main footer h1 h2 h3 p div span code pre strong i ul ol li
    dl dt dd table thead tbody tr th td section details summary figure figcaption svg g path line
    rect circle text""".split()

# Labels of pictures that are too small to read, leave the screen or run into each other.
BAD_LABELS = """() => {
    const labels = [...document.querySelectorAll('svg text')];
    const boxes = labels.map(label => label.getBoundingClientRect());
    const touch = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom - 3 && b.top < a.bottom - 3;
    return labels.filter((_, index) => {
        const box = boxes[index];
        return box.height < 11 || box.left < 0 || box.right > innerWidth
            || boxes.slice(0, index).some(other => touch(box, other));
    }).map(label => label.textContent);
}"""


def check(page, path, screen):
    """Returns the faults of one page on one screen."""
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("dialog", lambda dialog: (events.append("a script ran"), dialog.dismiss()))
    page.goto(path.as_uri())
    page.screenshot(path=path.with_suffix(f".{screen}.png"), full_page=True)
    if screen == "desktop":
        page.pdf(path=path.with_suffix(".pdf"), format="A4",
                 margin=dict.fromkeys(["top", "right", "bottom", "left"], "1cm"))
    for summary in page.locator("summary").all():
        summary.click()

    faults = [f"it caused: {event}" for event in events if event != path.as_uri()]
    tags = page.evaluate("[...document.querySelectorAll('*')].map(it => it.localName)")
    faults += [f"a name became the element <{tag}>" for tag in set(tags) - set(OWN_TAGS)]
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        faults.append("it scrolls sideways")
    faults += [f"the label {label!r} cannot be read" for label in page.evaluate(BAD_LABELS)]
    paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
    if (paper == "rgb(255, 255, 255)") == (screen == "dark"):
        faults.append(f"its background is {paper}")
    if path.stat().st_size > 2_000_000:
        faults.append("it is over 2 MB")
    shown = page.locator("body").inner_text()
    wanted = path.with_suffix(".wanted")
    lines = wanted.read_text().splitlines() if wanted.exists() else []
    return faults + [f"it does not show {line!r}" for line in lines if line not in shown]


def main():
    paths = sorted(pathlib.Path(sys.argv[1]).resolve().glob("*.html"))
    failed = not paths
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        for path in paths:
            for screen, (width, scheme) in SCREENS.items():
                page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
                page.set_default_timeout(120_000)
                faults = check(page, path, screen)
                print(f"{'FAILED' if faults else 'ok'}: {path.name}, {screen}", *faults, sep="\n  ")
                failed |= bool(faults)
                page.close()
    sys.exit(failed)


main()
