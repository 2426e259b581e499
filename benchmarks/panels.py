"""How fast a panel answers a cheap change on the 10,051 simulated runs, beside the usual recipe.

python benchmarks/panels.py
"""

import ast
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))
from lab_driver import browser, lab, open_tab  # noqa: E402

SET_UP = f"import sys; sys.path.insert(0, {str(HERE)!r})\n"
CONTROLS = {
    "pca components": ("PCA", ".qk-components .noUi-handle"),
    "pca axes": ("PCA", ".qk-up select"),
    "ca axes": ("CA", ".qk-up select"),
    "logistic cut-off": ("Logistic", ".qk-cutoff .noUi-handle"),
    "partition depth": ("Partition", ".qk-max_depth .noUi-handle"),
}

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


def notebook(*cells):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    return nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(code) for code in cells], metadata=kernel
    )


def in_the_kernel():
    book = notebook(SET_UP + "import kernel_side; times = kernel_side.compare()", "print(times)")
    NotebookClient(book, timeout=600).execute()
    return ast.literal_eval(book.cells[1].outputs[0].text)


def repaint(control, area, change):
    steps = [-1, 1] if "depth" in change else [1, -1]
    return median(control.evaluate(REPAINT, [area, step]) for step in steps * 4)


def in_the_browser():
    with TemporaryDirectory() as folder, lab(folder) as address, browser(address) as page:
        ours = {}
        for change, (tab, selector) in CONTROLS.items():
            control = open_tab(page, tab).locator(selector)
            page.wait_for_timeout(2000)
            ours[change] = repaint(control, ".qk-page", change)
        times = {}
        for change in CONTROLS:
            page.locator(".jp-Cell:visible .jp-Cell-inputWrapper").first.click()
            editor = page.locator(".jp-Cell:visible .cm-content").first
            editor.fill(f"{SET_UP}from recipes import recipe; recipe({change!r})")
            editor.press("Control+Enter")
            page.locator(".widget-interact img").wait_for()
            page.wait_for_timeout(3000)
            times[change] = (
                ours[change],
                repaint(page.locator(".widget-interact .noUi-handle"), ".widget-output", change),
            )
        return times


if __name__ == "__main__":
    kernel, screen = in_the_kernel(), in_the_browser()
    print(
        "| Change | Kernel, ms | Recipe, ms | Ratio | To repaint, ms | Recipe, ms | Ratio |\n|" + "---|" * 7
    )
    for change in CONTROLS:
        cells = (
            f"{ours:.1f} | {theirs:.0f} | {theirs / ours:.1f}"
            for ours, theirs in (kernel[change], screen[change])
        )
        print(f"| {change} | {' | '.join(cells)} |")
    sys.exit(any(theirs < 10 * ours for ours, theirs in kernel.values()))
