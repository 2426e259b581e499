"""From moving a control to the repaint in Chromium, beside the usual recipe. Writes its table into docs/speed.md."""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from timing import page as speed_page
from timing.panels import SET_UP

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from lab_driver import browser, lab, open_tab

# The analysis, its control, and the recipe's slider.
CONTROLS = {
    "`pca`: `components`": ("pca", ".qk-components .noUi-handle", (1, 5)),
    "`pca`: `axes`": ("pca", ".qk-up select", (2, 4)),
    "`ca`: `axes`": ("ca", ".qk-up select", (2, 4)),
    "`logistic`: `cutoff`": ("logistic", ".qk-cutoff .noUi-handle", (1, 99)),
    "`partition`: `max_depth`": ("partition", ".qk-max_depth .noUi-handle", (1, 5)),
}
RECIPE = """from ipywidgets import interactive; from timing import panels
interactive(lambda value: panels.redraw({0!r}, panels.ready(10_051, {0!r} == "ca"), value), value={1})"""

# Moves a control one step, and returns the time until the frame that shows the last change that followed.
REPAINT = """(control, [area, step]) => new Promise(resolve => {
  let painted, quiet;
  const observer = new MutationObserver(() => {
    clearTimeout(quiet);
    requestAnimationFrame(() => setTimeout(() => { painted = performance.now(); }));
    quiet = setTimeout(() => { observer.disconnect(); resolve(painted - start); }, 900);
  });
  const watched = control.closest('.qk-panel, .widget-interact').querySelector(area);
  observer.observe(watched, {subtree: true, childList: true, attributes: true, characterData: true});
  const start = performance.now();
  if (control.tagName === 'SELECT') {
    control.selectedIndex += step;
    control.dispatchEvent(new Event('change', {bubbles: true}));
  } else control.dispatchEvent(new KeyboardEvent('keydown', {key: step > 0 ? 'ArrowRight' : 'ArrowLeft', bubbles: true}));
})"""


def repaint(control, area, change):
    steps = [-1, 1] if "depth" in change else [1, -1]
    return median(control.evaluate(REPAINT, [area, step]) for step in steps * 4)


if __name__ == "__main__":
    ours, lines = {}, ["| Change | To repaint, ms | Recipe, ms | Ratio |", "|---|---|---|---|"]
    with TemporaryDirectory() as folder, lab(folder) as address, browser(address) as page:
        for change, (tab, selector, _) in CONTROLS.items():
            control = open_tab(page, tab).locator(selector)
            page.wait_for_timeout(2000)
            ours[change] = repaint(control, ".qk-page", change)
        page.add_style_tag(content=".jp-Cell-inputWrapper { display: flex !important }")  # hidden until now
        for change, (tab, _, span) in CONTROLS.items():
            page.locator(".jp-Cell:visible .jp-Cell-inputWrapper").first.click()
            editor = page.locator(".jp-Cell:visible .cm-content").first
            editor.fill(SET_UP + RECIPE.format(tab, span))
            editor.press("Control+Enter")
            page.locator(".widget-interact img").wait_for(timeout=120_000)
            page.wait_for_timeout(3000)
            theirs = repaint(page.locator(".widget-interact .noUi-handle"), ".widget-output", change)
            lines.append(f"| {change} | {ours[change]:.0f} | {theirs:.0f} | {theirs / ours[change]:.1f} |")
    print(*lines, sep="\n")
    speed_page.write({"repaint": lines})
