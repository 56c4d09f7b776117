"""Turns a build into something to install: a wheel, or a prefix for C++. docs/install.md has the design."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
ENV = BUILD / "env"
