"""Installs the committed project as users do, checks that it has the guides, and opens its workbench from another folder."""

import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from lab_driver import browser, lab, open_tab  # noqa: E402

LIST_GUIDES = "from qualitykit.output.guides import guide_titles; print(*guide_titles())"

with TemporaryDirectory() as scratch:
    subprocess.run(
        [sys.executable, "-m", "build", "--outdir", scratch, ROOT], check=True, stdout=subprocess.DEVNULL
    )
    venv.create(Path(scratch, "venv"), with_pip=True)
    programs = Path(scratch, "venv", "bin")
    # The two hold the same modules, so the second need only show that it starts.
    sources = {
        next(Path(scratch).glob("*.whl")): ("explore", "pca", "logistic", "partition"),
        f"git+{ROOT.as_uri()}": ("pca",),
    }
    for source, analyses in sources.items():
        subprocess.run(
            [programs / "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:", source],
            check=True,
        )
        assert not (programs / "nbdev-export").exists()
        shipped = subprocess.check_output([programs / "python", "-I", "-c", LIST_GUIDES], text=True).split()
        assert shipped == sorted(guide.stem for guide in ROOT.glob("nbs/guides/*.ipynb")), shipped
        with (
            TemporaryDirectory() as folder,
            lab(folder, command=programs / "qualitykit") as address,
            browser(address) as page,
        ):
            for analysis in analyses:
                open_tab(page, analysis)
        subprocess.run([programs / "pip", "uninstall", "--quiet", "--yes", "qualitykit"], check=True)
        print(f"{', '.join(analyses)} ran from {Path(str(source)).name}")
