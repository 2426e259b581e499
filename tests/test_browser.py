"""`qualitykit lab` in a real browser, on a projector-sized screen."""

import json
import re
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from cases import plant
from conftest import unavailable
from lab_driver import CHROMIUM, PATIENCE, browser, drawn, go_to, lab, open_tab, settled
from playwright.sync_api import expect

LOCAL = ("http://127.0.0.1", "blob:", "data:")

# Text that overlaps other text, or reaches outside its chart or the notebook's window.
MISPLACED = """panel => {
  const faults = [], window = panel.closest('.jp-NotebookPanel').getBoundingClientRect();
  const outside = (a, b) => a.left < b.left - 1 || a.right > b.right + 1 || a.top < b.top - 1 || a.bottom > b.bottom + 1;
  if (outside(panel.getBoundingClientRect(), window)) faults.push('the panel does not fit');
  for (const box of panel.querySelectorAll('.qk-page, .qk-window, .qk-controls'))
    if (box.scrollHeight > box.clientHeight + 2 || box.scrollWidth > box.clientWidth + 2) faults.push(box.className);
  for (const chart of panel.querySelectorAll('.qk-window')) {
    const texts = [...chart.querySelectorAll('text')].filter(t => t.textContent && t.checkVisibility({visibilityProperty: true}))
      .map(t => [t.textContent, t.getBoundingClientRect()]).filter(([, r]) => r.width);
    texts.forEach(([text, a], i) => {
      if (outside(a, chart.getBoundingClientRect())) faults.push(`${text} is cut off`);
      for (const [other, b] of texts.slice(0, i))
        if (Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4)
          faults.push(`${text} covers ${other}`);
    });
  }
  return faults;
}"""


@pytest.fixture(scope="module", autouse=True)
def chromium():
    if not CHROMIUM:
        unavailable("no Chromium or Chrome on the PATH")


