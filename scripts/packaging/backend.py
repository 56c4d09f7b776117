"""The build backend that pip calls (PEP 517). It needs no package, as `make` installs the tools."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from . import ROOT

if sys.version_info < (3, 11):  # noqa: UP036 - pip looks at `requires-python` only after it has called this.
    sys.exit("tilesaw needs Python 3.11 or later")

from .metadata import NAME, core_metadata


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: object = None) -> str:
    """Lets pip settle the dependencies before the long build."""
    info = Path(metadata_directory, f"{NAME}.dist-info")
    info.mkdir()
    (info / "METADATA").write_text(core_metadata())
    return info.name


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    # pip's PYTHONPATH hides pip itself, which may be needed to install the tools.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with TemporaryDirectory() as folder:
        command = ["make", "wheel", f"WHEEL_PYTHON={sys.executable}", f"WHEEL_DIR={folder}"]
        subprocess.run(command, cwd=ROOT, env=environment, check=True)
        (wheel,) = Path(folder).iterdir()
        shutil.copy(wheel, wheel_directory)
        return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Of the last commit."""
    archive = Path(sdist_directory, f"{NAME}.tar.gz").absolute()
    options = [f"--prefix={NAME}/", f"--add-virtual-file={NAME}/PKG-INFO:{core_metadata()}", f"--output={archive}"]
    subprocess.run(["git", "archive", *options, "HEAD"], cwd=ROOT, check=True)
    return archive.name
