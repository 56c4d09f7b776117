"""The binaries' part of `cmake --install`: python -m scripts.packaging.prefix PREFIX PROGRAM LIBRARY"""

import sys
from pathlib import Path

from . import bundle, elf


def main() -> None:
    prefix, program, library = map(Path, sys.argv[1:])
    bundle.write([program, library], prefix / "lib/tilesaw", prefix / "share/tilesaw/licenses")
    link = prefix / "lib/libtilesaw.so"
    for old in (prefix / "bin/tilesaw", prefix / "lib" / library.name, link):
        old.unlink(missing_ok=True)  # A server may be running from it.
    elf.seal(program, prefix / "bin/tilesaw", ["../lib/tilesaw"])
    elf.seal(library, prefix / "lib" / library.name, ["tilesaw"])
    link.symlink_to(library.name)


if __name__ == "__main__":
    main()
