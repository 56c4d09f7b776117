"""The licence texts of the third-party code that is shipped, from the packages that it came in."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from . import ENV, ROOT

# These are shipped too, though not as libraries of their own.
_INCLUDED = {"cli11", "fast_float", "indicators", "libboost-headers", "nanobind", "rust", "tzdata", "xxhash"}


class _Package(NamedTuple):
    name: str
    version: str
    license: str
    origin: str
    texts: list[Path]


def _conda_packages(libraries: Iterable[Path]) -> Iterator[_Package]:
    files = {str(library.resolve().relative_to(ENV.resolve())) for library in libraries}
    for path in (ENV / "conda-meta").glob("*.json"):
        record = json.loads(path.read_text())
        if record["name"] in _INCLUDED or not files.isdisjoint(record["files"]):
            texts = list(Path(record["extracted_package_dir"]).glob("info/licenses/*"))
            texts += [ENV / file for file in record["files"] if Path(file).name.startswith(("NOTICE", "RUNTIME.LIB"))]
            yield _Package(record["name"], record["version"], record["license"], "conda-forge", texts)


def _crates() -> Iterator[_Package]:
    command = [str(ENV / "bin/cargo"), "metadata", "--format-version=1", "--filter-platform=x86_64-unknown-linux-gnu"]
    environment = os.environ | {"RUSTC": str(ENV / "bin/rustc")}
    for crate in json.loads(subprocess.check_output(command, cwd=ROOT / "src/avro/decoder", env=environment))[
        "packages"
    ]:
        if crate["source"]:
            files = Path(crate["manifest_path"]).parent.iterdir()
            texts = [file for file in files if file.name.upper().startswith(("LICEN", "COPYING", "NOTICE"))]
            yield _Package(crate["name"], crate["version"], crate["license"], "Rust crate", texts)


def write(libraries: Iterable[Path], folder: Path) -> None:
    """Makes a folder for each package, and an index."""
    index = "tilesaw is under LICENSE, and includes the following. The shared libraries are unchanged but for the\n"
    index += "names of their files and symbols, and their built-in paths.\n\n"
    for package in sorted([*_conda_packages(libraries), *_crates()]):
        if not package.texts:
            raise SystemExit(f"found no licence of {package.name}. If conda's cache was emptied, run `make clean`")
        index += f"{package.name} {package.version} ({package.origin}): {package.license}\n"
        own = folder / f"{package.name}-{package.version}"
        own.mkdir(parents=True)
        for text in package.texts:
            (shutil.copytree if text.is_dir() else shutil.copyfile)(text, own / text.name)
    (folder / "THIRD-PARTY.txt").write_text(index)
    shutil.copyfile(ROOT / "LICENSE", folder / "LICENSE")
