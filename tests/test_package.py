import subprocess
import sys
from pathlib import Path

import pytest

from qualitykit.cli.main import main
from qualitykit.cli.starter import write_starter

ROOT = Path(__file__).parents[1]
EXAMPLE_PAGES = [
    str(page.relative_to(ROOT))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text()
]


def imported_by(code):
    listing = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    return set(listing.split())


def test_importing_is_lazy():
    assert not imported_by("import qualitykit, qualitykit.cli.main") & {"numpy", "pandas", "jupyterlab"}


def test_numbers_need_no_drawing_library():
    modules = imported_by("import qualitykit as qk; repr(qk.pca(qk.datasets.ring_spinning()))")
    assert not modules & {"matplotlib", "ipywidgets", "bqplot", "numba", "nbdev", "fastcore"}


def test_a_missing_file_is_refused_before_anything_starts(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["lab", "gone.csv"]) == 2
    assert "gone.csv" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_a_starter_that_the_user_has_edited_is_left_alone(tmp_path):
    first = write_starter(tmp_path, Path("runs.csv"))
    assert write_starter(tmp_path, Path("runs.csv")) == first != write_starter(tmp_path, Path("old/runs.csv"))
    edited = first.read_text().replace("qk.workbench", "my_own_work()")
    first.write_text(edited)
    assert write_starter(tmp_path, Path("runs.csv")) != first and first.read_text() == edited


@pytest.mark.parametrize("page", EXAMPLE_PAGES)
def test_the_examples_in_the_docs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = [block.split("```")[0] for block in (ROOT / page).read_text().split("```python\n")[1:]]
    assert examples
    exec("\n".join(examples), {})
