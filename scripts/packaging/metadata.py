"""What pip knows the package by, from pyproject.toml and CMakeLists.txt."""

import re
import tomllib

from . import ROOT

VERSION: str = re.findall(r"project\(tilesaw VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
NAME = f"tilesaw-{VERSION}"


def core_metadata() -> str:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    fields = [
        ("Metadata-Version", "2.1"),
        ("Name", project["name"]),
        ("Version", VERSION),
        ("Summary", project["description"]),
        ("License", project["license"]),
        ("Requires-Python", project["requires-python"]),
        ("Description-Content-Type", "text/markdown"),
        *(("Requires-Dist", requirement) for requirement in project["dependencies"]),
    ]
    for extra, requirements in project["optional-dependencies"].items():
        fields.append(("Provides-Extra", extra))
        fields += [("Requires-Dist", f'{requirement}; extra == "{extra}"') for requirement in requirements]
    header = "".join(f"{name}: {value}\n" for name, value in fields)
    return f"{header}\n{(ROOT / project['readme']).read_text()}"
