"""Builds the wheel that suits a Python: python -m scripts.packaging.wheel SOABI FOLDER"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from . import BUILD, ROOT, bundle, elf
from .metadata import NAME, core_metadata

_PLATFORM = "manylinux_2_28_x86_64"  # The sysroot of environment.yml.
_LIBRARIES = "tilesaw.libs"


class _Abi(NamedTuple):
    name: str  # CMakeLists.txt has a module for each.
    tag: str
    suffix: str
    minor_versions: range


_ABIS = [
    _Abi("cp311", "cp311-cp311", ".cpython-311-x86_64-linux-gnu.so", range(11, 12)),
    _Abi("abi3", "cp312-abi3", ".abi3.so", range(12, 24)),
]


def _abi_for(soabi: str) -> _Abi:
    for abi in _ABIS:
        if any(soabi == f"cpython-3{minor}-x86_64-linux-gnu" for minor in abi.minor_versions):
            return abi
    sys.exit(f"tilesaw needs CPython 3.11 or later, with the GIL, on x86-64 Linux with glibc, and not {soabi}")


def _package_folders(abi: _Abi) -> list[str]:
    """Where pip may put packages, seen from where it puts commands. The first is for `pip install --target`."""
    schemes = ("lib/{}/site-packages", "lib64/{}/site-packages", "lib/{}/dist-packages")
    return ["..", *("../" + scheme.format(f"python3.{minor}") for scheme in schemes for minor in abi.minor_versions)]


def _lay_out(abi: _Abi, folder: Path) -> None:
    program = BUILD / "bin/tilesaw"
    modules = {"_cpu": BUILD / "python/tilesaw/_cpu.so", "_native": BUILD / f"release/libwheel_{abi.name}.so"}
    info = folder / f"{NAME}.dist-info"
    shutil.copytree(ROOT / "python/tilesaw", folder / "tilesaw", ignore=shutil.ignore_patterns("__pycache__"))
    bundle.write([program, *modules.values()], folder / _LIBRARIES, info / "licenses")
    for name, module in modules.items():
        elf.seal(module, folder / "tilesaw" / (name + abi.suffix), [f"../{_LIBRARIES}"])
    # The command is the program itself, so it does not wait for Python to start.
    search_path = [f"{packages}/{_LIBRARIES}" for packages in _package_folders(abi)]
    elf.seal(program, folder / f"{NAME}.data/scripts/tilesaw", search_path)
    (info / "METADATA").write_text(core_metadata())
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: tilesaw\nRoot-Is-Purelib: false\nTag: {abi.tag}-{_PLATFORM}\n"
    )


def main() -> None:
    soabi, destination = sys.argv[1:]
    abi = _abi_for(soabi)
    targets = ["tilesaw", "tilesaw_cpu", f"wheel_{abi.name}"]
    if status := subprocess.call(["cmake", "--build", "--preset", "release", "--target", *targets], cwd=ROOT):
        sys.exit(status)
    Path(destination).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=BUILD) as folder:
        _lay_out(abi, Path(folder))
        subprocess.run([sys.executable, "-m", "wheel", "pack", "--dest-dir", destination, folder], check=True)


if __name__ == "__main__":
    main()
