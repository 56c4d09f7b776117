import os
import subprocess
from pathlib import Path

import pytest

PROGRAM = Path(os.environ.get("TILESAW", Path(__file__).parent.parent / "build/bin/tilesaw")).resolve()


@pytest.fixture(scope="session")
def tilesaw_cli():
    """Runs the program and returns the finished process. `env` adds to the environment."""

    def run(*arguments, cwd=None, env=None):
        command = [PROGRAM, *map(str, arguments)]
        return subprocess.run(
            command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True, timeout=300, check=False
        )

    return run
