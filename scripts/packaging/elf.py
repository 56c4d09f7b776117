"""Makes a copy of a program or library that works without the build's environment, and beside any other code."""

import re
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

from . import BUILD, ENV

_PATCHELF = BUILD / "env-packaging/bin/patchelf"
_SYSROOT = ENV / "x86_64-conda-linux-gnu/sysroot/lib64"
_GLIBC = {"ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0", "libresolv.so.2"}
_GLIBC |= {"librt.so.1", "libutil.so.1"}

# Besides glibc's, these symbols keep their names. A process should have just one unwinder and one operator new.
_SHARED = re.compile(r"_?Py|_Z(N|NK|TIN|TSN|TVN)7tilesaw2v0|duckdb_adbc_init$|_Unwind_|_Z(nw|na|dl|da)")

# What becomes of the paths into the environment that conda writes into libraries. Were they left, whoever made such a
# folder on a user's machine would choose the certificates to trust and the plug-ins to load.
_PATHS = {
    b"/ssl/cert.pem": b"/etc/pki/tls/certs/ca-bundle.crt",  # OpenSSL trusts both a file, here Red Hat's,
    b"/ssl/certs": b"/etc/ssl/certs",  # and a folder, here that of Debian, SUSE and Arch.
    b"/ssl/cacert.pem": b"(the system's)",  # See src/host/authorities.cpp.
}
_NOWHERE = b"/nonexistent"


def _run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _symbols(file: Path, *options: str) -> set[str]:
    lines = _run(ENV / "bin/nm", "--dynamic", "--just-symbols", "--no-sort", *options, file).split()
    return {line.partition("@")[0] for line in lines}


@cache
def _glibc_symbols() -> set[str]:
    return {name for library in _GLIBC for name in _symbols(_SYSROOT / library, "--defined-only")}


def needed(file: Path) -> list[str]:
    """The libraries that it links to, other than glibc's."""
    names = re.findall(r"NEEDED +(\S+)", _run(ENV / "bin/objdump", "--private-headers", file))
    return [name for name in names if name not in _GLIBC]


def private_name(library: str) -> str:
    return "libtilesaw_" + library.removeprefix("lib")


def _without_environment(binary: bytes) -> bytes:
    prefix = bytes(ENV)

    def replace(match: re.Match[bytes]) -> bytes:
        text = match[0].rstrip(b"\0")
        new = _PATHS.get(text.removeprefix(prefix)) or text.replace(prefix, _NOWHERE)
        assert len(new) < len(match[0]), f"no room for {new!r}"  # conda pads each with zeros.
        return new.ljust(len(match[0]), b"\0")

    return re.sub(re.escape(prefix) + rb"[^\0]*\0+", replace, binary)


def seal(source: Path, target: Path, search_path: Sequence[str], soname: str = "") -> None:
    """Strips it, and gives its libraries and symbols names that nobody else uses.

    The loader shares a library of the same name, and also a symbol if it is GNU-unique or in the global scope. So
    otherwise our Arrow and libstdc++ would be mixed with those of pyarrow, or of a C++ user's program.
    `search_path` has the folders where the libraries may be, relative to the target's.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    _run(ENV / "bin/strip", "-o", target, source)
    target.chmod(0o755)
    if source.is_relative_to(ENV):
        target.write_bytes(_without_environment(target.read_bytes()))

    options = ["--force-rpath", "--set-rpath", ":".join(f"$ORIGIN/{folder}" for folder in search_path)]
    options += ["--set-soname", soname] if soname else []
    _run(_PATCHELF, *options, target)
    if renames := [word for name in needed(source) for word in ("--replace-needed", name, private_name(name))]:
        _run(_PATCHELF, *renames, target)
    if private := [name for name in _symbols(source) - _glibc_symbols() if not _SHARED.match(name)]:
        with NamedTemporaryFile("w") as names:
            names.writelines(f"{name} {name}.tilesaw\n" for name in private)
            names.flush()
            _run(_PATCHELF, "--rename-dynamic-symbols", names.name, target)
