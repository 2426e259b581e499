"""Hands the dependencies, extras and commands in settings.ini to setuptools, and adds the guides to the wheel."""

from configparser import ConfigParser
from pathlib import Path
from shutil import copy

from setuptools import setup
from setuptools.command.build_py import build_py

GUIDES = [path.as_posix() for path in Path("nbs/guides").glob("*.ipynb")]
settings = ConfigParser()
settings.read(Path(__file__).with_name("settings.ini"), encoding="utf-8")


class BuildWithGuides(build_py):
    def get_source_files(self) -> list[str]:
        return [*super().get_source_files(), *GUIDES]

    def run(self) -> None:
        super().run()
        folder = Path(self.build_lib, "qualitykit", "guides")
        folder.mkdir(parents=True, exist_ok=True)
        for guide in GUIDES:
            copy(guide, folder)


setup(
    cmdclass={"build_py": BuildWithGuides},
    install_requires=settings["package"]["requirements"].split(),
    extras_require={name: needs.split() for name, needs in settings["extras"].items()},
    entry_points={"console_scripts": settings["package"]["console_scripts"].split()},
)
