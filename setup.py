"""Hands the dependencies, extras and commands in settings.ini to setuptools."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import setup

settings = ConfigParser()
settings.read(Path(__file__).with_name("settings.ini"), encoding="utf-8")

setup(
    install_requires=settings["package"]["requirements"].split(),
    extras_require={name: needs.split() for name, needs in settings["extras"].items()},
    entry_points={"console_scripts": settings["package"]["console_scripts"].split()},
)
