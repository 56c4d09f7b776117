"""Installs an environment file into a folder, without root: install_environment.py FILE PREFIX

Uses a conda tool from PATH, or else fetches micromamba through py-rattler. Runs on the system's Python.
"""

from __future__ import annotations

import asyncio
import importlib
import shutil
import subprocess
import sys
from pathlib import Path


def fetch_micromamba(folder: Path) -> str:
    packages = folder / "python"
    pip = [sys.executable, "-m", "pip"]
    if subprocess.run([*pip, "--version"], capture_output=True, check=False).returncode:
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        pip[0] = str(folder / "venv/bin/python")
    subprocess.run([*pip, "install", "--quiet", "--upgrade", "--target", packages, "py-rattler"], check=True)
    sys.path.insert(0, str(packages))
    rattler = importlib.import_module("rattler")

    async def install() -> None:
        records = await rattler.solve(["conda-forge"], ["micromamba"], virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, folder / "micromamba", show_progress=False)

    asyncio.run(install())
    return str(folder / "micromamba/bin/micromamba")


def main() -> None:
    file, prefix = (Path(argument).resolve() for argument in sys.argv[1:])
    found = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    tool = found or fetch_micromamba(prefix.parent / "bootstrap")
    shutil.rmtree(prefix, ignore_errors=True)
    subprocess.run([tool, "env", "create", "--yes", "--quiet", "--prefix", prefix, "--file", file], check=True)


if __name__ == "__main__":
    main()