def eventually(page, check):
    for _ in range(PATIENCE // 100):
        if check():
            return True
        page.wait_for_timeout(100)
    return False


def slide(page, panel, option, pixels):
    handle = panel.locator(f".qk-{option} .noUi-handle").bounding_box()
    x, y = handle["x"] + handle["width"] / 2, handle["y"] + handle["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + pixels, y, steps=6)


def assert_fits(page, panel):
    for _ in range(30):
        page.wait_for_timeout(100)
        if not (faults := panel.evaluate(MISPLACED)):
            break
    assert faults == []


def test_a_control_in_each_panel_changes_the_marks(tmp_path):
    (tmp_path / "workbench.ipynb").write_text("the user's own")
    with lab(tmp_path) as address, browser(address) as page:
        assert re.match(r"http://127\.0\.0\.1:\d+/.*token=\w{48}", address)
        with pytest.raises(HTTPError, match="403"):
            urlopen(address.split("/lab/")[0] + "/api/contents")
        for title, option in {
            "pca": "components",
            "ca": "lump",
            "logistic": "cutoff",
            "partition": "max_depth",
        }.items():
            panel = open_tab(page, title)
            assert_fits(page, panel)
            before = drawn(panel)
            slide(page, panel, option, 60 if option in ("components", "lump") else -30)
            assert eventually(
                page, lambda panel=panel, before=before: drawn(panel) != before
            )  # the button is still down
            page.mouse.up()
        expect(panel.locator(".qk-chart text", has_text="#8 ")).to_have_count(0)
        assert_fits(page, panel)
        node = panel.locator(".qk-chart text", has_text="#3 ").bounding_box()
        page.mouse.click(node["x"] + 20, node["y"] + 5)
        expect(panel).to_contain_text("Rival splits at node #3", timeout=PATIENCE)
        panel.get_by_role("checkbox", name="Prune").click()
        panel.get_by_role("button", name="Findings and code").click()
        expect(panel).to_contain_text(
            "qk.partition(table, 'breaks', max_depth=2, prune=False, above=25, node=3)", timeout=PATIENCE
        )
        assert page.faults == [] and all(url.startswith(LOCAL) for url in page.requested)
    assert (tmp_path / "workbench.ipynb").read_text() == "the user's own"
    assert "ring_spinning" in json.dumps(json.loads((tmp_path / "workbench-2.ipynb").read_text()))


def drag_box(page, pointer, *corners):
    box = pointer.bounding_box()
    for corner, act in zip(corners, (page.mouse.down, page.mouse.up), strict=True):
        page.mouse.move(box["x"] + corner[0] * box["width"], box["y"] + corner[1] * box["height"], steps=3)
        act()


def downloaded(page, act):
    with page.expect_download() as download:
        act()
    return download.value.path().read_bytes()


def test_a_whole_review(shared, tmp_path):
    with lab(tmp_path, shared / "data" / "cylinder_bands.csv") as address, browser(address) as page:

        def press(name):
            page.locator(".qk-workbench").get_by_role("button", name=name).first.click()

        def sees(selector, text):
            expect(page.locator(f".qk-workbench {selector}:visible").first).to_contain_text(
                text, timeout=PATIENCE
            )

        assert_fits(page, panel := settled(page))
        for name in ("humidity", "band_type"):
            panel.locator(".qk-target select").select_option(name)
            sees(".qk-headline", name)
        press("What stands out?")
        press("Look closer")
        expect(page.locator(".qk-ask-explore:visible")).to_have_count(0)
        assert_fits(page, settled(page))

        panel = open_tab(page, "pca")
        drag_box(page, panel.locator(".qk-pointer").nth(1), (0.6, 0.02), (0.99, 0.5))
        sees(".qk-legend:has-text('selected')", "selected")
        count = page.locator(".qk-selected:visible").inner_text().split()[0]
        press(f"{count} selected")
        sees(".qk-headline", f"{count} of ")
        press("Exclude these rows")
        sees(".qk-headline", f"{count} rows excluded")
        press("Undo")
        expect(page.locator(".qk-excluded:visible")).to_have_count(0)
        press("Redo")
        assert_fits(page, panel := open_tab(page, "pca"))
        sees(".qk-footer", f"{count} rows excluded")
        headline = panel.locator(".qk-headline").inner_text()

        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        press("Copy as Python")
        sees(".qk-actions", "Copied")
        exec(page.evaluate("navigator.clipboard.readText()"), names := {})
        assert names["result"].findings[0] == headline
        assert (
            downloaded(page, lambda: panel.locator(".qk-export select").select_option(index=3))[1:4] == b"PNG"
        )
        press("Pin")
        go_to(page, "Report")
        page.get_by_placeholder("Your note").fill("Seen on Monday")
        assert eventually(
            page, lambda: any("Monday" in saved.read_text() for saved in tmp_path.glob("*.review.json"))
        )

        page.locator(".qk-workbench").evaluate("bench => bench.classList.add('before')")
        page.get_by_title("Restart the kernel", exact=True).first.click()
        page.get_by_role("button", name="Confirm Kernel Restart").click()
        expect(page.locator(".qk-workbench:not(.before) .qk-pin input")).to_have_value(
            "Seen on Monday", timeout=PATIENCE
        )
        report = downloaded(page, lambda: press("Download the report")).decode()
        assert "Seen on Monday" in report and f"Rows excluded: {count}" in report
        expect(open_tab(page, "pca").locator(".qk-headline")).to_have_text(headline)

        go_to(page, "Data")
        (path := settled(page).locator(".qk-path input")).fill(str(shared / "data" / "secom.csv.gz"))
        path.press("Enter")
        sees(".qk-headline", "1,567 rows")
        page.locator(".qk-notice:visible").get_by_role("button", name="OK").click()
        assert_fits(page, open_tab(page, "pca"))  # with 590 sensors
        assert "Traceback" not in page.content() and "fault in qualitykit" not in page.content()
        assert page.faults == [] and all(url.startswith(LOCAL) for url in page.requested)


MARKUP = "<img src=x onerror=alert(1)>"


def names_stay_text_after_a_reload(page):
    open_tab(page, "pca")
    page.reload()
    panel = open_tab(page, "pca")
    expect(panel.locator(".qk-list")).to_contain_text(MARKUP)
    expect(panel.locator(".qk-headline")).to_contain_text("$a$ per $b$")
    page.wait_for_timeout(1500)  # mathematics is set late
    assert panel.locator("img, mjx-container").count() == 0


def the_other_tabs_fit_and_answer_the_mouse(page, folder):
    tabs = page.locator(".qk-workbench .lm-TabBar-tabLabel")
    cloud = open_tab(page, "pca").locator(".qk-chart image").first
    assert tabs.evaluate_all("labels => labels.every(label => label.scrollWidth <= label.clientWidth)")
    before = cloud.get_attribute("href")
    settled(page).locator(".qk-up select").select_option("3")
    expect(cloud).not_to_have_attribute("href", before, timeout=PATIENCE)
    for ticks in settled(page).locator(".qk-chart .tick text").all_text_contents():
        assert not re.fullmatch(
            r"[\d,]{4,}", ticks
        )  # a tick that missed its label shows its place, up to 10,000

    for title in ("mca", "machines", "monitor", "soft_sensor", "control_chart", "drivers"):
        assert_fits(page, panel := open_tab(page, title))
    assert (
        '"panels": {\n  "pca"' in (saved := next(folder.glob("*.review.json")).read_text())
        and "'at'" not in saved
    )
    panel.get_by_role("button", name=re.compile("surface", re.IGNORECASE)).click()
    expect(page.locator(".qk-current:visible")).to_have_text("By how much?", timeout=PATIENCE)
    (panel := settled(page)).get_by_role("button", name="Profiler").click()
    expect(prediction := panel.locator(".qk-prediction")).to_contain_text("iron:", timeout=PATIENCE)
    assert_fits(page, panel)
    before = prediction.inner_text()
    slide(page, panel.locator(".qk-cell:has(.qk-setting:visible)").first, "setting", 40)
    expect(prediction).not_to_have_text(before, timeout=PATIENCE)


def the_data_tab_takes_a_large_upload(page, folder):
    upload = plant(120_000).assign(press=[821, 824, 827] * 40_000)
    upload.to_csv(folder / "upload.csv", index=False, sep=";", decimal=",")
    assert (folder / "upload.csv").stat().st_size > 11 * 2**20
    go_to(page, "Data")
    panel = settled(page)
    assert_fits(page, panel)
    with page.expect_file_chooser() as chooser:
        panel.locator(".widget-upload").click()
    chooser.value.set_files(folder / "upload.csv")
    expect(panel).to_contain_text("120,000 rows and 9 columns", timeout=PATIENCE)
    expect(panel.locator(".qk-spark")).to_have_count(9)
    panel.locator(".qk-column", has_text="press").locator("select").select_option("nominal")
    expect(settled(page).locator(".qk-footer")).to_contain_text(
        "roles={'press': 'nominal'}", timeout=PATIENCE
    )
    expect(open_tab(page, "ca")).to_contain_text("'machine' and 'press'")


def test_a_file_with_awkward_names_in_every_tab(tmp_path):
    """One test, since a server, a kernel and a browser take longer to start than any of its parts."""
    table = plant(700).drop(columns="lot").rename(columns={"speed": MARKUP, "temp": "$a$ per $b$"})
    table.to_csv(tmp_path / "it's 100% #1.csv", index=False)
    with lab(tmp_path, "it's 100% #1.csv") as address, browser(address) as page:
        names_stay_text_after_a_reload(page)
        the_other_tabs_fit_and_answer_the_mouse(page, tmp_path)
        the_data_tab_takes_a_large_upload(page, tmp_path)
        assert page.faults == []
