"""All that tilesaw loads at run time, other than glibc, in one folder."""

import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import ENV, elf, licenses

_DUCKDB = "libduckdb.so"  # It is opened by this name, and not linked to.


def _libraries_of(binaries: Iterable[Path]) -> set[str]:
    found = {_DUCKDB}
    pending = [*binaries, ENV / "lib" / _DUCKDB]
    while pending:
        new = set(elf.needed(pending.pop())) - found
        found |= new
        pending += [ENV / "lib" / name for name in new]
    return found


def write(binaries: Iterable[Path], folder: Path, license_folder: Path) -> None:
    """Replaces the two folders with what `binaries` need, and with its licences."""
    for old in (folder, license_folder):
        shutil.rmtree(old, ignore_errors=True)

    def seal(name: str) -> None:
        private = elf.private_name(name)
        elf.seal(ENV / "lib" / name, folder / (name if name == _DUCKDB else private), ["."], private)

    libraries = _libraries_of(binaries)
    with ThreadPoolExecutor() as pool:
        list(pool.map(seal, libraries))
    shutil.copytree(ENV / "share/zoneinfo", folder / "zoneinfo", ignore=shutil.ignore_patterns("build"))
    licenses.write([ENV / "lib" / name for name in libraries], license_folder)
