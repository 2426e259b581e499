"""Starts `qualitykit lab` and drives it in Chromium. Shared by the browser tests and the benchmarks."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from qualitykit.panels.questions import QUESTIONS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
COMMAND = shutil.which("qualitykit", path=Path(sys.executable).parent)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE = 60_000


@contextmanager
def lab(folder, *arguments, command=COMMAND):
    """The address of a workbench that is served from `folder`."""
    launch = [command, "lab", *map(str, arguments), "--no-browser"]
    with subprocess.Popen(launch, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()


@contextmanager
def browser(address):
    """A projector-sized page on `address`. `page.faults` and `page.requested` record what went on."""
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = chromium.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(PATIENCE)
        page.faults, page.requested = [], []
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("request", lambda request: page.requested.append(request.url))
        page.goto(address)
        yield page
        chromium.close()


def settled(page):
    """The visible panel, once it shows a current result."""
    panel = page.locator(".qk-panel:visible")
    expect(panel.locator(".qk-main:not(.qk-stale):not(.qk-failed) .qk-page")).to_be_visible(timeout=PATIENCE)
    return panel


def go_to(page, name):
    """Click through to the panel of an analysis, or to the tab with this title."""
    title = next((title for title, group in QUESTIONS.items() if name in group), name)
    page.locator(".qk-workbench .lm-TabBar-tab", has_text=title).click()
    if title != name:
        (question := page.locator(f".qk-ask-{name}:visible")).click()
        expect(question).to_contain_class("qk-current", timeout=PATIENCE)


def open_tab(page, analysis):
    go_to(page, analysis)
    panel = settled(page)
    panel.locator(".qk-chart :is(path.line, .object_grp, image)").first.wait_for(state="attached")
    return panel


def drawn(panel):
    """The markup of every mark on the panel's page."""
    return panel.locator(".qk-page").evaluate(
        "page => [...page.querySelectorAll('path.line, .object_grp, image')].map(mark => mark.outerHTML).join()"
    )
